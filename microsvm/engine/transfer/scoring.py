"""Scoring samples by their ranks over the genes that they share with a model."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, has_gaps
from microsvm.engine.classifiers.base import observed_share
from microsvm.engine.matching import Matching
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.ranks import Quantile
from microsvm.engine.transfer.cohort import cohort_shifts
from microsvm.engine.transfer.portable import ClassSummary, Portable, as_scores, linear_rule
from microsvm.engine.trust.calls import LEAST_OBSERVED, Calls
from microsvm.engine.trust.confidence import softmax
from microsvm.engine.trust.operating_point import threshold_for
from microsvm.engine.trust.outliers import constant_samples

# A call needs one of these: so many genes, with such a share of the model's weight.
ENOUGH = ((1, LEAST_OBSERVED), (10, 0.1), (100, 0))
# Measured on pairs of real cohorts: the log odds of a right call for each unit of evidence, and the variance that a
# platform adds to every score.
LOG_ODDS = 5.25
PLATFORM_VARIANCE = 0.1
SUREST = 0.99  # even the clearest calls are wrong about this often


class Terms(NamedTuple):
    """Of the transfer rule, over the shared genes that the classifier reads."""

    classes: ClassSummary
    weights: Floats  # problems x genes
    residuals: Floats  # genes x samples
    missing: Mask


def transferred_terms(model: Portable, matching: Matching, values: Floats) -> Terms:
    shared = matching.their_values(values)
    summary, read, directions = _on_shared_genes(model, matching)
    own = summary.take(read)
    if not len(read):
        return Terms(own, directions, shared[read], np.isnan(shared[read]))
    return Terms(
        own, linear_rule(own, directions)[0], _against_profile(shared, summary)[2][read], np.isnan(shared[read])
    )


def transferred_threshold(model: Portable, sensitivity: float, positive: int) -> float:
    """From the rule's own held-out scores, and lower by what another platform adds to their spread."""
    held_out, spread = model.held_out, model.separation.spread[positive]
    own = threshold_for(
        sensitivity, held_out.by_class[:, positive], held_out.labels == positive, np.arange(len(held_out.labels))
    )
    return own - NormalDist().inv_cdf(sensitivity) * float(np.sqrt(spread**2 + PLATFORM_VARIANCE) - spread)


def transferred_calls(model: Portable, matching: Matching, values: Floats, *, with_cohort: bool) -> Calls:
    """`values` has the rows of the new file."""
    shared = matching.their_values(values)
    summary, read, directions = _on_shared_genes(model, matching)
    if not len(read):
        nothing = np.zeros((values.shape[1], len(summary.sizes)))
        return Calls(Scores(nothing, observed=nothing[:, 0]), softmax(nothing), constant_samples(shared))
    own = summary.take(read)
    weights, centres = linear_rule(own, directions)
    slopes, fitted, residuals = _against_profile(shared, summary)
    decisions = (weights @ (fitted + residuals)[read]).T - np.vecdot(weights, centres)
    by_class = as_scores(decisions + slopes[:, None] * _size_bias(own, weights, directions)).by_class
    # What each score would be if the sample's departures from the mean profile were noise.
    noise = np.broadcast_to(np.sqrt(weights**2 @ residuals[read] ** 2).T, by_class.shape)
    separation = model.separation
    if with_cohort:
        by_class = by_class - cohort_shifts(by_class, separation.spread, noise.mean(axis=0))

    missing = np.isnan(shared[read])
    observed = matched_weight(model, matching) * observed_share(missing, np.square(weights).sum(axis=0))
    scores = Scores(by_class, observed=observed)
    best, noise = scores.predicted, noise[np.arange(len(by_class)), scores.predicted]
    trust = separation.half_gap[best] / np.sqrt(separation.spread[best] ** 2 + noise**2 + PLATFORM_VARIANCE)
    trust *= LOG_ODDS * _tissue_likeness(residuals, summary)
    # A score must stand out from the noise; the more so where nothing else shows that the array worked.
    has_worked = _agrees(fitted + residuals, summary.profile) | _agrees(np.abs(residuals), summary.total_variance**0.5)
    trust = np.minimum(trust, scores.lead / (np.where(has_worked, 1, 5) * noise**2 + 1e-300))
    trust = np.minimum(trust, np.log(SUREST / (1 - SUREST)) / (scores.lead + 1e-300))
    genes = np.count_nonzero(~missing, axis=0)
    is_scant = ~np.any([(genes >= fewest) & (observed >= least) for fewest, least in ENOUGH], axis=0)
    return Calls(scores, softmax(trust[:, None] * by_class / 2), constant_samples(shared), scant=is_scant)


