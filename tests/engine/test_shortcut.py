"""Folds that come from one solution must get the scores of their own fits."""

import numpy as np
import pytest
from helpers import make_data, plain_scores, recipe_for, study_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from microsvm.engine.fitting import fit, inner_scores, tune
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.validation import shortcut
from microsvm.engine.validation.cross_validation import score_splits
from microsvm.engine.validation.folds import FoldPlan
from microsvm.engine.validation.race import least_loss
from microsvm.runtime.threads import THREADS
from microsvm.runtime.workers import Workers


class Case:
    def __init__(self, X, y, plan=FoldPlan(), groups=None, **options):  # noqa: B008
        self.study, self.recipe = study_of(X, y, groups), recipe_for(X, **{"normalize": "none", **options})
        self.cache, self.labels = FeatureCache(self.study, self.recipe), self.study.labels
        self.splits = plan.make(self.labels, self.study.samples.patients, 0)[0].splits()

    def answers(self):
        return shortcut.shared_scores(self.cache, np.arange(len(self.labels)), self.labels, self.recipe, self.splits)

    def scores(self):
        return [part for part, _ in score_splits(self.cache, self.labels, self.recipe, self.splits, Workers(), "")]

    def assert_as_refitted(self, every=1, atol=3e-3):
        for ours, (training, held_out) in list(zip(self.scores(), self.splits, strict=True))[::every]:
            plain = fit(self.cache, training, self.labels[training], self.recipe).score(held_out, self.labels.max() + 1)
            np.testing.assert_allclose(ours.by_class, plain.by_class, atol=atol)
            if plain.observed is not None:
                np.testing.assert_allclose(ours.observed, plain.observed, atol=atol)


def draw(seed, sizes, genes, copies=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(y), genes)) + rng.normal(size=(len(sizes), genes))[y] / np.sqrt(genes)
    X[:copies] = X[len(y) - copies :]  # some with another label
    return X + 5, y


