"""The support vector machine, for two classes or more."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, submatrix
from microsvm.engine.classifiers.base import Classifier, Queries
from microsvm.engine.multiclass import Scores, combine, contrast_matrix, two_class_problems
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored
from microsvm.engine.svm.kernels import Kernel
from microsvm.engine.svm.solver import Solution, class_costs, solve_svm
from microsvm.engine.svm.tableau import LARGEST_FALL, Tableau
from microsvm.engine.svm.threshold import PLACEMENTS, class_offsets
from microsvm.runtime.threads import blocks


@stored("hyperplanes")
@dataclass(frozen=True)
class Hyperplanes(Classifier):
    """Linear SVMs as weights on genes."""

    centre: Floats
    weights: Floats  # genes x contrasts
    biases: Floats
    class_count: int
    scheme: str

    def linear_weights(self) -> Floats:
        return self.weights

    def score(self, queries: Queries) -> Scores:
        decisions = np.tile(self.biases, (queries.values.shape[1], 1))
        for genes in blocks(len(self.centre), 1024):
            decisions += (queries.values[genes] - self.centre[genes, None]).T @ self.weights[genes]
        return combine(decisions, self.class_count, self.scheme)


@stored("svm")
@dataclass(frozen=True)
class Svm(Classifier):
    reads_distances = True
    kernel: Kernel
    coefficients: Floats  # training samples x contrasts
    biases: Floats
    class_count: int
    scheme: str
    converged: bool = True

    def has_converged(self) -> bool:
        return self.converged

    def importance(self, training: Training) -> Floats | None:
        if self.kernel.name != "linear":
            return None
        return np.square(training.features.weighted_sum(training.samples, self.coefficients)).sum(axis=1)

    def score(self, queries: Queries) -> Scores:
        return self.score_distances(queries.distances)

    def score_distances(self, distances: Floats) -> Scores:
        return combine(self.kernel(distances) @ self.coefficients + self.biases, self.class_count, self.scheme)

    def for_saving(self, training: Training) -> Classifier:
        if self.kernel.name != "linear":
            return self
        features = training.features
        centre = features.moments(training.samples).mean
        weights = features.weighted_sum(training.samples, self.coefficients / self.kernel.scale)
        return Hyperplanes(centre, weights, self.biases, self.class_count, self.scheme)


def fit(training: Training, recipe: Recipe) -> Svm:
    return fit_svm(training.distances, training.labels, recipe, None if training.is_trial else training.groups)


def bias_shifts(held_out: Floats, inside: Mask, labels: Ints, groups: Ints, recipe: Recipe) -> Floats:
    """For training sets x samples x contrasts of held-out decision values, what to add to each set's biases."""
    to_classes = contrast_matrix(int(labels.max()) + 1, recipe.multiclass)
    offsets = class_offsets(held_out @ to_classes, inside, labels, groups, PLACEMENTS[recipe.class_weight])
    return -(offsets @ to_classes.T) / (to_classes.shape[1] if to_classes.min() < 0 else 1)


def with_held_out(
    kernel: Floats, positive: Mask, costs: tuple[float, float], solution: Solution, groups: Ints
) -> tuple[Solution, Floats]:
    """The solution made exact, since the span rule depends on which coefficients are free; and its held-out scores."""
    try:
        tableau = Tableau(kernel, positive, costs, solution.coefficients, solution.bias)
        exact = tableau.refit(np.ones((1, len(kernel)), dtype=bool), np.array([costs]))
        held_out = tableau.held_out(exact, groups)[0]
    except np.linalg.LinAlgError:  # with no coefficient free to adjust, a group takes away just its own terms
        falls = np.clip((kernel * (groups[:, None] == groups)) @ solution.coefficients, -LARGEST_FALL, LARGEST_FALL)
        return solution, kernel @ solution.coefficients + solution.bias - falls
    if exact.solved[0]:
        [coefficients] = exact.coefficients
        solution = Solution(coefficients, float(np.mean(exact.decisions[0] - kernel @ coefficients)), True)
    return solution, held_out


def fit_svm(distances: Floats, labels: Ints, recipe: Recipe, groups: Ints | None) -> Svm:
    """Given the samples' `groups`, the thresholds between unequal classes are placed by held-out scores."""
    kernel = Kernel.fit(distances, recipe)
    matrix = kernel(distances)
    sizes = np.bincount(labels)
    groups = groups if PLACEMENTS[recipe.class_weight].moves(sizes) else None
    problems = two_class_problems(labels, len(sizes), recipe.multiclass)
    coefficients, held_out = np.zeros((2, len(labels), len(problems)))
    biases, converged = np.zeros(len(problems)), True
    for column, (members, positive) in enumerate(problems):
        block = matrix if len(members) == len(labels) else submatrix(matrix, members, members)
        costs = class_costs(positive, recipe.number("C"), recipe.class_weight)
        solution = solve_svm(block, positive, costs)
        if groups is not None:
            solution, inner = with_held_out(block, positive, costs, solution, groups[members])
            held_out[:, column] = solution.coefficients @ matrix[members] + solution.bias if block is not matrix else 0
            held_out[members, column] = inner
        coefficients[members, column], biases[column] = solution.coefficients, solution.bias
        converged &= solution.converged
    if groups is not None:
        biases += bias_shifts(held_out[None], np.ones((1, len(labels)), dtype=bool), labels, groups, recipe)[0]
    return Svm(kernel, coefficients, biases, len(sizes), recipe.multiclass, converged)
