"""The `brightness` step: undoing the offset and the gain of each array, as judged on genes that do not change.

Ranks would do that too, but when some genes rise the others fall in rank, and a test of each gene finds those.
"""

from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.moments import observed_moments
from microsvm.engine.preprocessing.steps import Lesson, Step
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, Recipe
from microsvm.engine.stored import stored
from microsvm.runtime.threads import blocks

MOST_GENES = 4000
ROUNDS = 5
STEADY_BELOW = 2.0  # standard errors between a class and the rest
MATTERS_ABOVE = 0.15  # likewise
UNLIMITED = 1e300
MOST_KNOTS = 12
GENES_A_KNOT = 10
# A panel's genes may all have been chosen to differ. Brightness is to blame only if it leaves most of them steady.
FEWEST_ON_A_PANEL = 40
STEADY_ON_A_PANEL = 0.75


@stored("brightness")
@dataclass(frozen=True)
class Levelling(Step):
    keeps_scale = True
    genes: Ints
    reference: Floats
    weights: Floats
    has_gain: bool
    knots: int = 0  # of the bend
    # Clipped values say only "at most" or "at least", so all samples get the strictest limits that any had.
    floor: float = -UNLIMITED
    ceiling: float = UNLIMITED

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe) -> Levelling:
        return _fit(lesson.values, lesson.samples, lesson.labels)

    def apply(self, values: Floats) -> Floats:
        offset, gain = self.lines(values[self.genes])
        result = values - offset
        result /= gain
        if self.knots > 2:
            self._straighten(result)
        return np.clip(result, self.floor, self.ceiling, out=result)

    def _straighten(self, values: Floats) -> None:
        """On logarithms, a background bends the line. What is left is fitted by straight pieces."""
        knots = np.unique(np.quantile(self.reference, np.linspace(0, 1, self.knots)))
        tents = np.array([np.interp(self.reference, knots, peak) for peak in np.eye(len(knots))])
        weighted, misses = tents * self.weights, np.nan_to_num(values[self.genes] - self.reference[:, None])
        for sample, bends in zip(values.T, np.linalg.lstsq(weighted @ tents.T, weighted @ misses)[0].T, strict=True):
            sample -= np.interp(sample, np.maximum.accumulate(knots + bends), bends)

    def lines(self, steady: Floats) -> tuple[Floats, Floats]:
        """Each sample's weighted regression on the reference."""
        weights = np.where(np.isnan(steady), 0, self.weights[:, None])
        weights /= weights.sum(axis=0) + 1e-300
        steady = np.nan_to_num(steady)
        centre, level = (weights * self.reference[:, None]).sum(axis=0), (weights * steady).sum(axis=0)
        spread = self.reference[:, None] - centre
        gain = (weights * spread * steady).sum(axis=0) / ((weights * spread**2).sum(axis=0) + 1e-300)
        gain = np.where(self.has_gain & (gain > 1e-6), gain, 1)
        return level - gain * centre, gain


def _fit(values: Floats, training: Ints, labels: Ints | None, most_knots: int = MOST_KNOTS) -> Levelling:
    rows = np.arange(0, len(values), len(values) // MOST_GENES + 1)
    given = values[rows].take(training, axis=1)
    levelled, step = given, Levelling(rows[:0], np.zeros(0), np.zeros(0), False)
    at_limits = [_tied_at_limit(sign * given) for sign in (-1, 1)]
    clipped_cells = np.count_nonzero(at_limits[0] | at_limits[1], axis=1)
    is_unclipped = clipped_cells <= np.quantile(clipped_cells, 0.25)
    for turn in range(ROUNDS):
        moments = observed_moments(levelled)
        mean, variance = moments.mean, moments.variance
        steady = (variance > 0) & is_unclipped
        if labels is not None and turn:
            steady &= (np.abs(_class_gaps(levelled, labels)) < STEADY_BELOW).all(axis=0)
        if np.count_nonzero(steady) < 10:
            break
        mean, variance = mean[steady], variance[steady]
        # A gene's own variance is too rough a weight, so that of the genes at its level is added.
        order, typical = np.argsort(mean, kind="stable"), np.empty(len(mean))
        for part in blocks(len(order), 100):
            typical[order[part]] = np.median(variance[order[part]])
        weights = 1 / (variance + typical)
        level = np.average(mean, weights=weights)
        has_gain = bool(weights @ (mean - level) ** 2 > weights @ variance / 2)  # else there is no slope to measure
        step = Levelling(rows[steady], mean, weights, has_gain, min(len(mean) // GENES_A_KNOT, most_knots))
        levelled = replace(step, genes=np.flatnonzero(steady)).apply(given)
    floor = levelled[at_limits[0]].max(initial=-UNLIMITED)
    return replace(step, floor=float(floor), ceiling=float(levelled[at_limits[1]].min(initial=UNLIMITED)))


def _tied_at_limit(values: Floats) -> Mask:
    """The cells at their sample's largest value, where too many share it for that to be chance."""
    tied = values == np.fmax.reduce(values)
    return tied & (np.count_nonzero(tied, axis=0) > 3)


def brightness_matters(values: Floats, labels: Ints) -> bool:
    """Whether the classes differ in offset or gain, by enough to change the rate of discoveries.

    Differences that do not go with class need no correction, since shuffles share them.
    """
    is_panel = len(values) < FEWEST_GENES_FOR_RANKS
    step = _fit(values, np.arange(len(labels)), labels, MOST_KNOTS * is_panel)  # on an array, the line shows enough
    if is_panel and (len(values) < FEWEST_ON_A_PANEL or len(step.genes) < STEADY_ON_A_PANEL * len(values)):
        return False
    given = values[step.genes]
    offset, gain = step.lines(given)
    moves = np.abs(_class_gaps(given, labels) - _class_gaps((given - offset) / gain, labels))
    if not len(given):
        return False
    lines = np.array([offset + gain * np.average(step.reference, weights=step.weights), gain])
    return bool(
        np.abs(_class_gaps(lines, labels)).max() > STEADY_BELOW and np.median(moves, axis=1).max() > MATTERS_ABOVE
    )


def _class_gaps(values: Floats, labels: Ints) -> Floats:
    """Classes x genes: how far each class's mean lies from the others', in standard errors."""
    classes = [observed_moments(values, np.flatnonzero(labels == label)) for label in np.unique(labels)]
    sizes, means, squares = (np.nan_to_num(np.array(part)) for part in zip(*classes, strict=True))
    total = sizes.sum(axis=0)
    others = np.maximum(total - sizes, 1)
    gaps = means - ((sizes * means).sum(axis=0) - sizes * means) / others
    variance = squares.sum(axis=0) / np.maximum(total - len(classes), 1)
    return gaps * (sizes > 0) / np.sqrt(variance * (1 / np.maximum(sizes, 1) + 1 / others) + 1e-300)
