"""The steps that go by the order of a sample's genes."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.preprocessing.steps import Lesson, Step, by_samples
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored
from microsvm.runtime.threads import blocks


@stored("rank")
@dataclass(frozen=True)
class Rank(Step):
    def apply(self, values: Floats) -> Floats:
        return by_samples(self._scores, values)

    def _scores(self, values: Floats) -> Floats:
        from scipy.special import ndtri

        result = np.full(values.shape, np.nan, order="F")
        for sample, out in zip(values.T, result.T, strict=True):
            order, doubled = doubled_ranks(sample)
            complete = len(order) == len(sample)
            out[order] = _normal_scores(len(order))[doubled] if complete else ndtri(doubled / (2 * len(order)))
        return result


@stored("quantile")
@dataclass(frozen=True)
class Quantile(Step):
    keeps_scale = True
    reference: Floats

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe) -> "Quantile":
        total, count = np.zeros(len(lesson.values)), 0
        for part in blocks(len(lesson.samples), 16):
            for sample in np.sort(np.ascontiguousarray(lesson.values[:, lesson.samples[part]].T), axis=1):
                observed = sample[: np.searchsorted(sample, np.nan)]
                if 0 < len(observed) < len(total):
                    places = np.linspace(0, len(observed) - 1, len(total))
                    observed = np.interp(places, np.arange(len(observed)), observed)
                if len(observed):
                    total += observed
                    count += 1
        return cls(total / max(count, 1))

    def apply(self, values: Floats) -> Floats:
        return by_samples(self._quantiles, values)

    def _quantiles(self, values: Floats) -> Floats:
        result = np.full(values.shape, np.nan, order="F")
        places = np.arange(len(self.reference), dtype=float)
        at_half_ranks = np.interp(np.arange(-1, 2 * len(places) - 1) / 2, places, self.reference)
        for sample, out in zip(values.T, result.T, strict=True):
            order, doubled = doubled_ranks(sample)
            if len(order) == len(sample):
                out[order] = at_half_ranks[doubled]
                continue
            stretch = (len(places) - 1) / max(1, len(order) - 1)
            out[order] = np.interp((doubled - 1) / 2 * stretch, places, self.reference)
        return result


def doubled_ranks(sample: Floats) -> tuple[Ints, Ints]:
    """The observed genes from lowest to highest, and 2 x (average rank - 0.5) for each: a whole number."""
    sample = np.ascontiguousarray(sample)
    missing = np.isnan(sample)
    # NaN would push NumPy off its vectorised sort.
    order = np.argsort(np.where(missing, np.inf, sample))[: len(sample) - np.count_nonzero(missing)]
    ordered = sample[order]
    edges = np.concatenate(([0], np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, [len(order)]))
    return order, np.repeat(edges[:-1] + edges[1:], np.diff(edges))


@lru_cache(maxsize=2)
def _normal_scores(genes: int) -> Floats:
    from scipy.special import ndtri

    return ndtri(np.arange(2 * genes) / (2 * genes))
