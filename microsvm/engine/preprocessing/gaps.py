"""Filling missing cells with each gene's training mean."""

from functools import cached_property
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.moments import Moments, observed_moments
from microsvm.engine.preprocessing.views import Computed, Features
from microsvm.engine.svm.kernels import distances_from_gram, gram_matrix

# Above this share of missing cells, a new Gram matrix is quicker than a corrected one.
SPARSE_GAPS = 0.03


class Gaps:
    """A matrix with missing cells, and the part of its Gram matrix that no fill changes."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.missing = np.isnan(features.values)
        self.is_sparse = np.count_nonzero(self.missing) <= SPARSE_GAPS * self.missing.size
        self.origin = features.totals.mean

    @cached_property
    def cells(self) -> tuple[Ints, ...]:
        return np.nonzero(self.missing)

    @cached_property
    def centred(self) -> Floats:
        centred = self.features.values - self.origin[:, None]
        centred[self.missing] = 0
        return centred

    @cached_property
    def gram(self) -> Floats:
        return gram_matrix(self.centred.__getitem__, self.centred.shape)


class Filled(Computed):
    """Features whose missing cells hold these `means`."""

    def __init__(self, gaps: Gaps, means: Floats) -> None:
        super().__init__(gaps.features, gaps.features.steps, gaps.missing)
        self._gaps, self._means, self._shifts = gaps, means, means - gaps.origin

    def rows(self, genes: Ints | slice) -> Floats:
        return np.where(self._gaps.missing[genes], self._means[genes, None], self._source.rows(genes))

    def centred_rows(self, genes: slice) -> Floats:
        block = self._gaps.missing[genes] * self._shifts[genes, None]
        block += self._gaps.centred[genes]
        return block

    @cached_property
    def distances(self) -> Floats:
        from scipy.sparse import csr_array

        gaps = self._gaps
        if not gaps.is_sparse:
            return super().distances
        fill: Any = csr_array((self._shifts[gaps.cells[0]], gaps.cells), shape=self.shape)
        cross = fill.T @ gaps.centred
        return distances_from_gram(gaps.gram + cross + cross.T + (fill.T @ fill).toarray())

    def moments(self, samples: Ints) -> Moments:
        seen = self._source.moments(samples)
        share, distance = 1 - seen.size / len(samples), np.nan_to_num(self._means - seen.mean)
        mean = np.where(share < 1, seen.mean + share * distance, self._means)
        return Moments(len(samples), mean, seen.squares + seen.size * share * distance**2)


def with_gaps_filled(features: Features, training: Ints, batches: Ints | None) -> Features:
    """With the gene's training mean: that of the sample's batch, where there is one."""
    values, missing = features.values, np.isnan(features.values)
    means = np.nan_to_num(observed_moments(values, training).mean)[:, None]
    if batches is not None:
        members = [training[batches[training] == batch] for batch in range(int(batches.max()) + 1)]
        own = np.column_stack([observed_moments(values, part if len(part) else training).mean for part in members])
        means = np.where(np.isnan(own), means, own)[:, batches]
    return Features(np.where(missing, means, values), features.steps, features.genes, missing)
