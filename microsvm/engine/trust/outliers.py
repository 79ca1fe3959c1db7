"""Recognising a sample that is unlike any in training, from summaries that hold no one's profile."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.moments import observed_moments
from microsvm.engine.stored import stored
from microsvm.runtime.threads import blocks, in_threads

MARKER_SHARE = 0.005
FEWEST_SAMPLES = 6


@stored("envelope")
@dataclass(frozen=True)
class Envelope:
    """Each gene's training mean and variance, and how far from them a sample may lie.

    The plain distance is the root mean square z-score. An envelope of markers takes normal scores of ranks, and
    looks at the largest z-scores in their upper half: another tissue switches a few genes on or off, whereas a
    noisy array disturbs them all, and the silent ones most.
    """

    # Only in an envelope of markers: the plain one on the same values, which measures the array's noise.
    noise: Envelope | None
    mean: Floats
    variance: Floats
    # Added to every variance, so that a gene that hardly varied in training cannot decide alone.
    cushion: float
    limit: float

    @classmethod
    def fit(cls, values: Floats, labels: Ints, *, markers: bool) -> Envelope | None:
        size = len(labels)
        if size < FEWEST_SAMPLES:
            return None
        mean, variance = np.empty((2, len(values)))
        for genes in blocks(len(values), 2048):
            moments = observed_moments(_seen(values[genes], markers))
            mean[genes], variance[genes] = moments.mean, moments.variance
        cushion = 0.1 * float(variance.mean()) or 1e-30
        noise = cls.fit(values, labels, markers=False) if markers else None
        distances = cls(noise, mean, variance, cushion, 0).distances(values, left_out_of=size)
        typical = float(np.median(distances))
        if markers:
            classes = [float(np.median(distances[labels == label])) for label in np.unique(labels)]
            limit = max(1.8 * typical, 1.1 * max(classes))
        else:
            limit = max(2.5 * typical, 1.5 * float(distances.max()))
        return cls(noise, mean, variance, cushion, limit)

    def excludes(self, values: Floats) -> Mask:
        return self.distances(values) > self.limit

    def distances(self, values: Floats, left_out_of: int = 0) -> Floats:
        """For the n training samples, `left_out_of=n` measures each from the others."""

        def measure(samples: slice) -> Floats:
            squares = np.subtract(_seen(values[:, samples], self.noise is not None).T, self.mean, order="C")
            squares *= squares
            np.fmax(squares, 0, out=squares)  # a missing cell counts as the mean
            variance = self.variance
            if n := left_out_of:
                variance = np.maximum(variance * (n - 1) - squares * (n / (n - 1)), 0) / (n - 2)
                squares *= (n / (n - 1)) ** 2
            squares /= variance + self.cushion
            if self.noise is None:
                return np.sqrt(squares.mean(axis=1))
            count = max(10, int(MARKER_SHARE * len(values)))
            squares.partition(-count, axis=1)
            return np.sqrt(squares[:, -count:]).mean(axis=1)

        result = np.concatenate(in_threads(measure, blocks(values.shape[1], max(8, (1 << 16) // len(values)))))
        return result / np.sqrt(self.noise.distances(values, left_out_of) + 1e-30) if self.noise else result


def _seen(values: Floats, markers: bool) -> Floats:
    return np.maximum(values, 0) if markers else values


def mostly_missing(values: Floats) -> Mask:
    return np.count_nonzero(np.isnan(values), axis=0) > len(values) / 2


def constant_samples(values: Floats, fewest: int = 20) -> Mask:
    """With only a few genes, equal values are no sign of a failed array."""
    return (np.fmax.reduce(values, axis=0) == np.fmin.reduce(values, axis=0)) & (len(values) >= fewest)
