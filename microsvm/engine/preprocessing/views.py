"""Every sample of a study as one fit sees it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.moments import Moments, moments_without, observed_moments
from microsvm.engine.preprocessing.batches import adjusted_distances
from microsvm.engine.preprocessing.steps import Keep, Step
from microsvm.engine.svm.kernels import gene_weights, squared_distances


class Features:
    """Every sample of a study after the steps that were fitted for one training set."""

    def __init__(self, values: Floats, steps: Sequence[Step], genes: Ints, filled: Mask | None = None) -> None:
        self._values = values
        self.filled = filled  # the cells that were missing, if any were
        self.steps = steps
        self.genes = genes  # the study's row for each row here
        self._totals: list[tuple[Mask, Moments]] = []

    @property
    def values(self) -> Floats:
        return self._values

    @cached_property
    def distances(self) -> Floats:
        """Squared distances between all the samples."""
        return squared_distances(self.values)

    @cached_property
    def centred_single(self) -> Floats:
        """Each gene less its mean over all the samples, in single precision. No SVM's weights depend on the origin."""
        mean = observed_moments(self.values).mean
        return np.subtract(self.values, mean[:, None], out=np.empty(self.values.shape, dtype=np.float32))

    def keep(self, rows: Ints) -> "Features":
        if len(rows) == len(self.genes):
            return self
        filled = None if self.filled is None else self.filled[rows]
        return Features(self.values[rows], [*self.steps, Keep(rows)], self.genes[rows], filled)

    def widened(self, gene_count: int) -> "Features":
        """With a row for each of the study's genes: 0 for one that was left out."""
        if len(self.genes) == gene_count:
            return self
        values = np.zeros((gene_count, self.values.shape[1]))
        values[self.genes] = self.values
        return Features(values, self.steps, np.arange(gene_count))

    def batch_offsets(self) -> Floats | None:
        """Genes x batches, where those were taken from the values."""
        return None

    def adjusting(self, plain: "Features") -> "Features":
        """Other genes of these samples, with the batches taken out as they are here."""
        return plain

    def weighted_sum(self, samples: Ints, coefficients: Floats) -> Floats:
        return gene_weights(self.values, samples, coefficients)

    def remember_totals(self, labels: Ints) -> None:
        """Speed up `moments` for sets that are a class, or all the other classes, less a few samples."""
        sets = [labels == label for label in np.unique(labels)]
        sets += [~members for members in sets if len(sets) > 2]
        self._totals = [(members, observed_moments(self.values, np.flatnonzero(members))) for members in sets]

    def moments(self, samples: Ints) -> Moments:
        for members, totals in self._totals:
            if members[samples].all() and np.count_nonzero(members) <= 1.4 * len(samples):
                removed = members.copy()
                removed[samples] = False
                return moments_without(self.values, totals, samples, np.flatnonzero(removed))
        return observed_moments(self.values, samples)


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
