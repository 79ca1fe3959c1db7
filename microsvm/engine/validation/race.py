"""Finding the best of some candidates without running every one through every fold."""

import heapq
from collections.abc import Callable

import numpy as np

from microsvm.engine.arrays import Floats


def least_loss(candidates: int, folds: int, losses: Callable[[int, int], Floats], *, in_step: bool = False) -> int:
    """The first candidate with the least sum of `losses(candidate, fold)`. Later terms only break ties.

    No loss is below 0, so only the leader need go on, and it has won if it leads at the end.
    `in_step` runs them all through each fold in turn, for folds that are too large to keep.
    """
    totals: dict[int, Floats] = {}
    queue: list[tuple[int, list[float], int, int]] = [(0, [], candidate, 0) for candidate in range(candidates)]
    while True:
        *_, candidate, fold = heapq.heappop(queue)
        if fold == folds:
            return candidate
        totals[candidate] = totals.get(candidate, 0) + losses(candidate, fold)
        heapq.heappush(queue, ((fold + 1) * in_step, np.round(totals[candidate], 9).tolist(), candidate, fold + 1))
