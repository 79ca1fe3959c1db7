"""What every classifier offers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from microsvm.engine.arrays import Floats, Mask
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import CLASSIFIERS


class Queries:
    """Samples to score. A classifier reads one of the two views, and only that one is worked out."""

    def __init__(
        self, values: Callable[[], Floats], distances: Callable[[], Floats], missing: Mask | None = None
    ) -> None:
        self.missing = missing  # the cells that were filled in, if any were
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
    """A stored dataclass. Where its fields hold other classifiers, those are asked in turn."""

    # One that reads `Queries.distances` makes its model hold the training samples' profiles.
    reads_distances: ClassVar[bool] = False

    def score(self, queries: Queries) -> Scores:
        raise NotImplementedError

    def answer(self, queries: Queries, importance: Callable[[], Floats | None]) -> Scores:
        """The scores, with the share of the weight that each sample has values for."""
        scores = self.score(queries)
        if queries.missing is None or scores.observed is not None:
            return scores
        return replace(scores, observed=observed_share(queries.missing, importance()))

    def importance(self, training: Training) -> Floats | None:
        """How much each gene counts, in any unit; `None` if they count alike."""
        return None

    def linear_weights(self) -> Floats | None:
        """Genes x two-class problems, if the decision values are linear in the genes."""
        return None

    def problem_scheme(self) -> str:
        """How its classes were split into those problems."""
        return getattr(self, "scheme", "ova")

    def contributions(self, sample: Floats, label: int) -> Floats | None:
        """What each gene adds to this class's score, if that is a sum over genes without being linear in them."""
        return None

    def needs_profiles(self) -> bool:
        return self.reads_distances or any(part.needs_profiles() for part in self._parts().values())

    def has_converged(self) -> bool:
        return all(part.has_converged() for part in self._parts().values())

    def for_saving(self, training: Training) -> Classifier:
        """An equal classifier in the form that suits a model file."""
        return replace(self, **{name: part.for_saving(training) for name, part in self._parts().items()})  # type: ignore[type-var]

    def _parts(self) -> dict[str, Classifier]:
        return {name: part for name, part in vars(self).items() if isinstance(part, Classifier)}


def fit_classifier(training: Training, recipe: Recipe, name: str | None = None) -> Classifier:
    """The recipe's, or the one of this name."""
    return CLASSIFIERS[name or str(recipe.classifier)].load()(training, recipe)
