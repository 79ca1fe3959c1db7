"""Every gene's statistic under many labellings at once, by matrix products."""

from dataclasses import replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, blocks
from microsvm.engine.cohort import Training
from microsvm.engine.kernels import Kernel
from microsvm.engine.moments import Moments, contrast
from microsvm.engine.multiclass import contrasts
from microsvm.engine.recipe import UNIVARIATE, Recipe
from microsvm.engine.solver import class_costs, preload, solve_svm

GENES_AT_ONCE = 128


class GeneStatistic:
    """S2N, Welch's t, or for the SVM-based selectors the weights w of the linear SVM on all genes."""

    def __init__(self, training: Training, recipe: Recipe) -> None:
        self._recipe = recipe
        is_everyone = len(training.samples) == training.features.values.shape[1]
        self._values = training.features.values if is_everyone else training.values
        self._totals = training.features.moments(training.samples)
        self._classes = [positive for positive, _ in contrasts(training.class_count, "ova")]
        if recipe.select not in UNIVARIATE:
            preload()
            distances = training.distances
            kernel = Kernel.fit(distances, replace(recipe, kernel="linear"))
            self._kernel, self._scale = kernel(distances), kernel.scale
            self._lengths = [self._length(self._coefficients(training.labels == label)) for label in self._classes]

    def __call__(self, labellings: Ints) -> Floats:
        """Contrasts x genes x labellings."""
        result = np.empty((len(self._classes), len(self._values), len(labellings)))
        for place, label in enumerate(self._classes):
            if self._recipe.select in UNIVARIATE:
                self._univariate(labellings == label, result[place])
            else:
                self._weights(labellings == label, result[place], self._lengths[place])
        return result

    def _centred(self, genes: slice) -> Floats:
        return self._values[genes] - self._totals.mean[genes, None]

    def _univariate(self, positive: Mask, out: Floats) -> None:
        inside = np.ascontiguousarray(positive.T, dtype=float)
        size = inside.sum(axis=0)
        others = len(inside) - size
        for genes in blocks(len(out), GENES_AT_ONCE):
            block = self._centred(genes)
            sums = block @ inside
            squares = np.square(block, out=block) @ inside
            second = _moments(others, -sums, self._totals.squares[genes, None] - squares)
            first = _moments(size, sums, squares)
            if self._recipe.s2n_floor:  # it is a share of the mean as given, not as centred
                for moments in (first, second):
                    np.add(moments.mean, self._totals.mean[genes, None], out=moments.mean)
            out[genes] = contrast(self._recipe.select, first, second, self._recipe.s2n_floor)

    def _weights(self, positive: Mask, out: Floats, length: float) -> None:
        """Shuffled labels narrow the margin and so lengthen w, which would hide every gene. Each w gets one length."""
        solved = map(self._coefficients, positive)
        coefficients = np.column_stack([column * (length / (self._length(column) or 1)) for column in solved])
        for genes in blocks(len(out), 8 * GENES_AT_ONCE):
            out[genes] = self._centred(genes) @ coefficients

    def _length(self, coefficients: Floats) -> float:
        return float(np.sqrt(np.abs(coefficients @ self._kernel @ coefficients)))

    def _coefficients(self, positive: Mask) -> Floats:
        # Solving a labelling and its opposite as one problem makes them tie exactly.
        if positive[0]:
            return -self._coefficients(~positive)
        costs = class_costs(positive, self._recipe.cost, self._recipe.class_weight)
        return solve_svm(self._kernel, positive, costs)[0] / np.sqrt(self._scale)


def _moments(size: Floats, sums: Floats, squares: Floats) -> Moments:
    """From sums about the overall mean. Both arrays are used up."""
    mean = sums * (1 / size)
    sums *= mean
    squares -= sums
    return Moments(size, mean, np.abs(squares, out=squares))  # rounding can leave it just under 0
