"""Lines and cells of delimited text, as people and spreadsheets save it."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from microsvm.errors import DataError
from microsvm.formats.limits import LONGEST_LINE
from microsvm.formats.sources import ZIP_MAGIC, Source

SEPARATORS = "\t;,| "
CHUNK = 1 << 21
_NOT_TEXT = (
    "it is not UTF-8 text. If it is a table in another encoding (UTF-16, Windows-1252), save it as "
    "'CSV UTF-8' or convert it with iconv -t utf-8."
)


class Line(NamedTuple):
    number: int
    text: str


class Lines:
    """The lines that hold anything, with a look ahead."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._rest = (Line(number, text) for number, text in enumerate(texts, 1) if text.lstrip(SEPARATORS + '"'))
        self._ahead: deque[Line] = deque()

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> Line:
        return self._ahead.popleft() if self._ahead else next(self._rest)

    def take(self, what: str) -> Line:
        if line := next(self, None):
            return line
        raise DataError(f"it ends before {what}. Check that it was saved or copied whole.")

    def peek(self, count: int = 60) -> list[Line]:
        """The next lines: up to `count`, but only a few if they are very long."""
        size = sum(len(line.text) for line in self._ahead)
        while len(self._ahead) < count and (size < CHUNK or len(self._ahead) < 6):
            if not (line := next(self._rest, None)):
                break
            self._ahead.append(line)
            size += len(line.text)
        return list(self._ahead)[:count]

    def skip(self, count: int) -> None:
        for _ in range(count):
            next(self)


def lines_of(source: Source) -> Lines:
    if source.head.startswith(ZIP_MAGIC):
        from microsvm.formats.text.workbook import workbook_lines

        return Lines(workbook_lines(source.read_all()))
    return Lines(_decoded(source))


def _decoded(source: Source) -> Iterator[str]:
    unfinished = ""
    try:
        while chunk := source.text.read(CHUNK):
            if "\0" in chunk:
                raise DataError(_NOT_TEXT)
            lines = chunk.split("\n")
            lines[0] = unfinished + lines[0]
            unfinished = lines.pop()
            if len(unfinished) > LONGEST_LINE:
                raise DataError(f"a line is longer than the limit of {LONGEST_LINE:,} characters. Is it a table?")
            yield from lines
    except UnicodeDecodeError as error:
        raise DataError(_NOT_TEXT) from error
    yield unfinished


def split(text: str, separator: str) -> list[str]:
    if '"' not in text:
        return text.split(None if separator == " " else separator)
    try:
        return next(csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise DataError(f"a quoted cell never ends, in the line that starts {text[:40]!r}. Close the quote.") from error


def filled(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def whole_rows(lines: Iterator[Line], separator: str) -> Iterator[Line]:
    """Join the lines of a quoted cell that spans several. Tab-separated files often have stray quotes instead."""
    opens = re.compile(f'(?:^|{re.escape(separator)})"(?:[^"]|"")*+$')
    for line in lines:
        text = line.text
        if '"' in text and text.count('"') % 2 and opens.search(text) and (separator != "\t" or _ends_in_cell(text)):
            for _ in range(50):
                text += " " + next(lines, Line(0, "")).text
                if text.count('"') % 2 == 0:
                    break
            else:
                raise DataError(f"line {line.number}: a quoted cell never ends. Close the quote.")
        yield line if text is line.text else Line(line.number, text)


def _ends_in_cell(text: str) -> bool:
    return text.rfind('"') > text.rfind("\t")


def find_separator(head: list[Line]) -> str | None:
    """The one that gives most lines the same number of cells. Spaces are the last resort."""
    best, best_support = None, 0.0
    for separator in SEPARATORS:
        if separator == " " and best_support > len(head) / 3:
            break
        widths = Counter(_width(line.text, separator) for line in head if separator in line.text)
        # R leaves the header one cell short.
        support = max((times + 0.9 * (width - 1 in widths) for width, times in widths.items() if width > 1), default=0)
        if support > best_support:
            best, best_support = separator, support
    return best


def _width(text: str, separator: str) -> int:
    return len(split(text, separator)) if '"' in text[:200] or separator == " " else text.count(separator) + 1


def skip_to_header(lines: Lines, separator: str) -> None:
    """Pass over titles, comments and notes: the lines at the top that are much emptier than the table."""
    head = lines.peek()
    widths = sorted(sum(map(bool, map(str.strip, split(line.text, separator)))) for line in head[-8:])
    typical = widths[len(widths) // 2]
    for line in head[:-1]:
        cells = [cell.strip() for cell in split(line.text, separator)] or [""]
        width = sum(map(bool, cells)) + (not cells[0])  # the corner may be empty
        is_note = cells[0].endswith(":") or (cells[0].startswith("#") and (width != typical or separator == " "))
        if not is_note and width >= max(2, min(0.7 * typical, typical - 1)):
            return
        lines.skip(1)
