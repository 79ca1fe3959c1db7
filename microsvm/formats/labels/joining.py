"""Joining a sample sheet to a matrix's samples by name."""

import re
from itertools import product
from typing import NamedTuple

from microsvm.engine.study import Study
from microsvm.errors import DataError
from microsvm.formats.name_matching import match_samples
from microsvm.formats.names import FILE_COLUMN, class_key, heading_key, repeated, require_decoded
from microsvm.formats.text.sheets import Sheet
from microsvm.remarks import log
from microsvm.wording import count, some


class Column(NamedTuple):
    heading: str
    cells: list[str]  # for each of the matrix's samples
    conflict: str = ""  # why it cannot be used, where a sample's rows disagree in it


def distinct_columns(sheet: Sheet) -> list[tuple[str, ...]]:
    return [column for column in zip(*sheet.rows, strict=True) if 5 * len(set(column)) > len(column)]


def sheet_columns(sheet: Sheet, study: Study) -> list[Column]:
    """The sheet's columns other than the names. A sample may have several rows, as one for each lane."""
    samples = study.samples.names
    if twice := repeated(samples):
        raise DataError(
            f"it cannot be matched by name, since {study.name} repeats {some(twice)}. Rename those "
            "samples, or give a CLS file, which goes by position."
        )
    columns = list(zip(*sheet.rows, strict=True))
    if len(columns) < 2:
        raise DataError("it has one column, and a sample sheet needs two: the sample names and their classes.")
    place, rows = _match(columns, study, sheet)
    names = columns[place]
    if absent := [sample for sample, row in zip(samples, rows, strict=True) if row is None]:
        require_decoded(names)
        log.warning("The sample sheet has no row for %s: %s", count(len(absent), "sample"), some(absent))
    # A line with gaps, above a full one that is no sample's, only groups the columns.
    top = int(len(names) > 1 and not all(sheet.rows[0][1:]) and all(sheet.rows[1]) and not {0, 1} & set(rows))
    has_header = 0 not in rows
    first = {names[row]: row for row in rows if row is not None}
    repeats = [(first[name], row) for row, name in enumerate(names) if first.get(name, row) != row]

    def conflict(column: tuple[str, ...]) -> str:
        for earlier, later in repeats:
            if class_key(column[earlier]) != class_key(column[later]):
                lines = sheet.line_numbers[earlier], sheet.line_numbers[later]
                return f"lines {lines[0]} and {lines[1]} differ, and both are for '{names[later]}'. Keep one of them."
        return ""

    return [
        Column(
            has_header * column[top] or f"column {number + 1}",
            ["" if row is None else column[row] for row in rows],
            conflict(column),
        )
        for number, column in enumerate(columns)
        # An unnamed first column only counts the rows.
        if number != place and any(column[has_header:]) and (number or column[top])
    ]


def _match(columns: list[tuple[str, ...]], study: Study, sheet: Sheet) -> tuple[int, list[int | None]]:
    """The column of names, and each sample's row. Names are read loosely only if that matches far more of them."""
    samples, files = study.samples.names, study.samples.annotations.get(FILE_COLUMN, [])
    best: tuple[int, list[int | None]] | None = None
    most, failure = 0, None
    for loosely, ours in product((False, True), [samples, files] if len(set(files)) == len(samples) else [samples]):
        found = {}
        for place, column in enumerate(columns):
            try:
                found[place] = match_samples(ours, column, loosely=loosely)
            except DataError as error:
                # Many samples start with one class's name, and that is no attempt to name them.
                failure = failure or (error if not loosely or len(set(column)) == len(column) else None)
        sizes = {place: len(rows) - rows.count(None) for place, rows in found.items()}
        if (size := max(sizes.values(), default=0)) > 2 * most:
            place = _name_column(columns, {place: found[place] for place in found if sizes[place] == size})
            best, most = (place, found[place]), size
        if failure and 2 * most < len(samples):
            raise failure
        if 2 * most >= len(samples):
            break
    if best is None:
        theirs = [name for column in distinct_columns(sheet)[:1] or columns[:1] for name in column[1:]]
        raise DataError(
            f"none of its names ({some(theirs, 3)}) is a sample of {study.name} ({some(samples, 3)}). "
            "Spell the names alike in both files."
        )
    return best


def _name_column(columns: list[tuple[str, ...]], tied: dict[int, list[int | None]]) -> int:
    """A row counter, or each sample's partner, can match as many samples as the names do. Headings may settle it."""
    places = list(tied)
    if len(set(map(tuple, tied.values()))) == 1:
        return places[-1] if not columns[places[0]][0] else places[0]
    for pattern in (r"sample(s|id|name)?", r"id|name"):
        if len(likely := [place for place in places if re.fullmatch(pattern, heading_key(columns[place][0]))]) == 1:
            return likely[0]
    headings = some([columns[place][0] for place in places])
    raise DataError(f"any of the columns {headings} could hold the sample names. Head the right one 'sample'.")
