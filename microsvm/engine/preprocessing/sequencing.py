"""The steps for values that run out at the low end: counts, TPM and FPKM, and low values that are missing.

How many genes a sample fails to detect depends on its depth, which must not pass for biology.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.preprocessing.ranks import Rank, doubled_ranks
from microsvm.engine.preprocessing.steps import Keep, Lesson, Step, by_samples
from microsvm.engine.recipe import Recipe, Scale
from microsvm.engine.registry import Method
from microsvm.engine.stored import stored
from microsvm.errors import DataError
from microsvm.runtime.threads import blocks

if TYPE_CHECKING:
    from microsvm.engine.study import Study

FEWEST_READS = 20  # below this, a gene's rank says more about depth than about the gene
TESTABLE_READS = 10
PRIOR_READS = 2  # edgeR's
# A sample with less of the typical depth has failed, and sets no limit for the others.
FAILED_BELOW = 0.05


def linear(values: Floats, scale: Scale) -> Floats:
    """In proportion to reads, with 0 for none."""
    if scale.is_logged:
        values = np.exp2(values)
        if scale.kind == "logged counts":
            values -= np.nan_to_num(np.fmin.reduce(values, axis=0))
    elif scale.pseudocount:
        values = values - np.clip(values, 0, scale.pseudocount)
    return np.nan_to_num(values) if scale.gaps_are_low else values


class Depths(NamedTuple):
    """For each sample."""

    total: Floats
    read: Floats  # the value that one read gives a typical gene
    faint: Floats  # the share of genes under FEWEST_READS

    @classmethod
    def of(cls, lesson: Lesson, scale: Scale) -> Depths:
        def measure(part: Floats) -> Floats:
            amounts = linear(part, scale)
            read: Floats = np.ones(part.shape[1])
            if scale.kind != "counts":
                # The smallest values are one read of a long gene, or the limit of detection.
                ordered = np.sort(np.where(amounts > 0, amounts, np.inf), axis=0)
                read = ordered[np.count_nonzero(amounts > 0, axis=0) // 100, np.arange(len(read))]
                read *= 3 if scale.kind == "abundances" else 2 if scale.is_sequencing else 0.15
            observed = np.maximum(np.count_nonzero(~np.isnan(amounts), axis=0), 1)
            return np.array(
                [np.nansum(amounts, axis=0), read, np.count_nonzero(amounts < FEWEST_READS * read, axis=0) / observed]
            )

        return cls(*lesson.once("depths", lambda: by_samples(measure, lesson.values)))

    def sound(self, samples: Ints) -> Ints:
        reads = (self.total / self.read)[samples]
        return samples[reads >= FAILED_BELOW * np.median(reads)]


@stored("floored-rank")
@dataclass(frozen=True)
class FlooredRank(Step):
    has_few_forms = True
    share: float  # of the genes, that tie at the bottom
    gaps_are_low: bool

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe) -> FlooredRank:
        depths = Depths.of(lesson, recipe.scale)
        share = math.ceil(100 * depths.faint[depths.sound(lesson.samples)].max()) / 100
        return cls(min(max(share, 0.001), 0.95), recipe.scale.gaps_are_low)

    def apply(self, values: Floats) -> Floats:
        from scipy.special import ndtri

        def floored(part: Floats) -> Floats:
            part = np.nan_to_num(part, nan=-1e300) if self.gaps_are_low else part
            ranks = np.maximum(Rank().apply(part), floor := ndtri(self.share))
            ranks[part == np.fmin.reduce(part, axis=0)] = floor  # even in a sample that is mostly zeros
            return ranks

        return by_samples(floored, values)


class Expressed(Step):
    keeps_scale = True

    @classmethod
    def check(cls, study: Study, before: Sequence[Method], recipe: Recipe) -> None:
        _require_amounts("expressed", study, before, recipe)

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe) -> Keep:
        """Genes at a level that even the shallowest sample could measure, in as many samples as a small class has."""
        depths, size = Depths.of(lesson, recipe.scale), len(lesson.samples)
        least = TESTABLE_READS * (depths.read / (depths.total + 1e-300))[depths.sound(lesson.samples)].max()
        smallest = size if lesson.labels is None else np.unique(lesson.labels, return_counts=True)[1].min()
        enough = max(min(2, size), min(0.7 * smallest, 0.25 * size))
        reached = np.zeros(len(lesson.values))
        for part in blocks(size, 32):
            samples = lesson.samples[part]
            amounts = linear(lesson.values[:, samples], recipe.scale)
            reached += np.count_nonzero((amounts >= least * depths.total[samples]) & (amounts > 0), axis=1)
        if not (reached >= enough).any():
            raise DataError(
                f"no gene has {TESTABLE_READS} reads at the depth of the shallowest sample. Leave that sample out."
            )
        return Keep(np.flatnonzero(reached >= enough))


@stored("logcpm")
@dataclass(frozen=True)
class LogCpm(Step):
    """edgeR's `cpm(log = TRUE)` after its TMM normalisation (Robinson and Oshlack 2010).

    edgeR's reference is one of the samples. For a classifier it is their mean, so that a model holds no one's profile.
    """

    scale: Scale
    reference: Floats
    centre: float  # the training samples' mean log factor
    prior: float  # as a share of the reads

    @classmethod
    def check(cls, study: Study, before: Sequence[Method], recipe: Recipe) -> None:
        _require_amounts("logcpm", study, before, recipe)

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe) -> LogCpm:
        depths, samples = Depths.of(lesson, recipe.scale), lesson.samples
        amounts = np.nan_to_num(linear(lesson.values.take(samples, axis=1), recipe.scale))
        totals = depths.total[samples] + 1e-300
        if recipe.classifier:
            reference = amounts @ (totals.mean() / totals) / len(samples)
        else:
            upper = np.quantile(amounts[amounts.any(axis=1)], 0.75, axis=0) / totals if amounts.any() else totals
            fit = -np.abs(upper - upper.mean()) if np.median(upper) > 0 else np.sqrt(amounts).sum(axis=0)
            reference = amounts[:, fit.argmax()]
        reads = (depths.total / depths.read)[samples]
        step = cls(recipe.scale, reference, 0, 0)
        factors = by_samples(lambda part: step._log_factors(part)[None], amounts)[0]
        effective = float(np.mean(reads * np.exp2(factors - factors.mean())))
        return replace(step, centre=float(factors.mean()), prior=PRIOR_READS / (effective or 1))

    def apply(self, values: Floats) -> Floats:
        def logged(part: Floats) -> Floats:
            amounts = linear(part, self.scale)
            if (amounts < 0).any():
                raise DataError("logcpm needs counts, and some of these values are below 0. Give the counts.")
            sizes = np.nansum(amounts, axis=0) * np.exp2(self._log_factors(amounts) - self.centre) + 1e-300
            return np.log2((amounts / sizes + self.prior) * (1e6 / (1 + 2 * self.prior)))

        return by_samples(logged, values)

    def _log_factors(self, amounts: Floats) -> Floats:
        """The weighted mean log ratio to the reference, without the outer 30% by ratio and 5% by level."""
        factors, their_total = np.zeros(amounts.shape[1]), self.reference.sum()
        for place, sample in enumerate(np.ascontiguousarray(amounts.T)):
            both = (sample > 0) & (self.reference > 0)
            if not both.any():
                continue
            ours, theirs = sample[both] / (total := np.nansum(sample)), self.reference[both] / their_total
            ratios, levels = np.log2(ours / theirs), np.log2(ours) + np.log2(theirs)
            kept = _is_central(ratios, 0.3) & _is_central(levels, 0.05)
            if kept.any():
                variances = (1 / ours[kept] - 1) / total + (1 / theirs[kept] - 1) / their_total
                factors[place] = np.average(ratios[kept], weights=1 / (variances + 1e-300))
        return factors


def _is_central(values: Floats, trim: float) -> Mask:
    (order, doubled), cut = doubled_ranks(values), int(trim * len(values))
    central = np.empty(len(values), dtype=bool)
    central[order] = (doubled > 2 * cut) & (doubled < 2 * (len(values) - cut))
    return central


def _require_amounts(step: str, study: Study, before: Sequence[Method], recipe: Recipe) -> None:
    is_plain_log = recipe.scale.kind == "logarithms" and not recipe.scale.gaps_are_low
    if (
        is_plain_log
        or not all(method.load().keeps_scale for method in before)
        or (linear(study.values[:, :8], recipe.scale) < 0).any()
    ):
        raise DataError(
            f"{step} needs counts, TPM or FPKM, and the values that reach it are none of those. Leave it out."
        )
