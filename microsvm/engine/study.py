"""Labelled samples in a standard order, so that no result depends on how a file was arranged."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, blocks, codes_of, join_partitions
from microsvm.engine.cohort import Cohort
from microsvm.engine.copies import near_copies
from microsvm.engine.fingerprints import identity, value_digest
from microsvm.engine.parallel import in_threads
from microsvm.engine.recipe import Recipe


@dataclass(frozen=True)
class Study:
    """Genes are in order of id. Samples are in an order that follows from their values, never their names."""

    values: Floats
    labels: Ints
    classes: list[str]  # sorted
    named_groups: Ints  # as the user grouped the samples
    groups: Ints  # the same, with copies joined
    gene_rows: Ints  # where each gene was in the input
    sample_columns: Ints  # where each sample was

    def cohort(self, recipe: Recipe, listed: Ints | None = None) -> Cohort:
        return Cohort(self.values, recipe, self.groups, listed)

    @property
    def input_order(self) -> Ints:
        """The samples, in the order that they were given."""
        return np.argsort(self.sample_columns)


def arrange(
    values: Floats,
    labels: Sequence[str],
    *,
    gene_rows: Ints,
    groups: Sequence[object] | None = None,
    joins_near_copies: bool = True,
) -> Study:
    """`gene_rows` lists the rows of `values` in order of gene id."""
    by_sample = np.empty((len(labels), len(gene_rows)))
    parts = blocks(len(gene_rows), 256)

    def copy(genes: slice) -> None:
        by_sample[:, genes] = values[gene_rows[genes]].T

    in_threads(copy, parts)
    keys = [key for part in in_threads(lambda rows: _keys(by_sample[rows]), blocks(len(labels), 64)) for key in part]
    classes = sorted(set(labels))
    codes = np.searchsorted(np.array(classes, dtype=object), np.array(labels, dtype=object))
    order = np.array(sorted(range(len(keys)), key=lambda place: (keys[place], codes[place])))

    def reorder(genes: slice) -> None:
        by_sample[:, genes] = by_sample[order, genes]

    in_threads(reorder, parts)
    named = np.arange(len(order)) if groups is None else codes_of([groups[place] for place in order])
    # Samples with the same ranks, such as one and its logarithm, are copies too. Only equal patterns need the test.
    patterns = Counter(pattern for pattern, _ in keys)
    copies = codes_of(
        [
            identity(row) if patterns[keys[place][0]] > 1 else keys[place]
            for row, place in zip(by_sample, order, strict=True)
        ]
    )
    near = near_copies(by_sample.T, codes[order]) if joins_near_copies else copies
    return Study(by_sample.T, codes[order], classes, named, join_partitions(named, copies, near), gene_rows, order)


def _keys(samples: Floats) -> list[tuple[bytes, bytes]]:
    # The pattern of rises comes first because taking logarithms or ranks leaves it, and so the folds, alone.
    return [(hashlib.sha256(np.packbits(row[1:] > row[:-1]).tobytes()).digest(), value_digest(row)) for row in samples]
