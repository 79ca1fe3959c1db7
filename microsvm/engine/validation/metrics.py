"""Estimates of how good some calls are. The result is what `--summary` writes; `None` is "undefined"."""

from dataclasses import replace
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, codes_of
from microsvm.engine.preprocessing.ranks import doubled_ranks
from microsvm.engine.trust.calls import Outcome
from microsvm.engine.validation.intervals import (
    Interval,
    auc_influence,
    mean_share_interval,
    normal_interval,
    patients_in,
    share_interval,
    student_factor,
    within_ends,
)

CONFIDENT = 0.9
# Cross-validated calls are not independent, since each sample trains the others' models. Their variance runs from
# the binomial one, for an easy problem, to about twice that on noise.
FOLD_INFLATION = 1.5
# Clopper and Pearson's interval has room to spare. The others have none, so they allow for the worst.
WORST_INFLATION = 2.0


def estimates(outcome: Outcome) -> dict[str, Any]:
    """Over the samples whose true class is known. Counts are summed over repeats."""
    known = outcome.truth >= 0
    truth, correct = outcome.truth[known], outcome.correct[:, known]
    confidence, called = outcome.confidence[:, known], outcome.called[:, known]
    size = len(outcome.classes)
    cells = (truth * size + outcome.predicted[:, known]).ravel()
    confusion = np.bincount(cells, minlength=size * size).reshape(size, size)
    inflation, patients, high = (
        _inflation(outcome, FOLD_INFLATION),
        outcome.samples.patients[known],
        outcome.is_high_tier,
    )
    by_class = {
        name: _class_estimates(outcome.predicted[:, known] == label, truth == label, patients, inflation)
        for label, name in enumerate(outcome.classes)
    }
    present = np.unique(truth)
    recalls = np.array([by_class[outcome.classes[label]]["sensitivity"] for label in present.tolist()])
    sizes = np.array([patients_in(patients[truth == label]) for label in present]) / _inflation(outcome)
    area = _mean_auc(outcome, known, outcome.comparable)
    return {
        "samples": len(truth),
        "repeats": len(correct),
        "errors": int(np.count_nonzero(~correct)),
        "accuracy": float(correct.mean()),
        "accuracy_interval": accuracy_interval(float(correct.mean()), outcome.samples.patients[known], inflation),
        "binomial_interval": accuracy_interval(float(correct.mean()), outcome.samples.patients[known]),
        "baseline_accuracy": float(np.bincount(truth).max() / len(truth)),
        "balanced_accuracy": balanced_accuracy(correct, truth),
        "balanced_accuracy_interval": mean_share_interval(recalls, sizes),
        "auc": area,
        **_auc_intervals(outcome, area),
        "auc_pooled": _mean_auc(outcome, known, None),
        "brier": float(np.mean((confidence - correct) ** 2)),
        "log_loss": _log_loss(outcome, known),
        "coverage": float(called.mean()),
        "called_accuracy": _share_and_accuracy(called, correct)["accuracy"],
        "confident": {"threshold": CONFIDENT, **_share_and_accuracy(confidence >= CONFIDENT, correct)},
        "tiers": None
        if high is None
        else {
            "high": _share_and_accuracy(high[:, known], correct),
            "low": _share_and_accuracy(~high[:, known], correct),
        },
        "by_class": by_class,
        "confusion": {"classes": list(outcome.classes), "counts": confusion.tolist()},
    }


def estimates_by_batch(outcome: Outcome, column: str) -> dict[str, Any]:
    """Each study's, and their spread, which no interval over patients shows."""
    from scipy.special import stdtrit

    cells, outcome = np.array(outcome.samples.annotations[column]), replace(outcome, comparable=None)
    by_batch = {
        name: estimates(outcome.take(np.flatnonzero(cells == name)))
        for name in dict.fromkeys(cells[outcome.order].tolist())
    }
    each = np.array([row["balanced_accuracy"] for row in by_batch.values()])
    mean, sd = float(each.mean()), float(each.std(ddof=1))
    # Studies that happen to agree still differ by what their few patients allow.
    chance = np.mean([np.ptp(row["accuracy_interval"]) ** 2 for row in by_batch.values()]) ** 0.5 / 2
    reach = max(float(stdtrit(len(each) - 1, 0.975)) * sd, float(chance)) / len(each) ** 0.5
    between = {"mean_balanced_accuracy": mean, "sd": sd, "range": (float(each.min()), float(each.max()))}
    return {
        "by_batch": by_batch,
        "between_batches": between | {"interval": (max(mean - reach, 0), min(mean + reach, 1))},
    }


def balanced_within(outcome: Outcome, column: str) -> float | None:
    """The batches' own balanced accuracies, which knowing a sample's batch cannot raise, each weighted by precision."""
    batches, correct, each, weights = codes_of(outcome.samples.annotations[column]), outcome.correct, [], []
    for batch in np.unique(batches):
        truth = outcome.truth[batches == batch]
        if len(sizes := np.unique(truth, return_counts=True)[1]) > 1:
            each.append(balanced_accuracy(correct[:, batches == batch], truth))
            weights.append(len(sizes) ** 2 / np.sum(1 / sizes))
    return float(np.average(each, weights=weights)) if each else None


def _log_loss(outcome: Outcome, known: Mask) -> float | None:
    places = np.flatnonzero(known & (outcome.truth < len(outcome.known_classes)))
    chances = np.array([calls.probabilities[places, outcome.truth[places]] for calls in outcome.repeats])
    return float(-np.log(np.maximum(chances, 1e-15)).mean()) if len(places) else None


