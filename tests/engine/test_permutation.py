from itertools import combinations

import numpy as np
import pytest
from helpers import make_data, plain_svc, training_of
from scipy.stats import false_discovery_control, kstest, ttest_ind

from microsvm.engine.permutation.gene_tests import permutation_test
from microsvm.engine.permutation.shuffles import Shuffler
from microsvm.engine.selectors.selection import for_single_genes


def run_test(X, y, count, select="t", **options):
    _, training, recipe = training_of(X, y, select=select, **options)
    return permutation_test(training, recipe, count)


def statistic(method, X, positive):
    if method == "rfe":
        return plain_svc(X)[0](slice(None), positive).coef_[0]
    if method == "t":
        return ttest_ind(X[positive], X[~positive], equal_var=False).statistic
    return (X[positive].mean(0) - X[~positive].mean(0)) / (X[positive].std(0, ddof=1) + X[~positive].std(0, ddof=1))


@pytest.mark.parametrize("method", ["t", "s2n", "rfe"])
def test_enumeration_equals_a_plain_loop(method):
    X, y = make_data(9, 300 if method != "rfe" else 8, shift=3)
    tests = run_test(X, y, 1000, method)
    null = np.array([statistic(method, X, np.isin(np.arange(9), chosen)) for chosen in combinations(range(9), 4)])
    observed = statistic(method, X, y == "B")
    if method == "rfe":
        null *= np.linalg.norm(observed) / np.linalg.norm(null, axis=1, keepdims=True)
    close = {"atol": 1e-3} if method == "rfe" else {"rtol": 1e-5}
    assert tests.is_exhaustive
    assert tests.shuffles == 126
    np.testing.assert_allclose(tests.scores[0], observed, **close)

    shown, shown_null = observed, null
    if method == "s2n":  # its p-values are those of t
        observed = statistic("t", X, y == "B")
        null = np.array([statistic("t", X, np.isin(np.arange(9), chosen)) for chosen in combinations(range(9), 4)])
    p_values = (np.abs(null) >= np.abs(observed) - 1e-9).mean(axis=0)
    np.testing.assert_allclose(tests.p_value[0], p_values)
    np.testing.assert_allclose(tests.fdr[0], false_discovery_control(p_values))
    order, worst = np.argsort(-np.abs(observed)), 0
    for place, gene in enumerate(order):
        worst = max(worst, (np.abs(null[:, order[place:]]).max(axis=1) >= abs(observed[gene]) - 1e-9).mean())
        assert tests.maxt[0, gene] == pytest.approx(worst)

    observed, null = shown, shown_null
    for sign in (1, -1):
        genes = np.argsort(-sign * observed)[: np.count_nonzero(sign * observed > 0)]
        kth_best = -np.sort(-sign * null, axis=1)[:, : len(genes)]
        curves = np.quantile(kth_best, [0.99, 0.95, 0.5], axis=0, method="inverted_cdf")
        np.testing.assert_allclose([sign * curve[0, genes] for curve in tests.curves], curves, **close)
        passing = np.cumprod(sign * observed[genes] > curves[1] + 1e-9)
        np.testing.assert_array_equal(tests.above_curve[0, genes], passing)


def test_ties_count_despite_rounding():
    X = np.array([[0.1, 0.1, 0.1, 0.7, 0.7, 0.7], [0.3] * 6, [0.1, 0.2, 0.3, 0.3, 0.2, 0.1], [0.1, 0, 0, 0, 0, 0]]).T
    for offset in (0, 1000):
        assert run_test(X + offset, list("AAABBB"), 100).p_value[0].tolist() == [0.1, 1, 1, 1]


def test_on_noise_p_values_are_uniform_and_maxt_holds_its_rate():
    results = [run_test(*make_data(24, 40, shift=0, seed=seed), 200, seed=seed) for seed in range(200)]
    assert kstest(np.concatenate([tests.p_value[0, :5] for tests in results]), "uniform").pvalue > 0.01
    assert 0.015 <= np.mean([tests.maxt.min() < 0.05 for tests in results]) <= 0.09
    assert np.mean([tests.significant.any() for tests in results]) <= 0.08


def test_more_classes_are_each_tested_against_the_rest():
    X, y = make_data(30, 20, 3, shift=4)
    tests = run_test(X, y, 500)
    for row, name in enumerate("ABC"):
        np.testing.assert_allclose(tests.scores[row], statistic("t", X, y == name))
        assert tests.significant[row, 3 * row : 3 * row + 3].all()


