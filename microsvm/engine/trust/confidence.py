"""From scores to probabilities. A call's confidence is the probability of its predicted class."""

from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, renumber
from microsvm.engine.multiclass import Scores
from microsvm.engine.stored import stored

MOST_REFITS = 40
# How strongly each class's offset is drawn to its share of the samples.
OFFSET_PENALTY = 0.3
# The likelihood ratio statistic that cross-validated scores of noise often reach.
NOISE_GAIN = 2.0
# Confidence stays short of 1 by this share of the doubt that a sample is of any known class, up to a limit.
DOUBT_SHARE = 0.7
MOST_DOUBT = 0.15


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    """softmax(slope x observed x scores + offsets). As evidence fades, only the classes' base rates are left."""

    slope: float
    offsets: Floats
    # With several classes, a sample that suits none can still suit one far better than the others. This tells a
    # class's own scores from those of a best rival, which is what a sample of an unknown class has for its highest.
    membership: Calibration | None = None

    def __call__(self, scores: Scores) -> Floats:
        probabilities = softmax(self.slope * _evidence(scores) + self.offsets)
        if self.membership is None:
            return probabilities
        doubt = self.membership(Scores(np.outer(scores.by_class.max(axis=1), [-1, 1])))[:, :1]
        cap, even = 1 - np.minimum(DOUBT_SHARE * doubt, MOST_DOUBT), 1 / len(self.offsets)
        highest = np.maximum(probabilities.max(axis=1, keepdims=True), cap)
        return even + (probabilities - even) * (cap - even) / (highest - even)


@stored("lead-calibration")
@dataclass(frozen=True)
class LeadCalibration:
    """That of model format 1: sigmoid(slope x lead + offset) for the best class, and the rest shared by score."""

    slope: float
    offset: float

    def __call__(self, scores: Scores) -> Floats:
        is_best = np.arange(scores.by_class.shape[1]) == scores.predicted[:, None]
        best = _sigmoid(self.slope * scores.lead + self.offset)[:, None]
        return np.where(is_best, best, (1 - best) * softmax(np.where(is_best, -np.inf, self.slope * scores.by_class)))


def guess(class_count: int) -> Calibration:
    return Calibration(0.0, np.zeros(class_count))


def calibrate(scores: Scores, labels: Ints) -> Calibration:
    """Fit to scores of samples that were held out of training."""
    return _fit_all(_evidence(scores), labels, None)


def held_out_probabilities(scores: Scores, labels: Ints, groups: Ints) -> Floats:
    """Each sample's probabilities, from a calibration on other groups' held-out scores."""
    evidence = _evidence(scores)
    overall = _fit_all(evidence, labels, None)
    parts = renumber(groups) % MOST_REFITS
    probabilities = np.empty(evidence.shape)
    for part in range(int(parts.max()) + 1):
        others = parts != part
        probabilities[~others] = _fit_all(evidence[others], labels[others], overall)(scores.take(~others))
    return probabilities


def _evidence(scores: Scores) -> Floats:
    return scores.by_class if scores.observed is None else scores.by_class * scores.observed[:, None]


def _fit_all(evidence: Floats, labels: Ints, start: Calibration | None) -> Calibration:
    calibration = _fit(evidence, labels, start)
    if evidence.shape[1] == 2 or not calibration.slope:
        return calibration
    is_own = labels[:, None] == np.arange(evidence.shape[1])
    both = np.concatenate([evidence[is_own], evidence.max(axis=1, where=~is_own, initial=-np.inf)])
    membership = _fit(np.outer(both, [-1, 1]), np.repeat([1, 0], len(labels)), start and start.membership)
    return replace(calibration, membership=membership)


def _fit(evidence: Floats, labels: Ints, start: Calibration | None) -> Calibration:
    size, class_count = evidence.shape
    if not size:
        return guess(class_count)
    base = np.log(np.bincount(labels, minlength=class_count) + 0.5)
    # By Laplace's rule of succession, n right answers support no more than (n + 1) / (n + 2).
    targets = np.where(labels[:, None] == np.arange(class_count), size + 1, 1 / (class_count - 1)) / (size + 2)
    evidence = evidence - evidence.mean(axis=1, keepdims=True)
    unit = float(np.abs(evidence).max()) or 1.0
    first = np.zeros(class_count + 1) if start is None else np.append(start.slope * unit, start.offsets - base)
    weights = _regress(evidence / unit, base, targets, first)
    # Scores that point the wrong way are no evidence, and a slope that noise could give counts for little.
    fitted, blind = (
        np.log(softmax(part[0] * evidence / unit + base + part[1:]) + 1e-300) for part in (weights, 0 * first)
    )
    gain = 2 * float(np.vdot(targets, fitted - blind))
    weights *= 1 - (NOISE_GAIN / gain) ** 2 if weights[0] > 0 and gain > NOISE_GAIN else 0
    return Calibration(float(weights[0]) / unit, base + weights[1:])


def _regress(x: Floats, base: Floats, targets: Floats, weights: Floats) -> Floats:
    """The slope and the offsets, by Newton's method. A library fit costs ten times as much, and loocv needs many."""
    penalty = np.append(1e-9, np.full(len(base), OFFSET_PENALTY))

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        fitted = softmax(weights[0] * x + (base + weights[1:]))
        return float(penalty @ weights**2 / 2 - np.vdot(targets, np.log(fitted + 1e-300))), fitted

    current, fitted = evaluate(weights)
    for _ in range(100):
        spread = x - np.vecdot(fitted, x)[:, None]
        curvature = np.diag(penalty + np.append(np.vdot(fitted * spread, spread), fitted.sum(axis=0)))
        curvature[0, 1:] = curvature[1:, 0] = (fitted * spread).sum(axis=0)
        curvature[1:, 1:] -= fitted.T @ fitted
        misses = targets - fitted
        step = np.linalg.solve(curvature, np.append(np.vdot(misses, x), misses.sum(axis=0)) - penalty * weights)
        while (size := np.abs(step).max()) > 1e-5 and (after := evaluate(weights + step))[0] > current:
            step /= 2
        weights = weights + step
        if size <= 1e-5:
            break
        current, fitted = after
    return weights


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)
