"""GEO series matrix files."""

from collections.abc import Iterator

from microsvm.engine.study import Study
from microsvm.errors import DataError
from microsvm.formats.matrices.matrix import matrix_study
from microsvm.formats.names import tidy
from microsvm.formats.text.lines import Line, Lines, filled, find_separator, split
from microsvm.formats.text.numbers import Layout, read_body

GEO_START = ("!series_", "!sample_")
_END = "!series_matrix_table_end"


def read_series_matrix(lines: Lines) -> Study:
    notes = []
    while not _starts(line := lines.take("its table"), "!series_matrix_table_begin"):
        if _starts(line, "!sample_"):
            notes.append(line)
    separator = find_separator(lines.peek(10)) or "\t"
    header = [tidy(cell) for cell in filled(split(lines.take("its header").text, separator))]
    if any(_starts(line, _END) for line in lines.peek(1)):
        raise DataError(
            "its table is empty: GEO keeps the values of this series, as of most sequencing ones, in "
            "supplementary files. Give one of those instead."
        )
    body = read_body(_table(lines), Layout(separator, header, [0], range(1, len(header))))
    annotations = _annotations([split(line.text, separator) for line in notes], len(header) - 1)
    return matrix_study("GEO series matrix", body.values, body.texts[0], header[1:], (), annotations)


def _starts(line: Line, mark: str) -> bool:
    return line.text[:40].lstrip('"').lower().startswith(mark)


def _table(lines: Lines) -> Iterator[Line]:
    while not _starts(line := lines.take(_END), _END):
        yield line


def _annotations(rows: list[list[str]], count: int) -> dict[str, list[str]]:
    """A characteristic is `key: value`, and a key may sit on different lines for different samples."""
    annotations: dict[str, list[str]] = {}
    for heading, *cells in rows:
        name = tidy(heading)[len("!Sample_") :]
        if not name.startswith(("characteristics", "title", "source_name", "description")):
            continue
        suffix = " (ch2)" if name.endswith("ch2") and name.startswith("characteristics") else ""
        for sample, cell in enumerate(cells[:count]):
            key, colon, value = cell.partition(":")
            if not (colon and name.startswith("characteristics")):
                key, value = name, cell
            if value := tidy(value):
                column = annotations.setdefault(tidy(key) + suffix, [""] * count)
                column[sample] = f"{column[sample]}; {value}" if column[sample] else value
    return annotations
