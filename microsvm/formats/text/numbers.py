"""The body of a text matrix: rows of names and numbers, read in chunks so that the text is never held whole."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.errors import DataError
from microsvm.formats.limits import LARGEST_VALUE, MOST_GENES, check_shape
from microsvm.formats.names import MISSING, tidy, tidy_all
from microsvm.formats.text.lines import Line, split
from microsvm.runtime.memory import require_memory
from microsvm.runtime.threads import pipelined
from microsvm.wording import count

CHUNK = 1 << 22
UNDETERMINED = re.compile(r"(?i)\b(undetermined|undetected|undet\b\.?|no c[tq]\b)")
_MISSING_SPELLINGS = [spelled for word in MISSING for spelled in (word, word.upper(), word.title())]
# A comma that cannot be separating thousands.
_DECIMAL_COMMA = re.compile(r"(?m),(?!\d{3}(?:,|\s*$))|^\W*0,|\d{4},")


# Line numbers, each text column's cells, and each row's values with one on a line.
Chunk = tuple[list[int], list[list[str]], list[str]]


@dataclass(frozen=True)
class BodyPlan:
    separator: str
    header: list[str]
    text_columns: Sequence[int]  # the first holds the rows' names
    value_columns: Sequence[int]


@dataclass(frozen=True)
class Body:
    texts: list[list[str]]  # for each text column, its cells
    values: Floats
    spoiled: dict[tuple[int, int], str]  # by row and column, what is wrong with a cell that was read as infinite


def read_body(lines: Iterator[Line], layout: BodyPlan, *, lenient: bool = False) -> Body:
    """A cell that is no number is an error or, if `lenient`, left to the caller."""
    import pyarrow.csv  # noqa: F401  (not on the second thread: imports that overlap can deadlock)

    if not layout.value_columns:
        raise DataError("it has no column of numbers. Is it an expression matrix, with a header row of names?")
    converter = _Converter(layout, lenient)
    texts: list[list[str]] = [[] for _ in layout.text_columns]
    parts, rows = [], 0
    for more_texts, part in pipelined(converter.convert, _chunks(lines, layout)):
        parts.append(part)
        for column, cells in zip(texts, more_texts, strict=True):
            column += cells
        check_shape(rows := rows + len(part), len(layout.value_columns), either_way=True)
        if len(parts) % 16 == 0:
            require_memory(8 * rows * len(layout.value_columns), "reading it")
    if not parts:
        raise DataError("it has a header but no rows of values. Check that it was saved or copied whole.")
    return Body([tidy_all(column) for column in texts], np.concatenate(parts), converter.spoiled)


def _chunks(lines: Iterator[Line], layout: BodyPlan) -> Iterator[Chunk]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        if (size := size + len(line.text) + 20) > CHUNK:
            yield _chunk(batch, layout)
            batch, size = [], 0
    if batch:
        yield _chunk(batch, layout)


def _chunk(lines: list[Line], layout: BodyPlan) -> Chunk:
    width, separator = len(layout.header), layout.separator
    lead = max(layout.value_columns[0], 1)
    # The usual layout, names and then numbers, is cut without a Python object for each number.
    is_plain = list(layout.value_columns) == list(range(lead, width)) and separator != " "
    rows, value_rows = [], []
    for line in lines:
        text = line.text
        cells = [] if not is_plain else _cut(text, separator, lead) if '"' in text else text.split(separator, lead)
        if len(cells) == lead + 1 and cells[-1].count(separator) == width - lead - 1:
            value_rows.append(cells.pop().replace(separator, "\n"))
        else:
            cells = _all_cells(line, layout)
            value_rows.append("\n".join([cells[column] for column in layout.value_columns]))
        rows.append(cells)
    return (
        [line.number for line in lines],
        [[row[column] for row in rows] for column in layout.text_columns],
        value_rows,
    )


def _cut(text: str, separator: str, lead: int) -> list[str]:
    """The `lead` cells of a line that has quotes, and then the rest of it."""
    end = text.find(separator, text.rfind('"'))
    cells = split(text[:end], separator)
    return [] if end < 0 or len(cells) > lead else cells + text[end + 1 :].split(separator, lead - len(cells))


def _all_cells(line: Line, layout: BodyPlan) -> list[str]:
    cells, width = split(line.text, layout.separator), len(layout.header)
    needed = max(layout.value_columns[-1], *layout.text_columns[:1], 0) + 1
    if len(cells) < needed or any(cell.strip() for cell in cells[width:]):
        raise DataError(
            f"line {line.number} ('{tidy(cells[0])[:40]}') has {count(len(cells), 'cell')}, but the header "
            f"has {width:,}. "
            "Check that the file is whole, mend that line, and write a missing value as NA."
        )
    return cells + [""] * (width - len(cells))


class _Converter:
    """Turns text into numbers. Arrow reads them as one long column, so a wide table is as quick as a tall one."""

    def __init__(self, layout: BodyPlan, lenient: bool) -> None:
        self.layout, self.lenient = layout, lenient
        self.spoiled: dict[tuple[int, int], str] = {}
        self.rows = 0
        self.decimal_mark: str | None = None

    def convert(self, chunk: Chunk) -> tuple[list[list[str]], Floats]:
        values = self._values(*chunk)
        self.rows += len(values)
        return chunk[1], values

    def _values(self, numbers: list[int], texts: list[list[str]], value_rows: list[str]) -> Floats:
        import pyarrow
        from pyarrow import csv

        text = "\n".join([*value_rows, ""])
        if self.decimal_mark is None and "." in text:
            self.decimal_mark = "."
        elif (
            self.decimal_mark is None and "," in text and (self.layout.separator == ";" or _DECIMAL_COMMA.search(text))
        ):
            self.decimal_mark = ","
        try:
            table = csv.read_csv(
                pyarrow.py_buffer(text.encode()),
                csv.ReadOptions(column_names=["value"], use_threads=False, block_size=1 << 30),
                csv.ParseOptions(delimiter="\x1f", quote_char=False, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types={"value": pyarrow.float64()},
                    null_values=_MISSING_SPELLINGS,
                    decimal_point=self.decimal_mark or ".",
                ),
            )
            values = column_values(table)
            if not max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)) > LARGEST_VALUE:
                return values.reshape(len(value_rows), -1)
        except pyarrow.ArrowInvalid:
            pass
        # Cell by cell, to read what is merely untidy and to name what is wrong.
        names = texts[0] if texts else [""] * len(numbers)
        places = range(self.rows, self.rows + len(numbers))
        return np.array([self._row(*row) for row in zip(places, numbers, names, value_rows, strict=True)])

    def _row(self, place: int, number: int, name: str, values: str) -> list[float]:
        row: list[float] = []
        for column, cell in zip(self.layout.value_columns, values.split("\n"), strict=True):
            if (value := parse_number(cell, self.decimal_mark or ".")) is None:
                remedy = "Correct it, or write NA if it is missing."
                if re.fullmatch(r"-?[\d.,' ]+", cell.strip()) and len(re.findall(r"\d+", cell)) > 1:
                    remedy = "Save the numbers with one kind of decimal mark and no thousands separators."
                if UNDETERMINED.fullmatch(cell.strip()):
                    remedy = "For a table of qPCR cycles, give predict --ct."
                message = (
                    f"line {number}, row '{tidy(name)}', column '{self.layout.header[column]}': "
                    f"'{tidy(cell)[:40]}' is not a finite number. {remedy}"
                )
                if not self.lenient or len(self.spoiled) > MOST_GENES // 10:
                    raise DataError(next(iter(self.spoiled.values()), message))
                self.spoiled[place, len(row)], value = message, math.inf
            row.append(value)
        return row


def column_values(table: Any) -> Floats:
    """Of an Arrow table with one column. Its `to_numpy` would import pandas."""
    return np.concatenate(
        [np.empty((0, 1)), *(batch.to_tensor(null_to_nan=True) for batch in table.to_batches())]
    ).ravel()


def parse_number(cell: str, decimal_mark: str = ".") -> float | None:
    """NaN for a missing cell, and `None` for one that is not a usable number."""
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if text.lower() in MISSING:
        return math.nan
    if "_" in text or (decimal_mark == "," and "." in text):
        return None
    try:
        value = float(text.replace(decimal_mark, "."))
    except ValueError:
        return None
    return value if abs(value) <= LARGEST_VALUE else None


def is_mostly_words(cells: Iterable[str]) -> bool:
    """A spoiled number (`1,234`, `Inf`, `#DIV/0!`) is no word: it must be reported, not taken for annotation."""
    present = [cell.strip() for cell in cells if cell.strip().lower() not in MISSING]
    words = sum(
        not re.fullmatch(r"(?i)[-+(\u2212]?([\d.,' \xa0]+(e[-+]?\d+)?|inf(inity)?)[-)%]?|#.+[!?]", c) for c in present
    )
    return words > len(present) / 2
