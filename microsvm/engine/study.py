"""A study: the matrix, its genes and its samples, from the reader to the report."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, codes_of, join_partitions, renumber
from microsvm.engine.recipe import Scale
from microsvm.engine.stored import stored
from microsvm.engine.trust.copies import exact_copies, near_copies
from microsvm.engine.trust.fingerprints import pattern_digest, value_digest
from microsvm.runtime.threads import blocks, in_threads


@stored("genes")
@dataclass(frozen=True)
class Genes:
    ids: tuple[str, ...]
    descriptions: tuple[str, ...]  # empty where there is none
    # For a repeated id, a digest of where the row stood among the others; else empty.
    anchors: tuple[str, ...]
    symbols: tuple[str, ...] = ()  # none, or one for each gene, which is empty where it is not known

    @classmethod
    def of(cls, ids: Sequence[str], descriptions: Sequence[str] = ()) -> Genes:
        anchors = [""] * len(ids)
        for rows in repeated_rows(ids).values():
            digest = hashlib.sha256(repr([list(ids[max(0, row - 1) : row + 2]) for row in rows]).encode()).hexdigest()
            for number, row in enumerate(rows):
                anchors[row] = f"{digest[:12]}:{number}"
        return cls(tuple(ids), tuple(descriptions) or ("",) * len(ids), tuple(anchors))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def labels(self) -> list[str]:
        """To show to a reader: the symbol where there is one, with the id where that is needed to tell probes apart."""
        times = Counter(self.symbols)
        pairs = zip(self.symbols or self.ids, self.ids, strict=True)
        return [f"{symbol} ({gene})" if symbol and times[symbol] > 1 else symbol or gene for symbol, gene in pairs]

    def take(self, rows: Ints) -> Genes:
        places = rows.tolist()
        return Genes(*(tuple([part[row] for row in places]) if part else () for part in vars(self).values()))

    def standard_order(self) -> Ints:
        keys: Sequence[Any] = list(zip(self.ids, self.descriptions, strict=True)) if any(self.anchors) else self.ids
        return np.array(sorted(range(len(keys)), key=keys.__getitem__))


def repeated_rows(ids: Sequence[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, gene in enumerate(ids if len(set(ids)) < len(ids) else ()):
        rows[gene].append(row)
    return {gene: places for gene, places in rows.items() if len(places) > 1}


@dataclass(frozen=True)
class Samples:
    names: list[str]
    annotations: dict[str, list[str]]  # "" is "not known"
    labels: Ints  # places in the study's classes; -1 for none
    patients: Ints  # samples that share a number are not independent
    positions: Ints  # sorting by these gives the order of the input

    @classmethod
    def of(cls, names: list[str], annotations: dict[str, list[str]] | None = None) -> Samples:
        each = np.arange(len(names))
        return cls(names, annotations or {}, np.full(len(names), -1), each, each)

    def __len__(self) -> int:
        return len(self.names)

    def take(self, columns: Ints) -> Samples:
        places = columns.tolist()
        return Samples(
            [self.names[place] for place in places],
            {heading: [cells[place] for place in places] for heading, cells in self.annotations.items()},
            self.labels[columns],
            renumber(self.patients[columns]),
            self.positions[columns],
        )

    def codes(self, *headings: str | None) -> Ints | None:
        """A number for each combination of values in those of the columns that are given."""
        columns = [self.annotations[heading] for heading in headings if heading]
        return codes_of(list(zip(*columns, strict=True))) if columns else None

    def named(self, chosen: Mask) -> list[str]:
        """In the order of the input."""
        return [self.names[place] for place in np.argsort(self.positions) if chosen[place]]


@dataclass(frozen=True)
class Origin:
    """An input, for messages and for the record."""

    name: str
    checksum: str = ""  # SHA-256; empty for data in memory
    layout: Mapping[str, Any] = field(default_factory=dict)  # how a matrix was read
    is_map: bool = False


@dataclass(frozen=True)
class Study:
    values: Floats  # genes x samples, with NaN for a missing cell
    genes: Genes
    samples: Samples
    origins: tuple[Origin, ...] = ()  # the matrix first
    classes: tuple[str, ...] = ()  # sorted
    positive: int = 0
    scale: Scale | None = None  # where the values alone would not tell
    batch: str | None = None  # the annotation that figures show as the batch

    @property
    def name(self) -> str:
        return self.origins[0].name

    @property
    def labels(self) -> Ints:
        return self.samples.labels

    @property
    def input_order(self) -> Ints:
        return np.argsort(self.samples.positions)

    @property
    def label_names(self) -> list[str]:
        return [self.classes[label] if label >= 0 else "" for label in self.labels.tolist()]

    def with_genes(self, rows: Ints, values: Floats | None = None) -> Study:
        """Only these rows, with new `values` for them if any are given."""
        return replace(self, values=self.values[rows] if values is None else values, genes=self.genes.take(rows))

    def with_samples(self, columns: Ints) -> Study:
        if np.array_equal(columns, np.arange(len(self.samples))):
            return self
        return replace(self, values=self.values[:, columns], samples=self.samples.take(columns))

    def with_layout(self, **facts: Any) -> Study:
        """Recording more about how the matrix was read. Lists add to those that are there."""
        first, *others = self.origins
        facts = {
            key: first.layout.get(key, []) + fact if isinstance(fact, list) else fact for key, fact in facts.items()
        }
        return replace(self, origins=(replace(first, layout={**first.layout, **facts}), *others))

    def labelled(self, labels: Sequence[str]) -> Study:
        """ "" is no class. The last class is the positive one."""
        classes = tuple(sorted(set(labels) - {""}))
        numbers = {name: number for number, name in enumerate(classes)}
        samples = replace(self.samples, labels=np.array([numbers.get(label, -1) for label in labels]))
        return replace(self, samples=samples, classes=classes, positive=len(classes) - 1)

    def with_patients(self, *partitions: Ints) -> Study:
        """Also joining the samples that share a number in any of these."""
        return replace(
            self, samples=replace(self.samples, patients=join_partitions(self.samples.patients, *partitions))
        )

    def arranged(self) -> Study:
        """With genes in order of id, and samples in an order that follows from their values, never their names.

        No result then depends on how a file was laid out.
        """
        gene_rows, size = self.genes.standard_order(), len(self.samples)
        by_sample = np.empty((size, len(gene_rows)))
        parts = blocks(len(gene_rows), 256)

        def copy(genes: slice) -> None:
            by_sample[:, genes] = self.values[gene_rows[genes]].T

        in_threads(copy, parts)
        keys = [key for part in in_threads(lambda rows: _keys(by_sample[rows]), blocks(size, 64)) for key in part]
        order = np.array(sorted(range(size), key=lambda place: (keys[place], self.labels[place])))

        def reorder(genes: slice) -> None:
            by_sample[:, genes] = by_sample[order, genes]

        in_threads(reorder, parts)
        return replace(self, values=by_sample.T, genes=self.genes.take(gene_rows), samples=self.samples.take(order))

    def with_copies_joined(self, *, near: bool = True) -> Study:
        copies = exact_copies(self.values)
        return self.with_patients(copies, near_copies(self.values, self.labels) if near else copies)


def _keys(samples: Floats) -> list[tuple[bytes, bytes]]:
    # The pattern of rises comes first because taking logarithms or ranks leaves it, and so the folds, alone.
    return [(pattern_digest(row), value_digest(row)) for row in samples]
