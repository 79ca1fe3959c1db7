"""The steps that clip, filter, log and standardise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from microsvm.engine.arrays import Floats, Ints, gene_blocks
from microsvm.engine.moments import Moments, observed_moments
from microsvm.engine.preprocessing.scale import large_values
from microsvm.engine.preprocessing.steps import Keep, Lesson, Step, by_samples
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import SETTINGS, Method
from microsvm.engine.stored import stored
from microsvm.errors import DataError, UsageError
from microsvm.remarks import log

if TYPE_CHECKING:
    from microsvm.engine.study import Study


_FOR_SEQUENCING = "For sequencing data, use --normalize expressed,logcpm, or leave --normalize out."


@stored("clip")
@dataclass(frozen=True)
class Clip(Step):
    floor: float
    ceiling: float

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe) -> Clip:
        return cls(recipe["floor"], recipe["ceiling"])

    @classmethod
    def check(cls, study: Study, before: Sequence[Method], recipe: Recipe) -> None:
        floor = recipe["floor"]
        if floor >= recipe["ceiling"]:
            raise UsageError(f"--floor ({floor:g}) must be a number below --ceiling ({recipe['ceiling']:g})")
        if recipe.scale.is_sequencing and recipe["ceiling"] == SETTINGS["ceiling"].default and not before:
            log.warning(
                "clip's limits suit microarrays, and would cap these %s. The default steps suit them.",
                recipe.scale.kind,
            )
        keeps_scale = all(method.load().keeps_scale for method in before)
        size = float(np.median(large_values(study.values))) if keeps_scale else 0
        if size <= floor and (size or floor == SETTINGS["floor"].default):
            raise DataError(
                f"clip would raise nearly every value to its floor of {floor:g}: the values that reach it "
                "look like a log scale, and its defaults suit raw intensities. Leave out clip and filter, or give "
                "--floor, --ceiling, --min-fold and --min-delta for this scale."
            )

    def apply(self, values: Floats) -> Floats:
        return np.clip(values, self.floor, self.ceiling)


class Filter(Step):
    keeps_scale = True

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe) -> Keep:
        values, fold, delta = lesson.values, recipe["min_fold"], recipe["min_delta"]
        low, high = np.empty((2, len(values)))
        for genes in gene_blocks(values):
            block = values[genes].take(lesson.samples, axis=1)
            low[genes], high[genes] = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        passes = high - low >= delta
        if fold > 1:
            if (low <= 0).any():
                raise DataError(
                    "filter's fold change needs values above 0, and this scale has some of 0 or less. "
                    + (
                        _FOR_SEQUENCING
                        if recipe.scale.is_sequencing
                        else "Put clip before filter; for logarithms, give --min-fold 1 and a --min-delta on the log "
                        "scale."
                    )
                )
            passes &= high / low >= fold
        if not passes.any():
            raise DataError(
                f"no gene passes filter (fold {fold:g}, delta {delta:g}). Its defaults suit "
                "raw intensities; for a log scale, give --min-fold 1 and a smaller --min-delta."
            )
        return Keep(np.flatnonzero(passes))


@stored("log2")
@dataclass(frozen=True)
class Log2(Step):
    @classmethod
    def check(cls, study: Study, before: Sequence[Method], recipe: Recipe) -> None:
        if not before and (bad := study.values <= 0).any():
            gene, sample = divmod(int(bad.argmax()), bad.shape[1])
            raise DataError(
                f"log2 needs a raw scale with values above 0, but {np.count_nonzero(bad):,} are not; the first is "
                f"{study.values[gene, sample]:g} (gene '{study.genes.ids[gene]}', sample "
                f"'{study.samples.names[sample]}'). "
                + (
                    _FOR_SEQUENCING
                    if recipe.scale.is_sequencing
                    else "Put clip before log2 or, if these are logarithms already, leave log2 out."
                )
            )

    def apply(self, values: Floats) -> Floats:
        if (values <= 0).any():
            raise DataError(
                "log2 needs values above 0, and the steps before it leave some on a scale with 0 or less. "
                "Raise those above 0 first or, for counts, use logcpm."
            )
        return np.log2(values)


@stored("gene-z")
@dataclass(frozen=True)
class GeneZ(Step):
    mean: Floats
    # 0 for a gene that is constant in training: nothing was learned about it, so it must not count.
    inverse_sd: Floats

    @classmethod
    def fit(cls, lesson: Lesson, recipe: Recipe | None = None) -> GeneZ:
        return cls.of(observed_moments(lesson.values, lesson.samples))

    @classmethod
    def of(cls, moments: Moments) -> GeneZ:
        sd = np.sqrt(moments.variance)
        return cls(moments.mean, np.divide(1, sd, out=np.zeros_like(sd), where=sd > 0))

    def apply(self, values: Floats) -> Floats:
        result = values - self.mean[:, None]
        result *= self.inverse_sd[:, None]
        return result

    def for_genes(self, genes: Ints) -> GeneZ:
        return GeneZ(self.mean[genes], self.inverse_sd[genes])


@stored("sample-z")
@dataclass(frozen=True)
class SampleZ(Step):
    def apply(self, values: Floats) -> Floats:
        return by_samples(lambda part: GeneZ.fit(Lesson(part.T, np.arange(len(part)), None)).apply(part.T).T, values)
