"""Every gene's statistic under many labellings at once, by matrix products."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.moments import Moments, observed_moments, signal_to_noise, welch_t
from microsvm.engine.multiclass import contrasts
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.svm.kernels import Kernel
from microsvm.engine.svm.solver import class_costs, preload, solve_svm
from microsvm.runtime.threads import blocks

CELLS_AT_ONCE = 1 << 16
MOST_SIDES_CELLS = 1 << 21  # of labellings that are kept ready, over all the contrasts
# The rise in 1 / degrees of freedom from which unequal spread adds half to the far tail of t.
UNEVEN_FROM = 0.004


class Shuffled:
    """The statistic under some labellings. Results are genes x labellings, and are worked out when asked for."""

    converged = True

    def scores(self, contrast: int, genes: Ints | slice) -> Floats:
        raise NotImplementedError

    def squares(self, contrast: int, genes: Ints | slice) -> Floats:
        return np.square(self.scores(contrast, genes))


class Statistic:
    values: Floats  # the `samples` are among their columns
    samples: Ints
    labels: Ints

    def __call__(self, labellings: Ints) -> Shuffled:
        raise NotImplementedError

    @property
    def classes(self) -> list[int]:
        """Each contrast's own."""
        return [positive for positive, _ in contrasts(int(self.labels.max()) + 1, "ova")]

    def rows(self, genes: Ints | slice) -> Floats:
        block = self.values[genes]
        return block if len(self.samples) == block.shape[1] else block.take(self.samples, axis=1)

    def scores(self, shuffled: Shuffled, out: Floats) -> Floats:
        """All of them, as contrasts x labellings x genes."""
        for contrast in range(len(out)):
            for genes in blocks(len(self.values), CELLS_AT_ONCE // max(out.shape[1], 32)):
                out[contrast, :, genes] = shuffled.scores(contrast, genes).T
        return out


@dataclass(frozen=True)
class MomentStatistic(Statistic):
    """S2N or Welch's t, for each class against the rest."""

    formula: Callable[[Moments, Moments, float], Floats]
    sd_floor: float
    values: Floats
    samples: Ints
    labels: Ints
    # For each contrast, the class's spread over the rest's, where shuffles must heed it.
    spreads: Mapping[int, float] = field(default_factory=dict)

    def for_testing(self) -> MomentStatistic:
        """Plain shuffles test whether classes are alike in every way. This tests their means alone."""
        some = self.rows(slice(None, None, len(self.values) // 4000 + 1))
        spreads = {c: ratio for c in self.classes if (ratio := _uneven_spread(some, self.labels == c)) != 1}
        return self if self.formula is welch_t and not spreads else replace(self, formula=welch_t, spreads=spreads)

    def __call__(self, labellings: Ints) -> Shuffled:
        classes = self.classes

        @lru_cache(max(1, MOST_SIDES_CELLS // labellings.size))
        def sides(contrast: int) -> _Sides:
            return _Sides(self, classes[contrast], labellings == classes[contrast])

        return _ShuffledMoments(self, sides)


class _Sides:
    """The two sides of one contrast, under each labelling."""

    def __init__(self, statistic: MomentStatistic, label: int, positive: Mask) -> None:
        self.truly, self.spread = statistic.labels == label, statistic.spreads.get(label, 1)
        self.inside = positive.astype(float).T
        self.size = self.inside.sum(axis=0)
        self.others = len(self.inside) - self.size
        # Under uneven spread the classes are made alike, and each shuffle gets the unevenness back.
        own, rest = 1 / self.truly.sum(), 1 / (~self.truly).sum()
        self.stretch = np.sqrt((self.spread**2 * own + rest) / (own + rest))

    def centred(self, values: Floats) -> Floats:
        block = values - values[:, :1]  # a constant gene is then exactly 0
        block -= (block @ np.full(block.shape[1], 1 / block.shape[1]))[:, None]
        if self.spread == 1:
            return block
        means = np.where(
            self.truly, *(block[:, side].mean(axis=1, keepdims=True) for side in (self.truly, ~self.truly))
        )
        return (block - means) * np.where(self.truly, 1 / self.spread, 1) + means / self.stretch

    @cached_property
    def welch_terms(self) -> tuple[Floats, Floats, Floats]:
        """A, B and c, for which a centred gene x has t^2 = d^2 / (x^2 B - c d^2), where d = x A."""
        first, second = (1 / (np.maximum(size - 1, 1) * size) for size in (self.size, self.others))
        first *= self.spread**2
        difference = self.stretch * (1 / self.size + 1 / self.others)
        lost = (first / self.size + second / self.others) / difference**2
        return self.inside * difference, self.inside * (first - second) + second, lost


@dataclass(frozen=True)
class _ShuffledMoments(Shuffled):
    statistic: MomentStatistic
    sides: Callable[[int], _Sides]  # of a contrast

    def scores(self, contrast: int, genes: Ints | slice) -> Floats:
        statistic, sides, values = self.statistic, self.sides(contrast), self.statistic.rows(genes)
        block = sides.centred(values)
        sums = block @ sides.inside
        squares = np.square(block, out=block) @ sides.inside
        second = _moments(sides.others, -sums, block.sum(axis=1, keepdims=True) - squares)
        first = _moments(sides.size, sums, squares)
        if sides.spread != 1:
            first = Moments(sides.size, first.mean * sides.stretch, first.squares * sides.spread**2)
            second = second._replace(mean=second.mean * sides.stretch)
        if statistic.sd_floor:  # it is a share of the mean as given, not as centred
            for moments in (first, second):
                np.add(moments.mean, values.mean(axis=1, keepdims=True), out=moments.mean)
        return statistic.formula(first, second, statistic.sd_floor)

    def squares(self, contrast: int, genes: Ints | slice) -> Floats:
        """Nearly all of a test's time is spent here, so Welch's t takes as few passes as it can."""
        if self.statistic.formula is not welch_t or self.statistic.sd_floor:
            return super().squares(contrast, genes)
        sides = self.sides(contrast)
        block = sides.centred(self.statistic.rows(genes))
        to_difference, to_noise, lost = sides.welch_terms
        squares = block @ to_difference
        squares *= squares
        block *= block
        block += 1e-280  # makes 0/0 come out as 0
        noise = block @ to_noise
        noise -= squares * lost
        with np.errstate(divide="ignore"):
            squares /= np.abs(noise, out=noise)
        return squares


def signal_to_noise_statistic(training: Training, recipe: Recipe) -> MomentStatistic:
    values = training.features.values
    return MomentStatistic(signal_to_noise, recipe["s2n_floor"], values, training.samples, training.labels)


def t_statistic(training: Training, recipe: Recipe) -> MomentStatistic:
    return MomentStatistic(welch_t, 0, training.features.values, training.samples, training.labels)


def _uneven_spread(values: Floats, positive: Mask) -> float:
    """The ratio of the two sides' deviations in the typical gene, if that lengthens t's tails; else 1."""
    sides = [observed_moments(values, np.flatnonzero(side)) for side in (positive, ~positive)]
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


class WeightStatistic(Statistic):
    """The weights w of the linear SVM on all genes.

    Shuffled labels narrow the margin and so lengthen w, which would hide every gene. Each w gets the true one's length.
    """

    def __init__(self, training: Training, recipe: Recipe) -> None:
        preload()
        self.values, self.samples, self.labels = training.features.values, training.samples, training.labels
        self._recipe = recipe
        self.mean = training.features.moments(training.samples).mean
        distances = training.distances
        kernel = Kernel.fit(distances, recipe.changed(kernel="linear"))
        self._kernel, self._scale = kernel(distances), kernel.scale
        self._lengths = [self._length(self._solve(training.labels == label)[0]) for label in self.classes]

    def __call__(self, labellings: Ints) -> Shuffled:
        coefficients, converged = [], True
        for label, length in zip(self.classes, self._lengths, strict=True):
            solved = [self._solve(positive) for positive in labellings == label]
            converged &= all(is_solved for _, is_solved in solved)
            coefficients.append(np.column_stack([own * (length / (self._length(own) or 1)) for own, _ in solved]))
        return _ShuffledWeights(self, coefficients, converged)

    def _length(self, coefficients: Floats) -> float:
        return float(np.sqrt(np.abs(coefficients @ self._kernel @ coefficients)))

    def _solve(self, positive: Mask) -> tuple[Floats, bool]:
        # Solving a labelling and its opposite as one problem makes them tie exactly.
        sign, positive = (-1, ~positive) if positive[0] else (1, positive)
        solution = solve_svm(
            self._kernel, positive, class_costs(positive, self._recipe.number("C"), self._recipe.class_weight)
        )
        return sign * solution.coefficients / np.sqrt(self._scale), solution.converged


@dataclass(frozen=True)
class _ShuffledWeights(Shuffled):
    statistic: WeightStatistic
    coefficients: list[Floats]  # for each contrast, samples x labellings
    converged: bool

    def scores(self, contrast: int, genes: Ints | slice) -> Floats:
        return (self.statistic.rows(genes) - self.statistic.mean[genes, None]) @ self.coefficients[contrast]
