"""Choosing genes for any number of classes: a ranking for each two-class problem, then their union."""

from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.permutation.curves import PASSING_LEVEL
from microsvm.engine.permutation.gene_tests import permutation_test
from microsvm.engine.preprocessing.brightness import brightness_matters
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.preprocessing.steps import Lesson, fit_steps
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, Recipe
from microsvm.engine.registry import SELECTORS, Needs
from microsvm.engine.selectors.base import Ranking
from microsvm.engine.study import Study
from microsvm.runtime.workers import Workers


@dataclass(frozen=True)
class Crossing:
    """What `--genes permtest` found, summed over the two-class problems."""

    above_curve: int
    significant: int


@dataclass(frozen=True)
class Selection:
    rankings: list[Ranking]
    crossing: Crossing | None = None

    @property
    def genes(self) -> Ints:
        return np.unique(np.concatenate([ranking.genes for ranking in self.rankings]))

    @property
    def converged(self) -> bool:
        return all(ranking.converged for ranking in self.rankings)

    def top(self, count: int) -> Selection:
        return Selection([ranking.top(count) for ranking in self.rankings])


def for_single_genes(recipe: Recipe, study: Study) -> Recipe:
    """A settled recipe with the default normalisation for judging each gene by itself: as little as will do."""
    if recipe.scale.kind == "mixed":
        return recipe
    is_array, values = len(study.genes) >= FEWEST_GENES_FOR_RANKS, study.values
    steps = ("expressed", "logcpm") * (recipe.scale.kind == "counts" or (recipe.scale.depends_on_depth and is_array))
    if steps:  # TMM too is pulled aside where many genes move one way
        lesson = Lesson(values[:: len(values) // 8000 + 1], np.arange(len(study.samples)), study.labels)
        values = fit_steps(steps, lesson, recipe)[1]
    return replace(recipe, normalize=steps + ("brightness",) * brightness_matters(values, study.labels))


def rank_genes(training: Training, recipe: Recipe, fewest: int, most: int) -> Selection:
    """Rankings that hold each problem's selection for every count from `fewest` to `most`."""
    rank = SELECTORS[recipe.select].load()
    return Selection([rank(problem, recipe, fewest, most) for problem in training.problems(recipe.multiclass)])


def select_genes(training: Training, recipe: Recipe, workers: Workers | None = None) -> Selection:
    """For a recipe whose `genes` is a number, "all" or "permtest"."""
    available = len(training.features.genes)
    if recipe.genes == "all":
        return rank_genes(training, recipe, 1, available)
    if recipe.genes != "permtest":
        count = min(int(recipe.genes or available), available)
        return rank_genes(training, recipe, count, count)
    rankings, significant = [], 0
    for problem in training.problems(recipe.multiclass):
        tests = permutation_test(
            problem, recipe, recipe.gene_permutations, workers=workers, refines=False, levels=[PASSING_LEVEL]
        )
        passing = np.flatnonzero(tests.above_curve[0])
        significant += int(tests.significant.sum())
        if Needs.MOMENTS in SELECTORS[recipe.select].needs or not len(passing):
            rankings.append(Ranking(passing, tests.scores[0, passing], from_both_ends=True, converged=tests.converged))
        else:
            rankings += rank_genes(problem, recipe, len(passing), len(passing)).rankings
    return Selection(rankings, Crossing(sum(len(ranking.genes) for ranking in rankings), significant))
