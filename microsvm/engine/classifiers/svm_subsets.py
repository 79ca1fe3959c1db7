"""The linear SVMs of many subsets of the samples, from one solution on them all.

A subset is centred and scaled by itself. Centring moves only the bias, and scaling acts as a change of C, so one
kernel serves them all. An answer meets the subset's own optimality conditions, in which no other sample has a part.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, submatrix
from microsvm.engine.classifiers.svm import bias_shifts
from microsvm.engine.multiclass import two_class_problems
from microsvm.engine.preprocessing.drift import Drift
from microsvm.engine.recipe import Recipe
from microsvm.engine.svm.kernels import Kernel
from microsvm.engine.svm.solver import class_costs, solve_svm
from microsvm.engine.svm.tableau import Refits, Tableau
from microsvm.engine.svm.threshold import PLACEMENTS

# A subset that has less of the spread was dwarfed by the others, and its part of the kernel is mostly rounding.
LEAST_SPREAD = 0.25
MOST_ROUNDS = 12
ARRIVED_WITHIN = 1e-6


class Solutions(NamedTuple):
    decisions: Floats  # subsets x samples x contrasts
    observed: Floats | None  # subsets x samples, as in `Scores`
    is_sure: Mask  # for each subset; the others must be fitted


class _Problem(NamedTuple):
    members: Ints
    positive: Mask
    tableau: Tableau


class SubsetSvms:
    """Raises `LinAlgError` where the solution on all the samples is no start for others."""

    def __init__(self, distances: Floats, labels: Ints, recipe: Recipe, groups: Ints | None) -> None:
        """As in `fit_svm`, the `groups` serve to place thresholds."""
        self._labels, self._recipe, self._groups = labels, recipe, groups
        self._kernel = Kernel.fit(distances, recipe)(distances)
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

    def solve(self, inside: Mask, drift_for: Callable[[Mask], Drift] | None = None) -> Solutions:
        """For the subsets in the rows of `inside`. Where their kernels are only nearly this one, a drift tells how."""
        sizes, spreads = inside @ self._classes, self._spreads(inside)
        is_sure = sizes.all(axis=1) & (spreads > LEAST_SPREAD)
        moves = PLACEMENTS[self._recipe.class_weight].moves
        if drift_for:
            is_sure &= [not moves(row) for row in sizes]
        decisions, coefficients, held_out = np.zeros((3, len(self._problems), *inside.shape))
        if not is_sure.any():
            return Solutions(decisions.transpose(1, 2, 0), None, is_sure)
        stand_ins = np.where(is_sure, np.arange(len(inside)), is_sure.argmax())  # keep the arithmetic sound
        inside, spreads = inside[stand_ins], spreads[stand_ins]
        groups = self._groups if moves(sizes[stand_ins]) else None
        drift = drift_for(inside) if drift_for else None
        for column, problem in enumerate(self._problems):
            members, positive, tableau = problem
            own = inside.take(members, axis=1)
            costs = self._costs(own, positive) / spreads[:, None]
            if drift:
                decisions[column], coefficients[column], arrived = self._follow(drift, problem, own, costs, spreads)
                is_sure &= arrived
                continue
            refits = tableau.refit(own, costs)
            is_sure &= tableau.is_sure(refits, costs)
            decisions[column] = self._widened(refits, members)
            if groups is not None:
                is_sure &= tableau.has_clear_roles(refits, own, costs)
                held_out[column] = decisions[column]
                held_out[column][:, members] = tableau.held_out(refits, groups[members])
        if groups is not None:
            shifts = bias_shifts(held_out.transpose(1, 2, 0), inside, self._labels, groups, self._recipe)
            decisions += shifts.T[:, :, None]
        return Solutions(decisions.transpose(1, 2, 0), drift.observed(coefficients) if drift else None, is_sure)

    def _follow(
        self, drift: Drift, problem: _Problem, inside: Mask, costs: Floats, spreads: Floats
    ) -> tuple[Floats, Floats, Mask]:
        """Decision values, coefficients, and which subsets arrived at them.

        Each round takes what a subset's own kernel adds to the last round's decision values as given, and solves again.
        When that no longer changes, the optimality conditions hold under the subset's own kernel.
        """
        members, _, tableau = problem
        decisions, coefficients = np.zeros((2, len(inside), len(self._kernel)))
        arrived, sets = np.zeros(len(inside), dtype=bool), np.arange(len(inside))
        offsets, last_miss = np.zeros(inside.shape), np.full(len(inside), np.inf)
        for _ in range(MOST_ROUNDS):
            own = inside[sets]
            refits = tableau.refit(own, costs[sets], offsets)
            coefficients[np.ix_(sets, members)] = refits.coefficients
            products = drift.products(sets, coefficients[sets]) * spreads[sets, None]
            misses = products[:, members] - refits.decisions
            bias = -misses.mean(axis=1, where=own, keepdims=True)
            decisions[sets] = products + bias
            misses += bias
            miss, is_sound = np.abs(misses * own).max(axis=1), tableau.is_sure(refits, costs[sets], offsets)
            arrived[sets] = is_sound & (miss < ARRIVED_WITHIN)
            going = is_sound & ~arrived[sets] & (miss < last_miss)
            if not going.any():
                break
            sets, offsets, last_miss = sets[going], ((offsets + misses) * own)[going], miss[going]
        return decisions, coefficients, arrived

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
