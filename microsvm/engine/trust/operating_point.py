"""A threshold that finds a given share of the positive class."""

import math

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask


def fewest_positives(sensitivity: float) -> int:
    """With fewer, even the lowest of their scores would miss too many new ones."""
    return math.ceil(sensitivity / (1 - sensitivity) - 1e-9)


def threshold_for(sensitivity: float, held_out: Floats, is_positive: Mask, groups: Ints) -> float:
    """A new positive sample falls below the k-th lowest of n with a chance of k / (n + 1)."""
    from scipy.special import stdtrit

    own, patients = held_out[is_positive], len(np.unique(groups[is_positive]))
    if patients < 2:
        return 0.0
    place = ((patients + 1) * (1 - sensitivity) - 1) / (patients - 1)
    threshold = float(np.quantile(own, np.clip(place, 0, 1)))
    if patients < fewest_positives(sensitivity):  # past the data, only the normal distribution is left to go by
        reach = stdtrit(patients - 1, sensitivity) * own.std(ddof=1) * np.sqrt(1 + 1 / patients)
        threshold = min(threshold, float(own.mean() - reach))
    # Above every negative sample, a higher threshold would lose positives for nothing. Ties count as positive.
    return min(threshold, (threshold + float(held_out[~is_positive].max(initial=-1))) / 2) - 1e-6
