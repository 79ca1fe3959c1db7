"""Confidence: the estimated probability that the predicted class is the right one."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, renumber
from microsvm.engine.multiclass import Scores
from microsvm.engine.registry import stored

MOST_REFITS = 200


@stored
@dataclass(frozen=True)
class Calibration:
    """sigmoid(slope x lead + offset). The offset is 0 for two classes, and at most 0 for more."""

    slope: float
    offset: float

    def __call__(self, lead: Floats) -> Floats:
        return _sigmoid(self.slope * lead + self.offset)


def calibrate(scores: Scores, labels: Ints) -> Calibration:
    """Fit to scores of samples that were held out of training."""
    return _fit(scores.lead, scores.predicted == labels, labels, scores.by_class.shape[1])


def held_out_confidence(scores: Scores, labels: Ints, groups: Ints) -> Floats:
    """Each sample's confidence, from a calibration on the other groups' held-out scores."""
    lead, correct, class_count = scores.lead, scores.predicted == labels, scores.by_class.shape[1]
    overall = _fit(lead, correct, labels, class_count)
    batches = renumber(groups) % MOST_REFITS
    confidence = np.empty(len(labels))
    for batch in range(int(batches.max()) + 1):
        others = batches != batch
        calibration = _fit(lead[others], correct[others], labels[others], class_count, overall)
        confidence[~others] = calibration(lead[~others])
    return confidence


def _fit(
    lead: Floats, correct: np.ndarray, labels: Ints, class_count: int, start: Calibration | None = None
) -> Calibration:
    if not len(lead):
        return Calibration(0.0, -float(np.log(class_count - 1)))
    # Platt's targets stop short of 0 and 1 by an amount that shrinks with the evidence.
    kinds = labels if class_count == 2 else correct.astype(np.intp)
    doubt = 1 / (np.bincount(kinds)[kinds] + 2)
    targets = np.where(correct, 1 - doubt, doubt)
    unit = float(lead.max()) or 1.0
    x, start = lead / unit, start or Calibration(0.0, 0.0)
    if class_count > 2:
        slope, offset = _logistic(np.column_stack([x, np.ones(len(x))]), targets, [start.slope * unit, start.offset])
        # Where the two best classes tie, neither can be more likely than not.
        if slope > 0 and offset <= 0:
            return Calibration(float(slope) / unit, float(offset))
        if (mean := float(targets.mean())) < 0.5 and slope <= 0:
            return Calibration(0.0, float(np.log(mean / (1 - mean))))
    [slope] = _logistic(x[:, None], targets, [start.slope * unit])
    return Calibration(max(float(slope), 0.0) / unit, 0.0)


def _logistic(design: Floats, targets: Floats, start: list[float]) -> Floats:
    """Newton's method with step halving. A library fit costs ten times as much, and loocv needs hundreds."""

    def loss(weights: Floats) -> float:
        logits = design @ weights
        return float(np.logaddexp(0, logits).sum() - targets @ logits)

    weights = np.array(start)
    current = loss(weights)
    for _ in range(100):
        fitted = _sigmoid(design @ weights)
        curvature = (design.T * (fitted * (1 - fitted))) @ design + 1e-12 * np.eye(len(weights))
        step = np.linalg.solve(curvature, design.T @ (targets - fitted))
        while (size := np.abs(step).max()) > 1e-6 and (after := loss(weights + step)) > current:
            step /= 2
        weights += step
        if size <= 1e-6:
            break
        current = after
    return weights


def _sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)