def _on_shared_genes(model: Portable, matching: Matching) -> tuple[ClassSummary, Ints, Floats]:
    """The summary, which of its genes the classifier reads, and their directions."""
    full, is_used = model.summary, np.zeros(len(matching.ours), dtype=bool)
    is_used[model.used] = True
    # A gene's bright probes are the ones that measure it.
    say = np.exp(2 * full.profile) * np.where(is_used, 1, 1e-12)
    directions = np.zeros((len(model.directions), len(say)))
    directions[:, model.used] = model.directions
    read = np.unique(matching.ours[is_used & (matching.ours >= 0)])
    summary = ClassSummary(
        full.sizes, matching.our_means(full.means, say), *matching.our_means(full.variance[None], say)
    )
    return summary, read, matching.our_means(directions, say)[:, read]


def matched_weight(model: Portable, matching: Matching) -> float:
    weights, _ = linear_rule(model.summary.take(model.used), model.directions)
    return float(observed_share(matching.ours[model.used, None] < 0, np.square(weights).sum(axis=0))[0])


def _training_scale(summary: ClassSummary) -> Floats:
    """The values that these genes had in a typical training sample, in order."""
    points = np.array([NormalDist().inv_cdf((place + 0.5) / 5) for place in range(5)])
    pooled = np.sort(summary.means[:, :, None] + np.sqrt(summary.variance)[:, None] * points, axis=None)
    return pooled.reshape(len(summary.variance), -1).mean(axis=1)


def _against_profile(shared: Floats, summary: ClassSummary) -> tuple[Floats, Floats, Floats]:
    """The line of each sample's ranks on the mean profile: its slope, values and residuals, which are 0 in a gap."""
    ranks, profile = Quantile(_training_scale(summary)).apply(shared), summary.profile
    is_seen = ~np.isnan(ranks) if has_gaps(ranks) else np.ones((len(ranks), 1), dtype=bool)
    ranks, count = np.nan_to_num(ranks), np.maximum(is_seen.sum(axis=0), 1)
    centred = profile[:, None] - profile @ is_seen / count
    slopes = (centred * ranks).sum(axis=0) / ((centred**2 * is_seen).sum(axis=0) + 1e-300)
    fitted = ranks.sum(axis=0) / count + slopes * centred
    return slopes, fitted, (ranks - fitted) * is_seen


def _size_bias(summary: ClassSummary, weights: Floats, directions: Floats) -> Floats:
    """The noise in a small class's mean is in both the weights and the centre, and so pushes new samples from it.

    Stein's lemma gives the size of that push, for a sample that keeps all of the mean profile.
    """
    emphasis, contrasts = summary.emphasis, summary.contrasts
    unscaled = directions * emphasis
    scale = np.vecdot(weights, weights) / (np.vecdot(weights, unscaled) + 1e-300)
    return (
        scale
        * ((emphasis + summary.strengths) @ summary.variance)
        * (np.abs(contrasts) * contrasts @ (0.5 / summary.sizes))
    )


def _agrees(values: Floats, usual: Floats) -> Mask:
    """Whether each sample correlates with this by three standard errors."""
    usual = usual - usual.mean()
    return usual @ values > 3 * np.linalg.norm(usual) * values.std(axis=0)


def _tissue_likeness(residuals: Floats, summary: ClassSummary) -> Floats:
    """1 on any platform, and less for a sample that lacks the tissue's own genes: those that are high and vary."""
    profile, variance = summary.profile, summary.total_variance
    own = (profile >= np.quantile(profile, 0.7)) & (variance >= np.quantile(variance, 0.8))
    level = residuals[own].sum(axis=0) / max(int(own.sum()), 1) / (residuals.std(axis=0) + 1e-300)
    return np.clip(1 + 2 * level, 0.3, 1)
