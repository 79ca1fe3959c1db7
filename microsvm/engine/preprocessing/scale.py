"""What scale some values are on."""

import numpy as np

from microsvm.engine.arrays import Floats

# Logarithms of intensities stay below the first; the bright end of raw intensities lies above the second.
LOGGED_BELOW = 25
RAW_ABOVE = 100


def large_values(values: Floats) -> Floats:
    """For each sample, about the 95th percentile of its absolute values."""
    sizes = np.sort(np.abs(values[:: len(values) // 2000 + 1].T), axis=1)  # NaN sorts last
    observed = np.count_nonzero(~np.isnan(sizes), axis=1)
    return np.nan_to_num(sizes[np.arange(len(sizes)), (0.95 * observed).astype(int)])
