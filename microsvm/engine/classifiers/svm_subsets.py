"""The linear SVMs of many subsets of the samples, from one solution on them all.

A subset is centred and scaled by itself. Centring moves only the bias, and scaling acts as a change of C, so one
kernel serves them all. An answer meets the subset's own optimality conditions, in which no other sample has a part.
"""

from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, submatrix
from microsvm.engine.classifiers.svm import bias_shifts
from microsvm.engine.multiclass import two_class_problems
from microsvm.engine.recipe import Recipe
from microsvm.engine.svm.kernels import Kernel
from microsvm.engine.svm.solver import class_costs, solve_svm
from microsvm.engine.svm.tableau import Refits, Tableau
from microsvm.engine.svm.threshold import PLACEMENTS

# A subset that has less of the spread was dwarfed by the others, and its part of the kernel is mostly rounding.
LEAST_SPREAD = 0.25


class _Problem(NamedTuple):
    members: Ints
    positive: Mask
    tableau: Tableau


class SubsetSvms:
    """Raises `LinAlgError` where the solution on all the samples is no start for others."""

    def __init__(self, distances: Floats, labels: Ints, recipe: Recipe, groups: Ints | None) -> None:
        """As in `fit_svm`, the `groups` serve to place thresholds."""
        self._distances, self._labels, self._recipe, self._groups = distances, labels, recipe, groups
        kernel = Kernel.fit(distances, recipe)
        self._kernel, self._scale = kernel(distances), kernel.scale
        self._classes = (labels[:, None] == np.arange(int(labels.max()) + 1)).astype(float)
        problems = two_class_problems(labels, self._classes.shape[1], recipe.multiclass)
        self._problems = [self._solved(members, positive) for members, positive in problems]

    def _solved(self, members: Ints, positive: Mask) -> _Problem:
        block = self._kernel if len(members) == len(self._kernel) else submatrix(self._kernel, members, members)
        costs = class_costs(positive, self._recipe.number("C"), self._recipe.class_weight)
        coefficients, bias, converged = solve_svm(block, positive, costs)
        if not converged:
            raise np.linalg.LinAlgError
        tableau = Tableau(block, positive, costs, coefficients, bias)
        tableau.expect_many()
        return _Problem(members, positive, tableau)

    def decisions(self, inside: Mask) -> tuple[Floats, Mask]:
        """Subsets x samples x contrasts, for the subsets in the rows of `inside`; and which of those are sure."""
        sizes, spreads = inside @ self._classes, self._spreads(inside)
        sure = sizes.all(axis=1) & (spreads > LEAST_SPREAD)
        if not sure.all():
            decisions = np.zeros((*inside.shape, len(self._problems)))
            if sure.any():
                decisions[sure], sure[sure.copy()] = self.decisions(inside[sure])
            return decisions, sure
        groups = self._groups if PLACEMENTS[self._recipe.class_weight].moves(sizes) else None
        decisions, held_out = np.zeros((2, len(self._problems), *inside.shape))
        for column, (members, positive, tableau) in enumerate(self._problems):
            own = inside.take(members, axis=1)
            costs = self._costs(own, positive) / spreads[:, None]
            refits = tableau.refit(own, costs)
            sure &= tableau.is_sure(refits, costs)
            decisions[column] = self._widened(refits, members)
            if groups is not None:
                sure &= tableau.has_clear_roles(refits, own, costs)
                held_out[column] = decisions[column]
                held_out[column][:, members] = tableau.held_out(refits, groups[members])
        if groups is not None:
            shifts = bias_shifts(held_out.transpose(1, 2, 0), inside, self._labels, groups, self._recipe)
            decisions += shifts.T[:, :, None]
        return decisions.transpose(1, 2, 0), sure

    def _spreads(self, inside: Mask) -> Floats:
        """Each subset's mean squared norm about its own mean. The whole kernel is centred, and has 1."""
        others = np.flatnonzero(~inside.all(axis=0))
        outside, size = (~inside[:, others]).astype(float), np.count_nonzero(inside, axis=1)
        among = submatrix(self._kernel, others, others)
        return (self._kernel.trace() - outside @ among.diagonal() - np.vecdot(outside @ among, outside) / size) / size

    def _costs(self, inside: Mask, positive: Mask) -> Floats:
        cost = self._recipe.number("C")
        if self._recipe.class_weight == "none":
            return np.full((len(inside), 2), float(cost))
        return np.array([class_costs(positive[row], cost, self._recipe.class_weight) for row in inside])

    def _widened(self, refits: Refits, members: Ints) -> Floats:
        """The decision values of the other classes' samples too."""
        if len(members) == len(self._kernel):
            return refits.decisions
        sums = refits.coefficients @ self._kernel[members]
        return sums + (refits.decisions - sums[:, members]).mean(axis=1, keepdims=True)