@given(
    st.integers(0, 10**6),
    st.sampled_from([(18, 17), (26, 9), (14, 12, 6)]),
    st.sampled_from([4, 25, 400]),
    st.sampled_from([0, 3]),
    st.sampled_from([FoldPlan(), FoldPlan(rebalance=False), FoldPlan(10)]),
    st.sampled_from([1, 2]),
    st.fixed_dictionaries(
        {
            "C": st.sampled_from([0.05, 1, 10]),
            "class_weight": st.sampled_from(["none", "balanced"]),
            "multiclass": st.sampled_from(["ova", "ap"]),
        }
    ),
)
def test_scores_are_a_refits_with_bounded_coefficients_copies_and_groups(
    seed, sizes, genes, copies, plan, together, options
):
    X, y = draw(seed, sizes, genes, copies)
    Case(X, y, plan, list(np.arange(len(y)) // together), **options).assert_as_refitted(every=5)


@pytest.mark.parametrize(("sizes", "genes", "C"), [((20, 19), 300, 10), ((20, 17), 8, 10), ((12, 12, 11), 300, 2)])
def test_every_fold_is_answered_with_scikit_learns_scores(sizes, genes, C):
    case = Case(*draw(0, sizes, genes), C=C)
    X, answers = case.study.values.T, case.answers()
    plain = [plain_scores(X[inside], case.labels[inside], X[outside], C=C) for inside, outside in case.splits]
    np.testing.assert_allclose(answers.scores.by_class, np.concatenate(plain), atol=2e-5)


def with_gaps(X, share):
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


DRIFTS = [("gene-z", 0), ("quantile", 0), ("none", 0.01), ("none", 0.2), ("gene-z", 0.2)]


@given(
    st.integers(0, 10**6),
    st.sampled_from(DRIFTS),
    st.sampled_from([12, 400]),
    st.sampled_from([0, 3]),
    st.sampled_from([FoldPlan(), FoldPlan(10)]),
    st.sampled_from([0.5, 10]),
)
def test_scores_are_a_refits_where_each_fold_normalises_for_itself(seed, drift, genes, copies, plan, C):
    X, y = draw(seed, (18, 16), genes, copies)
    X[:, 0], X[:, 1] = np.arange(34) == 5, 7  # constant in one fold, and in all
    Case(with_gaps(X, drift[1]), y, plan, normalize=drift[0], C=C).assert_as_refitted(every=5)


def plain_steps(X, training, step):
    if step == "gene-z":
        X = StandardScaler().fit(X[training]).transform(X) * np.sqrt(1 - 1 / np.isfinite(X[training]).sum(axis=0))
    if step == "quantile":
        X = np.sort(X[training], axis=1).mean(axis=0)[X.argsort(axis=1).argsort(axis=1)]
    return SimpleImputer().fit(X[training]).transform(X)


@pytest.mark.parametrize(("step", "gaps"), DRIFTS)
@pytest.mark.parametrize("sizes", [(20, 19), (50, 50, 50)])
def test_folds_that_normalise_for_themselves_get_scikit_learns_scores(step, gaps, sizes):
    X, y = draw(0, sizes, 300)
    case = Case(with_gaps(np.exp(X / 2), gaps), y, normalize=step)
    answers = case.answers()
    assert len(answers.splits) > 0.9 * len(y)
    for ours, number in list(zip(answers.scores.by_class, answers.splits, strict=True))[:: len(y) // 4]:
        inside, outside = case.splits[number]
        X = plain_steps(case.study.values.T, inside, step)
        np.testing.assert_allclose(ours, plain_scores(X[inside], case.labels[inside], X[outside])[0], atol=2e-5)


@pytest.mark.parametrize(("step", "gaps"), DRIFTS)
def test_a_folds_features_are_those_of_plain_steps(step, gaps):
    X, y = draw(0, (12, 12), 60)
    case = Case(with_gaps(X, gaps), y, normalize=step, genes=5)
    case.cache.prepare(case.recipe, case.labels)
    inside = case.splits[0][0]
    features, X = case.cache.features(inside, case.labels[inside]), plain_steps(case.study.values.T, inside, step)
    first = inside[case.labels[inside] == 0]
    np.testing.assert_allclose(features.distances, squareform(pdist(X, "sqeuclidean")), atol=1e-9)
    np.testing.assert_allclose(features.moments(first)[1:], [X[first].mean(axis=0), len(first) * X[first].var(axis=0)])
    np.testing.assert_allclose(features.values, X.T, atol=1e-12)


def test_thresholds_are_placed_in_each_fold_as_a_refit_would():
    case = Case(*draw(0, (30, 8), 300))
    assert len(case.answers().splits) == len(case.splits)
    case.assert_as_refitted(atol=1e-6)


def test_many_samples_get_a_refits_scores():
    case = Case(*draw(0, (300, 120), 500), C=3)
    assert len(case.answers().splits) == len(case.splits)
    case.assert_as_refitted(every=60, atol=1e-6)


def test_a_held_out_label_has_no_part_in_its_own_score():
    case = Case(*draw(0, (25, 10), 200), FoldPlan(rebalance=False))
    before = case.scores()[3].by_class
    case.labels = np.where(np.arange(35) == case.splits[3][1], 1 - case.labels, case.labels)
    np.testing.assert_allclose(case.scores()[3].by_class, before, atol=1e-7)


@pytest.mark.parametrize("step", ["none", "gene-z", "quantile"])
def test_a_sample_that_dwarfs_the_others_leaves_its_fold_as_it_is(step):
    X, y = draw(0, (15, 15), 100)
    X[0] *= 1e6
    Case(X, y, normalize=step).assert_as_refitted()


def test_a_fold_without_one_of_the_classes_is_fitted_by_itself():
    Case(*draw(0, (12, 12, 1), 100)).assert_as_refitted()


def test_counts_are_floored_by_each_folds_own_training_samples():
    rng = np.random.default_rng(0)
    X = rng.poisson(rng.lognormal(3, 1.5, 400) * np.linspace(0.5, 4, 20)[:, None]).astype(float)
    case = Case(X, np.arange(20) % 2, normalize="floored-rank")
    assert 10 < len(case.answers().splits) < 20
    case.assert_as_refitted()


@pytest.mark.parametrize("options", [{"sensitivity": 0.9}, {"C": "cv"}, {"genes": 5}, {"kernel": "poly"}])
def test_whatever_else_a_fold_learns_is_not_skipped(options):
    Case(*make_data(20), **options).assert_as_refitted(every=7, atol=0)


@pytest.mark.parametrize(("sizes", "step"), [((30, 14), "none"), ((22, 22), "gene-z")])
def test_inner_scores_are_those_of_inner_fits(monkeypatch, sizes, step):
    case, samples = Case(*draw(0, sizes, 300), normalize=step), np.arange(3, 44)
    arguments = case.cache, samples, case.labels[samples], case.recipe
    quick = inner_scores(*arguments)
    monkeypatch.setattr(shortcut, "FEWEST_FOLDS", 99)
    np.testing.assert_allclose(quick.by_class, inner_scores(*arguments).by_class, atol=2e-4)


def test_the_bytes_do_not_depend_on_the_threads():
    case = Case(*draw(0, (200, 100), 400))
    alone, token = case.answers(), THREADS.set(3)
    shared = case.answers()
    THREADS.reset(token)
    assert alone.scores.by_class.tobytes() == shared.scores.by_class.tobytes()


@given(st.integers(0, 10**6), st.booleans())
def test_the_race_finds_the_first_candidate_with_the_least_loss(seed, in_step):
    losses = np.random.default_rng(seed).integers(3, size=(8, 4, 2)) / 7
    errors, hinge = losses.sum(axis=1).round(9).T
    winner = least_loss(8, 4, lambda candidate, fold: losses[candidate, fold], in_step=in_step)
    assert winner == np.lexsort((hinge, errors))[0]


@pytest.mark.parametrize("seed", range(4))
def test_tuning_chooses_the_cost_that_inner_fits_would(monkeypatch, seed):
    case = Case(*draw(seed, (28, 14), 200), C="cv")
    arguments = case.cache, np.arange(42), case.labels, case.recipe
    quick = tune(*arguments)
    monkeypatch.setattr(shortcut, "FEWEST_FOLDS", 99)
    assert quick == tune(*arguments)
