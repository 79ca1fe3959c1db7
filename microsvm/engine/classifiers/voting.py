"""Weighted voting (Golub et al. 1999). The score is the prediction strength, with a sign."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.engine.classifiers.base import Classifier, Queries
from microsvm.engine.moments import signal_to_noise
from microsvm.engine.multiclass import Scores, combine, contrast_matrix
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored


@stored("weighted-voting")
@dataclass(frozen=True)
class WeightedVoting(Classifier):
    weights: Floats  # contrasts x genes
    midpoints: Floats
    class_count: int
    scheme: str

    def importance(self, training: Training) -> Floats:
        return np.square(self.weights).sum(axis=0)

    def contributions(self, sample: Floats, label: int) -> Floats:
        votes = self.weights * (sample - self.midpoints)
        cast = np.abs(votes).sum(axis=1)
        return contrast_matrix(self.class_count, self.scheme)[:, label] / np.where(cast > 0, cast, 1) @ votes

    def score(self, queries: Queries) -> Scores:
        strengths = []
        for weights, midpoints in zip(self.weights, self.midpoints, strict=True):
            offsets = queries.values - midpoints[:, None]
            cast = np.abs(weights) @ np.abs(offsets)
            strengths.append(weights @ offsets / np.where(cast > 0, cast, 1))
        return Scores(combine(np.column_stack(strengths), self.class_count, self.scheme).by_class)


def fit(training: Training, recipe: Recipe) -> WeightedVoting:
    weights, midpoints = [], []
    for problem in training.problems(recipe.multiclass):
        positive, negative = problem.class_moments(1), problem.class_moments(0)
        weights.append(signal_to_noise(positive, negative, recipe["s2n_floor"]))
        midpoints.append((positive.mean + negative.mean) / 2)
    return WeightedVoting(np.array(weights), np.array(midpoints), training.class_count, recipe.multiclass)
