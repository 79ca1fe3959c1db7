"""Finding each sample's class, and its patient or batch, in a CLS file, a sample sheet or the matrix itself."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from microsvm.engine.study import Origin, Study
from microsvm.errors import DataError, UsageError, blame
from microsvm.formats.frames import is_path
from microsvm.formats.labels.cls import is_cls, read_cls
from microsvm.formats.limits import MOST_CLASSES
from microsvm.formats.matrices.delimited import CLASS_HEADINGS
from microsvm.formats.matrices.genepattern import GCT_START
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.names import (
    MISSING,
    class_key,
    heading_key,
    match_names,
    one_spelling,
    repeated,
    sample_key,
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

    def expects(self) -> Expected:
        if isinstance(self.content, Sheet):
            return Expected(samples=frozenset(cell for column in _distinct_columns(self.content) for cell in column))
        return Expected(sample_count=len(self.content))


def read_label_file(path: Any, cls_order: str | None) -> LabelFile:
    """From a path, a sample table, or labels: by name if they have an index, and else by position."""
    if not is_path(path):
        sheet = read_sheet(path)
        return LabelFile(Origin("the labels"), sheet if len(sheet.header) > 1 else _as_classes(sheet.column(0)))
    with open_source(os.fspath(path)) as source:
        lines = lines_of(source)
        if any(GCT_START.fullmatch(line.text) for line in lines.peek(1)):
            raise DataError("it is an expression matrix, not a file of labels. Check the order of the arguments.")
        content = read_cls(lines, cls_order) if is_cls(lines) else sheet_from(lines)
        return LabelFile(Origin(source.name, source.checksum()), content)


class SampleNotes:
    """What is known about a matrix's samples, as columns of text in the matrix's order. "" is "not known"."""

    def __init__(self, expression: Study, file: LabelFile | None) -> None:
        self._source = file.origin.name if file else expression.name
        self._has_file = file is not None
        self._own = list(expression.samples.annotations.items())
        self._sheet: list[tuple[str, list[str]]] = []
        self._cls: list[str] | None = None
        with blame(self._source):
            if file and isinstance(file.content, Sheet):
                self._sheet = _sheet_columns(file.content, expression)
            elif file and isinstance(file.content, list):
                self._cls = file.content
                if len(self._cls) != len(expression.samples):
                    raise DataError(
                        f"it has {count(len(self._cls), 'label')}, but {expression.name} has "
                        f"{count(len(expression.samples), 'sample')}. Check that the two belong together."
                    )

    def column(self, name: str, option: str) -> list[str]:
        with blame(self._source):
            for columns in (self._sheet, self._own):
                if (place := find_heading([heading for heading, _ in columns], name)) is not None:
                    return _as_classes(columns[place][1])
            if headings := [heading for heading, _ in self._sheet + self._own]:
                raise DataError(f"there is no column '{name}' for {option}. There are: {some(headings, 30)}.")
            raise DataError(f"there is no column '{name}' for {option}. Give a sample sheet that has it with -l.")

    def all_columns(self) -> dict[str, list[str]]:
        """Where the sheet and the matrix have one heading, the sheet's column counts."""
        return {heading: _as_classes(cells) for heading, cells in self._own + self._sheet}

    def labels(self, name: str | None) -> list[str]:
        if name is not None:
            if self._cls is not None:
                raise UsageError(f"{self._source} is a CLS file, which has no columns. Leave out -l or --label-column.")
            return self.column(name, "--label-column")
        if self._cls is not None:
            return one_spelling(self._cls)
        columns = self._sheet or self._own
        if self._has_file and not self._sheet:
            raise DataError(f"{self._source}: it has sample names but no column of classes. Add one.")
        if not columns:
            raise UsageError("the samples need classes. Give a CLS file or a sample sheet with -l.")
        likely = [column for column in columns if heading_key(column[0]) in ("class", "label")]
        likely = likely or [column for column in columns if CLASS_HEADINGS.fullmatch(heading_key(column[0]))]
        if len(likely) == 1 or (len(columns) == 1 and self._sheet):
            heading, cells = (likely or columns)[0]
            log.info("Classes are from the column '%s'.", heading)
            return _as_classes(cells)
        raise DataError(
            f"{self._source}: say which column holds the classes with --label-column. "
            f"There are: {some([heading for heading, _ in columns], 30)}."
        )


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
    raise DataError(f"{option} names '{name}', but the classes are {some(classes, 20)}.")


