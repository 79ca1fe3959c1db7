"""The `--normalize` steps. Each is fitted on training samples and can then be applied to any sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from microsvm.engine.arrays import CACHE_CELLS, Floats, Ints, blocks, gene_blocks
from microsvm.engine.moments import observed_moments
from microsvm.engine.parallel import in_threads
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import stored
from microsvm.errors import DataError

LEARNED_STEPS = ("filter", "quantile", "gene-z", "brightness")
WHOLE_ARRAY_STEPS = ("rank", "quantile", "sample-z", "brightness")


class Step:
    # Whether a gene's result depends on the sample's other genes.
    whole_array: ClassVar[bool] = False

    def apply(self, values: Floats) -> Floats:
        raise NotImplementedError

    def for_genes(self, genes: Ints) -> "Step":
        return self


@stored
@dataclass(frozen=True)
class Keep(Step):
    genes: Ints

    def apply(self, values: Floats) -> Floats:
        return values[self.genes]


@stored
@dataclass(frozen=True)
class Clip(Step):
    floor: float
    ceiling: float

    def apply(self, values: Floats) -> Floats:
        return np.clip(values, self.floor, self.ceiling)


@stored
@dataclass(frozen=True)
class Log2(Step):
    def apply(self, values: Floats) -> Floats:
        if (values <= 0).any():
            raise DataError(
                "log2 needs values above 0, and the steps before it leave some on a scale with 0 or less. "
                "Put clip, with a --floor above 0, just before log2."
            )
        return np.log2(values)


@stored
@dataclass(frozen=True)
class Rank(Step):
    whole_array: ClassVar[bool] = True

    def apply(self, values: Floats) -> Floats:
        from scipy.special import ndtri

        result = np.full(values.shape, np.nan, order="F")
        for sample, out in zip(values.T, result.T, strict=True):
            order, doubled = doubled_ranks(sample)
            complete = len(order) == len(sample)
            out[order] = _normal_scores(len(order))[doubled] if complete else ndtri(doubled / (2 * len(order)))
        return result


@stored
@dataclass(frozen=True)
class Quantile(Step):
    whole_array: ClassVar[bool] = True
    reference: Floats

    def apply(self, values: Floats) -> Floats:
        result = np.full(values.shape, np.nan, order="F")
        places = np.arange(len(self.reference), dtype=float)
        at_half_ranks = np.interp(np.arange(-1, 2 * len(places) - 1) / 2, places, self.reference)
        for sample, out in zip(values.T, result.T, strict=True):
            order, doubled = doubled_ranks(sample)
            if len(order) == len(sample):
                out[order] = at_half_ranks[doubled]
                continue
            stretch = (len(places) - 1) / max(1, len(order) - 1)
            out[order] = np.interp((doubled - 1) / 2 * stretch, places, self.reference)
        return result


@stored
@dataclass(frozen=True)
class SampleZ(Step):
    whole_array: ClassVar[bool] = True

    def apply(self, values: Floats) -> Floats:
        return _fit_gene_z(values.T, np.arange(len(values))).apply(values.T).T


@stored
@dataclass(frozen=True)
class GeneZ(Step):
    mean: Floats
    # 0 for a gene that is constant in training: nothing was learned about it, so it must not count.
    inverse_sd: Floats

    def apply(self, values: Floats) -> Floats:
        result = values - self.mean[:, None]
        result *= self.inverse_sd[:, None]
        return result

    def for_genes(self, genes: Ints) -> "GeneZ":
        return GeneZ(self.mean[genes], self.inverse_sd[genes])


def doubled_ranks(sample: Floats) -> tuple[Ints, Ints]:
    """The observed genes from lowest to highest, and 2 x (average rank - 0.5) for each: a whole number."""
    sample = np.ascontiguousarray(sample)
    missing = np.isnan(sample)
    # NaN would push NumPy off its vectorised sort.
    order = np.argsort(np.where(missing, np.inf, sample))[: len(sample) - np.count_nonzero(missing)]
    ordered = sample[order]
    edges = np.concatenate(([0], np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, [len(order)]))
    return order, np.repeat(edges[:-1] + edges[1:], np.diff(edges))


@lru_cache(maxsize=2)
def _normal_scores(genes: int) -> Floats:
    from scipy.special import ndtri

    return ndtri(np.arange(2 * genes) / (2 * genes))


def fit_step(name: str, values: Floats, training: Ints, recipe: Recipe, labels: Ints | None) -> Step:
    """Fit one step on the `training` columns of `values`."""
    match name:
        case "filter":
            return _fit_filter(values, training, recipe)
        case "quantile":
            return _fit_quantile(values, training)
        case "gene-z":
            return _fit_gene_z(values, training)
        case "brightness":
            from microsvm.engine.brightness import fit_levelling

            return fit_levelling(values, training, labels)
        case "clip":
            return Clip(recipe.floor, recipe.ceiling)
    return {"rank": Rank, "log2": Log2, "sample-z": SampleZ}[name]()


def fit_steps(
    names: Sequence[str], values: Floats, training: Ints, recipe: Recipe, labels: Ints | None = None
) -> tuple[list[Step], Floats]:
    """Fit the steps in turn on the `training` columns, and apply them to every column."""
    steps: list[Step] = []
    applied = 0
    for name in names:
        if name in LEARNED_STEPS and applied < len(steps):
            values, applied = apply_steps(steps[applied:], values), len(steps)
        steps.append(fit_step(name, values, training, recipe, labels))
    return steps, apply_steps(steps[applied:], values)


def apply_steps(steps: Sequence[Step], values: Floats) -> Floats:
    """The result has each gene's values side by side in memory. `values` is left as it is."""

    def through(part: Floats) -> Floats:
        for step in steps:
            part = step.apply(part)
        return part

    if values.flags.c_contiguous and len(steps) <= 1 and not needs_whole_array(steps):
        return through(values)
    result = np.empty((len(through(values[:, :0])), values.shape[1]))

    def fill(samples: slice) -> None:
        result[:, samples] = through(values[:, samples])

    in_threads(fill, blocks(values.shape[1], max(8, CACHE_CELLS // len(values))))
    return result


def needs_whole_array(steps: Sequence[Step]) -> bool:
    return any(step.whole_array for step in steps)


def surviving_genes(steps: Sequence[Step], gene_count: int) -> Ints:
    """The input genes that come out of the steps."""
    genes: Ints = np.arange(gene_count)
    for step in steps:
        if isinstance(step, Keep):
            genes = genes[step.genes]
    return genes


def prune(steps: Sequence[Step], wanted: Ints, gene_count: int) -> tuple[Ints, list[Step]]:
    """The input genes and the steps that are enough to work out the `wanted` output genes."""
    tail: list[Step] = []
    for place, step in reversed(list(enumerate(steps))):
        if step.whole_array:
            return np.arange(gene_count), [*steps[: place + 1], Keep(wanted), *tail]
        if isinstance(step, Keep):
            wanted = step.genes[wanted]
        else:
            tail.insert(0, step.for_genes(wanted))
    return wanted, tail


def _fit_gene_z(values: Floats, training: Ints) -> GeneZ:
    counts, mean, squares = observed_moments(values, training)
    sd = np.sqrt(squares / np.maximum(counts - 1, 1))
    return GeneZ(mean, np.divide(1, sd, out=np.zeros_like(sd), where=sd > 0))


def _fit_filter(values: Floats, training: Ints, recipe: Recipe) -> Keep:
    low, high = np.empty((2, len(values)))
    for genes in gene_blocks(values):
        block = values[genes].take(training, axis=1)
        low[genes], high[genes] = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
    passes = high - low >= recipe.min_delta
    if recipe.min_fold > 1:
        if (low <= 0).any():
            raise DataError(
                "filter's fold change needs values above 0, and this scale has some of 0 or less. Put clip "
                "before filter; for logarithms, give --min-fold 1 and a --min-delta on the log scale."
            )
        passes &= high / low >= recipe.min_fold
    if not passes.any():
        raise DataError(
            f"no gene passes filter (fold {recipe.min_fold:g}, delta {recipe.min_delta:g}). Its defaults suit "
            "raw intensities; for a log scale, give --min-fold 1 and a smaller --min-delta."
        )
    return Keep(np.flatnonzero(passes))


def _fit_quantile(values: Floats, training: Ints) -> Quantile:
    total, count = np.zeros(len(values)), 0
    for part in blocks(len(training), 16):
        for sample in np.sort(np.ascontiguousarray(values[:, training[part]].T), axis=1):
            observed = sample[: np.searchsorted(sample, np.nan)]
            if 0 < len(observed) < len(total):
                places = np.linspace(0, len(observed) - 1, len(total))
                observed = np.interp(places, np.arange(len(observed)), observed)
            if len(observed):
                total += observed
                count += 1
    return Quantile(total / max(count, 1))
