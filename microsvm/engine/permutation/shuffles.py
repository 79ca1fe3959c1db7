"""The labellings that a permutation test may try."""

import math
from functools import cached_property
from itertools import chain, combinations

import numpy as np

from microsvm.engine.arrays import Ints, renumber
from microsvm.engine.validation.folds import group_classes


class Shuffler:
    """Labels move only within a block. A group of one class moves as one; a mixed group is shuffled inside."""

    def __init__(self, labels: Ints, groups: Ints, blocks: Ints | None = None) -> None:
        size = len(labels)
        groups = renumber(groups)
        blocks = np.zeros(size, dtype=np.intp) if blocks is None else renumber(blocks)
        mixed = group_classes(labels, groups)[groups] < 0
        self._unit_of = renumber(np.where(mixed, size + np.arange(size), groups))
        _, first = np.unique(self._unit_of, return_index=True)
        self._labels = labels[first]
        pools = renumber(np.where(mixed, (groups + 1) * size + blocks, blocks)[first])
        self._pools = [np.flatnonzero(pools == pool) for pool in range(int(pools.max()) + 1)]

    @cached_property
    def count(self) -> int:
        """How many different labellings there are."""
        total = 1
        for pool in self._pools:
            total *= math.factorial(len(pool)) // math.prod(map(math.factorial, np.bincount(self._labels[pool])))
        return total

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        """Random labellings, one to a row."""
        result = np.tile(self._labels, (count, 1))
        if len(self._pools) == 1:
            rng.permuted(result, axis=1, out=result)
        else:
            for pool in self._pools:
                result[:, pool] = rng.permuted(result[:, pool], axis=1)
        return result if len(self._labels) == len(self._unit_of) else result.take(self._unit_of, axis=1)

    def every(self) -> Ints:
        """All the labellings, the true one among them."""
        result = np.empty((self.count, len(self._labels)), dtype=np.int16)
        rows = np.arange(self.count)
        for pool in reversed(self._pools):
            choices = _arrangements(self._labels[pool])
            rows, turns = np.divmod(rows, len(choices))
            result[:, pool] = choices[turns]
        return result[:, self._unit_of]


def _arrangements(labels: Ints) -> Ints:
    first, others = labels[0], labels[labels != labels[0]]
    if not len(others):
        return labels[None]
    rests = _arrangements(others)
    chosen = chain.from_iterable(combinations(range(len(labels)), len(others)))
    places = np.fromiter(chosen, dtype=np.int32).reshape(-1, len(others))
    result = np.full((len(rests), len(places), len(labels)), first, dtype=np.int16)
    result[:, np.arange(len(places))[:, None], places] = rests[:, None]
    return result.reshape(-1, len(labels))
