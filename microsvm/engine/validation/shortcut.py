"""Scoring folds without fitting each one, where that gives the same scores."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, submatrix
from microsvm.engine.classifiers import svm
from microsvm.engine.classifiers.svm_subsets import SubsetSvms
from microsvm.engine.multiclass import Scores, combine
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.recipe import Recipe
from microsvm.engine.validation.folds import Split
from microsvm.runtime.threads import blocks, in_threads

FEWEST_FOLDS = 4  # for which one solution is quicker than fitting each
CELLS_AT_ONCE = 1 << 16


class Answers(NamedTuple):
    splits: Ints  # those that were answered
    scores: Scores  # of their held-out samples, one split after another


def held_out_scores(
    cache: FeatureCache,
    samples: Ints,
    labels: Ints,
    recipe: Recipe,
    splits: Sequence[Split],
    fit_each: Callable[[list[int]], Iterable[Scores]],
) -> Scores:
    """Of one split's held-out samples after another's. `fit_each` gets the numbers of those that have no shortcut."""
    sizes, is_left = [len(held_out) for _, held_out in splits], np.ones(len(splits), dtype=bool)
    parts: list[tuple[Ints, Scores]] = []
    if answers := shared_scores(cache, samples, labels, recipe, splits):
        is_left[answers.splits] = False
        parts.append((np.flatnonzero(~is_left.repeat(sizes)), answers.scores))
    if left := np.flatnonzero(is_left).tolist():
        rows = rows_of(splits)
        parts += [(rows[number], scores) for scores, number in zip(fit_each(left), left, strict=True)]
    return Scores.gather(parts, sum(sizes))


def rows_of(splits: Sequence[Split]) -> list[Ints]:
    """Where each split's held-out samples stand, among those of all in turn."""
    ends = np.cumsum([len(held_out) for _, held_out in splits])
    return np.split(np.arange(ends[-1]), ends[:-1])


def shared_scores(
    cache: FeatureCache, samples: Ints, labels: Ints, recipe: Recipe, splits: Sequence[Split], is_trial: bool = False
) -> Answers | None:
    """What `fit` would give for the splits that share a kernel. They hold places in `samples`, which have `labels`."""
    most = _most_left_out(len(samples), cache.gene_count)
    near = np.flatnonzero([len(samples) - len(training) <= most for training, _ in splits])
    if len(near) < FEWEST_FOLDS or not _is_one_linear_svm(recipe) or not np.bincount(labels).all():
        return None
    if (features := cache.shared(samples, labels)) is None:
        return None
    near = near[cache.also_share(features, [splits[number][0] for number in near.tolist()], samples, labels)]
    if len(near) < FEWEST_FOLDS:
        return None
    distances = features.distances if len(samples) == cache.size else submatrix(features.distances, samples, samples)
    try:
        svms = SubsetSvms(distances, labels, recipe, None if is_trial else cache.groups[samples])
    except np.linalg.LinAlgError:
        return None

    def answer(part: slice) -> tuple[Ints, Floats]:
        training, held_out = map(_cells, zip(*map(splits.__getitem__, near[part].tolist()), strict=True))
        inside: Mask = np.zeros((part.stop - part.start, len(samples)), dtype=bool)
        inside[training] = True
        try:
            decisions, sure = svms.decisions(inside)
        except np.linalg.LinAlgError:
            return near[:0], np.zeros(0)
        return near[part][sure], decisions[held_out][sure[held_out[0]]]

    parts = [part for part in in_threads(answer, blocks(len(near), CELLS_AT_ONCE // len(samples))) if len(part[0])]
    if not parts:
        return None
    answered, decisions = map(np.concatenate, zip(*parts, strict=True))
    return Answers(answered, combine(decisions, int(labels.max()) + 1, recipe.multiclass))


def _most_left_out(samples: int, genes: int) -> int:
    """Beyond this a new fit is as quick. With few genes, each sample that leaves changes the roles of many."""
    return min(max(48, samples // 20), max(8, genes // 16))


def _is_one_linear_svm(recipe: Recipe) -> bool:
    learns_more = recipe.chooses_genes or recipe.open_settings or recipe.sensitivity
    return not learns_more and recipe.is_linear and recipe.learner is not None and recipe.learner.load() is svm.fit


def _cells(rows: Sequence[Ints]) -> tuple[Ints, Ints]:
    return np.repeat(np.arange(len(rows)), list(map(len, rows))), np.concatenate(rows)
