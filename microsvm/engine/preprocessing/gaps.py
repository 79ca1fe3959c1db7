"""Filling missing cells with each gene's training mean."""

from functools import cached_property
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.moments import observed_moments
from microsvm.engine.preprocessing.views import Features
from microsvm.engine.svm.kernels import distances_from_gram, gram_matrix, squared_distances

# Above this share of missing cells, a new Gram matrix is quicker than a corrected one.
SPARSE_GAPS = 0.04


class Gaps:
    """A matrix with missing cells, and the part of its Gram matrix that no fill changes."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.missing = np.isnan(features.values)
        self.genes, self.samples = np.nonzero(self.missing)
        self.origin = observed_moments(features.values).mean

    @cached_property
    def centred(self) -> Floats:
        centred = self.features.values - self.origin[:, None]
        centred[self.genes, self.samples] = 0
        return centred

    @cached_property
    def gram(self) -> Floats:
        return gram_matrix(self.centred, np.zeros(len(self.centred)))

    def training_means(self, training: Ints) -> Floats:
        """Each gene's mean over its observed training cells, less `origin`; NaN where it has none."""
        held_out = np.ones(self.centred.shape[1], dtype=bool)
        held_out[training] = False
        counts = len(training) - np.bincount(self.genes[~held_out[self.samples]], minlength=len(self.origin))
        sums = self.centred @ ~held_out
        return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)


class Filled(Features):
    """Features whose missing cells hold the training means."""

    def __init__(self, gaps: Gaps, shifts: Floats) -> None:
        super().__init__(gaps.features.values, gaps.features.steps, gaps.features.genes, gaps.missing)
        self._gaps = gaps
        self._shifts = shifts[gaps.genes]

    @cached_property
    def values(self) -> Floats:
        gaps, values = self._gaps, self._values.copy()
        values[gaps.genes, gaps.samples] = gaps.origin[gaps.genes] + self._shifts
        return values

    @cached_property
    def distances(self) -> Floats:
        from scipy.sparse import csr_array

        gaps = self._gaps
        if len(gaps.genes) > SPARSE_GAPS * gaps.centred.size:
            return squared_distances(self.values)
        fill: Any = csr_array((self._shifts, (gaps.genes, gaps.samples)), shape=gaps.centred.shape)
        cross = fill.T @ gaps.centred
        return distances_from_gram(gaps.gram + cross + cross.T + (fill.T @ fill).toarray())


def with_gaps_filled(features: Features, training: Ints, batches: Ints | None) -> Features:
    """With the gene's training mean: that of the sample's batch, where there is one."""
    values, missing = features.values, np.isnan(features.values)
    means = np.nan_to_num(observed_moments(values, training).mean)[:, None]
    if batches is not None:
        members = [training[batches[training] == batch] for batch in range(int(batches.max()) + 1)]
        own = np.column_stack([observed_moments(values, part if len(part) else training).mean for part in members])
        means = np.where(np.isnan(own), means, own)[:, batches]
    return Features(np.where(missing, means, values), features.steps, features.genes, missing)
