"""Linear discriminant analysis, with a covariance that is mostly that of independent genes."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.engine.classifiers.base import Classifier, Queries
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored
from microsvm.engine.transfer.portable import ClassSummary, as_scores

SHRINKAGE = 0.8
# The variance, between platforms, of how much of a panel's mean profile a sample keeps.
PROFILE_VARIANCE = 0.3


@stored("discriminant")
@dataclass(frozen=True)
class Discriminant(Classifier):
    """A linear score for each class; with two classes, only for the second."""

    centre: Floats
    weights: Floats  # genes x scores
    biases: Floats

    @classmethod
    def of(cls, centre: Floats, offsets: Floats, weights: Floats, log_priors: Floats | float = 0) -> Discriminant:
        """From the classes' `offsets` from the centre, and those over the covariance; both are classes x genes.

        On average, a class's mean then leads its nearest rival by 2.
        """
        biases = log_priors - np.vecdot(weights, offsets) / 2
        products = weights @ offsets.T
        squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
        return cls.in_units(centre, weights, biases, np.sort(squares, axis=1)[:, 1].mean() / 4 + 1e-12)

    @classmethod
    def in_units(cls, centre: Floats, weights: Floats, biases: Floats, unit: float) -> Discriminant:
        """From each class's log odds."""
        if len(weights) == 2:
            return cls(centre, (weights[1] - weights[0])[:, None] / (2 * unit), np.diff(biases) / (2 * unit))
        return cls(centre, weights.T / unit, (biases - biases.mean()) / unit)

    def linear_weights(self) -> Floats:
        return self.weights

    def importance(self, training: Training) -> Floats:
        return np.square(self.weights).sum(axis=1)

    def score(self, queries: Queries) -> Scores:
        return as_scores((queries.values.T - self.centre) @ self.weights + self.biases)


def fit(training: Training, recipe: Recipe) -> Discriminant:
    summary = ClassSummary.of(training)
    centre, freedom = summary.profile, max(len(training.labels) - training.class_count, 1)
    rows = (training.values.T - summary.means[training.labels]) * np.sqrt((1 - SHRINKAGE) / freedom)
    if recipe.is_panel:
        rows = np.vstack([rows, np.sqrt(PROFILE_VARIANCE) * (centre - centre.mean())])
    offsets, ridge = summary.means - centre, SHRINKAGE * summary.variance.mean() + 1e-6 * (summary.means.var() or 1)
    if len(centre) <= len(rows):
        weights = np.linalg.solve(rows.T @ rows + ridge * np.eye(len(centre)), offsets.T).T
    else:  # Woodbury's identity
        weights = (
            offsets - np.linalg.solve(rows @ rows.T + ridge * np.eye(len(rows)), rows @ offsets.T).T @ rows
        ) / ridge
    return Discriminant.of(centre, offsets, weights)
