"""The Evolving Clustering Method (Kasabov and Song 2002), worked on distances alone."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints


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
