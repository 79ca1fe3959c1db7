"""Small tables of text: sample sheets, gene lists, folds and probe maps."""

import os
from dataclasses import dataclass
from typing import Any

from microsvm.errors import DataError
from microsvm.formats.frames import frame_rows, is_path
from microsvm.formats.headings import Meaning, meaning_of
from microsvm.formats.limits import MOST_GENES
from microsvm.formats.matrices.pipelines import recognise
from microsvm.formats.names import heading_key, tidy
from microsvm.formats.sources import open_source
from microsvm.formats.text.lines import (
    Lines,
    find_separator,
    lines_of,
    skip_comments,
    skip_to_header,
    split,
    whole_rows,
)
from microsvm.formats.text.numbers import is_mostly_words
from microsvm.wording import some


@dataclass(frozen=True)
class Sheet:
    """The first row is the header, unless the reader finds that it is data. Rows are of one length."""

    rows: list[list[str]]
    line_numbers: list[int]

    @property
    def header(self) -> list[str]:
        return self.rows[0]

    def column(self, place: int) -> list[str]:
        """Below the header."""
        return [row[place] for row in self.rows[1:]]

    def find(self, heading: str) -> int | None:
        return find_heading(self.header, heading)


def find_heading(headings: list[str], wanted: str) -> int | None:
    """As spelled, or else without regard to case and punctuation."""
    places = [place for place, heading in enumerate(headings) if heading == wanted]
    places = places or [place for place, heading in enumerate(headings) if heading_key(heading) == heading_key(wanted)]
    if len(places) > 1:
        raise DataError(f"more than one column could be '{wanted}': {some([headings[p] for p in places])}. Rename one.")
    return places[0] if places else None


def read_sheet(path: Any, *, may_be_list: bool = False) -> Sheet:
    """From a path, or from a table in memory."""
    if not is_path(path):
        rows = frame_rows(path)
        return Sheet(rows, list(range(len(rows))))
    with open_source(os.fspath(path)) as source:
        return sheet_from(lines_of(source), may_be_list=may_be_list)


def sheet_from(lines: Lines, *, may_be_list: bool = False) -> Sheet:
    """With `may_be_list`, a line with spaces but no other separator is one name."""
    if not may_be_list:
        skip_comments(lines)
    head = lines.peek()
    if not head:
        raise DataError("it has only blank lines. Check the step that should have written it.")
    separator = find_separator(head)
    if separator and sum(separator in line.text for line in head) < len(head) / 2:
        separator = None
    if separator is None or (may_be_list and separator in " |"):
        separator = "\t"
    elif not may_be_list or sum(bool(cell.strip()) for cell in split(head[-1].text, separator)) > 1:
        skip_to_header(lines, separator)
    rows, numbers = [], []
    for line in whole_rows(lines, separator):
        rows.append([tidy(cell) for cell in split(line.text, separator)])
        numbers.append(line.number)
        if len(rows) > MOST_GENES + 1:
            raise DataError(f"it is past the limit of {MOST_GENES:,} rows. Is it the right file?")
    add_corner(rows)
    width = len(rows[0])
    for row, number in zip(rows, numbers, strict=True):
        if any(row[width:]):
            raise DataError(
                f"line {number} has {len(row)} cells, but the header has {width}. Put quotes around any cell "
                "that has the separator in it."
            )
    if width * len(rows) > 100 * MOST_GENES:
        raise DataError(f"it is past the limit of {100 * MOST_GENES:,} cells. Is it the right file?")
    return Sheet([row[:width] + [""] * (width - len(row)) for row in rows], numbers)


def add_corner(rows: list[list[str]]) -> None:
    """R's write.table leaves out the corner cell."""
    if len(rows) > 1 and all(len(row) == len(rows[0]) + 1 and row[-1] for row in rows[1:3]):
        rows[0].insert(0, "")


def looks_like_sheet(lines: Lines) -> bool:
    """Whether a plain table has mostly words, where a matrix has numbers."""
    head = lines.peek()
    if not (separator := find_separator(head)) or head[0].text.startswith(("!", "^", "#1.", "ODF")):
        return False
    if any(recognise(split(line.text, separator)) for line in head[:10]):
        return False
    columns = list(zip(*(split(line.text, separator) for line in head[len(head) // 3 :]), strict=False))
    if len(columns) == 2 and meaning_of(split(head[0].text, separator)[-1]) == Meaning.CLASS:
        return True
    return (1 < len(columns) < 200 and sum(map(is_mostly_words, columns[1:])) >= len(columns) / 2) or (
        len(columns) == 2 and is_mostly_words(columns[1])
    )
