"""A plain table's layout: which column names the rows, which hold numbers, and which way round it is.

Nothing here reads a file. Each question goes to the strongest evidence first: the options, then the other inputs, then
what the table itself shows.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.errors import DataError
from microsvm.formats.headings import NAMING, Meaning, meaning_of
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.matrices.pipelines import recognise
from microsvm.formats.name_matching import file_stem, sample_key
from microsvm.formats.names import heading_key, tidy
from microsvm.formats.text.lines import filled
from microsvm.formats.text.numbers import is_mostly_words, parse_number
from microsvm.formats.text.sheets import find_heading
from microsvm.wording import count, some

_GENE_NAME = re.compile(r"ENS[A-Z]*[GT]\d{6}|ILMN_\d|A_\d\d_P|[NX][MR]_\d|hsa-|.*_(at|st)$")
_SAMPLE_NAME = re.compile(r"(?i)GSM\d|[SED]R[RXS]\d{5}|TCGA[-._]|GTEX[-._]|.*\.(cel|bam)(\.gz)?$")


@dataclass(frozen=True)
class Columns:
    """By their places in the header."""

    header: list[str]
    names: int | None  # of the rows
    texts: list[int]
    values: list[int]
    program: str | None = None


@dataclass(frozen=True)
class Labelled:
    """A table's numbers, with the text around them."""

    values: Floats
    corner: str
    row_names: list[str] | None
    column_names: list[str]
    text_columns: dict[str, list[str]]
    text_rows: dict[str, list[str]]


def column_without_header(cells: list[str], below: list[str], line: int) -> int | None:
    """That of the values, if the first line is no header. Only a file of one sample may go without."""
    corner, (top, second) = cells[0], ([_is_number(cell) for cell in row[1:]] for row in (cells, below))
    if not corner or meaning_of(corner) in NAMING:
        return None
    if top == [False] * (len(top) - 1) + [True] and (len(top) == 1 or top == second):  # HTSeq may add the genes' names
        return len(top)
    if len(cells) == 4 and corner == "N_unmapped":  # the first of STAR's three columns counts both strands
        return 1
    if sum(top) <= len(cells) / 2:
        return None
    raise DataError(
        f"line {line} holds values where the header should be. Add a row of names on top or, if those "
        "numbers are names, write 'gene' or 'sample' in its first cell."
    )


def _is_number(cell: str) -> bool:
    return bool(cell.strip()) and parse_number(cell) is not None


def full_header(cells: list[str], rows: list[list[str]], line: int) -> list[str]:
    """R's write.table leaves out the corner cell."""
    header, widths = [tidy(cell) for cell in filled(cells)], [len(filled(row)) for row in rows]
    if not widths or max(widths) != len(header) + 1 or 2 * widths.count(max(widths)) <= len(widths):
        return header
    if len(cells) > len(header) and min(map(len, rows)) <= len(cells):
        return [*header, ""]
    first = [row[1] for row in rows if len(row) > 1]
    is_of_names = is_mostly_words(first) or _counts([row[0] for row in rows])  # after R's row numbers
    if meaning_of(header[0]) in NAMING and not is_of_names:
        raise DataError(
            f"line {line} has {count(len(header), 'cell')}, and the rows have {len(header) + 1}. Its first cell, "
            f"'{header[0]}', heads the ids, so a sample's name is missing. Add it."
        )
    return ["", *header]


def plan_columns(header: list[str], rows: list[list[str]], expected: Expected) -> Columns:
    """Judged on the first rows."""
    words: list[int] = []
    numbers: list[int] = []
    asked = {heading_key(name) for name in expected.annotations + expected.annotation_columns}
    for column, cells in enumerate(zip(*rows, strict=False) if rows else [("0",)] * len(header)):
        if column < len(header) and (header[column] or any(map(str.strip, cells))):
            is_numeric = all(cell.replace(".", "").lstrip("-").isdigit() for cell in (cells[0], cells[-1]))
            is_text = (not is_numeric and is_mostly_words(cells)) or (asked and heading_key(header[column]) in asked)
            (words if is_text else numbers).append(column)
    ids = [
        column
        for column in numbers[:3]
        if column < 3 and meaning_of(header[column]) in NAMING and column != numbers[-1]
    ]
    words, numbers = sorted(words + ids), [column for column in numbers if column not in ids]
    pipeline = recognise(header, set(words))
    if expected.id_column is not None:
        if (names := find_heading(header, expected.id_column)) is None:
            raise DataError(
                f"there is no column '{expected.id_column}' for --id-column. There are: {some(header, 12)}."
            )
    else:
        names = pipeline.id_column if pipeline else _name_column(header, rows, words, min(words + numbers, default=0))
    if pipeline:
        header = [pipeline.samples.get(place, heading) for place, heading in enumerate(header)]
        numbers = [column for column in pipeline.samples if heading_key(header[column]) not in asked]
        return Columns(
            header, names, [column for column in words if column not in (names, *numbers)], numbers, pipeline.name
        )
    # Numbers before the names only count or identify the rows.
    is_lead = [names is not None and column <= names and (not header[column] or names < 3) for column in numbers]
    texts = [*words, *(column for column, flag in zip(numbers, is_lead, strict=True) if flag and header[column])]
    values = [column for column, flag in zip(numbers, is_lead, strict=True) if not flag]
    return Columns(header, names, sorted(set(texts) - {names}), values)


