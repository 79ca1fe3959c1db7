"""Permutation tests of each gene (the chapter's section 3.3), in memory that does not grow with their number."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.permutation.gene_statistics import MomentStatistic, WeightStatistic
from microsvm.engine.permutation.shuffles import Shuffler
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import SELECTORS, WEIGHTS, load
from microsvm.errors import DataError
from microsvm.runtime.threads import blocks
from microsvm.runtime.workers import Workers

LEVELS = (0.01, 0.05, 0.5)
SIGNIFICANCE = 0.05
# Scores this close are equal but for rounding, and a tie counts against the gene.
TIE = 1e-7
# A p-value that rests on fewer hits than this may get more shuffles, up to so many times the number asked for.
FEW_HITS = 10
MOST_REFINEMENT = 100


@dataclass(frozen=True)
class GeneTests:
    """Each array is contrasts x genes. Two classes make one contrast; more make one for each class."""

    shuffles: int
    curve_shuffles: int
    is_exhaustive: bool
    scores: Floats
    curves: list[Floats]  # for each of LEVELS, at the gene's rank in its direction, with its sign
    above_curve: Mask
    p_value: Floats
    fdr: Floats
    maxt: Floats
    most_shuffles: int  # for the genes whose p-values needed more
    converged: bool

    @property
    def significant(self) -> Mask:
        return self.fdr < SIGNIFICANCE


@dataclass(frozen=True)
class _Job:
    statistic: MomentStatistic | WeightStatistic
    shown: MomentStatistic | WeightStatistic  # that of the scores and the curves
    shuffler: Shuffler
    seed: int
    order: Ints  # of the tests, from the weakest to the strongest
    bars: Floats  # in that order, the size that counts as reaching each


def permutation_test(
    training: Training,
    recipe: Recipe,
    count: int,
    *,
    strata: Ints | None = None,
    workers: Workers | None = None,
    refines: bool = True,
) -> GeneTests:
    """Test the statistic of `recipe.select` against `count` shuffles, confined to `strata` if given."""
    shown = load(SELECTORS[recipe.select].statistic or WEIGHTS)(training, recipe)
    statistic = shown.for_testing() if isinstance(shown, MomentStatistic) else shown
    shuffler = Shuffler(training.labels, training.groups, strata)
    if strata is not None and shuffler.count == 1:
        raise DataError("the labels cannot be shuffled, since each block holds one class. Use --groups for patients.")
    observed, converged = shown(training.labels[None])
    scores, sizes = observed[:, :, 0], np.abs(statistic(training.labels[None]).scores).ravel()
    order = np.argsort(sizes, kind="stable")
    slack = TIE * sizes + 1e-10 * min(1.0, float(sizes.max()))
    job = _Job(statistic, shown, shuffler, recipe.seed, order, (sizes - slack)[order])

    is_exhaustive = shuffler.count <= count
    count = min(count, shuffler.count)
    # Shuffled, so that the ones that make the curves are a fair sample.
    every = np.random.default_rng(recipe.seed).permutation(shuffler.every()) if is_exhaustive else None
    parts = blocks(count, int(np.clip((1 << 21) // sizes.size, 32, 128)))
    batches = [(part, None if every is None else every[part]) for part in parts]
    kept = np.empty((*scores.shape, min(count, _curve_limit(sizes.size))), dtype=np.float32)
    reached = np.zeros((2, sizes.size), dtype=np.int64)
    tally = partial(_tally, curve_shuffles=kept.shape[2])
    results = (workers or Workers()).map(tally, job, batches, "Permutations")
    for (counts, ordered, is_solved), part in zip(results, parts, strict=True):
        converged &= is_solved
        reached += counts
        kept[:, :, part] = ordered

    # The true labelling is one of those enumerated; among random ones it is added, so p is never 0.
    extra = 0 if is_exhaustive else 1
    p_value, maxt = np.empty((2, sizes.size))
    p_value[order], most = (reached[0] + extra) / (count + extra), count
    if refines and not is_exhaustive and isinstance(statistic, MomentStatistic):
        p_value[order], most = _refine(job, statistic, reached[0], count)
    maxt[order] = np.maximum.accumulate(reached[1, ::-1] + extra)[::-1] / (count + extra)
    curves, above = _curves(scores, kept)
    raw, fdr, stepped = np.reshape([p_value, benjamini_hochberg(p_value), maxt], (3, *scores.shape))
    return GeneTests(count, kept.shape[2], is_exhaustive, scores, curves, above, raw, fdr, stepped, most, converged)


def _refine(job: _Job, every_gene: MomentStatistic, hits: Ints, count: int) -> tuple[Floats, int]:
    """P-values, with more shuffles where too few keep a gene from significance; and the most that any got.

    Among 20,000 genes, a lone one needs p = 0.0000025, and 10,000 shuffles allow no less than 0.0001.
    """
    # As shares of the labellings tried, among which is the true one.
    reached, tried, drawn = hits + 1.0, np.full(len(hits), count + 1.0), count
    while drawn < MOST_REFINEMENT * count:
        rare = np.flatnonzero((reached <= FEW_HITS) & (tried > drawn))
        hopes = reached / tried
        hopes[rare] -= 1 / tried[rare]
        is_held_back = (benjamini_hochberg(hopes) < SIGNIFICANCE) & (
            benjamini_hochberg(reached / tried) >= SIGNIFICANCE
        )
        if not is_held_back[rare].any():
            break
        contrasts, genes = np.divmod(job.order[rare], len(every_gene.values))
        statistic = every_gene.for_genes(genes)
        if is_last := job.shuffler.count <= MOST_REFINEMENT * count:
            every, reached[rare], tried[rare], drawn = job.shuffler.every(), 0, 0, 0
        more = job.shuffler.count if is_last else min(drawn, MOST_REFINEMENT * count - drawn)
        for part in blocks(more, 4096):
            rng = np.random.default_rng([job.seed, drawn + part.start, 1])
            labellings = every[part] if is_last else job.shuffler.draw(part.stop - part.start, rng)
            sizes = np.abs(statistic(labellings).scores[contrasts, np.arange(len(rare))])
            reached[rare] += np.count_nonzero(sizes >= job.bars[rare, None], axis=1)
        tried[rare] += more
        drawn += more
        if is_last:
            break
    return reached / tried, drawn


def benjamini_hochberg(p_values: Floats) -> Floats:
    # SciPy has this, but importing scipy.stats takes longer than 10,000 permutations do.
    order = np.argsort(p_values)[::-1]
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted


def _curve_limit(tests: int) -> int:
    """How many shuffles make the curves. Exact percentiles need each one's scores to be kept."""
    return max(min((1 << 23) // tests, 10_000), min((1 << 24) // tests, 1000), 200)


def _tally(job: _Job, batch: tuple[slice, Ints | None], curve_shuffles: int) -> tuple[Ints, Floats, bool]:
    """How often each test was reached, alone and by step-down maxT; the sorted scores for the curves; convergence."""
    part, labellings = batch
    if labellings is None:
        labellings = job.shuffler.draw(part.stop - part.start, np.random.default_rng([job.seed, part.start]))
    scores, converged = job.statistic(labellings)
    wanted = scores[:, :, : max(0, curve_shuffles - part.start)]
    if job.shown is not job.statistic and wanted.size:
        wanted = job.shown(labellings[: wanted.shape[2]]).scores
    ordered = np.sort(wanted.transpose(0, 2, 1).astype(np.float32, order="C"), axis=2).transpose(0, 2, 1)

    scores = scores.reshape(-1, len(labellings))
    counts = np.empty((2, len(scores)), dtype=np.int32)
    largest = np.zeros(len(labellings))
    for tests in blocks(len(scores), 256):
        sizes = np.abs(scores.take(job.order[tests], axis=0))
        bars = job.bars[tests, None]
        counts[0, tests] = (sizes >= bars).sum(axis=1, dtype=np.int16)
        # Most shuffles have already passed every bar of the block, and need no running maximum.
        undecided = np.flatnonzero(largest < bars[-1])
        running = np.maximum(np.maximum.accumulate(sizes[:, undecided], axis=0), largest[undecided])
        counts[1, tests] = len(largest) - len(undecided) + np.count_nonzero(running >= bars, axis=1)
        largest = np.maximum(largest, sizes.max(axis=0))
    return counts, ordered, converged


def _curves(scores: Floats, kept: Floats) -> tuple[list[Floats], Mask]:
    """`kept` is contrasts x places from lowest to highest x shuffles, and is sorted in place."""
    kept.sort(axis=2)
    shuffles = kept.shape[2]
    # Among equal scores the earlier gene is nearer its end.
    nearness = np.where(scores > 0, -1, 1) * np.arange(scores.shape[1])
    order = np.lexsort((nearness, scores), axis=1)
    ordered = np.take_along_axis(scores, order, axis=1)
    beyond = [int(level * shuffles) for level in LEVELS]
    curves = [np.where(ordered > 0, kept[:, :, -1 - count], kept[:, :, count]).astype(float) for count in beyond]
    clear = np.sign(ordered) * (ordered - curves[1]) > 1e-6 * np.abs(ordered)  # beyond float32's rounding
    from_below = np.logical_and.accumulate(clear & (ordered < 0), axis=1)
    from_above = np.logical_and.accumulate((clear & (ordered > 0))[:, ::-1], axis=1)[:, ::-1]
    back = np.argsort(order, axis=1)
    above = np.take_along_axis(from_below | from_above, back, axis=1)
    return [np.take_along_axis(curve, back, axis=1) for curve in curves], above
