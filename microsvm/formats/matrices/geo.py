"""GEO's files: series matrices, and the SOFT files of its curated data sets."""

from collections.abc import Iterator
from itertools import takewhile

from microsvm.engine.study import Study
from microsvm.errors import DataError
from microsvm.formats.matrices.matrix import matrix_study
from microsvm.formats.names import tidy
from microsvm.formats.text.lines import Line, Lines, filled, find_separator, split, whole_rows
from microsvm.formats.text.numbers import BodyPlan, read_body

GEO_START = ("!series_", "!sample_")
_END = "!series_matrix_table_end"


def read_series_matrix(lines: Lines) -> Study:
    top = takewhile(lambda line: not _starts(line, "!series_matrix_table_begin"), whole_rows(lines, "\t"))
    notes = [line for line in top if _starts(line, "!sample_")]
    separator = find_separator(lines.peek(10)) or "\t"
    header = [tidy(cell) for cell in filled(split(lines.take("its table").text, separator))]
    if any(_starts(line, _END) for line in lines.peek(1)):
        raise DataError(
            "its table is empty: GEO keeps the values of this series, as of most sequencing ones, in "
            "supplementary files. Give one of those instead."
        )
    body = read_body(_table(lines, separator, _END), BodyPlan(separator, header, [0], range(1, len(header))))
    annotations = _annotations([split(line.text, separator) for line in notes], len(header) - 1)
    return matrix_study("GEO series matrix", body.values, body.texts[0], header[1:], {}, annotations)


def read_soft(lines: Lines) -> Study:
    """A data set's subsets become sample annotations, one for each type of subset."""
    subsets: list[dict[str, str]] = []
    while not _starts(line := lines.take("a data set's table"), "!dataset_table_begin"):
        key, _, value = (part.strip() for part in line.text.partition("="))
        if _starts(line, "^series"):
            raise DataError("it is a GEO family SOFT file. Give the series matrix of that accession instead.")
        if _starts(line, "^subset"):
            subsets.append({})
        elif _starts(line, "!subset_") and subsets:
            subsets[-1][key.lower().removeprefix("!subset_")] = tidy(value)
    header = [tidy(cell) for cell in filled(split(lines.take("its header").text, "\t"))]
    columns = [place for place, heading in enumerate(header) if heading.startswith("GSM")]
    texts = [place for place in range(len(header)) if place not in columns]
    body = read_body(_table(lines, "\t", "!dataset_table_end"), BodyPlan("\t", header, texts, columns))
    samples = [header[place] for place in columns]
    annotations: dict[str, list[str]] = {}
    for subset in subsets:
        cells, members = (
            annotations.setdefault(subset.get("type", ""), [""] * len(samples)),
            subset.get("sample_id", "").split(","),
        )
        cells[:] = [
            subset.get("description", "") if name in members else cell
            for name, cell in zip(samples, cells, strict=True)
        ]
    notes = {header[place]: cells for place, cells in zip(texts[1:], body.texts[1:], strict=True)}
    return matrix_study("GEO data set (SOFT)", body.values, body.texts[0], samples, notes, annotations)


def is_platform(line: Line) -> bool:
    return _starts(line, "^platform") or _starts(line, "^annotation")


def _starts(line: Line, mark: str) -> bool:
    return line.text[:40].lstrip('"').lower().startswith(mark)


def _table(lines: Lines, separator: str, end: str) -> Iterator[Line]:
    for line in whole_rows(lines, separator):
        if _starts(line, end):
            return
        yield line
    lines.take(end)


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
            if value := tidy(value.rstrip('"') if value.count('"') == 1 else value):
                column = annotations.setdefault(tidy(key.lstrip('"')) + suffix, [""] * count)
                column[sample] = f"{column[sample]}; {value}" if column[sample] else value
    return annotations