def _name_column(header: list[str], rows: list[list[str]], words: list[int], first: int) -> int | None:
    """`None` where the table starts straight in with values."""
    if not rows:
        return first

    def cells(column: int) -> list[str]:
        return [row[column].strip() for row in rows]

    def are_whole(column: int) -> bool:
        return all(map(str.isdigit, cells(column))) and len(set(cells(column))) == len(rows)

    headed = [column for column in words if meaning_of(header[column]) in NAMING]
    plain = [
        column
        for column in words
        if meaning_of(header[column]) not in (Meaning.CLASS, Meaning.GENE_NOTE, Meaning.SAMPLE_NOTE)
    ]
    if first in words and not _counts(cells(first)):
        is_category = bool(headed) and len(set(cells(first))) <= len(rows) / 2
        return first if first in plain and not is_category else min(headed, default=None)
    is_headed = meaning_of(header[first]) in NAMING
    if _counts(cells(first)) and (second := first + 1) < len(header):
        others_are_whole = all(cell.strip().isdigit() for row in rows for cell in row[second + 1 : second + 4])
        if second in plain and len(set(cells(second))) > len(rows) / 2 and not is_headed:
            return second
        if not is_headed and are_whole(second) and (meaning_of(header[second]) in NAMING or not others_are_whole):
            return second
        return min(set(headed) - {first}, default=first)
    if is_headed or not header[first] or re.search(r"(?i)ids?$", header[first]):
        return first
    return min(headed, default=first if are_whole(first) else min(plain, default=None))


def _counts(cells: list[str]) -> bool:
    return len(cells) > 1 and any(
        [cell.strip() for cell in cells] == [str(n + start) for n in range(len(cells))] for start in (0, 1)
    )


def genes_are_rows(table: Labelled, expected: Expected) -> tuple[bool, str]:
    """And what shows it."""
    if expected.genes_in:
        return expected.genes_in == "rows", "--genes-in"
    for evidence, lean in _evidence(table, expected):
        if lean:
            return lean > 0, evidence
    rows, columns = table.values.shape
    raise DataError(
        f"nothing shows whether its {rows:,} rows or its {columns:,} columns are the genes. "
        "Say which with --genes-in rows or --genes-in columns."
    )


def _evidence(table: Labelled, expected: Expected) -> Iterator[tuple[str, float]]:
    """From the strongest. Each is above 0 for genes in rows, and below 0 for genes in columns."""
    rows, columns = table.values.shape
    down, across = (names[:: len(names) // 200 + 1] for names in (table.row_names or [""], table.column_names))

    def lean(test: Callable[[str], object], least: float = 0) -> float:
        """Above 0 if the rows' names pass more often than the columns' do."""
        gap = np.mean([bool(test(name)) for name in down]) - np.mean([bool(test(name)) for name in across])
        return float(gap) * bool(abs(gap) > least)

    yield "the ids of the genes expected", lean(expected.genes.__contains__) if expected.genes else 0
    samples = {sample_key(file_stem(name)) for name in expected.samples}
    yield "the sample sheet's names", -lean(lambda name: sample_key(file_stem(name)) in samples) if samples else 0
    yield "the number of labels", (columns == expected.sample_count) - (rows == expected.sample_count)
    asked = set(map(heading_key, expected.annotations)) if not samples else set()
    yield "the column asked for", -bool(asked & set(map(heading_key, table.text_columns)))
    yield "the form of the names", lean(_GENE_NAME.match, 0.5) - lean(_SAMPLE_NAME.match, 0.5)
    corner, notes = meaning_of(table.corner), set(map(meaning_of, table.text_columns))
    yield "the first heading", corner == Meaning.GENE_ID
    yield "a column of classes", -(Meaning.CLASS in notes)
    yield "a column of gene annotations", bool(notes & {Meaning.GENE_ID, Meaning.GENE_NOTE})
    yield "the shape", -(columns >= max(1000, 10 * rows))
    # Xena heads its column of genes `sample`, so there the values have the first word.
    levels = _level_lean(table.values)
    yield "the values, since genes differ in level", levels * (corner == Meaning.SAMPLE_ID or 200 <= columns >= rows)
    yield "the first heading", -(corner == Meaning.SAMPLE_ID)
    yield "the shape", rows > columns or columns < 200


def _level_lean(values: Floats) -> int:
    """1 if the rows differ in level and the columns hardly do, and -1 for the reverse."""
    some = values[:: len(values) // 300 + 1, :: values.shape[1] // 300 + 1]
    some = some[np.isfinite(some).all(axis=1)]
    if min(some.shape) < 4 or not (total := (some := np.arcsinh(some)).var()):
        return 0
    rows, columns = some.mean(axis=1).var() / total - 1 / some.shape[1], some.mean(axis=0).var() / total - 1 / len(some)
    return int(rows > max(0.3, 3 * columns)) - int(columns > max(0.3, 3 * rows))