def test_shuffles_stay_within_blocks():
    labels, blocks = np.array([0, 0, 1, 2, 0, 1, 1]), np.array([0, 0, 0, 0, 1, 1, 1])
    shuffler = Shuffler(labels, np.arange(7), blocks)
    assert shuffler.count == len({*map(tuple, shuffler.every())}) == 12 * 3
    for row in [*shuffler.every(), *shuffler.draw(50, np.random.default_rng(0))]:
        assert (sorted(row[:4]), sorted(row[4:])) == ([0, 0, 1, 2], [0, 1, 1])


def test_a_patients_samples_move_together_unless_they_differ():
    shuffler = Shuffler(np.array([0, 0, 1, 1, 1, 0, 0, 1]), np.array([0, 0, 1, 1, 1, 2, 3, 3]))
    every = shuffler.every()
    assert len(every) == 3 * 2
    assert (every[:, 0] == every[:, 1]).all()
    assert (every[:, 2] == every[:, 4]).all()
    assert (every[:, 6] != every[:, 7]).all()


def test_svm_weights_find_genes_that_widen_the_margin():
    X, y = np.random.default_rng(0).normal(size=(40, 500)), np.arange(40) % 2
    X[y == 1, :20] += 2
    [found] = run_test(X, y, 1000, "rfe").p_value < 0.01
    assert found[:20].sum() >= 10
    assert found[20:].mean() < 0.02


@pytest.mark.parametrize("sizes", [(8, 42), (10, 10)])
@pytest.mark.parametrize("method", ["t", "s2n"])
def test_a_class_that_only_varies_more_gives_no_excess_of_small_p_values(sizes, method):
    X = np.random.default_rng(0).normal(size=(sum(sizes), 20_000))
    X[: sizes[0]] *= 3
    assert np.mean(run_test(X, np.repeat(["A", "B"], sizes), 1000, method).p_value < 0.005) < 0.0065


@pytest.mark.parametrize("size", [20, 30])
def test_a_few_strong_genes_among_many_get_the_shuffles_that_they_need(size):
    X, y = make_data(size, 20_000, shift=0)
    X[y == "A", :5] += 5
    assert list(np.flatnonzero(run_test(X, y, 2000).significant[0])) == [0, 1, 2, 3, 4]


def brighter(scale):
    rng, y = np.random.default_rng(0), np.arange(40) < 20
    logs = rng.normal(8, 1.5, 2000) + rng.normal(0, 0.4, (40, 2000)) + np.log2(1.5) * y[:, None]
    logs[y, :200] += 0.6
    forms = {"logged": logs, "raw": 2**logs, "clipped": np.clip(2**logs, 100, 3000), "bent": np.log2(2**logs + 100)}
    return forms[scale], y


@pytest.mark.parametrize(("genes", "steps"), [(slice(190, 300), ("brightness",)), (slice(140, 250), ())])
def test_a_panel_is_corrected_for_brightness_only_if_that_leaves_most_genes_steady(genes, steps):
    X, y = brighter("logged")
    X[y, :200:2] -= 1.2
    study, _, recipe = training_of(X[:, genes], y, select="t")
    assert for_single_genes(recipe, study).steps == steps


@pytest.mark.parametrize("scale", ["logged", "raw", "clipped", "bent"])
def test_a_brighter_class_gives_only_its_true_genes(scale):
    X, y = brighter(scale)
    study, _, recipe = training_of(X, y, select="t")
    assert for_single_genes(recipe, study).steps == ("brightness",)
    [found] = run_test(X, y, 2000, normalize="brightness").significant
    assert found[200:].sum() < 0.09 * found.sum()
    assert found[:200].mean() > 0.7


def test_classes_of_one_brightness_are_tested_as_given():
    X, y = brighter("logged")
    study, _, recipe = training_of(X - np.log2(1.5) * y[:, None], y, select="t")
    assert for_single_genes(recipe, study).steps == ()


def test_a_curve_is_the_same_when_only_its_tails_are_kept():
    _, training, recipe = training_of(*make_data(24, 80), select="t")
    alone = permutation_test(training, recipe, 1500, levels=[0.05])
    np.testing.assert_array_equal(alone.curves[0], permutation_test(training, recipe, 1500).curves[1])
