"""Selection by the radius-margin bound R^2 W^2 (Weston et al. 2000), which gave the chapter's Table 9.2."""

from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, gene_blocks
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.selectors.base import Ranking
from microsvm.engine.selectors.elimination import eliminate, with_direction
from microsvm.engine.svm.kernels import Kernel, distances_from_gram, gram_matrix, quadratic_forms
from microsvm.engine.svm.solver import class_costs
from microsvm.engine.svm.warm_start import SphereSequence, SvmSequence
from microsvm.runtime.threads import blocks

DROP_ONE_IN = 5
STEP = 0.25  # the most that a scale changes in one round, as a share of itself
CELLS_AT_ONCE = 1 << 17
MOST_CELLS_COPIED = 5_000_000
HARD_MARGIN = (1e15, 1e15)


class Bound(NamedTuple):
    """R^2 and W^2, each with its derivative by the logarithm of every gene's scale."""

    radius: float
    weight: float
    radius_slope: Floats
    weight_slope: Floats


def rank(training: Training, recipe: Recipe, fewest: int, most: int) -> Ranking:
    ranking = eliminate(_ScaleJudge(training, recipe), len(training.features.genes), fewest, DROP_ONE_IN)
    return with_direction(ranking, training, most)


class BoundSolver:
    def __init__(self, positive: Mask, recipe: Recipe) -> None:
        costs = class_costs(positive, recipe.number("C"), recipe.class_weight)
        self._softness = np.diag(1 / np.where(positive, costs[1], costs[0]))  # I/C makes the margin soft
        self._svms = SvmSequence(positive, HARD_MARGIN)
        self._spheres = SphereSequence(len(positive))

    @property
    def converged(self) -> bool:
        return self._svms.converged and self._spheres.converged

    def bound(self, values: Floats | _ScaledGenes, distances: Floats, kernel: Kernel) -> Bound:
        """The bound for the genes as they are scaled in `values`."""
        matrix = kernel(distances) + self._softness
        coefficients, sphere = self._svms.solve(matrix), self._spheres.solve(matrix)
        radius = float(sphere @ matrix.diagonal() - sphere @ matrix @ sphere)
        weight = float(2 * np.abs(coefficients).sum() - coefficients @ matrix @ coefficients)
        slopes = np.empty((2, len(values)))
        if kernel.name == "linear":
            on_sphere = np.flatnonzero(sphere)
            for genes in blocks(len(values), CELLS_AT_ONCE // len(matrix)):
                block = values[genes]
                outer = block.take(on_sphere, axis=1)
                outer -= (outer @ sphere[on_sphere])[:, None]
                slopes[:, genes] = np.square(outer, out=outer) @ sphere[on_sphere], -((block @ coefficients) ** 2)
            slopes *= 2 / kernel.scale
        else:
            radius_form = kernel.gene_form(distances, np.diag(sphere) - np.outer(sphere, sphere))
            weight_form = kernel.gene_form(distances, -np.outer(coefficients, coefficients))
            for genes in blocks(len(values), CELLS_AT_ONCE // len(matrix)):
                block = values[genes]
                slopes[:, genes] = quadratic_forms(block, radius_form), quadratic_forms(block, weight_form)
        return Bound(radius, weight, *slopes)


class _ScaledGenes:
    """Some genes of a training set, each times its scale, made a block at a time."""

    def __init__(self, training: Training, genes: Ints, scales: Floats) -> None:
        self.training, self.genes, self.scales = training, genes, scales

    def __len__(self) -> int:
        return len(self.genes)

    def __getitem__(self, part: slice) -> Floats:
        block = self.training.features.rows(self.genes[part]).take(self.training.samples, axis=1)
        block -= block[:, :1].copy()  # a constant gene is then exactly 0
        block *= self.scales[part, None]
        return block

    def whole_if_small(self) -> Floats | _ScaledGenes:
        if len(self) * len(self.training.samples) > MOST_CELLS_COPIED:
            return self
        whole = np.empty((len(self), len(self.training.samples)))
        for part in gene_blocks(whole):
            whole[part] = self[part]
        return whole


class _ScaleJudge:
    """Takes one step down the bound each round, and scores genes by their scales."""

    def __init__(self, training: Training, recipe: Recipe) -> None:
        self.recipe = recipe
        self.solver = BoundSolver(training.labels == 1, recipe)
        self.distances = training.distances
        count = len(training.features.genes)
        self.scales: Floats = np.ones(count)
        self.change: Floats = np.ones(count)
        self.values = _ScaledGenes(training, np.arange(count), self.scales).whole_if_small()

    @property
    def converged(self) -> bool:
        return self.solver.converged

    def scores(self) -> Floats:
        kernel = Kernel.fit(self.distances, self.recipe)
        now = self.solver.bound(self.values, self.distances, kernel)
        gradient = now.radius_slope / now.radius + now.weight_slope / now.weight  # of log(R^2 W^2)
        # Relative to its typical size, so that one step length suits any data; tanh reins in the few huge terms.
        steps = np.tanh(gradient / (np.sqrt(np.mean(gradient**2)) or 1))
        self.change = 1 - STEP * np.where(gradient == 0, 1, steps)  # a constant gene takes the full step down
        self.scales = self.scales * self.change
        return self.scales

    def drop(self, places: Ints, kept: Mask) -> None:
        self.scales = self.scales[kept]
        if isinstance(self.values, _ScaledGenes):
            self.values = _ScaledGenes(self.values.training, self.values.genes[kept], self.scales).whole_if_small()
        else:
            rows = np.flatnonzero(kept)
            for part in blocks(len(rows), 512):  # in place: rows only ever move up
                np.multiply(self.values[rows[part]], self.change[rows[part], None], out=self.values[part])
            self.values = self.values[: len(rows)]
        shape = len(self.values), len(self.distances)
        self.distances = distances_from_gram(gram_matrix(self.values.__getitem__, shape))
