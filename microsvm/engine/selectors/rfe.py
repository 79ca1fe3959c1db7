"""Recursive feature elimination (the chapter's section 3.2)."""

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, submatrix
from microsvm.engine.moments import observed_moments
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.selectors.base import Ranking
from microsvm.engine.selectors.elimination import eliminate, with_direction
from microsvm.engine.svm.kernels import Kernel, gene_weights, quadratic_forms, squared_distances
from microsvm.engine.svm.solver import class_costs
from microsvm.engine.svm.warm_start import SvmSequence
from microsvm.runtime.threads import blocks

DROP_ONE_IN = 10
# Once all but this share of a Gram matrix has been subtracted, it is made anew, before rounding can matter.
RENEW_BELOW = 1 / 16
MOST_CELLS_COPIED = 10_000_000


def rank(training: Training, recipe: Recipe, fewest: int, most: int) -> Ranking:
    positive = training.labels == 1
    svms = SvmSequence(positive, class_costs(positive, recipe.number("C"), recipe.class_weight))
    genes = len(training.features.genes)
    if recipe["kernel"] == "linear":
        return eliminate(_WeightJudge(training, svms), genes, fewest, DROP_ONE_IN).top(most)
    return with_direction(eliminate(_MarginJudge(training, svms, recipe), genes, fewest, DROP_ONE_IN), training, most)


class _SvmJudge:
    svms: SvmSequence

    @property
    def converged(self) -> bool:
        return self.svms.converged


class _WeightJudge(_SvmJudge):
    """Scores genes by their weights in a linear SVM (Eq. 9.16).

    Dropped genes are subtracted from the Gram matrix. Until it is first renewed, the genes are read in
    single precision, which is all that libsvm keeps of a kernel, and takes half the time.
    """

    def __init__(self, training: Training, svms: SvmSequence) -> None:
        self.training, self.svms = training, svms
        # About the mean of all the samples, like the genes that will be subtracted.
        distances = training.features.distances
        norms = (distances.mean(axis=1) - distances.mean() / 2)[training.samples]
        self.gram = (norms[:, None] + norms - training.distances) / 2
        self.spread = self.fresh_spread = self._spread()
        self.genes: Ints = np.arange(len(training.features.genes))
        # The remaining genes are these rows and columns of `values`, which is copied only now and then.
        self.values, self.rows, self.columns = training.features.centred_single, self.genes, training.samples

    def _spread(self) -> float:
        """The samples' mean squared norm about their own mean."""
        return max(0.0, float(self.gram.trace() - self.gram.sum() / len(self.gram)) / len(self.gram))

    def scores(self) -> Floats:
        scale = self.spread or 1.0
        coefficients = self.svms.solve(self.gram * (1 / scale))
        return gene_weights(self.values, self.columns, coefficients)[self.rows] / np.sqrt(scale)

    def drop(self, places: Ints, kept: Mask) -> None:
        # The few held-out columns are quicker to cut from a product than from the genes.
        for part in blocks(len(places), 4096):
            dropped = self.values.take(self.rows[places[part]], axis=0)
            product = dropped.T @ dropped
            self.gram -= product if len(product) == len(self.gram) else submatrix(product, self.columns, self.columns)
        self.genes, self.rows, self.spread = self.genes[kept], self.rows[kept], self._spread()
        if self.spread < RENEW_BELOW * self.fresh_spread:
            self.values, self.columns = self.values[:0], np.arange(len(self.gram))
            self._replace(submatrix(self.training.features.values, self.genes, self.training.samples))
            self.values -= observed_moments(self.values, self.columns).mean[:, None]
            self.gram = self.values.T @ self.values
            self.spread = self.fresh_spread = self._spread()
        elif len(self.rows) < 0.4 * len(self.values) and len(self.rows) * self.values.shape[1] <= MOST_CELLS_COPIED:
            self._replace(self.values.take(self.rows, axis=0))

    def _replace(self, values: Floats) -> None:
        self.values, self.rows = values, np.arange(len(values))


class _MarginJudge(_SvmJudge):
    """Scores genes by their effect on the margin (Eq. 9.19)."""

    def __init__(self, training: Training, svms: SvmSequence, recipe: Recipe) -> None:
        self.svms, self.recipe = svms, recipe
        self.values, self.distances = training.values, training.distances
        self.fresh_total = self.distances.sum()

    def scores(self) -> Floats:
        kernel = Kernel.fit(self.distances, self.recipe)
        coefficients = self.svms.solve(kernel(self.distances))
        return quadratic_forms(self.values, kernel.gene_form(self.distances, np.outer(coefficients, coefficients)))

    def drop(self, places: Ints, kept: Mask) -> None:
        self.distances = np.maximum(self.distances - squared_distances(self.values[places]), 0)
        self.values = self.values.compress(kept, axis=0)
        if self.distances.sum() < RENEW_BELOW * self.fresh_total:
            self.distances = squared_distances(self.values)
            self.fresh_total = self.distances.sum()
