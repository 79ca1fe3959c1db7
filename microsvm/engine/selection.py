"""Choosing genes for any number of classes: a ranking for each two-class problem, then their union."""

from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.brightness import brightness_matters
from microsvm.engine.cohort import Training
from microsvm.engine.multiclass import two_class_problems
from microsvm.engine.parallel import Workers
from microsvm.engine.permutation import permutation_test
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, UNIVARIATE, Recipe
from microsvm.engine.registry import SELECTORS, load
from microsvm.engine.selectors.base import Ranking


@dataclass(frozen=True)
class Crossing:
    """What `--genes permtest` found, summed over the two-class problems."""

    above_curve: int
    significant: int


def for_single_genes(recipe: Recipe, values: Floats, labels: Ints) -> Recipe:
    """A settled recipe with the default normalisation for judging each gene by itself: as little as will do."""
    is_uneven = len(values) >= FEWEST_GENES_FOR_RANKS and brightness_matters(values, labels)
    return replace(recipe, normalize=("brightness",) * is_uneven)


def problems_of(training: Training, recipe: Recipe) -> list[Training]:
    problems = two_class_problems(training.labels, training.class_count, recipe.multiclass)
    return [training.two_class(members, positive) for members, positive in problems]


def rank_genes(training: Training, recipe: Recipe, fewest: int, most: int) -> list[Ranking]:
    """Rankings that hold each problem's selection for every count from `fewest` to `most`."""
    rank = load(SELECTORS[recipe.select])
    return [rank(problem, recipe, fewest, most) for problem in problems_of(training, recipe)]


def select_genes(
    training: Training, recipe: Recipe, workers: Workers | None = None
) -> tuple[list[Ranking], Crossing | None]:
    """Each problem's selection, for a recipe whose `genes` is a number, "all" or "permtest"."""
    available = len(training.features.genes)
    if recipe.genes == "all":
        return rank_genes(training, recipe, 1, available), None
    if recipe.genes != "permtest":
        count = min(int(recipe.genes or available), available)
        return rank_genes(training, recipe, count, count), None
    rankings, significant = [], 0
    for problem in problems_of(training, recipe):
        tests = permutation_test(problem, recipe, recipe.gene_permutations, workers=workers, refines=False)
        passing = np.flatnonzero(tests.above_curve[0])
        significant += int(tests.significant.sum())
        if recipe.select in UNIVARIATE or not len(passing):
            rankings.append(Ranking(passing, tests.scores[0, passing], from_both_ends=True, converged=tests.converged))
        else:
            rankings += rank_genes(problem, recipe, len(passing), len(passing))
    return rankings, Crossing(sum(len(ranking.genes) for ranking in rankings), significant)


def union(rankings: list[Ranking]) -> Ints:
    return np.unique(np.concatenate([ranking.genes for ranking in rankings]))
