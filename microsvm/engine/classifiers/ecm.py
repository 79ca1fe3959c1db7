"""The Evolving Clustering Method (Kasabov and Song 2002), worked on distances alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints

# The values of Dthr to try, as shares of the radius of one cluster around all the samples.
SCALES = (0.9, 0.8, 0.7, 0.55, 0.4)
EVEN_ENOUGH = 0.25


@dataclass(frozen=True)
class Clusters:
    centres: Floats  # clusters x samples: each centre as a weighted mean of samples
    radii: Floats
    taken_by: Ints  # the cluster that each sample went to; it may lie inside others too


def ecm(distances: Floats, threshold: float) -> Clusters:
    """Cluster in one pass, in the order given. `distances` are squared; `threshold` (Dthr) is not."""
    size = len(distances)
    # Row k holds centre k's squared distances to the samples, which follow exactly from each move.
    reach = np.empty((size, size))
    centres = np.zeros((size, size))
    radii = np.zeros(size)
    taken_by = np.zeros(size, dtype=np.intp)
    count = 0
    for sample in range(size):
        gaps = np.sqrt(np.abs(reach[:count, sample]))
        if count and (gaps - radii[:count]).min() <= 0:
            taken_by[sample] = np.where(gaps <= radii[:count], gaps, np.inf).argmin()
            continue
        spans = gaps + radii[:count]
        best = int(spans.argmin()) if count else 0
        if not count or spans[best] > 2 * threshold:
            reach[count], centres[count, sample], taken_by[sample] = distances[sample], 1, count
            count += 1
            continue
        radii[best], taken_by[sample] = spans[best] / 2, best
        stay = float(radii[best] / gaps[best])
        move = 1 - stay
        reach[best] = stay * reach[best] + move * distances[sample] - stay * move * reach[best, sample]
        centres[best] *= stay
        centres[best, sample] += move
    return Clusters(centres[:count].copy(), radii[:count].copy(), taken_by)


class Halves(NamedTuple):
    """A sample is nearer to the second centre where its squared distances @ weights > offset."""

    dthr: float
    weights: Floats
    offset: float


def halve(distances: Floats, threshold: float | None) -> Halves | None:
    """Between ECM's two main clusters: at `threshold`, or else at the largest that shares the samples evenly enough."""
    if threshold is None:
        radius = float(ecm(distances, np.inf).radii[0])
    best, best_size = None, 0
    for dthr in [scale * radius for scale in SCALES] if threshold is None else [threshold]:
        taken_by = ecm(distances, dthr).taken_by
        if taken_by.max() == 0:
            continue
        main = np.argsort(-np.bincount(taken_by), kind="stable")[:2]
        first, second = ((taken_by == cluster) / np.count_nonzero(taken_by == cluster) for cluster in main)
        halves = Halves(dthr, first - second, float(first @ distances @ first - second @ distances @ second) / 2)
        going = int(np.count_nonzero(distances @ halves.weights > halves.offset))
        if (size := min(going, len(distances) - going)) > best_size:
            best, best_size = halves, size
        if best_size >= EVEN_ENOUGH * len(distances):
            break
    return best
