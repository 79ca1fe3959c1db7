"""Labelled samples in a standard order, so that no result depends on how a file was arranged."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, blocks, renumber
from microsvm.engine.cohort import Cohort
from microsvm.engine.normalisation import doubled_ranks
from microsvm.engine.parallel import in_threads
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, Recipe


@dataclass(frozen=True)
class Study:
    """Genes are in order of id. Samples are in an order that follows from their values, never their names."""

    values: Floats
    labels: Ints
    classes: list[str]  # sorted
    named_groups: Ints  # as the user grouped the samples
    groups: Ints  # the same, with exact copies joined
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
    return Study(by_sample.T, codes[order], classes, named, _join(named, copies), gene_rows, order)


def codes_of(names: Sequence[object]) -> Ints:
    """A number for each distinct name, in order of first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.intp)


def fingerprint(sample: Floats) -> bytes:
    """A digest of a sample's values at single precision, which outlasts a trip through most file formats."""
    single = np.where(np.isnan(sample), np.inf, sample + 0.0).astype("<f4")  # one form each of NaN and 0
    return hashlib.sha256(single.tobytes()).digest()[:8]


def identity(sample: Floats) -> bytes:
    """A digest of the order of a sample's genes, which logarithms leave alone; of its values, if it has few genes."""
    if len(sample) < FEWEST_GENES_FOR_RANKS:
        return fingerprint(sample)
    order, doubled = doubled_ranks(sample)
    ranks = np.zeros(len(sample))
    ranks[order] = doubled
    return fingerprint(ranks)


def _keys(samples: Floats) -> list[tuple[bytes, bytes]]:
    # The pattern of rises comes first because taking logarithms or ranks leaves it, and so the folds, alone.
    return [(hashlib.sha256(np.packbits(row[1:] > row[:-1]).tobytes()).digest(), fingerprint(row)) for row in samples]


def _join(first: Ints, second: Ints) -> Ints:
    """The finest partition in which samples that share a number in either one stay together."""
    joined = first.copy()
    for code in np.flatnonzero(np.bincount(second) > 1):
        linked = joined[second == code]
        joined[np.isin(joined, linked)] = linked[0]
    return renumber(joined)
