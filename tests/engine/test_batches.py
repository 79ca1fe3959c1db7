"""Batch offsets against least squares, and what they must not let through."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import chi2_contingency

import microsvm
from microsvm.engine.preprocessing.batches import adjusted_distances, mean_weights, offset_weights
from microsvm.engine.trust.confounding import Confounding


def batched(seed, shares, signal=0.0, size=16, genes=400):
    """Samples x genes, classes and batches. `shares` are those of the second class in each batch."""
    rng = np.random.default_rng(seed)
    batches = np.repeat(np.arange(len(shares)), size)
    labels = np.concatenate([np.arange(size) < share * size for share in shares]).astype(int)
    X = rng.normal(size=(len(labels), genes)) + 1.5 * rng.normal(size=(len(shares), genes))[batches]
    X[:, :30] += signal * labels[:, None]
    return X, labels, batches


def accuracy(X, labels, batches, **options):
    matrix = pd.DataFrame(X.T).rename(index="g{}".format, columns="s{}".format)
    sheet = pd.DataFrame({"class": labels, "batch": batches}, matrix.columns)
    return microsvm.loocv(matrix, sheet, folds=8, jobs=1, **options).summary["balanced_accuracy"]


def test_full_offsets_are_those_of_a_linear_model():
    X, labels, batches = batched(0, (0, 0.3, 0.8), signal=2)
    effects = np.linalg.lstsq(np.column_stack([np.eye(3)[batches], labels - 0.5]), X)[0]
    np.testing.assert_allclose(mean_weights(batches, np.arange(48), labels, lambda *_: 1).T @ X, effects[:3], atol=1e-9)


def test_offsets_come_from_training_samples_and_give_the_adjusted_distances():
    X, labels, batches = batched(0, (0.2, 0.5, 0.8), signal=2)
    training, distances = np.flatnonzero(np.arange(48) % 5), cdist(X, X, "sqeuclidean")
    weights = offset_weights(batches, training, labels[training], distances)
    adjusted = X - (weights.T @ X)[batches]
    assert adjusted_distances(distances, weights, batches) == pytest.approx(
        cdist(adjusted, adjusted, "sqeuclidean"), abs=1e-7
    )
    X[::5] += 9
    assert offset_weights(batches, training, labels[training], cdist(X, X, "sqeuclidean")) == pytest.approx(weights)
    assert weights[::5] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("options", [{}, {"genes": 20}, {"panel": 10}, {"classifier": "knn"}])
@pytest.mark.parametrize("shares", [(0.15, 0.3, 0.7, 0.85), (0, 0.5, 0.5, 1)])
def test_noise_is_at_chance_once_its_batches_are_adjusted(shares, options):
    studies = [batched(seed, shares) for seed in range(8)]
    assert accuracy(*studies[0]) > 0.62
    assert np.mean([accuracy(*study, batch="batch", **options) for study in studies]) < 0.56


def test_a_signal_in_crossed_batches_gains_even_with_gaps():
    studies = [batched(seed, (0.5,) * 6, signal=0.9, size=10) for seed in range(4)]
    for X, _, _ in studies:
        X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    plain, adjusted = (np.mean([accuracy(*study, batch=batch) for study in studies]) for batch in (None, "batch"))
    assert adjusted > plain + 0.03


@pytest.mark.parametrize(
    ("counts", "verdict", "alone"),
    [
        ([[10, 10], [6, 6]], "none", 0.5),
        ([[18, 2], [4, 16]], "confounded", 0.85),
        ([[9, 0], [0, 5], [0, 6]], "inseparable", 1),
    ],
)
def test_confounding_is_measured(counts, verdict, alone):
    batches, labels = np.repeat(np.indices(np.shape(counts)).reshape(2, -1), np.ravel(counts), axis=1)
    found = Confounding.of("batch", list(map(str, batches)), labels)
    assert (found.verdict, found.accuracy) == (verdict, alone)
    assert found.p_value == pytest.approx(chi2_contingency(counts, correction=False).pvalue)
