"""Lines and cells of delimited text, as people and spreadsheets save it."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from microsvm.errors import DataError
from microsvm.formats.limits import LONGEST_LINE, MOST_BLANK_LINES, MOST_GENES
from microsvm.formats.sources import ZIP_MAGIC, Source

SEPARATORS = "\t;,| "
_NOTHING = SEPARATORS + '"'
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

    def __init__(self, texts: Iterable[str], **about: str) -> None:
        self.about = about  # for the record of the layout
        self._rest = _filled_lines(texts)
        self._ahead: deque[Line] = deque()

    def __iter__(self) -> Lines:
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
            if len(line.text) > MOST_GENES and max(map(line.text.count, SEPARATORS[:4])) > MOST_GENES + 1000:
                raise DataError(f"line {line.number} is past the limit of {MOST_GENES:,} cells. Is it a table?")
            self._ahead.append(line)
            size += len(line.text)
        return list(self._ahead)[:count]

    def changed(self, change: Callable[[str], str]) -> Lines:
        result = Lines((), **self.about)
        result._rest = (Line(line.number, change(line.text)) for line in self)
        return result

    def skip(self, count: int) -> None:
        for _ in range(count):
            next(self)


def _filled_lines(texts: Iterable[str]) -> Iterator[Line]:
    blank = 0
    for number, text in enumerate(texts, 1):
        if text.lstrip(_NOTHING) or text == '"':  # which may close a cell
            blank = 0
            yield Line(number, text)
        elif (blank := blank + 1) > MOST_BLANK_LINES:
            raise DataError(f"it is past the limit of {MOST_BLANK_LINES:,} empty lines in a row. Is it a table?")


def lines_of(source: Source) -> Lines:
    if source.head.startswith(ZIP_MAGIC):
        from microsvm.formats.text.workbook import workbook_lines

        name, texts = workbook_lines(source.read_all())
        return Lines(texts, worksheet=name)
    return Lines(_decoded(source))


def _decoded(source: Source) -> Iterator[str]:
    unfinished = ""
    while chunk := source.text.read(CHUNK):
        if "\0" in chunk:
            raise DataError(_NOT_TEXT)
        lines = chunk.split("\n")
        lines[0] = unfinished + lines[0]
        unfinished = lines.pop()
        if len(unfinished) > LONGEST_LINE:
            raise DataError(f"a line is longer than the limit of {LONGEST_LINE:,} characters. Is it a table?")
        yield from lines
    yield unfinished


def split(text: str, separator: str) -> list[str]:
    if '"' not in text:
        return text.split(None if separator == " " else separator)
    if separator == "\t" and text.count('"') % 2:  # a stray quote, which must not swallow the cells after it
        return [cell.strip('"') if cell.count('"') == 2 or cell == '"' else cell for cell in text.split("\t")]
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


def whole_rows(lines: Lines, separator: str) -> Iterator[Line]:
    """Join the lines of a quoted cell that spans several. If the next line is a whole row, the quote is a stray."""
    opens = re.compile(f'(?:^|{re.escape(separator)})"(?:[^"]|"")*+$')
    closes = re.compile(f'(?:[^"]|"")*+"(?:{re.escape(separator)}|$)')
    before = ""
    for line in lines:
        text = line.text
        if '"' in text and text.count('"') % 2 and opens.search(text):
            ahead = [other.text for other in lines.peek(50)]
            closing = next((place for place, other in enumerate(ahead) if other.count('"') % 2), None)
            quoted = next((other for other in ahead if '"' in other), "")
            widths = {other.count(separator) for other in (before or text, text, *ahead[:2])}
            is_row = len(widths) == 1 and 0 not in widths and not closes.match("".join(ahead[:1])[:2])
            if closing is not None and closes.match(quoted) and not is_row:
                line = Line(line.number, " ".join([text, *ahead[: closing + 1]]))
                lines.skip(closing + 1)
        before = text
        yield line


def skip_comments(lines: Lines) -> None:
    """Pass over any number of lines that start with #. A lone one as wide as the table may be its header."""
    is_lone = True
    while (ahead := lines.peek(2)) and len(ahead) > 1 and all(line.text.lstrip('"').startswith("#") for line in ahead):
        last = next(lines)
        is_lone = not any(0 < last.text.count(mark) == ahead[1].text.count(mark) for mark in "\t,")
    if not is_lone and len(lines.peek(2)) > 1:
        next(lines)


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
    widths = sorted(sum(map(bool, map(str.strip, split(line.text, separator)))) for line in head[-8:]) or [0]
    typical = widths[len(widths) // 2]
    for line in head[:-1]:
        cells = [cell.strip() for cell in split(line.text, separator)] or [""]
        width = sum(map(bool, cells)) + (not cells[0])  # the corner may be empty
        is_note = cells[0].endswith(":") or (cells[0].startswith("#") and (width != typical or separator == " "))
        if not is_note and width >= max(2, min(0.7 * typical, typical - 1)):
            return
        lines.skip(1)
