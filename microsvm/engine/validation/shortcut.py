"""Scoring folds without fitting each one, where that gives the same scores."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microsvm.engine.arrays import Floats, Ints, Mask, submatrix
from microsvm.engine.classifiers import svm
from microsvm.engine.classifiers.svm_subsets import SubsetSvms
from microsvm.engine.multiclass import Scores, combine, contrasts
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.recipe import Recipe
from microsvm.engine.svm.threshold import PLACEMENTS
from microsvm.engine.validation.folds import Split
from microsvm.runtime.threads import blocks, in_threads

FEWEST_FOLDS = 4  # for which one solution is quicker than fitting each
CELLS_AT_ONCE = 1 << 16
DRIFTS_AT_ONCE = 50


class Answers(NamedTuple):
    splits: Ints  # those that were answered
    scores: Scores  # of their held-out samples, one split after another

    def by_split(self, splits: Sequence[Split]) -> dict[int, Scores]:
        numbers = self.splits.tolist()
        return dict(zip(numbers, map(self.scores.take, rows_of([splits[number] for number in numbers])), strict=True))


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
    return _rows([len(held_out) for _, held_out in splits])


def _rows(sizes: list[int]) -> list[Ints]:
    ends = np.cumsum(sizes)
    return np.split(np.arange(ends[-1]), ends[:-1])


def shared_scores(
    cache: FeatureCache, samples: Ints, labels: Ints, recipe: Recipe, splits: Sequence[Split], is_trial: bool = False
) -> Answers | None:
    """What `fit` would give for the splits that share a kernel. They hold places in `samples`, which have `labels`."""
    most = _most_left_out(len(samples), cache.gene_count)
    near = np.flatnonzero([len(samples) - len(training) <= most for training, _ in splits])
    if len(near) < FEWEST_FOLDS or not _is_one_linear_svm(recipe) or not np.bincount(labels).all():
        return None
    cache, is_alike = cache.sharing(samples, labels, [splits[number][0] for number in near.tolist()])
    groups = None if is_trial else cache.groups[samples]
    can_share = cache.is_constant or (not is_trial and _can_follow(cache, labels, recipe))
    if len(near := near[is_alike]) < FEWEST_FOLDS or not can_share:
        return None
    distances = cache.features(samples, labels).distances
    distances = distances if len(samples) == cache.size else submatrix(distances, samples, samples)
    try:
        svms = SubsetSvms(distances, labels, recipe, groups)
    except np.linalg.LinAlgError:
        return None

    def answer(part: slice) -> Answers | None:
        training, held_out = map(_cells, zip(*map(splits.__getitem__, near[part].tolist()), strict=True))
        inside: Mask = np.zeros((part.stop - part.start, len(samples)), dtype=bool)
        inside[training] = True
        try:
            found = svms.solve(inside, None if cache.is_constant else partial(_Among, cache, samples))
        except np.linalg.LinAlgError:
            return None
        cells = tuple(index[found.is_sure[held_out[0]]] for index in held_out)
        scores = combine(found.decisions[cells], int(labels.max()) + 1, recipe.multiclass)
        observed = None if found.observed is None else found.observed[cells]
        return Answers(near[part][found.is_sure], replace(scores, observed=observed))

    at_once = CELLS_AT_ONCE // len(samples) if cache.is_constant else DRIFTS_AT_ONCE
    parts = [part for part in in_threads(answer, blocks(len(near), at_once)) if part and len(part.splits)]
    if not parts:
        return None
    answered, scores = zip(*parts, strict=True)
    sizes = [len(part.by_class) for part in scores]
    return Answers(np.concatenate(answered), Scores.gather(list(zip(_rows(sizes), scores, strict=True)), sum(sizes)))


def _can_follow(cache: FeatureCache, labels: Ints, recipe: Recipe) -> bool:
    """A drift does not give the whole kernel that a threshold is placed from, and it is read anew for each contrast."""
    sizes = np.bincount(labels)
    pays = len(contrasts(len(sizes), recipe.multiclass)) <= max(1, len(labels) // 50)
    return cache.drifts and pays and not PLACEMENTS[recipe.class_weight].moves(sizes)


class _Among:
    """A cache's drift, for arrays that have columns for only these `samples`."""

    def __init__(self, cache: FeatureCache, samples: Ints, inside: Mask) -> None:
        self._samples, self._size = samples, cache.size
        self._drift = cache.drift(self._padded(inside))

    def products(self, sets: Ints, coefficients: Floats) -> Floats:
        return self._drift.products(sets, self._padded(coefficients))[:, self._samples]

    def observed(self, coefficients: Floats) -> Floats | None:
        observed = self._drift.observed(self._padded(coefficients))
        return None if observed is None else observed[:, self._samples]

    def _padded(self, array: NDArray[Any]) -> NDArray[Any]:
        padded = np.zeros((*array.shape[:-1], self._size), dtype=array.dtype)
        padded[..., self._samples] = array
        return padded


def _most_left_out(samples: int, genes: int) -> int:
    """Beyond this a new fit is as quick. With few genes, each sample that leaves changes the roles of many."""
    return min(max(48, samples // 20), max(8, genes // 16))


def _is_one_linear_svm(recipe: Recipe) -> bool:
    learns_more = recipe.chooses_genes or recipe.open_settings or recipe.sensitivity
    return not learns_more and recipe.is_linear and recipe.learner is not None and recipe.learner.load() is svm.fit


def _cells(rows: Sequence[Ints]) -> tuple[Ints, Ints]:
    return np.repeat(np.arange(len(rows)), list(map(len, rows))), np.concatenate(rows)
