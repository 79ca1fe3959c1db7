"""The loop that RFE and radius-margin share: judge the remaining genes, drop the weakest, repeat."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, smallest
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.selectors.base import Ranking


class Judge(Protocol):
    @property
    def converged(self) -> bool: ...

    def scores(self) -> Floats:
        """A score for each remaining gene. The smallest in size go first."""

    def drop(self, places: Ints, kept: Mask) -> None: ...


def eliminate(judge: Judge, gene_count: int, fewest: int, divisor: int) -> Ranking:
    """Drop 1/`divisor` of the remaining genes a round (rounded down, but at least one) until `fewest` are left."""
    remaining: Ints = np.arange(gene_count)
    genes, scores = [], []
    while len(remaining):
        current = judge.scores()
        spare = len(remaining) - fewest
        count = min(max(1, len(remaining) // divisor), spare) if spare > 0 else len(remaining)
        # Among equals the later gene goes first, so the earlier ranks higher, as it does everywhere.
        weakest = len(current) - 1 - smallest(np.abs(current[::-1]), count)
        genes.append(remaining[weakest])
        scores.append(current[weakest])
        kept = np.ones(len(remaining), dtype=bool)
        kept[weakest] = False
        remaining = remaining[kept]
        if len(remaining):
            judge.drop(weakest, kept)
    return Ranking(np.concatenate(genes)[::-1], np.concatenate(scores)[::-1], converged=judge.converged)


def with_direction(ranking: Ranking, training: Training, most: int) -> Ranking:
    """Give a ranking's scores, which have no direction, the sign of the difference in class means."""
    top = ranking.top(most)
    values = training.features.values[top.genes].take(training.samples, axis=1)
    higher = values[:, training.labels == 1].mean(axis=1) >= values[:, training.labels == 0].mean(axis=1)
    return replace(top, scores=np.where(higher, 1, -1) * np.abs(top.scores))
