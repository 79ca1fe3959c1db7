"""Each gene's mean and spread over a set of samples, and the two-class statistics made from them."""

from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import CACHE_CELLS, Floats, Ints, gene_blocks, has_gaps
from microsvm.runtime.threads import blocks

# A gene that is constant within both classes, at different levels, would score infinity.
LARGEST_STATISTIC = 1e6
# Where the removed samples held all but this share of the spread, what is left is rounding.
CANCELLED_BELOW = 1e-5


class Moments(NamedTuple):
    size: int | Floats
    mean: Floats
    squares: Floats  # summed squared deviations from the mean

    @property
    def variance(self) -> Floats:
        return self.squares / np.maximum(self.size - 1, 1)


def observed_moments(values: Floats, samples: Ints | None = None) -> Moments:
    """Moments over the observed cells, of all the samples by default. The mean is NaN for a gene that has none."""
    samples = np.arange(values.shape[1]) if samples is None else samples
    sizes = np.full(len(values), float(len(samples)))
    mean, squares = np.empty((2, len(values)))
    ones = np.ones(len(samples))
    for genes in gene_blocks(values):
        block = values[genes].take(samples, axis=1)
        missing = np.isnan(block)
        has_gaps = missing.any()
        # Measuring from one of the gene's own values keeps large means from cancelling,
        # and leaves a constant gene with a spread of exactly 0.
        origin = np.fmax.reduce(block, axis=1) if has_gaps else block[:, 0].copy()
        block -= origin[:, None]
        if has_gaps:
            block[missing] = 0
            sizes[genes] -= np.count_nonzero(missing, axis=1)
        sums = block @ ones
        shift = sums / np.maximum(sizes[genes], 1)
        mean[genes] = origin + shift
        squares[genes] = np.maximum(np.vecdot(block, block) - sums * shift, 0)
    return Moments(sizes, mean, squares)


def moments_without(by_sample: Floats, totals: Moments, kept: Ints, removed: Ints) -> Moments:
    """The moments of `kept`, from the `totals` of `kept` and `removed` together. `by_sample` is samples x genes."""
    sizes, sums, squares = totals.size - len(removed), np.zeros(len(totals.mean)), totals.squares.copy()
    for genes in blocks(len(sums), CACHE_CELLS // max(1, len(removed))):
        deviations = by_sample[removed, genes]
        deviations -= totals.mean[genes]
        sums[genes] = deviations.sum(axis=0)
        if has_gaps(sums[genes]):
            sizes[genes] += np.count_nonzero(np.isnan(deviations), axis=0)  # type: ignore[index]
            sums[genes] = np.nan_to_num(deviations, copy=False).sum(axis=0)
        squares[genes] -= np.einsum("ij,ij->j", deviations, deviations)
    shift = sums / np.maximum(sizes, 1)
    mean = totals.mean - shift
    squares -= sums * shift
    if len(cancelled := np.flatnonzero((squares < CANCELLED_BELOW * totals.squares) | (sizes == 0))):
        _, mean[cancelled], squares[cancelled] = observed_moments(by_sample.T[cancelled], kept)
    return Moments(sizes, mean, squares)


def signal_to_noise(positive: Moments, negative: Moments, sd_floor: float = 0) -> Floats:
    """The chapter's Eq. 9.15. Above 0, the gene is higher in `positive`."""
    noise = np.sqrt(_variance(positive, 1, sd_floor))
    noise += np.sqrt(_variance(negative, 1, sd_floor))
    return _over(positive, negative, noise)


def welch_t(positive: Moments, negative: Moments, sd_floor: float = 0) -> Floats:
    noise = _variance(positive, positive.size, sd_floor)
    noise += _variance(negative, negative.size, sd_floor)
    return _over(positive, negative, np.sqrt(noise, out=noise))


def _over(positive: Moments, negative: Moments, noise: Floats) -> Floats:
    noise += 1e-150  # makes 0/0 come out as 0
    result = positive.mean - negative.mean
    result /= noise
    return np.clip(result, -LARGEST_STATISTIC, LARGEST_STATISTIC, out=result)


def _variance(moments: Moments, divisor: int | Floats, floor: float) -> Floats:
    variance = moments.squares * (1 / (np.maximum(moments.size - 1, 1) * divisor))
    return np.maximum(variance, (floor * moments.mean) ** 2 / divisor) if floor else variance
