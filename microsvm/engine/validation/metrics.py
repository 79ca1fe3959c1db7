"""Estimates of how good some calls are. The result is what `--summary` writes; `None` is "undefined"."""

from dataclasses import replace
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.preprocessing.ranks import doubled_ranks
from microsvm.engine.trust.calls import Outcome

CONFIDENT = 0.9
# Cross-validated calls are not independent, since each sample trains the others' models. Their variance runs from
# the binomial one, for an easy problem, to about twice that on noise.
FOLD_INFLATION = 1.5


def estimates(outcome: Outcome) -> dict[str, Any]:
    """Over the samples whose true class is known. Counts are summed over repeats."""
    known = outcome.truth >= 0
    truth, correct = outcome.truth[known], outcome.correct[:, known]
    confidence, called = outcome.confidence[:, known], outcome.called[:, known]
    size = len(outcome.classes)
    cells = (truth * size + outcome.predicted[:, known]).ravel()
    confusion = np.bincount(cells, minlength=size * size).reshape(size, size)
    by_class = {name: _class_estimates(confusion, label, truth) for label, name in enumerate(outcome.classes)}
    high = outcome.is_high_tier
    inflation = FOLD_INFLATION if outcome.is_cross_validated else 1
    return {
        "samples": len(truth),
        "repeats": len(correct),
        "errors": int(np.count_nonzero(~correct)),
        "accuracy": float(correct.mean()),
        "accuracy_interval": accuracy_interval(float(correct.mean()), outcome.samples.patients[known], inflation),
        "binomial_interval": accuracy_interval(float(correct.mean()), outcome.samples.patients[known]),
        "baseline_accuracy": float(np.bincount(truth).max() / len(truth)),
        "balanced_accuracy": balanced_accuracy(correct, truth),
        "auc": _mean_auc(outcome, known, outcome.comparable),
        "auc_pooled": _mean_auc(outcome, known, None),
        "brier": float(np.mean((confidence - correct) ** 2)),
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


def balanced_accuracy(correct: Mask, truth: Ints) -> float:
    """For repeats x samples, the mean over classes of the share that is right."""
    sizes = np.bincount(truth)
    return float(np.mean(np.bincount(truth, correct.mean(axis=0))[sizes > 0] / sizes[sizes > 0]))


def accuracy_interval(accuracy: float, groups: Ints, inflation: float = 1) -> tuple[float, float]:
    """The 95% Clopper-Pearson interval. A group counts as one patient, and repeats add none."""
    from scipy.special import betaincinv

    sizes = np.bincount(groups)
    patients = sizes.sum() ** 2 / (sizes**2).sum() / inflation  # Kish's effective number, for groups of unequal size
    right, wrong = accuracy * patients, (1 - accuracy) * patients
    return (
        float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0,
        float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0,
    )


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


def _class_estimates(confusion: Ints, label: int, truth: Ints) -> dict[str, Any]:
    hits, members, guesses = confusion[label, label], confusion[label].sum(), confusion[:, label].sum()
    rejections = confusion.sum() - members - guesses + hits
    return {
        "samples": int(np.count_nonzero(truth == label)),
        "errors": int(members - hits),
        "sensitivity": _ratio(hits, members),
        "specificity": _ratio(rejections, confusion.sum() - members),
        "ppv": _ratio(hits, guesses),
        "npv": _ratio(rejections, confusion.sum() - guesses),
    }


def _share_and_accuracy(chosen: Mask, correct: Mask) -> dict[str, float | None]:
    return {"fraction": float(chosen.mean()), "accuracy": _ratio(correct[chosen].sum(), chosen.sum())}


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
