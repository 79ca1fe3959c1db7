"""Every sample of a study as one fit sees it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, gene_blocks
from microsvm.engine.moments import Moments, moments_without, observed_moments
from microsvm.engine.preprocessing.arithmetic import GeneZ
from microsvm.engine.preprocessing.batches import adjusted_distances
from microsvm.engine.preprocessing.ranks import Quantile
from microsvm.engine.preprocessing.steps import Keep, Step
from microsvm.engine.svm.kernels import distances_from_gram, gene_weights, gram_matrix

# Up to this size, a second copy with each sample's values side by side is worth its memory.
MOST_CELLS_COPIED = 8_000_000


class Features:
    """Every sample of a study after the steps that were fitted for one training set."""

    def __init__(self, values: Floats, steps: Sequence[Step], genes: Ints, filled: Mask | None = None) -> None:
        self._values = values
        self.filled = filled  # the cells that were missing, if any were
        self.steps = steps
        self.genes = genes  # the study's row for each row here
        self._totals: list[tuple[Mask, Moments]] = []
        self._overall: list[tuple[Mask, Moments]] = []
        self._by_sample = values.T

    @property
    def values(self) -> Floats:
        return self._values

    @property
    def shape(self) -> tuple[int, ...]:
        return self._values.shape

    def rows(self, genes: Ints | slice) -> Floats:
        return self.values[genes]

    def centred_rows(self, genes: slice) -> Floats:
        """A copy, with each gene measured from somewhere among its values, so that large means do not cancel."""
        block = self.rows(genes)
        return block - block[:, :1]

    @cached_property
    def distances(self) -> Floats:
        """Squared distances between all the samples."""
        return distances_from_gram(gram_matrix(self.centred_rows, self.shape))

    @cached_property
    def totals(self) -> Moments:
        """Over all the samples."""
        return observed_moments(self.values)

    @cached_property
    def centred_single(self) -> Floats:
        """Each gene less its mean over all the samples, in single precision. No SVM's weights depend on the origin."""
        return np.subtract(self.values, self.totals.mean[:, None], out=np.empty(self.shape, dtype=np.float32))

    def keep(self, rows: Ints) -> Features:
        if len(rows) == len(self.genes):
            return self
        filled = None if self.filled is None else self.filled[rows]
        return Features(self.rows(rows), [*self.steps, Keep(rows)], self.genes[rows], filled)

    def widened(self, gene_count: int) -> Features:
        """With a row for each of the study's genes: 0 for one that was left out."""
        if len(self.genes) == gene_count:
            return self
        values = np.zeros((gene_count, self.shape[1]))
        values[self.genes] = self.values
        return Features(values, self.steps, np.arange(gene_count))

    def batch_offsets(self) -> Floats | None:
        """Genes x batches, where those were taken from the values."""
        return None

    def adjusting(self, plain: Features) -> Features:
        """Other genes of these samples, with the batches taken out as they are here."""
        return plain

    def weighted_sum(self, samples: Ints, coefficients: Floats) -> Floats:
        return gene_weights(self.values, samples, coefficients)

    def remember_totals(self, labels: Ints) -> None:
        """Speed up `moments` for sets that are a class, or all the other classes, less a few samples."""
        sets = [labels == label for label in np.unique(labels)]
        sets += [~members for members in sets if len(sets) > 2]
        self._totals = [(members, observed_moments(self.values, np.flatnonzero(members))) for members in sets]
        if self.values.size <= MOST_CELLS_COPIED:
            self._by_sample = np.ascontiguousarray(self._by_sample)

    def remember_overall(self) -> None:
        """Likewise for all the samples less a few."""
        self._overall = [(np.ones(self.shape[1], dtype=bool), self.totals)]

    def moments(self, samples: Ints) -> Moments:
        for members, totals in self._totals + self._overall:
            if members[samples].all() and np.count_nonzero(members) <= 1.4 * len(samples):
                removed = members.copy()
                removed[samples] = False
                return moments_without(self._by_sample, totals, samples, np.flatnonzero(removed))
        return observed_moments(self.values, samples)


class Computed(Features):
    """Features that follow gene by gene from a `source` that all fits share. A fit seldom needs them whole."""

    def __init__(self, source: Features, steps: Sequence[Step], filled: Mask | None) -> None:
        super().__init__(source._values, steps, source.genes, filled)
        self._source = source

    def rows(self, genes: Ints | slice) -> Floats:
        raise NotImplementedError

    @cached_property
    def values(self) -> Floats:
        values = np.empty(self.shape)
        for genes in gene_blocks(values):
            values[genes] = self.rows(genes)
        return values

    def weighted_sum(self, samples: Ints, coefficients: Floats) -> Floats:
        parts = gene_blocks(self._values)
        return np.concatenate([gene_weights(self.centred_rows(genes), samples, coefficients) for genes in parts])


class Standardised(Computed):
    def __init__(self, source: Features, step: GeneZ) -> None:
        super().__init__(source, [*source.steps, step], source.filled)
        self._step = step

    def rows(self, genes: Ints | slice) -> Floats:
        return GeneZ(self._step.mean[genes], self._step.inverse_sd[genes]).apply(self._source.rows(genes))

    def centred_rows(self, genes: slice) -> Floats:
        return self.rows(genes)

    def moments(self, samples: Ints) -> Moments:
        (size, mean, squares), step = self._source.moments(samples), self._step
        return Moments(size, (mean - step.mean) * step.inverse_sd, squares * step.inverse_sd**2)


class AtQuantiles(Computed):
    """For samples without gaps, whose doubled `ranks` no fit changes."""

    def __init__(self, source: Features, step: Quantile, ranks: Ints) -> None:
        super().__init__(source, [*source.steps, step], None)
        self._table, self._ranks = step.at_half_ranks(), ranks

    def rows(self, genes: Ints | slice) -> Floats:
        return self._table.take(self._ranks[genes], mode="wrap")


class Adjusted(Features):
    """Features less their batches' offsets. Distances follow from those that all folds share."""

    def __init__(self, plain: Features, weights: Floats, batches: Ints) -> None:
        super().__init__(plain.values, plain.steps, plain.genes, plain.filled)
        self._plain, self._weights, self._batches = plain, weights, batches

    def batch_offsets(self) -> Floats:
        return self._values @ self._weights

    @cached_property
    def values(self) -> Floats:
        return self._values - self.batch_offsets()[:, self._batches]

    @cached_property
    def distances(self) -> Floats:
        return adjusted_distances(self._plain.distances, self._weights, self._batches)

    def adjusting(self, plain: Features) -> Features:
        return Adjusted(plain, self._weights, self._batches)

    def keep(self, rows: Ints) -> Features:
        return self if len(rows) == len(self.genes) else self.adjusting(self._plain.keep(rows))
