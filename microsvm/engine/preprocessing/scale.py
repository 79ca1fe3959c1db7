"""What kind of values a matrix holds. It decides the default normalisation."""

from collections.abc import Sequence

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.engine.moments import observed_moments
from microsvm.engine.recipe import Scale

# Logarithms of intensities stay below the first; the bright end of raw intensities lies above the second.
LOGGED_BELOW = 25
RAW_ABOVE = 100
LARGEST = 1e300
FEWEST_GENES = 30  # to judge by


def scale_of(values: Floats) -> Scale:
    """From what all the samples have in common, and never from labels."""
    some = np.sort(values[:: len(values) // 4000 + 1, :: values.shape[1] // 40 + 1].T, axis=1)  # NaN sorts last
    cells = some[~np.isnan(some)]
    large = large_values(some.T).max()
    # The logarithms of protein intensities lie higher, in a range far too narrow for anything raw.
    is_logged = bool(large < LOGGED_BELOW or (large < 2 * LOGGED_BELOW and np.quantile(cells, 0.05) > large / 3))
    if len(values) < FEWEST_GENES or not len(cells):
        return Scale(len(values), "logarithms" if is_logged else "intensities")
    middle, upper, top = np.quantile(cells, [0.5, 0.75, 0.995])
    has_long_tail = cells.min() >= 0 and top - middle > 7 * (upper - middle) and top > 0
    lowest = some[:, :1]
    second = np.fmin.reduce(np.where(some > lowest, some, LARGEST), axis=1, keepdims=True)
    third = np.fmin.reduce(np.where(some > second, some, LARGEST), axis=1, keepdims=True)
    ties, next_ties = (float(np.mean(some == level)) for level in (lowest, second))
    has_zeros = ties > max(next_ties, 0.01 + 1 / some.shape[1])
    # Under any offset, the logarithms of 0, 1 and 2 reads lie far apart. A floor on intensities leaves no such steps.
    has_steps = np.median(second - lowest) > 0.25 and np.median(third - second) > 0.2 and next_ties > ties / 20
    # Zeros with a pseudocount, which is at most 1, are the same in all samples. A floor on intensities lies higher.
    floor = float(cells.min())
    is_shared = has_zeros and np.mean(lowest == floor) > 0.5
    if is_logged and not has_long_tail:
        is_clipped = np.mean(cells == cells.max()) > ties / 10  # as ratios are, at both ends
        has_none = floor == 0 or has_steps or (is_shared and floor < 0 and not is_clipped)
        are_ratios = floor > 0 and abs(middle - 1) < 0.15  # to a control, and not logged
        kind = "logged counts" if has_zeros and has_none else "intensities" if are_ratios else "logarithms"
        return Scale(len(values), kind, *_where_gaps_are(values))
    pseudocount = floor if is_shared and has_long_tail and 0 < floor <= 1 else 0
    cells, floor = cells - pseudocount, floor - pseudocount
    is_whole = cells.any() and np.mean(np.abs(cells - np.round(cells))[cells != 0] < 0.002) > 0.6
    kind = "abundances" if has_zeros and floor == 0 else "intensities"
    if is_whole and has_long_tail and (floor == 0 or (floor < 20 and ties < 0.02)):
        kind = "counts"
    return Scale(len(values), kind, *_where_gaps_are(values), pseudocount)


def common_scale(scales: Sequence[Scale], gene_count: int) -> Scale:
    """Of matrices that were joined."""
    kinds, is_logged = {scale.kind for scale in scales}, {scale.is_logged for scale in scales}
    if len(is_logged) > 1:
        return Scale(gene_count, "mixed")
    is_sequencing = all(scale.is_sequencing for scale in scales)
    plain = "logarithms" if True in is_logged else "abundances" if is_sequencing else "intensities"
    return Scale(
        gene_count,
        kinds.pop() if len(kinds) == 1 else plain,
        all(scale.gaps_are_low for scale in scales),
        any(scale.gaps_are_high for scale in scales),
        min(scale.pseudocount for scale in scales),
    )


def _where_gaps_are(values: Floats) -> tuple[bool, bool]:
    """Whether cells are missing because they were too low to measure, as the logarithm of 0 is; or too high."""
    some = values[:: len(values) // 4000 + 1, :: values.shape[1] // 100 + 1]
    moments = observed_moments(some)
    is_seen = ~np.isnan(moments.mean)
    gaps = (some.shape[1] - np.broadcast_to(moments.size, len(some)))[is_seen][np.argsort(moments.mean[is_seen])]
    # Several genes must have gaps, or one low gene that is absent could decide.
    genes, total, low = np.count_nonzero(gaps), gaps.sum(), gaps[: len(gaps) // 2].sum()
    return (
        bool(genes >= 20 and total > 0.005 * some.size and low > 0.8 * total),
        bool(genes >= 8 and total > 0.001 * some.size and low < 0.1 * total),
    )


def large_values(values: Floats) -> Floats:
    """For each sample, about the 95th percentile of its absolute values."""
    sizes = np.sort(np.abs(values[:: len(values) // 2000 + 1].T), axis=1)  # NaN sorts last
    observed = np.count_nonzero(~np.isnan(sizes), axis=1)
    return np.nan_to_num(sizes[np.arange(len(sizes)), (0.95 * observed).astype(int)])
