"""Calls: a class for each sample, how far to trust it, and whether to make it at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.multiclass import Scores
from microsvm.engine.study import Samples

# A sample that has values for less of a classifier's weight gets no call.
LEAST_OBSERVED = 0.5


@dataclass(frozen=True)
class Calls:
    scores: Scores
    calibrated: Floats  # samples x classes
    # Known only for new samples given to a model.
    outlier: Mask | None = None
    in_training: Mask | None = None
    scant: Mask | None = None  # where that is not told by `observed` alone

    @classmethod
    def gather(cls, parts: list[tuple[Ints, Calls]], size: int) -> Calls:
        """Join the calls for disjoint sets of places."""
        calibrated, marks = np.empty((size, parts[0][1].calibrated.shape[1])), np.zeros((3, size), dtype=bool)
        for places, calls in parts:
            calibrated[places] = calls.calibrated
            for row, mark in zip(marks, (calls.outlier, calls.in_training, calls.is_scant), strict=True):
                row[places] = False if mark is None else mark
        return cls(Scores.gather([(places, calls.scores) for places, calls in parts], size), calibrated, *marks)

    def among(self, present: Ints, class_count: int) -> Calls:
        calibrated = np.zeros((len(self.calibrated), class_count))
        calibrated[:, present] = self.calibrated
        return replace(self, scores=self.scores.among(present, class_count), calibrated=calibrated)

    def take(self, chosen: Ints) -> Calls:
        marks = (None if part is None else part[chosen] for part in (self.outlier, self.in_training, self.scant))
        return Calls(self.scores.take(chosen), self.calibrated[chosen], *marks)

    @property
    def observed(self) -> Floats:
        return np.ones(len(self.calibrated)) if self.scores.observed is None else self.scores.observed

    @property
    def is_scant(self) -> Mask:
        """Whether too little of what the model reads has a value."""
        return self.observed < LEAST_OBSERVED if self.scant is None else self.scant

    @property
    def is_unfounded(self) -> Mask:
        """Whether there is no ground for a call, whatever the score."""
        return self.is_scant | (False if self.outlier is None else self.outlier)

    @property
    def probabilities(self) -> Floats:
        """The calibration knows nothing about an unfounded call, which therefore claims no more than a guess."""
        return np.where(self.is_unfounded[:, None], 1 / self.calibrated.shape[1], self.calibrated)

    @property
    def confidence(self) -> Floats:
        return self.probabilities[np.arange(len(self.calibrated)), self.scores.predicted]

    def score(self, positive: int) -> Floats:
        """For two classes, the signed score of the `positive` one; for more, the winner's score."""
        by_class = self.scores.by_class
        return by_class[:, positive] if by_class.shape[1] == 2 else by_class.max(axis=1)

    @property
    def tiers(self) -> NDArray[np.str_]:
        """Empty for a sample that no SVM scored."""
        margin = np.full(len(self.calibrated), np.nan) if self.scores.margin is None else self.scores.margin
        return np.select([np.isnan(margin), (margin >= 1) & ~self.is_unfounded], ["", "high"], "low")


@dataclass(frozen=True)
class Thresholds:
    min_confidence: float | None = None
    reject_between: tuple[float, float] | None = None

    def accept(self, calls: Calls, positive: int) -> Mask:
        accepted = calls.confidence >= (self.min_confidence or 0)
        if self.reject_between:
            low, high = self.reject_between
            accepted &= (calls.score(positive) < low) | (calls.score(positive) > high)
        return accepted & ~calls.is_unfounded


@dataclass(frozen=True)
class Outcome:
    """The calls on a set of samples, with what is needed to show them and judge them."""

    repeats: list[Calls]
    classes: Sequence[str]  # the classifier's, and after them any true class that it lacks
    positive: int
    thresholds: Thresholds
    truth: Ints  # -1 where it is not known
    samples: Samples
    is_cross_validated: bool = False
    # For each repeat, where scores may be compared only within a fold: each sample's fold.
    comparable: list[Ints] | None = None

    @property
    def known_classes(self) -> list[str]:
        return list(self.classes[: self.repeats[0].scores.by_class.shape[1]])

    @property
    def order(self) -> Ints:
        """The samples, as they were given."""
        return np.argsort(self.samples.positions)

    @property
    def in_training(self) -> Mask:
        marks = self.repeats[0].in_training
        return np.zeros(len(self.truth), dtype=bool) if marks is None else marks

    def take(self, chosen: Ints) -> Outcome:
        repeats = [calls.take(chosen) for calls in self.repeats]
        return replace(self, repeats=repeats, truth=self.truth[chosen], samples=self.samples.take(chosen))

    def without_training(self) -> Outcome:
        """With no truth for the samples that the model learned from, unless no others have one."""
        truth = np.where(self.in_training, -1, self.truth)
        return replace(self, truth=truth) if truth.max() >= 0 else self

    # These are repeats x samples.

    @property
    def predicted(self) -> Ints:
        return np.array([calls.scores.predicted for calls in self.repeats])

    @property
    def correct(self) -> Mask:
        return self.predicted == self.truth

    @property
    def score(self) -> Floats:
        return np.array([calls.score(self.positive) for calls in self.repeats])

    @property
    def confidence(self) -> Floats:
        return np.array([calls.confidence for calls in self.repeats])

    @property
    def called(self) -> Mask:
        return np.array([self.thresholds.accept(calls, self.positive) for calls in self.repeats])

    @property
    def is_high_tier(self) -> Mask | None:
        tiers = np.array([calls.tiers for calls in self.repeats])
        return None if (tiers == "").any() else tiers == "high"
