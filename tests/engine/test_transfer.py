"""Scoring on another platform, against plain formulas and on made-up platforms."""

import numpy as np
import pytest
from helpers import predictor_of, recipe_for, study_of, training_of

from microsvm.engine.matching import Matching, highest_of_each
from microsvm.engine.transfer.cohort import cohort_shift
from microsvm.engine.transfer.portable import ClassSummary, linear_rule

GENES = 600


def patients(sizes, seed):
    """Every gene has its own level and spread, and 40 of them mark each class."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    marks = np.kron(np.eye(GENES // 40)[: len(sizes)], np.tile([1.2, -1.2], 20))
    return fixed.normal(8, 2, GENES) + marks[codes] + rng.normal(size=(len(codes), GENES)) * fixed.uniform(
        0.3, 1, GENES
    ), codes


def elsewhere(X, kept=0.6):
    """A platform with its own probe effects, which keeps only a part of each gene's level."""
    levels = np.random.default_rng(0).normal(8, 2, GENES)
    return 2 ** (X - (1 - kept) * levels + np.random.default_rng(9).normal(size=GENES))


def model_of(sizes=(20, 20), **options):
    X, y = patients(sizes, 1)
    return predictor_of(study_of(X, y), recipe_for(X, **options))


def calls_on(model, X, transfer="sample", share=2):
    rows = np.where(np.arange(GENES) % (2 * share) < 2, np.arange(GENES), -1)
    return model.meet(Matching.of_rows(rows, GENES), X.T, transfer)


@pytest.mark.parametrize("kept", [1, 0.5, 0])
@pytest.mark.parametrize("sizes", [(20, 20), (40, 8), (12, 12, 12)])
def test_classes_are_found_whatever_a_platform_keeps_of_the_levels(sizes, kept):
    X, y = patients([30] * len(sizes), 2)
    calls = calls_on(model_of(sizes), elsewhere(X, kept))
    assert np.mean(calls.scores.predicted == y) > 0.9
    assert not calls.is_unfounded.any()


def test_a_sample_is_scored_alone_and_by_its_order_only():
    model, (X, _) = model_of(), patients([4, 4], 2)
    X[0, :50] = np.nan
    together = calls_on(model, X)
    for place in range(len(X)):
        alone = calls_on(model, np.exp(X[[place]]))
        assert alone.scores.by_class[0] == pytest.approx(together.scores.by_class[place])
        assert alone.confidence[0] == pytest.approx(together.confidence[place])


def test_the_rule_is_blind_to_the_profile_and_puts_the_classes_at_fixed_points():
    summary = ClassSummary.of(training_of(*patients([9, 15], 1))[1])
    [weights], [centre] = linear_rule(summary, summary.differences)
    assert (summary.means - centre) @ weights == pytest.approx([-1, 1])
    assert [weights.sum(), weights @ summary.profile] == pytest.approx([0, 0], abs=1e-9)


def test_scrambled_arrays_and_a_model_of_noise_give_no_confident_call():
    X, _ = patients([50, 50], 2)
    assert calls_on(model_of(), np.random.default_rng(0).permuted(X, axis=1)).confidence.max() < 0.9
    noise = predictor_of(study_of(X[:40], np.arange(40) % 2), recipe_for(X, genes=20))
    assert noise.meet(Matching.of_rows(np.arange(GENES), GENES), X[40:].T, "sample").confidence.max() < 0.9


def test_too_few_genes_give_no_call():
    assert calls_on(model_of(), patients([3, 3], 2)[0], share=60).is_unfounded.all()


@pytest.mark.parametrize("sizes", [(30, 30), (50, 10)])
def test_a_cohort_shows_its_shift_whatever_its_mix(sizes):
    scores = np.repeat([-0.8, 0.8], sizes) + np.random.default_rng(0).normal(0.5, 0.25, sum(sizes))
    assert cohort_shift(scores, 0.3, 0.2) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("size", [1, 3, 60])
def test_a_cohort_of_one_class_is_not_cut_in_two(size):
    assert abs(cohort_shift(np.random.default_rng(0).normal(0.7, 0.3, size), 0.3, 0.2)) < 0.15


def test_probes_are_joined_as_a_plain_loop_joins_them():
    rng = np.random.default_rng(0)
    genes, values = np.append(np.arange(6), rng.integers(-1, 6, 30)), rng.normal(size=(36, 4))
    values[8, 0] = np.nan
    assert highest_of_each(values, genes) == pytest.approx(
        np.array([np.nanmax(values[genes == n], axis=0) for n in range(6)])
    )


@pytest.mark.parametrize("side", [1, -1])
def test_absent_genes_do_not_move_the_ranks_of_the_others(side):
    model, (X, _) = model_of(), patients([10, 10], 2)
    absent = np.isin(np.arange(GENES), np.argsort(side * X[:, 80:].mean(axis=0))[:60] + 80)
    whole, cut = model.predict(X.T), model.predict(np.where(absent[:, None], np.nan, X.T), absent)
    assert cut.scores.by_class == pytest.approx(whole.scores.by_class, abs=0.1)
    assert not cut.is_unfounded.any()
