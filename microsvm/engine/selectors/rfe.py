"""Recursive feature elimination (the chapter's section 3.2)."""

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, submatrix
from microsvm.engine.classifiers.svm import gene_weights
from microsvm.engine.cohort import Training
from microsvm.engine.kernels import Kernel, quadratic_forms, squared_distances
from microsvm.engine.recipe import Recipe
from microsvm.engine.selectors.base import Ranking
from microsvm.engine.selectors.elimination import eliminate, with_direction
from microsvm.engine.solver import class_costs, solve_svm

DROP_ONE_IN = 10


def rank(training: Training, recipe: Recipe, fewest: int, most: int) -> Ranking:
    ranking = eliminate(_MarginJudge(training, recipe), len(training.features.genes), fewest, DROP_ONE_IN)
    return ranking.top(most) if recipe.kernel == "linear" else with_direction(ranking, training, most)


class _MarginJudge:
    """Scores genes by w (Eq. 9.16) or by their effect on the margin (Eq. 9.19)."""

    def __init__(self, training: Training, recipe: Recipe) -> None:
        self.recipe = recipe
        self.positive = training.labels == 1
        self.costs = class_costs(self.positive, recipe.cost, recipe.class_weight)
        self.distances = training.distances
        self.exact_total = float(self.distances.sum())
        # The remaining genes are these rows and columns of `values`, which is copied only now and then.
        self.values = training.features.values
        self.rows: Ints = np.arange(len(self.values))
        self.columns = training.samples

    def scores(self) -> Floats:
        kernel = Kernel.fit(self.distances, self.recipe)
        coefficients, _ = solve_svm(kernel(self.distances), self.positive, self.costs)
        if kernel.name == "linear":
            return gene_weights(self.values, self.columns, coefficients / np.sqrt(kernel.scale))[self.rows]
        self._compact()
        return quadratic_forms(
            self.values, kernel.gene_form(self.distances, np.outer(coefficients, coefficients))
        )

    def drop(self, places: Ints, kept: Mask) -> None:
        self.distances -= squared_distances(submatrix(self.values, self.rows[places], self.columns))
        self.rows = self.rows[kept]
        # Once most of the total has been subtracted, rounding would be much of what is left.
        if self.distances.sum() < 1e-4 * self.exact_total:
            self._compact()
            self.distances = squared_distances(self.values)
            self.exact_total = float(self.distances.sum())
        elif len(self.rows) < 0.5 * len(self.values):
            self._compact()
        np.maximum(self.distances, 0, out=self.distances)

    def _compact(self) -> None:
        self.values = self.values.take(self.rows, axis=0)
        if len(self.columns) < self.values.shape[1]:
            self.values = self.values.take(self.columns, axis=1)
        self.rows, self.columns = np.arange(len(self.rows)), np.arange(len(self.columns))
