"""The support vector machine, for two classes or more."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from microsvm.engine.arrays import Floats, Ints, blocks, submatrix
from microsvm.engine.classifiers.base import Classifier, Samples
from microsvm.engine.cohort import Training
from microsvm.engine.kernels import Kernel
from microsvm.engine.multiclass import Scores, combine, two_class_problems
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import stored
from microsvm.engine.solver import class_costs, solve_svm


@stored
@dataclass(frozen=True)
class Hyperplanes(Classifier):
    """Linear SVMs as weights on genes."""

    centre: Floats
    weights: Floats  # genes x contrasts
    biases: Floats
    class_count: int
    scheme: str

    def score(self, samples: Samples) -> Scores:
        decisions = np.tile(self.biases, (samples.values.shape[1], 1))
        for genes in blocks(len(self.centre), 1024):
            decisions += (samples.values[genes] - self.centre[genes, None]).T @ self.weights[genes]
        return combine(decisions, self.class_count, self.scheme)


@stored
@dataclass(frozen=True)
class Svm(Classifier):
    needs_profiles: ClassVar[bool] = True
    kernel: Kernel
    coefficients: Floats  # training samples x contrasts
    biases: Floats
    class_count: int
    scheme: str

    def score(self, samples: Samples) -> Scores:
        return self.score_distances(samples.distances)

    def score_distances(self, distances: Floats) -> Scores:
        return combine(self.kernel(distances) @ self.coefficients + self.biases, self.class_count, self.scheme)

    def for_saving(self, training: Training) -> Classifier:
        if self.kernel.name != "linear":
            return self
        features = training.features
        centre = features.moments(training.samples).mean
        weights = gene_weights(features.values, training.samples, self.coefficients / self.kernel.scale)
        return Hyperplanes(centre, weights, self.biases, self.class_count, self.scheme)


def fit(training: Training, recipe: Recipe) -> Svm:
    return fit_svm(training.distances, training.labels, recipe)


def fit_svm(distances: Floats, labels: Ints, recipe: Recipe) -> Svm:
    kernel = Kernel.fit(distances, recipe)
    matrix = kernel(distances)
    class_count = int(labels.max()) + 1
    problems = two_class_problems(labels, class_count, recipe.multiclass)
    coefficients, biases = np.zeros((len(labels), len(problems))), np.zeros(len(problems))
    for column, (members, positive) in enumerate(problems):
        block = matrix if len(members) == len(labels) else submatrix(matrix, members, members)
        costs = class_costs(positive, recipe.cost, recipe.class_weight)
        coefficients[members, column], biases[column] = solve_svm(block, positive, costs)
    return Svm(kernel, coefficients, biases, class_count, recipe.multiclass)


def gene_weights(values: Floats, samples: Ints, coefficients: Floats) -> Floats:
    """w = sum_i c_i x_i over `samples`. The c_i sum to 0, so the genes need no centring."""
    padded = np.zeros((values.shape[1], *coefficients.shape[1:]), dtype=values.dtype)
    padded[samples] = coefficients
    return values @ padded
