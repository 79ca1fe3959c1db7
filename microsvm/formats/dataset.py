"""An expression file and its labels, read together into a study."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from microsvm.engine.arrays import Floats, Ints, codes_of, join_partitions
from microsvm.engine.study import Study, arrange
from microsvm.errors import DataError, blame, count, some
from microsvm.formats.expression import read_expression
from microsvm.formats.genes import GeneNames
from microsvm.formats.labels import SampleNotes, choose_classes, describe_classes, find_class, read_label_file
from microsvm.formats.limits import require_memory
from microsvm.formats.matrix import Expected
from microsvm.formats.patients import evident_patients
from microsvm.formats.study_checks import (
    check_classes,
    check_for_coded_classes,
    check_samples,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """Where the classes come from, and how the matrix is laid out."""

    labels: str | None = None
    label_column: str | None = None
    classes: tuple[str, ...] = ()
    positive: str | None = None
    cls_order: str | None = None
    groups: str | None = None
    blocks: str | None = None
    genes_in: str | None = None

    @property
    def finds_patients(self) -> bool:
        return (self.groups or "").lower() != "none"


@dataclass(frozen=True)
class Samples:
    """A matrix in its file's order, and what is known about its samples."""

    source: str
    values: Floats
    genes: GeneNames
    samples: list[str]
    labels: list[str] | None  # "" where a sample has none
    groups: Ints
    blocks: Ints | None
    patients: list[str]  # the values of `--groups`, if it was given
    checksums: list[tuple[str, str]]  # (file, SHA-256)

    def in_standard_order(self) -> tuple[Floats, GeneNames]:
        order = self.genes.standard_order()
        return self.values[order], self.genes.take(order)


@dataclass(frozen=True)
class Dataset:
    """A study, with names in the study's order."""

    study: Study
    source: str
    genes: GeneNames
    samples: list[str]
    positive: int
    blocks: Ints | None
    patients: list[str]
    checksums: list[tuple[str, str]]


def read_samples(
    path: str,
    labelling: Labelling,
    *,
    genes: Sequence[str] = (),
    needs_labels: bool = False,
    keep_unlabelled: bool = False,
) -> Samples:
    """`genes` are ids that the file is expected to have."""
    file = read_label_file(labelling.labels, labelling.cls_order) if labelling.labels else None
    grouping = labelling.groups if labelling.finds_patients else None
    named = tuple(name for name in (labelling.label_column, grouping, labelling.blocks) if name)
    expected = file.expects() if file else Expected()
    expression = read_expression(
        path, replace(expected, genes=frozenset(genes), genes_in=labelling.genes_in, annotations=named)
    )
    checksums = [(part.source, part.checksum) for part in (expression, file) if part]
    notes = SampleNotes(expression, file)
    columns, labels = list(range(len(expression.samples))), None
    if needs_labels or file or labelling.label_column or labelling.classes:
        given = notes.labels(labelling.label_column)
        with blame(checksums[-1][0]):
            chosen = choose_classes(given, labelling.classes, strict=needs_labels)
        if labelling.classes or not keep_unlabelled:
            columns = [column for column in columns if chosen[column]]
        labels = [chosen[column] for column in columns]
        if unlabelled := given.count(""):
            log.warning(
                "Left out%s %s with no class.",
                " of the estimates" * ("" in labels),
                count(unlabelled, "sample"),
            )
        if others := chosen.count("") - unlabelled:
            log.info("Left out %s of other classes.", count(others, "sample"))
    samples = [expression.samples[column] for column in columns]

    def cells_of(name: str | None, option: str) -> list[str]:
        if name is None:
            return []
        cells = notes.column(name, option)
        if blank := [sample for sample, column in zip(samples, columns, strict=True) if not cells[column]]:
            raise DataError(
                f"{checksums[-1][0]}: the column '{name}' for {option} is empty for {some(blank)}. Fill it in."
            )
        return [cells[column] for column in columns]

    values = expression.values if len(columns) == len(expression.samples) else expression.values[:, columns]
    blocks = codes_of(cells_of(labelling.blocks, "--blocks")) if labelling.blocks else None
    patients = cells_of(grouping, "--groups")
    groups = codes_of(patients or columns)
    if labelling.finds_patients and labels:
        notes_here = [(name, key, [cells[column] for column in columns]) for name, key, cells in notes.all_columns()]
        for source, cells in evident_patients(samples, [note for note in notes_here if note[2] != labels]).items():
            before, groups = groups, join_partitions(groups, codes_of([c or n for n, c in enumerate(cells)]))
            if groups.max() < before.max():
                log.info("Samples of one patient are kept together, by %s. --groups none turns that off.", source)
    return Samples(
        expression.source,
        values,
        GeneNames.of(expression),
        samples,
        labels,
        groups,
        blocks,
        patients,
        checksums,
    )


def read_dataset(path: str, labelling: Labelling) -> Dataset:
    read = read_samples(path, labelling, needs_labels=True)
    labels = read.labels or []
    with blame(read.checksums[-1][0]):
        check_classes(labels)
        positive = find_class(labelling.positive or max(labels), sorted(set(labels)), "--positive")
    with blame(read.source):
        require_memory(read.values.nbytes, "holding the study")
        study = arrange(
            read.values,
            labels,
            gene_rows=read.genes.standard_order(),
            groups=read.groups.tolist(),
            joins_near_copies=labelling.finds_patients,
        )
        samples = [read.samples[column] for column in study.sample_columns]
        check_samples(study, samples)
        genes = read.genes.take(study.gene_rows)
        check_for_coded_classes(study, genes)
    log.info(
        "Classes: %s%s",
        describe_classes(labels),
        f"; positive: {positive}" if len(study.classes) == 2 else "",
    )
    if labelling.positive and len(study.classes) > 2:
        log.warning("--positive has no effect with more than two classes.")
    blocks = None if read.blocks is None else read.blocks[study.sample_columns]
    return Dataset(
        study,
        read.source,
        genes,
        samples,
        study.classes.index(positive),
        blocks,
        read.patients,
        read.checksums,
    )
