import numpy as np
import pytest
from helpers import make_data, plain_ranks, recipe_for
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import zscore

from microsvm.engine.preprocessing.steps import Lesson, apply_steps, fit_steps, prune
from microsvm.errors import DataError


def normalised(X, steps, training=None, **options):
    recipe = recipe_for(X, steps, **options)
    training = np.arange(len(X)) if training is None else training
    return fit_steps(recipe.steps, Lesson(X.T, training, None), recipe)[1].T


@given(arrays(float, (3, 12), elements=st.sampled_from([-2.0, 0.0, 1.0, 1.5, 7.0, np.nan])))
def test_rank_equals_scipy_with_ties_and_gaps(X):
    X[:, 0] = 1
    before = X.copy()
    np.testing.assert_allclose(normalised(X, "rank"), plain_ranks(X), atol=1e-12)
    np.testing.assert_array_equal(X, before)


def test_z_scores_equal_scipy_even_with_large_means():
    X = make_data()[0] + 1e7
    np.testing.assert_allclose(normalised(X, "gene-z"), zscore(X, axis=0, ddof=1), atol=1e-7)
    np.testing.assert_allclose(normalised(X, "sample-z"), zscore(X, axis=1, ddof=1), atol=1e-7)


def test_quantile_gives_every_sample_the_mean_training_distribution():
    X = make_data()[0]
    reference = np.sort(X[:10], axis=1).mean(axis=0)
    np.testing.assert_allclose(normalised(X, "quantile", np.arange(10)), reference[X.argsort().argsort()])


def test_filter_needs_both_the_fold_and_the_delta_after_clipping():
    X = np.array([[-5, 20, 100, 50, 7000], [119, 120, 299, 150, 90000.0]])
    np.testing.assert_array_equal(normalised(X, "clip,filter"), [[20, 50], [120, 150]])


@pytest.mark.parametrize("steps", ["gene-z", "quantile", "clip,filter,log2,gene-z", "rank,gene-z"])
def test_steps_learn_from_training_samples_alone(steps):
    X = np.exp(make_data()[0] * 0.4 + 5)
    changed = np.vstack([X[:20], X[20:, ::-1] * 9])
    np.testing.assert_array_equal(*(normalised(data, steps, np.arange(20))[:20] for data in (X, changed)))


def test_a_gene_constant_in_training_stays_silent():
    X = np.array([[0.1, 1], [0.1, 2], [0.1, 3], [50, 4]])
    assert normalised(X, "gene-z", np.arange(3))[3].tolist() == [0, 2]


@pytest.mark.parametrize(("steps", "needs"), [("clip,filter,log2,gene-z", 3)])
def test_pruned_steps_give_the_same_values(steps, needs):
    X = np.exp(make_data()[0] * 0.3 + 5)
    recipe, wanted = recipe_for(X, steps), np.array([1, 4, 9])
    fitted, values = fit_steps(recipe.steps, Lesson(X.T, np.arange(30), None), recipe)
    genes, pruned = prune(fitted, wanted)
    assert len(genes) == needs
    np.testing.assert_allclose(apply_steps(pruned, X.T[genes]), values[wanted])


@pytest.mark.parametrize("steps", ["filter", "gene-z,log2"])
def test_values_of_zero_or_less_are_refused_where_they_make_no_sense(steps):
    with pytest.raises(DataError, match="scale"):
        normalised(make_data()[0], steps)


def test_a_sample_with_no_values_leaves_the_quantile_reference_alone():
    X = make_data()[0] + 5
    np.testing.assert_allclose(normalised(np.vstack([X, X[0] * np.nan]), "quantile")[:30], normalised(X, "quantile"))
