"""What a model knows of its own accuracy."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.stored import stored


@stored("held-out")
@dataclass(frozen=True)
class HeldOut:
    """The training samples' scores from fits that left them out, in an order that does not say whose they are."""

    by_class: Floats
    labels: Ints

    @classmethod
    def of(cls, by_class: Floats, labels: Ints) -> HeldOut:
        order = np.lexsort((by_class[:, 0], labels))
        return cls(by_class[order], labels[order])


@stored("track-record")
@dataclass(frozen=True)
class TrackRecord:
    """Of the model's whole recipe, under cross-validation on its training samples."""

    folds: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    balanced_accuracy: float
    auc: float | None
    held_out: HeldOut
