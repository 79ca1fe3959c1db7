"""k top-scoring pairs (Tan et al. 2005): each pair of genes votes by which of the two is the higher."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, smallest
from microsvm.engine.classifiers.base import Classifier, Queries
from microsvm.engine.moments import welch_t
from microsvm.engine.multiclass import Scores, combine
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored
from microsvm.errors import DataError

# Pairs are sought among this many genes that go up and as many that go down.
CANDIDATES = 100


@stored("pairs")
@dataclass(frozen=True)
class Pairs(Classifier):
    """The pairs belong to the two-class problems in turn. The first gene is the higher in the positive class."""

    genes: Ints  # pairs x 2
    problem_count: int
    class_count: int
    scheme: str

    def score(self, queries: Queries) -> Scores:
        first, second = self.genes.T
        is_seen = np.ones(queries.values.shape, dtype=bool) if queries.missing is None else ~queries.missing
        can_vote = is_seen[first] & is_seen[second]
        votes = np.sign(queries.values[first] - queries.values[second]) * can_vote
        turn, problem = np.divmod(np.arange(len(first)), self.problem_count)
        # The better pairs break a tie, and never overturn a majority.
        say = (problem == np.arange(self.problem_count)[:, None]) * (1 + 0.01 / 2.0**turn)
        by_class = combine((say @ votes / np.maximum(say @ can_vote, 1)).T, self.class_count, self.scheme).by_class
        return Scores(by_class, observed=can_vote.mean(axis=0))


def fit(training: Training, recipe: Recipe) -> Pairs:
    problem_count = len(training.problems(recipe.multiclass))
    return Pairs(np.asarray(training.as_chosen).reshape(-1, 2), problem_count, training.class_count, recipe.multiclass)


def choose(training: Training, recipe: Recipe, gene_of: Ints, given: Floats) -> Ints:
    """Rows of the features, two by two, compared by the study's values as `given`. No gene is in two pairs."""
    problems = training.problems(recipe.multiclass)
    count = min(recipe["pairs"] * len(problems), (recipe.panel or len(gene_of)) // 2)
    queues = [iter(_best_pairs(problem, given, max(CANDIDATES, 4 * count // len(problems)))) for problem in problems]
    taken: dict[int, int] = {}
    for turn in range(count):
        for first, second in queues[turn % len(queues)]:
            if gene_of[first] != gene_of[second] and gene_of[first] not in taken and gene_of[second] not in taken:
                taken |= {gene_of[first]: first, gene_of[second]: second}
                break
        else:
            break
    if len(taken) < 2 * len(problems):
        raise DataError(f"tsp needs {2 * len(problems)} genes, a pair for each two-class problem. Allow it more genes.")
    return np.array(list(taken.values()))


def _best_pairs(problem: Training, given: Floats, candidates: int) -> Ints:
    """By how much more often the first is the higher in the positive class; among equals, by how far."""
    positive, negative = problem.class_moments(1), problem.class_moments(0)
    scores, gaps = welch_t(positive, negative), positive.mean - negative.mean
    ups, downs = smallest(-scores, candidates), smallest(scores, candidates)
    wins: Floats = np.zeros((len(ups), len(downs)))
    for label, sign in ((1, 1), (0, -1)):
        samples = problem.samples[problem.labels == label]
        high, low = (given[np.ix_(problem.features.genes[rows], samples)] for rows in (ups, downs))
        for row, gene in zip(wins, high, strict=True):
            row += sign * ((gene > low).sum(axis=1) - (gene < low).sum(axis=1)) / len(samples)
    order = np.lexsort(((gaps[downs] - gaps[ups, None]).ravel(), -wins.ravel().round(12)))
    return np.column_stack([ups[order // len(downs)], downs[order % len(downs)]])
