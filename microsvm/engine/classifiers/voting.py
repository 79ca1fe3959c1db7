"""Weighted voting (Golub et al. 1999). The score is the prediction strength, with a sign."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.engine.classifiers.base import Classifier, Samples
from microsvm.engine.cohort import Training
from microsvm.engine.moments import contrast
from microsvm.engine.multiclass import Scores, combine, two_class_problems
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import stored


@stored
@dataclass(frozen=True)
class WeightedVoting(Classifier):
    weights: Floats  # contrasts x genes
    midpoints: Floats
    class_count: int
    scheme: str

    def importance(self, training: Training) -> Floats:
        return np.square(self.weights).sum(axis=0)

    def score(self, samples: Samples) -> Scores:
        strengths = []
        for weights, midpoints in zip(self.weights, self.midpoints, strict=True):
            offsets = samples.values - midpoints[:, None]
            cast = np.abs(weights) @ np.abs(offsets)
            strengths.append(weights @ offsets / np.where(cast > 0, cast, 1))
        return Scores(combine(np.column_stack(strengths), self.class_count, self.scheme).by_class)


def fit(training: Training, recipe: Recipe) -> WeightedVoting:
    weights, midpoints = [], []
    for members, is_positive in two_class_problems(training.labels, training.class_count, recipe.multiclass):
        problem = training.two_class(members, is_positive)
        positive, negative = problem.class_moments(1), problem.class_moments(0)
        weights.append(contrast("s2n", positive, negative, recipe.s2n_floor))
        midpoints.append((positive.mean + negative.mean) / 2)
    return WeightedVoting(np.array(weights), np.array(midpoints), training.class_count, recipe.multiclass)
