"""Finding each sample's class, and its patient or batch, in a CLS file, a sample sheet or the matrix itself."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from microsvm.engine.study import Origin, Study
from microsvm.errors import DataError, UsageError, blame
from microsvm.formats.frames import is_path, row_counter
from microsvm.formats.headings import Meaning, meaning_of
from microsvm.formats.labels.batches import is_batch_heading
from microsvm.formats.labels.cls import is_cls, read_cls
from microsvm.formats.labels.joining import Column, distinct_columns, sheet_columns
from microsvm.formats.limits import MOST_CLASSES
from microsvm.formats.matrices.genepattern import GCT_START
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.names import (
    FILE_COLUMN,
    class_key,
    heading_key,
    is_placeholder,
    one_spelling,
    require_decoded,
)
from microsvm.formats.sources import open_source
from microsvm.formats.text.lines import lines_of
from microsvm.formats.text.sheets import Sheet, find_heading, read_sheet, sheet_from
from microsvm.remarks import log
from microsvm.wording import count, some


@dataclass(frozen=True)
class LabelFile:
    origin: Origin
    content: list[str] | Sheet  # a CLS file's labels, or a sample sheet
    numbers: Sequence[str] = ()  # of the labels, in a series

    def expects(self) -> Expected:
        if isinstance(self.content, Sheet):
            return Expected(samples=frozenset(cell for column in distinct_columns(self.content) for cell in column))
        return Expected(sample_count=len(self.content))


def read_label_file(path: Any, cls_order: str | None) -> LabelFile:
    """From a path, a sample table, or labels: by name if they have an index, and else by position."""
    if not is_path(path):
        sheet = read_sheet(path)
        content = sheet if len(sheet.header) > 1 else as_classes(sheet.column(0))
        return LabelFile(Origin("the labels"), content, row_counter(path))
    with open_source(os.fspath(path)) as source:
        lines = lines_of(source)
        if any(GCT_START.fullmatch(line.text) for line in lines.peek(1)):
            raise DataError("it is an expression matrix, not a file of labels. Check the order of the arguments.")
        content = read_cls(lines, cls_order) if is_cls(lines) else sheet_from(lines)
        return LabelFile(Origin(source.name, source.checksum()), content)


def choose_classes(labels: list[str], wanted: tuple[str, ...], *, strict: bool = True) -> list[str]:
    """Blank out the classes that `--classes` does not name. Unless `strict`, it may name absent ones."""
    present = sorted(set(labels) - {""})
    if not present:
        raise DataError("no sample has a class. Check the labels.")
    if wanted and not set(map(class_key, wanted)) & set(map(class_key, present)):
        raise DataError(f"--classes names {some(wanted)}, but the classes are {some(present, 20)}.")
    if wanted:
        chosen = {find_class(name, present + ([] if strict else [name]), "--classes") for name in wanted}
        return [label if label in chosen else "" for label in labels]
    if len(present) > MOST_CLASSES:
        raise DataError(f"{len(present):,} classes is past the limit of {MOST_CLASSES}. Is it the right column?")
    return labels


def find_class(name: str, classes: Sequence[str], option: str) -> str:
    for known in classes:
        if class_key(known) == class_key(name):
            return known
    hint = f" '{name}' counts as no class; --rename-class {name}={name} makes it one." * is_placeholder(name)
    raise DataError(f"{option} names '{name}', but the classes are {some(classes, 20)}.{hint}")


def describe_classes(labels: Sequence[str]) -> str:
    return ", ".join(f"{name} ({size:,})" for name, size in sorted(Counter(labels).items()) if name)


class SampleNotes:
    """What is known about a matrix's samples, as columns of text in the matrix's order. "" is "not known"."""

    def __init__(self, study: Study, file: LabelFile | None) -> None:
        self._source = file.origin.name if file else study.name
        self._has_file = file is not None
        self._own = [Column(*column) for column in study.samples.annotations.items()]
        self._sheet: list[Column] = []
        self._cls: list[str] | None = None
        with blame(self._source):
            if file and isinstance(file.content, Sheet):
                self._sheet = sheet_columns(file.content, study)
            elif file and isinstance(file.content, list):
                self._cls, label_of = file.content, dict(zip(file.numbers, file.content, strict=False))
                if label_of.keys() >= set(study.samples.names):
                    self._cls = [label_of[name] for name in study.samples.names]
                if len(self._cls) != len(study.samples):
                    raise DataError(
                        f"it has {count(len(self._cls), 'label')}, but {study.name} has "
                        f"{count(len(study.samples), 'sample')}. Check that the two belong together."
                    )

    @property
    def shows_classes(self) -> bool:
        """Without being told which column."""
        headings = [column.heading for column in self._sheet]
        is_lone = len(headings) == 1 and not is_batch_heading(headings[0])
        return self._cls is not None or is_lone or len(_class_headings(headings)) == 1

    def has(self, name: str) -> bool:
        return find_heading([column.heading for column in self._sheet + self._own], name) is not None

    def column(self, name: str, option: str, kept: Collection[str] = ()) -> list[str]:
        with blame(self._source):
            for columns in (self._sheet, self._own):
                if (place := find_heading([column.heading for column in columns], name)) is not None:
                    if columns[place].conflict:
                        raise DataError(columns[place].conflict)
                    require_decoded(columns[place].cells)
                    return as_classes(columns[place].cells, kept)
            if headings := [column.heading for column in self._sheet + self._own if column.heading != FILE_COLUMN]:
                raise DataError(f"there is no column '{name}' for {option}. There are: {some(headings, 30)}.")
            raise DataError(f"there is no column '{name}' for {option}. Give a sample sheet that has it with -l.")

    def all_columns(self) -> dict[str, list[str]]:
        """Where the sheet and the matrix have one heading, the sheet's column counts."""
        return {column.heading: as_classes(column.cells) for column in self._own + self._sheet if not column.conflict}

    def labels(self, name: str | None, kept: Collection[str]) -> list[str]:
        if self._cls is None:
            return self.column(name or self._class_column(), "--label-column", kept)
        if name is not None:
            raise UsageError(f"{self._source} is a CLS file, which has no columns. Leave out -l or --label-column.")
        with blame(self._source):
            require_decoded(self._cls)
        return one_spelling(self._cls)

    def _class_column(self) -> str:
        headings = [
            column.heading for column in self._sheet or self._own if self._sheet or column.heading != FILE_COLUMN
        ]
        if self._has_file and not self._sheet:
            raise DataError(f"{self._source}: it has sample names but no column of classes. Add one.")
        if not headings:
            raise UsageError("the samples need classes. Give a CLS file or a sample sheet with -l.")
        likely = _class_headings(headings)
        if len(likely) == 1 or (len(headings) == 1 and self._sheet):
            log.info("Classes are from the column '%s'.", (likely or headings)[0])
            return (likely or headings)[0]
        raise DataError(
            f"{self._source}: say which column holds the classes with --label-column. There are: {some(headings, 30)}."
        )


def _class_headings(headings: list[str]) -> list[str]:
    plain = [heading for heading in headings if heading_key(heading) in ("class", "label")]
    return plain or [heading for heading in headings if meaning_of(heading) == Meaning.CLASS]


def as_classes(cells: list[str], kept: Collection[str] = ()) -> list[str]:
    """Placeholders become "", unless an option names them. A lone dash is one, except beside a plus."""
    kinds, named = set(cells), set(map(class_key, kept))
    has_plus = any(cell.startswith("+") for cell in kinds)
    blank = {
        cell
        for cell in kinds
        if (is_placeholder(cell) or (cell == "-" and not has_plus)) and class_key(cell) not in named
    }
    return one_spelling(["" if cell in blank else cell for cell in cells])
