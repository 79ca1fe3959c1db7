"""The steps that go by the order of a sample's genes."""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, has_gaps
from microsvm.engine.moments import observed_moments
from microsvm.engine.preprocessing.steps import Lesson, Step, by_samples
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored
from microsvm.runtime.threads import blocks

# Up to this many, comparing every gene with every other is quicker than sorting each sample.
FEW_GENES = 64


@stored("rank")
@dataclass(frozen=True)
class Rank(Step):
    def apply(self, values: Floats) -> Floats:
        return by_samples(self._scores, values)

    def _scores(self, values: Floats) -> Floats:
        if len(values) <= FEW_GENES:
            lower, same = (compare(values, values[:, None]).sum(axis=1) for compare in (np.less, np.equal))
            observed = np.count_nonzero(~np.isnan(values), axis=0)
            return np.where(np.isnan(values), np.nan, _probits((2 * lower + same) / np.maximum(2 * observed, 1)))
        result = np.array(values, dtype=float, order="F")
        for sample in result.T:
            order, doubled = doubled_ranks(sample)
            complete = len(order) == len(sample)
            sample[order] = (
                _normal_scores(len(order)).take(doubled) if complete else _probits(doubled / (2 * len(order)))
            )
        return result


@stored("placed-rank")
@dataclass(frozen=True)
class PlacedRank(Step):
    """A missing gene keeps its usual place, so that the others keep theirs."""

    usual: Floats

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe) -> PlacedRank:
        ranks = lesson.once("ranks", lambda: Rank().apply(lesson.values))
        return cls(np.nan_to_num(observed_moments(ranks, lesson.samples).mean))

    def apply(self, values: Floats) -> Floats:
        gaps = np.isnan(values)
        return np.where(gaps, np.nan, Rank().apply(with_stand_ins(values, gaps, self.usual)))


def with_stand_ins(values: Floats, gaps: Mask, usual: Floats) -> Floats:
    """These cells filled from their own sample, each at the place that its gene has in the order of `usual`."""
    result, order = values.copy(), np.argsort(usual, kind="stable")
    for sample in np.flatnonzero(gaps.any(axis=0)):
        column, holes = values[order, sample], gaps[order, sample]
        if (is_seen := ~np.isnan(column)).any():
            ordered = np.sort(column[is_seen])
            result[order[holes], sample] = np.interp(np.flatnonzero(holes), np.flatnonzero(is_seen), ordered)
    return result


@stored("quantile")
@dataclass(frozen=True)
class Quantile(Step):
    keeps_scale = True
    reference: Floats

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe) -> Quantile:
        values, size = lesson.values, lesson.values.shape[1]
        others = np.flatnonzero(np.bincount(lesson.samples, minlength=size) == 0)
        if lesson.memo is not None and len(others) < size / 4:
            total, count = lesson.once("distributions", lambda: _distributions(values, np.arange(size)))
            taken, fewer = _distributions(values, others)
            if np.abs(taken).max() < 100 * np.abs(total - taken).max():  # or what is left would be rounding
                return cls((total - taken) / max(count - fewer, 1))
        total, count = _distributions(values, lesson.samples)
        return cls(total / max(count, 1))

    def at_half_ranks(self) -> Floats:
        """The value for each doubled rank, in a sample without gaps."""
        table = np.repeat(self.reference, 2)
        table[2::2] = (self.reference[:-1] + self.reference[1:]) / 2
        return table

    def apply(self, values: Floats) -> Floats:
        return by_samples(self._quantiles, values)

    def _quantiles(self, values: Floats) -> Floats:
        result = np.full(values.shape, np.nan, order="F")
        places, at_half_ranks = np.arange(len(self.reference), dtype=float), self.at_half_ranks()
        for sample, out in zip(values.T, result.T, strict=True):
            order, doubled = doubled_ranks(sample)
            if len(order) == len(sample):
                out[order] = at_half_ranks[doubled]
                continue
            stretch = (len(places) - 1) / max(1, len(order) - 1)
            out[order] = np.interp((doubled - 1) / 2 * stretch, places, self.reference)
        return result


def _distributions(values: Floats, samples: Ints) -> tuple[Floats, int]:
    """The sum of the samples' sorted values, each stretched over any gaps; and how many samples have any."""
    total, count = np.zeros(len(values)), 0
    for part in blocks(len(samples), 16):
        for sample in np.sort(np.ascontiguousarray(values[:, samples[part]].T), axis=1):
            observed = sample[: np.searchsorted(sample, np.nan)]
            if 0 < len(observed) < len(total):
                observed = np.interp(np.linspace(0, len(observed) - 1, len(total)), np.arange(len(observed)), observed)
            if len(observed):
                total += observed
                count += 1
    return total, count


def all_doubled_ranks(values: Floats) -> Ints:
    """Genes x samples, for values without gaps."""
    ranks = np.empty(values.shape, dtype=np.int32, order="F")
    for sample, out in zip(values.T, ranks.T, strict=True):
        order, doubled = doubled_ranks(sample)
        out[order] = doubled
    return np.ascontiguousarray(ranks)


def doubled_ranks(sample: Floats) -> tuple[Ints, Ints]:
    """The observed genes from lowest to highest, and 2 x (average rank - 0.5) for each: a whole number."""
    sample = np.ascontiguousarray(sample)
    if has_gaps(sample):  # NaN would push NumPy off its vectorised sort
        missing = np.isnan(sample)
        order = np.argsort(np.where(missing, np.inf, sample))[: len(sample) - np.count_nonzero(missing)]
    else:
        order = np.argsort(sample)
    ordered, is_new = sample.take(order), np.ones(len(order) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:-1])
    edges = np.flatnonzero(is_new)
    return order, (edges[:-1] + edges[1:]).take(np.cumsum(is_new[:-1]) - 1)


def _probits(shares: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri(shares)


@lru_cache(maxsize=2)
def _normal_scores(genes: int) -> Floats:
    """For each doubled rank. Whole samples need no more than this, and SciPy takes longer to import."""
    lower = np.fromiter(map(NormalDist().inv_cdf, (np.arange(1, genes) / (2 * genes)).tolist()), float, genes - 1)
    return np.concatenate([[-np.inf], lower, [0], -lower[::-1]])