def balanced_accuracy(correct: Mask, truth: Ints) -> float:
    """For repeats x samples, the mean over classes of the share that is right."""
    sizes = np.bincount(truth)
    return float(np.mean(np.bincount(truth, correct.mean(axis=0))[sizes > 0] / sizes[sizes > 0]))


def accuracy_interval(accuracy: float, groups: Ints, inflation: float = 1) -> tuple[float, float]:
    return share_interval(accuracy, patients_in(groups) / inflation)


def _inflation(outcome: Outcome, factor: float = WORST_INFLATION) -> float:
    return factor if outcome.is_cross_validated else 1


def _mean_influence(outcome: Outcome) -> tuple[Floats, list[tuple[float, float]]]:
    """Of the samples with a class, on the mean AUC; and the patients on the two sides of each AUC in it."""
    known = outcome.truth >= 0
    truth, groups = outcome.truth[known], outcome.samples.patients[known]
    count = len(outcome.known_classes)
    labels = [label for label in range(count) if 0 < np.count_nonzero(truth == label) < len(truth)]
    influence = [
        auc_influence(calls.scores.by_class[known, label], truth == label, groups)
        for label in labels
        for calls in outcome.repeats
    ]
    sides = [(patients_in(groups[truth == label]), patients_in(groups[truth != label])) for label in labels]
    return np.mean(influence, axis=0), sides[: 1 if count == 2 else None]


def _auc_intervals(outcome: Outcome, area: float | None) -> dict[str, Interval | None]:
    if area is None:
        return {"auc_interval": None, "auc_delong_interval": None}
    (influence, sides), inflation = _mean_influence(outcome), _inflation(outcome)
    patients = outcome.samples.patients[outcome.truth >= 0]
    low, high = usual = normal_interval(area, influence, patients, inflation)
    # Readers expect pROC's interval, so it stands where its assumptions do.
    if not (0 < low < high < 1 and inflation == 1 and len(set(patients)) == len(patients)):
        if outcome.is_cross_validated:
            usual = normal_interval(area, influence, patients, inflation * student_factor(sides) ** 2)
        usual = within_ends(area, usual, [(m / inflation, n / inflation) for m, n in sides])
    return {"auc_interval": usual, "auc_delong_interval": (max(low, 0), min(high, 1))}


def auc_gain(better: Outcome, plain: Outcome) -> dict[str, Any]:
    """Between two classifiers of the same samples."""
    known = plain.truth >= 0
    first, second = (_mean_auc(outcome, known, outcome.comparable) for outcome in (better, plain))
    if first is None or second is None:
        return {"auc_gain": None, "auc_gain_interval": None}
    (own, sides), others = _mean_influence(better), _mean_influence(plain)[0]
    low, high = normal_interval(first - second, own - others, plain.samples.patients[known], _inflation(plain))
    if high - low < 1e-9:  # by the rule of three, 3 / n of new patients could still be ranked otherwise
        reach = 1.5 / min(map(min, sides))
        low, high = low - reach, high + reach
    return {"auc_gain": first - second, "auc_gain_interval": (max(low, -1), min(high, 1))}


def auc(scores: Floats, positive: Mask) -> float | None:
    """The chance that a positive sample outscores a negative one, with ties as half."""
    positives, negatives = int(np.count_nonzero(positive)), int(np.count_nonzero(~positive))
    if not positives or not negatives:
        return None
    order, doubled = doubled_ranks(scores)
    return (float(doubled[positive[order]].sum()) - positives**2) / (2 * positives * negatives)


def _mean_auc(outcome: Outcome, known: Mask, comparable: list[Ints] | None) -> float | None:
    """Each class against the rest, averaged over folds (or repeats) and then over classes."""
    by_class = []
    for label in range(len(outcome.known_classes)):
        areas = []
        for repeat, calls in enumerate(outcome.repeats):
            folds = comparable[repeat] if comparable else np.zeros(len(known), dtype=np.intp)
            for fold in np.unique(folds):
                inside = known & (folds == fold)
                areas.append(auc(calls.scores.by_class[inside, label], outcome.truth[inside] == label))
        if defined := [area for area in areas if area is not None]:
            by_class.append(np.mean(defined))
    return float(np.mean(by_class)) if by_class else None


def _class_estimates(is_guessed: Mask, is_member: Mask, groups: Ints, inflation: float) -> dict[str, Any]:
    """`is_guessed` is repeats x samples."""
    agrees, members = is_guessed == is_member, np.broadcast_to(is_member, is_guessed.shape)
    figures: dict[str, Any] = {"samples": int(is_member.sum()), "errors": int((members & ~is_guessed).sum())}
    for name, among in {"sensitivity": members, "specificity": ~members, "ppv": is_guessed, "npv": ~is_guessed}.items():
        rate = figures[name] = _ratio(agrees[among].sum(), among.sum())
        patients = float(np.mean([patients_in(groups[row]) for row in among])) / inflation
        figures[f"{name}_interval"] = None if rate is None else share_interval(rate, patients)
    return figures


def _share_and_accuracy(chosen: Mask, correct: Mask) -> dict[str, float | None]:
    return {"fraction": float(chosen.mean()), "accuracy": _ratio(correct[chosen].sum(), chosen.sum())}


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
