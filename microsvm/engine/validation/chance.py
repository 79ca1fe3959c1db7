"""Is an accuracy more than chance? The whole cross-validation, folds and all, on shuffled labels."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from microsvm.engine.arrays import Floats, Ints, join_partitions
from microsvm.engine.permutation.shuffles import Shuffler
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.recipe import Recipe
from microsvm.engine.validation.cross_validation import cross_validate
from microsvm.engine.validation.folds import FoldPlan
from microsvm.engine.validation.metrics import balanced_accuracy
from microsvm.runtime.workers import Workers


@dataclass(frozen=True)
class Chance:
    observed: float  # balanced accuracy
    shuffled: Floats

    @property
    def reached(self) -> int:
        return int(np.count_nonzero(self.shuffled >= self.observed - 1e-9))

    @property
    def p_value(self) -> float:
        return (self.reached + 1) / (len(self.shuffled) + 1)


def shuffled_accuracies(
    cache: FeatureCache,
    labels: Ints,
    recipe: Recipe,
    plan: FoldPlan,
    count: int,
    workers: Workers,
    studies: Ints | None = None,
) -> Floats:
    """Labels stay within their batches, and within any `studies`, which a fold then holds whole."""
    shuffler = Shuffler(labels, cache.groups, cache.batches if studies is None else studies)
    groups = cache.groups if studies is None else join_partitions(cache.groups, studies)
    run = partial(_run_shuffle, shuffler=shuffler, groups=groups, recipe=recipe, plan=plan)
    return np.array(list(workers.map(run, cache, range(count), "Permutations", heavy=True)))


def _run_shuffle(
    cache: FeatureCache, number: int, shuffler: Shuffler, groups: Ints, recipe: Recipe, plan: FoldPlan
) -> float:
    [labels] = shuffler.draw(1, np.random.default_rng([recipe.seed, 1, number]))
    result = cross_validate(cache, labels, recipe, plan.make(labels, groups, recipe.seed, 2, number), Workers())
    return balanced_accuracy(np.array([scores.predicted == labels for scores in result.scores]), labels)
