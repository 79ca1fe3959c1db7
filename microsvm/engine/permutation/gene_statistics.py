"""Every gene's statistic under many labellings at once, by matrix products."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.moments import Moments, observed_moments, signal_to_noise, welch_t
from microsvm.engine.multiclass import contrasts
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.svm.kernels import Kernel
from microsvm.engine.svm.solver import class_costs, preload, solve_svm
from microsvm.runtime.threads import blocks

GENES_AT_ONCE = 128
# The rise in 1 / degrees of freedom from which unequal spread adds half to the far tail of t.
UNEVEN_FROM = 0.004


class Shuffled(NamedTuple):
    scores: Floats  # contrasts x genes x labellings
    converged: bool = True


@dataclass(frozen=True)
class MomentStatistic:
    """S2N or Welch's t, for each class against the rest."""

    formula: Callable[[Moments, Moments, float], Floats]
    sd_floor: float
    values: Floats
    labels: Ints
    # For each contrast, the class's spread over the rest's, where shuffles must heed it.
    spreads: Mapping[int, float] = field(default_factory=dict)

    def for_testing(self) -> "MomentStatistic":
        """Plain shuffles test whether classes are alike in every way. This tests their means alone."""
        spreads = {c: ratio for c in self._classes if (ratio := _uneven_spread(self.values, self.labels == c)) != 1}
        return self if self.formula is welch_t and not spreads else replace(self, formula=welch_t, spreads=spreads)

    def for_genes(self, genes: Ints) -> "MomentStatistic":
        return replace(self, values=self.values[genes])

    @property
    def _classes(self) -> list[int]:
        return [positive for positive, _ in contrasts(int(self.labels.max()) + 1, "ova")]

    def __call__(self, labellings: Ints) -> Shuffled:
        result = np.empty((len(self._classes), len(self.values), len(labellings)))
        for label, out in zip(self._classes, result, strict=True):
            self._contrast(self.labels == label, self.spreads.get(label, 1), labellings == label, out)
        return Shuffled(result)

    def _contrast(self, truly: Mask, spread: float, positive: Mask, out: Floats) -> None:
        inside = np.ascontiguousarray(positive.T, dtype=float)
        size = inside.sum(axis=0)
        others = len(inside) - size
        # Under uneven spread the classes are made alike, and each shuffle gets the unevenness back.
        stretch = np.sqrt((spread**2 / truly.sum() + 1 / (~truly).sum()) / (1 / truly.sum() + 1 / (~truly).sum()))
        for genes in blocks(len(out), GENES_AT_ONCE):
            block = self.values[genes] - self.values[genes, :1]  # a constant gene is then exactly 0
            shift = block.mean(axis=1, keepdims=True)
            block -= shift
            if spread != 1:
                means = np.where(truly, *(block[:, side].mean(axis=1, keepdims=True) for side in (truly, ~truly)))
                block = (block - means) * np.where(truly, 1 / spread, 1) + means / stretch
            sums = block @ inside
            squares = np.square(block, out=block) @ inside
            second = _moments(others, -sums, block.sum(axis=1, keepdims=True) - squares)
            first = _moments(size, sums, squares)
            if spread != 1:
                first = Moments(size, first.mean * stretch, first.squares * spread**2)
                second = second._replace(mean=second.mean * stretch)
            if self.sd_floor:  # it is a share of the mean as given, not as centred
                for moments in (first, second):
                    np.add(moments.mean, self.values[genes, :1] + shift, out=moments.mean)
            out[genes] = self.formula(first, second, self.sd_floor)


def signal_to_noise_statistic(training: Training, recipe: Recipe) -> MomentStatistic:
    return MomentStatistic(signal_to_noise, recipe["s2n_floor"], training.values, training.labels)


def t_statistic(training: Training, recipe: Recipe) -> MomentStatistic:
    return MomentStatistic(welch_t, 0, training.values, training.labels)


def _uneven_spread(values: Floats, positive: Mask) -> float:
    """The ratio of the two sides' deviations in the typical gene, if that lengthens t's tails; else 1."""
    some = values[:: len(values) // 4000 + 1]
    sides = [observed_moments(some, np.flatnonzero(side)) for side in (positive, ~positive)]
    varying = (sides[0].squares > 0) & (sides[1].squares > 0)
    if np.count_nonzero(varying) < 50:
        return 1.0
    sizes = np.array([positive.sum(), (~positive).sum()])
    medians = (sizes - 1) * (1 - 2 / (9 * (sizes - 1))) ** 3  # of chi-squared
    ratio = float(np.median(sides[0].squares[varying] / sides[1].squares[varying]) * medians[1] / medians[0])
    shares = np.array([[ratio, 1], [1, 1]]) / sizes
    uneven, even = (shares**2 / (sizes - 1)).sum(axis=1) / shares.sum(axis=1) ** 2  # Satterthwaite's 1 / df
    return ratio**0.5 if uneven - even > UNEVEN_FROM else 1.0


def _moments(size: Floats, sums: Floats, squares: Floats) -> Moments:
    """From sums about the overall mean. Both arrays are used up."""
    mean = sums * (1 / size)
    sums *= mean
    squares -= sums
    return Moments(size, mean, np.abs(squares, out=squares))  # rounding can leave it just under 0


class WeightStatistic:
    """The weights w of the linear SVM on all genes.

    Shuffled labels narrow the margin and so lengthen w, which would hide every gene. Each w gets the true one's length.
    """

    def __init__(self, training: Training, recipe: Recipe) -> None:
        preload()
        self._recipe, self._values = recipe, training.values
        self._mean = training.features.moments(training.samples).mean
        self._classes = [positive for positive, _ in contrasts(training.class_count, "ova")]
        distances = training.distances
        kernel = Kernel.fit(distances, recipe.changed(kernel="linear"))
        self._kernel, self._scale = kernel(distances), kernel.scale
        self._lengths = [self._length(self._solve(training.labels == label)[0]) for label in self._classes]

    def __call__(self, labellings: Ints) -> Shuffled:
        result, converged = np.empty((len(self._classes), len(self._values), len(labellings))), True
        for label, length, out in zip(self._classes, self._lengths, result, strict=True):
            solved = [self._solve(positive) for positive in labellings == label]
            converged &= all(is_solved for _, is_solved in solved)
            coefficients = np.column_stack([column * (length / (self._length(column) or 1)) for column, _ in solved])
            for genes in blocks(len(out), 8 * GENES_AT_ONCE):
                out[genes] = (self._values[genes] - self._mean[genes, None]) @ coefficients
        return Shuffled(result, converged)

    def _length(self, coefficients: Floats) -> float:
        return float(np.sqrt(np.abs(coefficients @ self._kernel @ coefficients)))

    def _solve(self, positive: Mask) -> tuple[Floats, bool]:
        # Solving a labelling and its opposite as one problem makes them tie exactly.
        sign, positive = (-1, ~positive) if positive[0] else (1, positive)
        solution = solve_svm(
            self._kernel, positive, class_costs(positive, self._recipe.number("C"), self._recipe.class_weight)
        )
        return sign * solution.coefficients / np.sqrt(self._scale), solution.converged
