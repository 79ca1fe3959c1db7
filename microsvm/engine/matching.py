"""How the genes of two files correspond, where several probes may measure one gene."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from microsvm.engine.arrays import Floats, Ints


@dataclass(frozen=True)
class Matching:
    """The shared genes are numbered from 0. Each row of either side has its gene's number, or -1."""

    ours: Ints
    theirs: Ints
    by_id: int  # how many of our rows were found under their own ids

    @classmethod
    def of_rows(cls, rows: Ints, their_count: int) -> Matching:
        """From each of our rows' place among theirs, or -1."""
        found = rows >= 0
        places, numbers = np.unique(rows[found], return_inverse=True)
        ours, theirs = np.full(len(rows), -1), np.full(their_count, -1)
        ours[found], theirs[places] = numbers, np.arange(len(places))
        return cls(ours, theirs, len(numbers))

    @cached_property
    def size(self) -> int:
        return int(self.ours.max()) + 1

    def their_values(self, values: Floats) -> Floats:
        """Shared genes x samples. A gene takes its highest probe, which any rising transform leaves the highest."""
        return highest_of_each(values, self.theirs)

    def in_our_rows(self, values: Floats) -> Floats:
        """With NaN for a row that they lack."""
        if np.count_nonzero(self.theirs >= 0) == self.size:
            result = values[np.argsort(self.theirs)[len(self.theirs) - self.size :][self.ours]]
        else:
            result = self.their_values(values)[self.ours]
        result[self.ours < 0] = np.nan
        return result

    def our_means(self, rows: Floats, weights: Floats) -> Floats:
        """For rows with a column for each of our probes, the weighted mean over each shared gene's probes."""
        found = self.ours >= 0
        genes, weights = self.ours[found], weights[found]
        return np.array([np.bincount(genes, row[found] * weights) for row in rows]) / np.bincount(genes, weights)


def highest_of_each(values: Floats, genes: Ints) -> Floats:
    """For rows that have a gene's number or -1, each gene's highest value in each sample."""
    rows = np.argsort(genes, kind="stable")[np.count_nonzero(genes < 0) :]
    sizes = np.bincount(genes[rows])
    starts = np.cumsum(sizes) - sizes
    result = values[rows[starts]]
    for turn in range(1, sizes.max(initial=0)):
        more = np.flatnonzero(sizes > turn)
        result[more] = np.fmax(result[more], values[rows[starts[more] + turn]])
    return result
