"""How well a score parts the classes, on samples that were held out of training."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.stored import stored


@stored("separation")
@dataclass(frozen=True)
class Separation:
    """For each class's score, between that class and the others."""

    middle: Floats
    half_gap: Floats
    spread: Floats

    @classmethod
    def of(cls, by_class: Floats, labels: Ints) -> Separation:
        members = labels[:, None] == np.arange(by_class.shape[1])
        means = members.T @ by_class / members.sum(axis=0)[:, None]
        own = means.diagonal()
        others = (means.sum(axis=0) - own) / (len(means) - 1)
        variance = (by_class.var(axis=0, where=members) + by_class.var(axis=0, where=~members)) / 2
        return cls((own + others) / 2, np.maximum(own - others, 0) / 2, np.sqrt(variance))
