"""Learning from a file as a whole where a platform has put the threshold, without assuming its mix of classes.

A class's scores are taken to have one hump or two. Only two humps that stand apart show where the threshold belongs,
so a file of one class, or of a few samples, is hardly shifted.
"""

import numpy as np

from microsvm.engine.arrays import Floats

# The grid of the posterior, in units where the classes' training means are -1 and 1.
SHIFTS = np.linspace(-1.3, 1.3, 53)
STEPS = np.arange(-2.0, 3.0)  # for the humps' distance and width, in standard deviations of their logarithms
SHARES = np.array([0, 0.12, 0.3, 0.5, 0.7, 0.88, 1])
SHARE_PRIOR = np.array([0.3, 0.06, 0.088, 0.104, 0.088, 0.06, 0.3])
SHRINKAGE = 0.8  # of the gap and the spread, on another platform
USUAL_SHIFT = 0.2
APART = 1.5  # half the humps' distance over their width, from which they count as two
# The humps' shape is only a guess, so no file counts for more samples than this.
MOST_EVIDENCE = 50


def cohort_shift(scores: Floats, spread: float, noise: float) -> float:
    """What to take from one class's scores. `spread` is theirs in training, and `noise` what the platform adds."""
    size = len(scores)
    if size < 2:
        return 0.0
    points = np.quantile(scores, (np.arange(count := min(size, 24)) + 0.5) / count, method="inverted_cdf")
    shift, far, wide, share = np.meshgrid(SHIFTS, STEPS, STEPS, SHARES, indexing="ij", sparse=True)
    half_gap = SHRINKAGE * np.exp(0.4 * far)
    width = np.hypot(SHRINKAGE * spread, USUAL_SHIFT) * np.exp(0.3 * wide)
    offsets = points.reshape(-1, 1, 1, 1, 1) - shift
    upper, lower = (_student((offsets - side * half_gap) / width, 8) for side in (1, -1))
    fit = np.log((share * upper + (1 - share) * lower) / width).mean(axis=0)
    prior = _student(shift / np.hypot(USUAL_SHIFT, noise), 3) * np.exp(-(far**2 + wide**2) / 2) * SHARE_PRIOR
    posterior = np.exp((fit - fit.max()) * size * MOST_EVIDENCE / (size + MOST_EVIDENCE - 1)) * prior
    is_informative = (share > 0) * (share < 1) / (1 + (APART * width / half_gap) ** 4)
    return float((posterior * shift * is_informative).sum() / posterior.sum())


def cohort_shifts(by_class: Floats, spreads: Floats, noises: Floats) -> Floats:
    """For each class."""
    columns = range(by_class.shape[1] == 2, by_class.shape[1])
    shifts = np.array([cohort_shift(by_class[:, label], spreads[label], noises[label]) for label in columns])
    return np.append(-shifts, shifts) if len(shifts) == 1 else shifts


def _student(x: Floats, freedom: int) -> Floats:
    return (1 + x * x / freedom) ** (-(freedom + 1) / 2)
