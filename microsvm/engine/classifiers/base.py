"""What every classifier offers."""

from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

import numpy as np

from microsvm.engine.arrays import Floats, Mask
from microsvm.engine.cohort import Training
from microsvm.engine.multiclass import Scores


class Samples:
    """Samples to score. A classifier reads one of the two views, and only that one is worked out."""

    def __init__(self, values: Callable[[], Floats], distances: Callable[[], Floats]) -> None:
        self._values = values
        self._distances = distances

    @cached_property
    def values(self) -> Floats:
        """Genes x samples."""
        return self._values()

    @cached_property
    def distances(self) -> Floats:
        """Squared distances, samples x training samples."""
        return self._distances()


def observed_share(missing: Mask, importance: Floats | None) -> Floats:
    """For `missing` cells, genes x samples, the share of the importance that each sample has values for."""
    if importance is None or not importance.any():
        return 1 - missing.mean(axis=0)
    return np.clip(1 - importance @ missing / importance.sum(), 0, 1).round(12)


class Classifier:
    # A classifier that reads `Samples.distances` makes its model hold the training samples' profiles.
    needs_profiles: ClassVar[bool] = False

    def score(self, samples: Samples) -> Scores:
        raise NotImplementedError

    def has_converged(self) -> bool:
        return True

    def importance(self, training: Training) -> Floats | None:
        """How much each gene counts, in any unit; `None` if they count alike."""
        return None

    def for_saving(self, training: Training) -> "Classifier":
        """An equal classifier in the form that suits a model file."""
        return self
