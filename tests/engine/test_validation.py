"""Folds, and the promise that noise scores no better than chance."""

import numpy as np
import pytest
from helpers import make_data, recipe_for, study_of, validate
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.validation.chance import shuffled_accuracies
from microsvm.engine.validation.folds import FoldPlan, make_folds
from microsvm.engine.validation.learning_curve import fit_power_law, trace_learning_curve
from microsvm.engine.validation.metrics import estimates
from microsvm.runtime.workers import Workers

class_sizes = st.lists(st.integers(2, 25), min_size=2, max_size=4)


def noise(sizes, genes, seed):
    return np.random.default_rng(seed).normal(size=(sum(sizes), genes)), np.repeat(["A", "B"], sizes)


@given(class_sizes, st.integers(2, 40), st.integers(0, 99))
def test_folds_are_stratified_and_none_is_empty(sizes, count, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    folds = make_folds(labels, np.arange(len(labels)), count, np.random.default_rng(seed))
    held = np.array([np.bincount(labels[folds.held_out(fold)], minlength=len(sizes)) for fold in range(len(folds))])
    assert len(folds) == min(count, len(labels))
    assert held.sum(axis=1).min() > 0
    assert np.ptp(held, axis=0).max() <= 1
    for fold in range(len(folds)):
        assert not set(folds.training(fold)) & set(folds.held_out(fold))


@given(class_sizes, st.integers(0, 99))
def test_rebalanced_leave_one_out_always_trains_on_one_fewer_of_every_class(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    folds = make_folds(labels, np.arange(len(labels)), None, np.random.default_rng(seed))
    for fold in range(len(labels)):
        assert np.bincount(labels[folds.training(fold)]).tolist() == [size - 1 for size in sizes]


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 11)), min_size=6, max_size=50),
    st.sampled_from([None, 2, 5]),
)
def test_a_group_is_never_split(samples, count):
    labels, groups = np.array(samples).T
    folds = make_folds(labels, groups, count, np.random.default_rng(0))
    for fold in range(len(folds)):
        assert not set(groups[folds.training(fold)]) & set(groups[folds.held_out(fold)])


def test_exact_copies_share_a_group_and_join_their_patients():
    X, y = make_data(6)
    X[5] = X[0]
    study = study_of(X, y, groups=list("aabcdd"))
    groups = study.samples.patients[study.input_order]
    assert len({groups[0], groups[1], groups[4], groups[5]}) == 1
    assert len(set(groups)) == 3


@pytest.mark.parametrize(
    ("sizes", "genes", "plan", "options", "sets"),
    [
        ((10, 10), 5000, FoldPlan(), {}, 25),
        ((10, 10), 2000, FoldPlan(), {"select": "s2n", "genes": 50}, 25),
        ((20, 59), 100, FoldPlan(), {"class_weight": "balanced", "C": 1e-8}, 6),
        ((20, 59), 100, FoldPlan(40), {"class_weight": "balanced", "C": 1e-8}, 6),
        ((15, 15), 5000, FoldPlan(10), {}, 25),
        ((12, 9), 5000, FoldPlan(5), {}, 40),
        ((12, 12), 60, FoldPlan(3), {"select": "rfe", "genes": "cv"}, 10),
        ((20, 20), 300, FoldPlan(5), {"classifier": "svmtree"}, 10),
    ],
)
def test_noise_is_at_chance(sizes, genes, plan, options, sets):
    figures = [estimates(validate(*noise(sizes, genes, seed), plan, **options)[2]) for seed in range(sets)]
    assert 0.4 <= np.mean([row["balanced_accuracy"] for row in figures]) <= 0.6
    assert 0.4 <= np.mean([row["auc"] for row in figures]) <= 0.6
    assert np.mean([row["confident"]["fraction"] for row in figures]) < 0.03


def test_the_papers_leave_one_out_is_biased_on_noise():
    outcomes = [validate(*noise((10, 10), 20_000, seed), FoldPlan(rebalance=False))[2] for seed in range(3)]
    assert np.mean([outcome.correct for outcome in outcomes]) < 0.2


@pytest.mark.parametrize("is_named", [True, False])
def test_near_copies_are_at_chance(is_named):
    accuracies = []
    for seed in range(15):
        X, y = noise((8, 8), 300, seed)
        patients = np.repeat(np.arange(16), 3)
        X = X[patients] + np.random.default_rng(seed).normal(0, 0.1, (48, 300))
        accuracies.append(validate(X, y[patients], groups=list(patients) if is_named else None)[2].correct.mean())
    assert 0.4 <= np.mean(accuracies) <= 0.6


def test_a_sample_and_its_logarithm_are_copies():
    X, y = make_data(4, 200)
    assert len(set(study_of(np.vstack([X, np.exp(X)]), [*y, *y]).samples.patients)) == 4


def test_noise_is_at_chance_when_batches_mix_the_classes_unevenly():
    batches = np.repeat(np.arange(6), 5)
    y = (np.arange(30) % 5 == 0) ^ (batches % 2 == 0)
    outcomes = [validate(noise((15, 15), 3000, seed)[0], y, groups=list(batches))[2] for seed in range(20)]
    assert 0.4 <= np.mean([outcome.correct for outcome in outcomes]) <= 0.6


def test_permutation_p_values_are_uniform_on_noise():
    p_values = []
    for seed in range(40):
        X, y = noise((13, 17), 20, seed)
        study, _, outcome = validate(X, y, FoldPlan(3), classifier="wv", seed=seed)
        recipe = recipe_for(X, classifier="wv", seed=seed)
        null = shuffled_accuracies(FeatureCache(study, recipe), study.labels, recipe, FoldPlan(3), 19, Workers())
        p_values.append((1 + np.count_nonzero(null >= estimates(outcome)["balanced_accuracy"] - 1e-9)) / 20)
    assert kstest(p_values, "uniform").pvalue > 0.01


def test_the_power_law_is_recovered():
    sizes = np.array([8.0, 12, 20, 35, 60])
    law = fit_power_law(sizes, 2 * sizes**-0.8 + 0.05)
    assert (law.a, law.alpha, law.b) == pytest.approx((2, 0.8, 0.05), rel=0.05)


def test_error_falls_along_the_learning_curve():
    X, y = make_data(60, 60, shift=1.2)
    study, recipe = study_of(X, y), recipe_for(X, classifier="wv")
    curve = trace_learning_curve(FeatureCache(study, recipe), study.labels, recipe, Workers())
    middle, low, high = curve.fitted(curve.projected_sizes)
    assert curve.errors[0][0] > curve.errors[0][-1] + 0.05
    assert (np.diff(middle) <= 0).all()
    assert (low <= high).all()
