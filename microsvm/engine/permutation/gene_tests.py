"""Permutation tests of each gene (the chapter's section 3.3), in memory that does not grow with their number."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.permutation.curves import LEVELS, MOST_AT_ONCE, Curves
from microsvm.engine.permutation.gene_statistics import CELLS_AT_ONCE, MomentStatistic, Shuffled, Statistic
from microsvm.engine.permutation.shuffles import Shuffler
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import SELECTORS, WEIGHTS, load
from microsvm.errors import DataError
from microsvm.runtime.threads import blocks
from microsvm.runtime.workers import Workers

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
    curves: list[Floats]  # for each of the levels, at the gene's rank in its direction, with its sign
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
    statistic: Statistic
    shown: Statistic  # that of the scores and the curves
    shuffler: Shuffler
    seed: int
    order: Ints  # of the tests, from the weakest to the strongest
    bars: Floats  # in that order, the square that counts as reaching each


def permutation_test(
    training: Training,
    recipe: Recipe,
    count: int,
    *,
    strata: Ints | None = None,
    workers: Workers | None = None,
    refines: bool = True,
    levels: Sequence[float] = LEVELS,
) -> GeneTests:
    """Test the statistic of `recipe.select` against `count` shuffles, confined to `strata` if given."""
    shown = load(SELECTORS[recipe.select].statistic or WEIGHTS)(training, recipe)
    statistic = shown.for_testing() if isinstance(shown, MomentStatistic) else shown
    shuffler, workers = Shuffler(training.labels, training.groups, strata), workers or Workers()
    if strata is not None and shuffler.count == 1:
        raise DataError("the labels cannot be shuffled, since each block holds one class. Use --groups for patients.")
    truth, shape = shown(training.labels[None]), (len(shown.classes), 1, len(shown.values))
    scores, converged = shown.scores(truth, np.empty(shape))[:, 0], truth.converged
    sizes = np.abs(
        scores if statistic is shown else statistic.scores(statistic(training.labels[None]), np.empty(shape))
    )
    sizes = sizes.ravel()
    order = np.argsort(sizes, kind="stable")
    slack = TIE * sizes + 1e-10 * min(1.0, float(sizes.max()))
    job = _Job(statistic, shown, shuffler, recipe.seed, order, np.maximum(sizes - slack, 0)[order] ** 2)

    is_exhaustive = shuffler.count <= count
    count = min(count, shuffler.count)
    # Shuffled, so that the ones that make the curves are a fair sample.
    every = np.random.default_rng(recipe.seed).permutation(shuffler.every()) if is_exhaustive else None
    kept = Curves(scores.shape, count, levels)
    parts = blocks(count, int(np.clip((1 << 21) // sizes.size, 32, MOST_AT_ONCE)))
    draws = [(part, None if every is None else every[part]) for part in parts]
    # Past those that make the curves nothing is kept, so several can share one reading of the genes.
    alone = sum(part.start < kept.shuffles for part in parts) if isinstance(shown, MomentStatistic) else len(parts)
    batches = [[draw] for draw in draws[:alone]] + [draws[alone:][some] for some in blocks(len(draws) - alone, 4)]
    reached = np.zeros((2, sizes.size), dtype=np.int64)
    results = workers.map(partial(_tally, curve_shuffles=kept.shuffles), job, batches, "Permutations")
    for counts, ordered, is_solved in results:
        converged &= is_solved
        reached += counts
        kept.add(ordered)

    # The true labelling is one of those enumerated; among random ones it is added, so p is never 0.
    extra = 0 if is_exhaustive else 1
    p_value, maxt = np.empty((2, sizes.size))
    p_value[order], most = (reached[0] + extra) / (count + extra), count
    if refines and not is_exhaustive and isinstance(statistic, MomentStatistic):
        p_value[order], most = _refine(job, reached[0], count, workers)
    maxt[order] = np.maximum.accumulate(reached[1, ::-1] + extra)[::-1] / (count + extra)
    curves, above = kept.beside(scores)
    raw, fdr, stepped = np.reshape([p_value, benjamini_hochberg(p_value), maxt], (3, *scores.shape))
    return GeneTests(count, kept.shuffles, is_exhaustive, scores, curves, above, raw, fdr, stepped, most, converged)


def _refine(job: _Job, hits: Ints, count: int, workers: Workers) -> tuple[Floats, int]:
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
        if is_last := job.shuffler.count <= MOST_REFINEMENT * count:
            every, reached[rare], tried[rare], drawn = job.shuffler.every(), 0, 0, 0
        more = job.shuffler.count if is_last else min(drawn, MOST_REFINEMENT * count - drawn)
        draws = [(part, every[part] if is_last else None) for part in blocks(more, 4096)]
        count_hits = partial(_hits, rare=rare, drawn=drawn)
        reached[rare] += sum(workers.map(count_hits, job, draws, "More permutations"))
        tried[rare] += more
        drawn += more
        if is_last:
            break
    return reached / tried, drawn


def _hits(job: _Job, draw: tuple[slice, Ints | None], rare: Ints, drawn: int) -> Ints:
    part, given = draw
    rng, hits = np.random.default_rng([job.seed, drawn + part.start, 1]), np.zeros(len(rare), dtype=np.int64)
    by_contrast = np.argsort(job.order[rare] // len(job.statistic.values), kind="stable")
    for some in blocks(part.stop - part.start, 512):
        shuffled = job.statistic(job.shuffler.draw(some.stop - some.start, rng) if given is None else given[some])
        for tests in map(by_contrast.__getitem__, blocks(len(rare), 256)):
            hits[tests] += (_squares(job, shuffled, rare[tests]) >= job.bars[rare[tests], None]).sum(axis=1)
    return hits


def benjamini_hochberg(p_values: Floats) -> Floats:
    # SciPy has this, but importing scipy.stats takes longer than 10,000 permutations do.
    order = np.argsort(p_values)[::-1]
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted


def _tally(job: _Job, batch: list[tuple[slice, Ints | None]], curve_shuffles: int) -> tuple[Ints, Floats, bool]:
    """How often each test was reached, alone and by step-down maxT; the sorted scores for the curves; convergence."""
    labellings = np.concatenate([_drawn(job, part) if given is None else given for part, given in batch])
    shuffled, contrasts = job.statistic(labellings), len(job.shown.classes)
    wanted = len(labellings[: max(0, curve_shuffles - batch[0][0].start)])
    ordered = np.empty((contrasts, len(labellings) if wanted else 0, len(job.shown.values)), dtype=np.float32)
    if wanted:
        job.shown.scores(shuffled if job.shown is job.statistic else job.shown(labellings), ordered).sort(axis=2)

    counts = np.empty((2, len(job.order)), dtype=np.int32)
    largest = np.zeros(len(labellings))
    for tests in blocks(len(job.order), contrasts * CELLS_AT_ONCE // max(len(labellings), 32)):
        squares, bars = _squares(job, shuffled, tests), job.bars[tests, None]
        counts[0, tests] = (squares >= bars).sum(axis=1, dtype=np.int16)
        # Most shuffles pass every bar of the block or none, and need no running maximum.
        highest = np.maximum(largest, squares.max(axis=0))
        undecided = np.flatnonzero((largest < bars[-1]) & (highest >= bars[0]))
        running = np.maximum(np.maximum.accumulate(squares[:, undecided], axis=0), largest[undecided])
        counts[1, tests] = np.count_nonzero(largest >= bars[-1]) + np.count_nonzero(running >= bars, axis=1)
        largest = highest
    return counts, ordered[:, :wanted], shuffled.converged


def _drawn(job: _Job, part: slice) -> Ints:
    return job.shuffler.draw(part.stop - part.start, np.random.default_rng([job.seed, part.start]))


def _squares(job: _Job, shuffled: Shuffled, tests: Ints | slice) -> Floats:
    """Of the statistic, for the tests at these places in the order."""
    if len(job.order) == len(job.statistic.values):
        return shuffled.squares(0, job.order[tests])
    contrasts, genes = np.divmod(job.order[tests], len(job.statistic.values))
    parts = [shuffled.squares(contrast, genes[contrasts == contrast]) for contrast in np.unique(contrasts).tolist()]
    return np.concatenate(parts)[np.argsort(np.argsort(contrasts, kind="stable"))]
