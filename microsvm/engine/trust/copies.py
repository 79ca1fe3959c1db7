"""Finding samples that are one patient's, from their values: replicates, and copies that were altered a little."""

from collections import Counter

import numpy as np

from microsvm.engine.arrays import Floats, Ints, codes_of, has_gaps, join_links
from microsvm.engine.moments import observed_moments
from microsvm.engine.preprocessing.ranks import Rank
from microsvm.engine.preprocessing.steps import apply_steps
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS
from microsvm.engine.trust.fingerprints import identity, pattern_digest
from microsvm.runtime.threads import blocks

MOST_GENES = 2000
MOST_COPIES = 16
# Copies lie within this share of their distance to anyone else. Different patients of real studies are at over 0.6.
NEAR = 0.5
# Closer than this, they are copies even if their classes differ.
UNMISTAKABLE = 0.15


def exact_copies(values: Floats) -> Ints:
    """A number for each sample. Those with the same ranks, such as one and its logarithm, share one."""
    patterns = [pattern_digest(sample) for sample in values.T]
    times = Counter(patterns)
    return codes_of([identity(values[:, n]) if times[pattern] > 1 else n for n, pattern in enumerate(patterns)])


def profiles_of(values: Floats) -> Floats:
    """Samples x some genes, centred, on a scale where distances say how alike two samples are."""
    some = values[:: len(values) // MOST_GENES + 1]
    if len(values) >= FEWEST_GENES_FOR_RANKS:
        some = apply_steps([Rank()], some)
    moments = observed_moments(some)
    some = some - moments.mean[:, None]
    if len(values) < FEWEST_GENES_FOR_RANKS:
        some /= np.sqrt(moments.variance)[:, None] + 1e-30
    return (np.nan_to_num(some) if has_gaps(some) else some).T


def nearest_neighbours(profiles: Floats, count: int) -> tuple[Ints, Floats]:
    """Each sample's `count` nearest others, and their distances, nearest first."""
    single = np.ascontiguousarray(profiles, dtype=np.float32)
    norms, size = np.vecdot(single, single), len(single)
    neighbours, distances = np.empty((size, count), dtype=np.intp), np.empty((size, count))
    for part in blocks(size, 512):
        squares = norms[part, None] + norms - 2 * (single[part] @ single.T)
        np.fill_diagonal(squares[:, part], np.inf)
        near = np.argpartition(squares, count - 1, axis=1)[:, :count]
        near = np.take_along_axis(near, np.take_along_axis(squares, near, axis=1).argsort(axis=1), axis=1)
        neighbours[part], distances[part] = near, np.take_along_axis(squares, near, axis=1)
    # The floor is above single precision's rounding, so that exact copies tie.
    return neighbours, np.sqrt(np.maximum(distances, 1e-5 * float(norms.mean()) + 1e-30))


def near_copies(values: Floats, labels: Ints | None = None) -> Ints:
    """A number for each sample, which near-copies share: a few that are far closer to each other than to the rest.

    The labels find none, but can speak against a set: a whole class is alike for being a class, and samples of
    different classes must be unmistakable.
    """
    genes, size = values.shape
    # With few genes, samples are near each other by chance.
    limit = min(NEAR, (1e-4 / size) ** (2 / genes))
    most = min(MOST_COPIES, size // 3)
    if most < 2 or limit < 0.01:
        return np.arange(size)
    profiles = profiles_of(values)
    neighbours, distances = nearest_neighbours(profiles, most)
    # An array with few values lies near the mean, as any other such array does.
    is_full = np.count_nonzero(profiles, axis=1) >= np.count_nonzero(profiles.any(axis=0)) / 2
    ratios = distances[:, :-1] / distances[:, 1:]
    claims = {
        (sample, frozenset([sample, *neighbours[sample, : last + 1].tolist()])): ratios[sample, last]
        for sample, last in np.argwhere((ratios < limit) & is_full[:, None]).tolist()
    }
    links = []
    for (sample, together), ratio in claims.items():
        members = sorted(together)
        if all((other, together) in claims for other in members):
            if labels is not None and np.count_nonzero(np.isin(labels, labels[members])) == len(members):
                continue
            is_sure = labels is None or ratio < UNMISTAKABLE
            links += [(sample, other) for other in members if is_sure or labels[other] == labels[sample]]  # type: ignore[index]
    return join_links(size, links)
