"""Whether one classifier really beats another on the same samples."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.permutation.gene_tests import SIGNIFICANCE
from microsvm.engine.trust.calls import Outcome
from microsvm.engine.validation.folds import Folds

SIGN_TEST = "exact McNemar test"
CORRECTED_T = "corrected resampled t-test"


@dataclass(frozen=True)
class Comparison:
    test: str
    best: int
    rows: list[dict[str, Any]]  # each classifier's estimates, with its `p_value` against the best and its `verdict`


def compare_outcomes(outcomes: list[Outcome], rows: list[dict[str, Any]], repeats: list[Folds]) -> Comparison:
    """`rows` are their estimates. Without `repeats`, each patient was called once, by a model made without them."""
    known, patients = outcomes[0].truth >= 0, outcomes[0].samples.patients
    p_values = pairwise_p_values([outcome.correct[:, known] for outcome in outcomes], repeats, patients[known])
    best = max(range(len(rows)), key=lambda place: (rows[place]["accuracy"], rows[place]["balanced_accuracy"]))
    for place, (row, p_value) in enumerate(zip(rows, p_values[best].tolist(), strict=True)):
        verdict = "best" if place == best else "worse" if p_value < SIGNIFICANCE else "within-noise"
        row |= {"p_value": None if place == best else p_value, "verdict": verdict}
    return Comparison(paired_test_for(repeats, patients), best, rows)


def paired_test_for(repeats: list[Folds], groups: Ints) -> str:
    """One test set or one leave-one-out gives a pair of calls a patient; folds give a pair of accuracies each."""
    holds_out_singly = not repeats or len(repeats[0]) == len(np.unique(groups))
    return SIGN_TEST if holds_out_singly else CORRECTED_T


def pairwise_p_values(correct: list[Mask], repeats: list[Folds], groups: Ints) -> Floats:
    """For classifiers' repeats x samples results, a matrix of p-values, adjusted by Holm over every pair.

    The best is known only afterwards, so every pair counts as tested.
    """
    pairs = list(combinations(range(len(correct)), 2))
    gains = [correct[first].astype(float) - correct[second] for first, second in pairs]
    if paired_test_for(repeats, groups) == SIGN_TEST:
        raw = np.array([sign_test(gain, groups) for gain in gains])
    else:
        raw = np.array([corrected_t_test(gain, repeats) for gain in gains])
    result = np.ones((len(correct), len(correct)))
    order = np.argsort(raw)
    for place, value in zip(order, np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)), strict=True):
        result[pairs[place]] = result[pairs[place][::-1]] = min(1, value)
    return result


def sign_test(gain: Floats, groups: Ints) -> float:
    """Over patients. With one call for each, this is McNemar's exact test."""
    from scipy.special import bdtr

    net = np.bincount(groups, gain.sum(axis=0))
    wins, losses = np.count_nonzero(net > 0), np.count_nonzero(net < 0)
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def corrected_t_test(gain: Floats, repeats: list[Folds]) -> float:
    """Nadeau and Bengio's: folds share training samples, so the variance does not shrink as if they were new."""
    from scipy.special import stdtr

    by_fold = np.concatenate(
        [np.bincount(folds.fold_of, row) / np.bincount(folds.fold_of) for row, folds in zip(gain, repeats, strict=True)]
    )
    variance = by_fold.var(ddof=1) * (1 / len(by_fold) + 1 / (len(repeats[0]) - 1))
    if variance < 1e-20:  # the same gain in every fold gives a t-test nothing to work on
        return min(1.0, 2 * 0.5 ** len(repeats[0])) if by_fold.any() else 1.0
    return 2 * float(stdtr(len(by_fold) - 1, -abs(by_fold.mean()) / np.sqrt(variance)))
