"""Every shortcut must give what a plain refit on the genes gives."""

import numpy as np
import pytest
from helpers import make_data, plain_ranks, plain_scores, predictor_of, recipe_for, study_of, validate
from scipy.spatial.distance import cdist, pdist

from microsvm.engine.multiclass import combine
from microsvm.engine.svm.kernels import Kernel, squared_distances
from microsvm.engine.training import train_model
from microsvm.engine.validation.folds import FoldPlan
from microsvm.runtime.workers import Workers


def each_fold(study, result):
    [folds], [scores] = result.folds, result.scores
    for fold in range(len(folds)):
        yield folds.training(fold), folds.held_out(fold), scores.by_class[folds.held_out(fold)]


@pytest.mark.parametrize("kernel", ["linear", "poly", "gaussian"])
@pytest.mark.parametrize(("classes", "multiclass"), [(2, "ova"), (3, "ova"), (3, "ap")])
def test_every_fold_and_the_saved_model_equal_a_plain_refit(kernel, classes, multiclass):
    X, y = make_data(18, 210, classes)
    options = {"kernel": kernel, "multiclass": multiclass}
    study, result, _ = validate(X, y, **options)
    ranks, labels = plain_ranks(study.values.T), study.labels
    for training, held_out, scores in each_fold(study, result):
        np.testing.assert_allclose(
            scores, plain_scores(ranks[training], labels[training], ranks[held_out], **options), atol=1e-3
        )
    new = make_data(5, 210, seed=1)[0]
    model = predictor_of(study, recipe_for(X, **options))
    np.testing.assert_allclose(
        model.predict(new.T).scores.by_class,
        plain_scores(ranks, labels, plain_ranks(new), **options),
        atol=1e-3,
    )
    assert (model.profiles is None) == (kernel == "linear")


def test_class_weights_equal_scikit_learns():
    X, y = make_data(40, 8)
    y[:30] = "A"
    study, result, _ = validate(X, y, FoldPlan(4), normalize="none", class_weight="balanced", C=1)
    for training, held_out, scores in each_fold(study, result):
        X = study.values.T
        plain = plain_scores(X[training], study.labels[training], X[held_out], C=1, class_weight="balanced")
        assert np.ptp((scores - plain)[:, 1]) < 2e-3  # only the threshold differs


@pytest.mark.parametrize("share", [0.02, 0.2])
@pytest.mark.parametrize("steps", ["rank", "rank,gene-z"])
def test_missing_cells_are_filled_from_each_folds_training_samples(share, steps):
    X, y = make_data(16, 220)
    X[np.random.default_rng(1).random(X.shape) < share] = np.nan
    X[:, 50] = np.nan
    X[1:, 51] = np.nan  # so that one fold has no value for it
    study, result, _ = validate(X, y, normalize=steps, kernel="gaussian")
    for training, held_out, scores in each_fold(study, result):
        values = plain_ranks(study.values.T)
        values = values[:, np.isfinite(values[training]).any(axis=0)]
        values -= np.nanmean(values[training], axis=0)
        if "gene-z" in steps:
            squares, sizes = (
                np.nansum(values[training] ** 2, axis=0),
                np.isfinite(values[training]).sum(axis=0),
            )
            values *= np.sqrt((sizes - 1) / np.where(sizes > 1, squares, 1))
        values = np.nan_to_num(values)
        np.testing.assert_allclose(
            scores,
            plain_scores(values[training], study.labels[training], values[held_out], kernel="gaussian"),
            atol=1e-3,
        )


@pytest.mark.parametrize("samples", [7, 600])
def test_distances_equal_scipys_despite_large_means(samples):
    X = make_data(samples, 30)[0] + 1e8
    np.testing.assert_allclose(squared_distances(X.T), cdist(X, X, "sqeuclidean"), atol=1e-9)


@pytest.mark.parametrize(("sigma", "expected"), [("mean", 1 / np.e), ("chapter", 1 / 30)])
def test_gaussian_width_at_the_mean_distance(sigma, expected):
    X = make_data()[0]
    kernel = Kernel.fit(squared_distances(X.T), recipe_for(X, kernel="gaussian", sigma=sigma))
    assert kernel(np.array([[pdist(X).mean() ** 2]])).item() == pytest.approx(expected)


def test_all_pairs_sums_scores_and_takes_its_tier_from_the_weakest():
    # B beats A and C narrowly and would win a vote; C beats A by far.
    scores = combine(np.array([[0.1, 3.0, -0.2]]), 3, "ap")
    np.testing.assert_allclose(scores.by_class, [[-3.1, 0.3, 2.8]])
    assert (scores.predicted.item(), scores.margin.item()) == (2, -0.2)


@pytest.mark.parametrize("classifier", ["svm", "svmtree", "wv", "knn", "tree"])
def test_a_model_trained_on_a_fold_repeats_that_fold(classifier):
    X, y = make_data(36, 40, 3)
    options = {"classifier": classifier, "select": "t", "genes": "cv"}
    study, result, _ = validate(X, y, FoldPlan(3), **options)
    training, held_out, scores = next(each_fold(study, result))
    trained = train_model(
        study_of(study.values.T[training], study.labels[training]), recipe_for(X, **options), Workers()
    )
    np.testing.assert_allclose(
        trained.model.predictor.predict(study.values[trained.needed][:, held_out]).scores.by_class, scores, atol=1e-3
    )
