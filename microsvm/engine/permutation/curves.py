"""The curves of a permutation test: how far the k-th most extreme gene of a shuffle reaches."""

from collections.abc import Sequence

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.runtime.threads import blocks

LEVELS = (0.01, 0.05, 0.5)
PASSING_LEVEL = 0.05
MOST_AT_ONCE = 128  # shuffles


class Curves:
    """Gathers the shuffles' sorted scores. Of those at each place, it keeps the extremes that the `levels` need."""

    def __init__(self, shape: tuple[int, ...], most: int, levels: Sequence[float]) -> None:
        """For scores of this `shape`, contrasts x genes, from at `most` so many shuffles."""
        tests = shape[0] * shape[1]
        # Exact percentiles need scores to be kept, which limits the shuffles.
        self.shuffles = min(most, max(min((1 << 23) // tests, 10_000), min((1 << 24) // tests, 1000), 200))
        self._levels, self._beyond = levels, np.array([int(level * self.shuffles) for level in levels])
        self._tail = int(self._beyond.max()) + 1
        room = min(self.shuffles, 2 * self._tail + 2 * MOST_AT_ONCE)
        self._kept, self._used = np.empty((shape[0], room, shape[1]), dtype=np.float32), 0

    def add(self, ordered: Floats) -> None:
        """Contrasts x shuffles x places from lowest to highest."""
        if self._used + ordered.shape[1] > self._kept.shape[1]:
            self._take(np.r_[: self._tail, -self._tail : 0], self._kept[:, : 2 * self._tail])
            self._used = 2 * self._tail
        self._kept[:, self._used : self._used + ordered.shape[1]] = ordered
        self._used += ordered.shape[1]

    def _take(self, ranks: Ints, out: Floats) -> Floats:
        for places in blocks(self._kept.shape[2], 64):
            block = np.ascontiguousarray(self._kept[:, : self._used, places].transpose(0, 2, 1))
            block.sort(axis=2)
            out[:, :, places] = block[:, :, ranks].transpose(0, 2, 1)
        return out

    def beside(self, scores: Floats) -> tuple[list[Floats], Mask]:
        """Each level's curve at each gene's rank, and the genes that lie beyond the passing one from an end."""
        ranks = np.concatenate([self._beyond, -1 - self._beyond])
        low, high = np.split(self._take(ranks, np.empty((len(scores), len(ranks), scores.shape[1]))), 2, axis=1)
        # Among equal scores the earlier gene is nearer its end.
        nearness = np.where(scores > 0, -1, 1) * np.arange(scores.shape[1])
        order = np.lexsort((nearness, scores), axis=1)
        ordered = np.take_along_axis(scores, order, axis=1)
        curves = np.where(ordered[:, None] > 0, high, low).swapaxes(0, 1)
        passing = curves[self._levels.index(PASSING_LEVEL)]
        clear = np.sign(ordered) * (ordered - passing) > 1e-6 * np.abs(ordered)  # beyond float32's rounding
        from_below = np.logical_and.accumulate(clear & (ordered < 0), axis=1)
        from_above = np.logical_and.accumulate((clear & (ordered > 0))[:, ::-1], axis=1)[:, ::-1]
        back = np.argsort(order, axis=1)
        above = np.take_along_axis(from_below | from_above, back, axis=1)
        return [np.take_along_axis(curve, back, axis=1) for curve in curves], above
