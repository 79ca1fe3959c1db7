"""Selection by signal-to-noise or Welch's t: half of the genes from each end."""

import numpy as np

from microsvm.engine.arrays import Floats, smallest
from microsvm.engine.moments import signal_to_noise, welch_t
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.selectors.base import Ranking


def by_signal_to_noise(training: Training, recipe: Recipe, fewest: int, most: int) -> Ranking:
    scores = signal_to_noise(training.class_moments(1), training.class_moments(0), recipe["s2n_floor"])
    return from_both_ends(scores, most)


def by_t(training: Training, recipe: Recipe, fewest: int, most: int) -> Ranking:
    return from_both_ends(welch_t(training.class_moments(1), training.class_moments(0)), most)


def from_both_ends(scores: Floats, most: int) -> Ranking:
    pairs = np.column_stack([smallest(-scores, most), smallest(scores, most)])
    # With an odd count, the last place goes to the stronger of its pair.
    swapped = np.abs(scores[pairs[:, 1]]) > np.abs(scores[pairs[:, 0]])
    pairs[swapped] = pairs[swapped, ::-1]
    _, first_turns = np.unique(pairs, return_index=True)
    genes = pairs.ravel()[np.sort(first_turns)[:most]]
    return Ranking(genes, scores[genes], from_both_ends=True)
