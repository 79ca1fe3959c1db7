"""Array types, and the block-wise walks that keep large matrices in cache.

Every expression matrix in the engine is genes x samples, in float64, with NaN for a missing cell.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microsvm.runtime.threads import blocks

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

CACHE_CELLS = 1 << 16


def gene_blocks(values: Floats | Ints, cells: int = CACHE_CELLS) -> list[slice]:
    return blocks(values.shape[0], cells // max(1, values.shape[1]))


def submatrix(matrix: Floats, rows: Ints, columns: Ints) -> Floats:
    if len(rows) * matrix.shape[1] <= CACHE_CELLS:
        return matrix.take(rows, axis=0).take(columns, axis=1)
    result = np.empty((len(rows), len(columns)), dtype=matrix.dtype)
    for part in blocks(len(rows), CACHE_CELLS // matrix.shape[1]):
        result[part] = matrix.take(rows[part], axis=0).take(columns, axis=1)
    return result


def smallest(values: Floats, count: int) -> Ints:
    """The places of the `count` smallest values, in order. Among equals, the earlier comes first."""
    if count >= len(values):
        return np.argsort(values, kind="stable")
    candidates = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return candidates[np.argsort(values[candidates], kind="stable")[:count]]


def renumber(codes: Ints) -> Ints:
    """The same partition, numbered 0, 1, ... in order of first appearance."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def codes_of(names: Sequence[object]) -> Ints:
    """A number for each distinct name, in order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.intp)


def join_links(size: int, links: Iterable[tuple[int, int]]) -> Ints:
    """The finest partition of `size` things in which linked ones share a number."""
    parent = list(range(size))

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for first, second in links:
        parent[root(first)] = root(second)
    return codes_of([root(item) for item in range(size)])


def join_partitions(*partitions: Ints) -> Ints:
    """The finest partition in which things that share a number in any of these stay together."""
    links: list[tuple[int, int]] = []
    for codes in partitions:
        _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
        links += enumerate(first[inverse].tolist())
    return join_links(len(partitions[0]), links)


def has_gaps(values: Floats) -> bool:
    return bool(np.isnan(values.sum()))


def count_gaps(values: Floats) -> int:
    return int(np.count_nonzero(np.isnan(values))) if has_gaps(values) else 0
