"""Selection by signal-to-noise or Welch's t: half of the genes from each end."""

import numpy as np

from microsvm.engine.arrays import smallest
from microsvm.engine.cohort import Training
from microsvm.engine.moments import contrast
from microsvm.engine.recipe import Recipe
from microsvm.engine.selectors.base import Ranking


def rank(training: Training, recipe: Recipe, fewest: int, most: int) -> Ranking:
    floor = recipe.s2n_floor * (recipe.select == "s2n")
    scores = contrast(recipe.select, training.class_moments(1), training.class_moments(0), floor)
    pairs = np.column_stack([smallest(-scores, most), smallest(scores, most)])
    # With an odd count, the last place goes to the stronger of its pair.
    swapped = np.abs(scores[pairs[:, 1]]) > np.abs(scores[pairs[:, 0]])
    pairs[swapped] = pairs[swapped, ::-1]
    _, first_turns = np.unique(pairs, return_index=True)
    genes = pairs.ravel()[np.sort(first_turns)[:most]]
    return Ranking(genes, scores[genes], from_both_ends=True)