def describe_classes(labels: Sequence[str]) -> str:
    return ", ".join(f"{name} ({size:,})" for name, size in sorted(Counter(labels).items()) if name)


def _as_classes(cells: list[str]) -> list[str]:
    return one_spelling(["" if cell.lower() in MISSING else cell for cell in cells])


def _distinct_columns(sheet: Sheet) -> list[tuple[str, ...]]:
    return [column for column in zip(*sheet.rows, strict=True) if 2 * len(set(column)) > len(column)]


def _sheet_columns(sheet: Sheet, expression: Study) -> list[tuple[str, list[str]]]:
    """The sheet's columns other than the names, with a cell for each of the matrix's samples."""
    samples = expression.samples.names
    if twice := repeated(samples):
        raise DataError(
            f"it cannot be matched by name, since {expression.name} repeats {some(twice)}. Rename those "
            "samples, or give a CLS file, which goes by position."
        )
    columns = list(zip(*sheet.rows, strict=True))
    if len(columns) < 2:
        raise DataError("it has one column, and a sample sheet needs two: the sample names and their classes.")
    keys = set(map(sample_key, samples)) - {""}
    matches = [len(keys & set(map(sample_key, column))) for column in columns]
    if not max(matches):
        theirs = [name for column in _distinct_columns(sheet)[:1] or columns[:1] for name in column[1:]]
        raise DataError(
            f"none of its names ({some(theirs, 3)}) is a sample of {expression.name} ({some(samples, 3)}). "
            "Spell the names alike in both files."
        )
    place = _name_column(columns, [place for place, found in enumerate(matches) if found == max(matches)])
    names = columns[place]
    rows = match_names(samples, names, sample_key)
    # A line with gaps, above a full one that is no sample's, only groups the columns.
    top = int(len(names) > 1 and not all(sheet.rows[0][1:]) and all(sheet.rows[1]) and not {0, 1} & set(rows))
    has_header = 0 not in rows
    first = {names[row]: row for row in rows if row is not None}
    for row, name in enumerate(names):
        if name in first and [class_key(c[row]) for c in columns] != [class_key(c[first[name]]) for c in columns]:
            lines = sheet.line_numbers[first[name]], sheet.line_numbers[row]
            raise DataError(f"lines {lines[0]} and {lines[1]} differ, and both are for '{name}'. Keep one of them.")
    if absent := [sample for sample, row in zip(samples, rows, strict=True) if row is None]:
        log.warning("The sample sheet has no row for %s: %s", count(len(absent), "sample"), some(absent))
    return [
        (has_header * column[top] or f"column {number + 1}", ["" if row is None else column[row] for row in rows])
        for number, column in enumerate(columns)
        # An unnamed first column only counts the rows.
        if number != place and any(column[has_header:]) and (number or column[top])
    ]


def _name_column(columns: list[tuple[str, ...]], tied: list[int]) -> int:
    """A row counter, or each sample's partner, can match as many samples as the names do. Headings may settle it."""
    if len({tuple(map(sample_key, columns[place][1:])) for place in tied}) == 1:
        return tied[-1] if not columns[tied[0]][0] else tied[0]
    for pattern in (r"sample(s|id|name)?", r"id|name"):
        if len(likely := [place for place in tied if re.fullmatch(pattern, heading_key(columns[place][0]))]) == 1:
            return likely[0]
    headings = some([columns[place][0] for place in tied])
    raise DataError(f"any of the columns {headings} could hold the sample names. Head the right one 'sample'.")
