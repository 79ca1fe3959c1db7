"""Choosing a panel, gene by gene: each is the one that does most for the classes that are still hard to tell apart."""

import numpy as np

from microsvm.engine.arrays import Floats, Ints, smallest
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.transfer.portable import ClassSummary

# A gene's variance is raised by this share of the typical one, so that a silent gene cannot win by chance.
MODERATION = 0.75
MOST_CANDIDATES = 600  # unless the panel needs more
MOST_RIVALS = 15  # of each class


def choose(training: Training, recipe: Recipe, gene_of: Ints, given: Floats) -> Ints:
    """Rows of the features. `gene_of` numbers each row's gene, and a gene gives one probe at most."""
    summary, size = ClassSummary.of(training), min(recipe.panel or 0, int(gene_of.max()) + 1)
    spread = np.sqrt(summary.variance + MODERATION * np.median(summary.variance) + 1e-12)
    scores = summary.differences / spread
    each = max(size * int(np.bincount(gene_of).max()) * 2 // len(summary.sizes), MOST_CANDIDATES // (2 * len(scores)))
    rows = np.unique([smallest(side, each) for side in np.vstack([-scores, scores])])
    gains = _gains(summary.means[:, rows] / spread[rows])
    distances, is_free = np.zeros((len(gains), 1)), np.ones(len(rows), dtype=bool)
    chosen: list[int] = []
    while len(chosen) < size and is_free.any():
        confusion = np.where(is_free, ((8 + distances + gains) ** -2.0).mean(axis=0), np.inf)
        if len(scores) == 1:  # ranks among genes that all go one way would not change, so up and down take turns
            confusion += (scores[0, rows] > 0) == len(chosen) % 2
        chosen.append(best := int(confusion.argmin()))
        distances += gains[:, [best]]
        is_free &= gene_of[rows] != gene_of[rows[best]]
    return rows[chosen]


def _gains(means: Floats) -> Floats:
    """Pairs of near classes x genes: what each gene adds to their squared distance."""
    products = means @ means.T
    nearest = np.argsort(products.diagonal() - 2 * products, axis=1, kind="stable")[:, 1 : MOST_RIVALS + 1]
    return ((means[:, None] - means[nearest]) ** 2).reshape(-1, means.shape[1])
