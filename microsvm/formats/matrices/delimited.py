"""A matrix as a plain table (CSV, TSV, a worksheet), with genes in rows or in columns, and any annotations."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from microsvm.engine.study import Study
from microsvm.errors import DataError
from microsvm.formats.matrices.matrix import Expected, describe_genes, matrix_study
from microsvm.formats.names import MISSING, heading_key, r_spelling, sample_key, tidy
from microsvm.formats.text.lines import Line, Lines, filled, find_separator, skip_to_header, split, whole_rows
from microsvm.formats.text.numbers import Layout, is_mostly_words, parse_number, read_body
from microsvm.remarks import log
from microsvm.wording import some

_GENE_HEADING = re.compile(r"(gene|probe|feature|symbol|idref|transcript|ensembl|entrez|mirna|protein)")
_ID_HEADING = re.compile(r"id|name|(gene|probe(set)?|feature|sample|patient)(s|ids?|names?)?|idref")
_SAMPLE_HEADING = re.compile(r"(sample|patient|subject|array|specimen|barcode)")
# Headings that mark an annotation even where its cells are numbers.
GENE_ANNOTATIONS = re.compile(
    r"description|(gene)?(symbol|title|name)|entrez(gene)?(id)?|geneid|locuslink|chr(om(osome)?)?|"
    r"start|end|stop|position|strand|(gene)?length|gweight|total|sum|mean|average"
)
CLASS_HEADINGS = re.compile(r"(class(es)?|labels?|target|diagnosis|phenotype|outcome|subtype|group|condition|type)")
_SAMPLE_ANNOTATIONS = re.compile(
    CLASS_HEADINGS.pattern + r"|batch|status|response|age|sex|gender|stage|grade|patient(id)?|eweight|"
    r"(grand)?total|sum|mean|average"
)
_KINDS = {"\t": "TSV", ",": "CSV"}


def read_delimited(lines: Lines, expected: Expected) -> Study:
    separator = find_separator(lines.peek())
    if separator is None:
        raise DataError("it is not a table of genes and samples: no tab, comma or semicolon separates its cells.")
    skip_to_header(lines, separator)
    first = next(whole_rows(lines, separator))
    rows = [split(line.text, separator) for line in lines.peek()]
    header = _full_header(first, separator, rows)
    rows = [row for row in rows if len(row) >= len(header)] or [[*row, *[""] * len(header)] for row in rows]
    layout, has_names = _layout(separator, header, [row for row in rows if not _is_note(row)] or rows)
    wanted = {heading_key(name) for name in expected.annotations}

    row_notes: dict[str, list[str]] = {}
    body = read_body(_without_notes(lines, layout, wanted, row_notes), layout)
    names = body.texts[0] if has_names else None
    column_notes = {
        header[column]: cells
        for column, cells in zip(layout.text_columns, body.texts, strict=True)
        if header[column] and cells is not names
    }
    _check_notes(column_notes, body.texts[0] if names else [], expected)
    row_names = names or [str(row) for row in range(1, len(body.values) + 1)]
    column_names = [header[column] for column in layout.value_columns]
    corner = heading_key(header[layout.text_columns[0]]) if names else ""
    kind = _KINDS.get(separator, "table")
    if _genes_are_rows(row_names, column_names, corner, list(column_notes), expected):
        if not names:
            raise DataError(
                "its rows have no gene ids. Put them in the first column or, "
                "if the rows are samples, give --genes-in columns."
            )
        descriptions = describe_genes(column_notes, len(row_names))
        table = matrix_study(kind, body.values, row_names, column_names, descriptions, row_notes)
        noted = list(column_notes)
    else:
        descriptions = describe_genes(row_notes, len(column_names))
        table = matrix_study(
            f"{kind}, genes in columns", body.values.T, column_names, row_names, descriptions, column_notes
        )
        noted = list(row_notes)
    return _without_numeric_notes(table, wanted, noted)


def _full_header(line: Line, separator: str, rows: list[list[str]]) -> list[str]:
    cells = split(line.text, separator)
    header = [tidy(cell) for cell in filled(cells)]
    # R's write.table leaves out the corner cell.
    widths = [len(filled(row)) for row in rows]
    if widths and max(widths) == len(header) + 1 and 2 * widths.count(max(widths)) > len(widths):
        header = ["", *header] if len(cells) == len(header) or min(map(len, rows)) > len(cells) else [*header, ""]
    corner = heading_key("".join(header[:1]))
    is_heading = not corner or (
        not corner[-1].isdigit() and any(kind.match(corner) for kind in (_ID_HEADING, _GENE_HEADING, _SAMPLE_HEADING))
    )
    if not is_heading and sum(bool(cell) and parse_number(cell) is not None for cell in header[1:]) > len(header) / 2:
        raise DataError(
            f"line {line.number} holds values where the header should be. Add a row of names on top or, if those "
            "numbers are names, write 'gene' or 'sample' in its first cell."
        )
    return header


def _check_notes(columns: dict[str, list[str]], rows: list[str], expected: Expected) -> None:
    """A column that only starts with words, or that the labels name, is a sample with stray words in it."""
    for heading, cells in columns.items():
        key = heading_key(heading)
        is_annotation = any(kind.fullmatch(key) for kind in (GENE_ANNOTATIONS, _ID_HEADING, _SAMPLE_ANNOTATIONS))
        if is_annotation or heading in expected.annotations:
            continue
        is_sample = heading in expected.samples and not expected.samples & set(rows[:50])
        if is_sample or not is_mostly_words(cells[:: len(cells) // 500 + 1]):
            for row, cell in enumerate(cells):
                if parse_number(cell) is None:
                    raise DataError(
                        f"row '{rows[row] if rows else row + 1}', column '{heading}': '{cell[:40]}' is not a finite "
                        "number. Correct it, or write NA if it is missing."
                    )


def _is_note(row: list[str]) -> bool:
    """A row of words where the numbers should be, such as one of classes."""
    return len(row) > 2 and all(is_mostly_words([cell]) for cell in row[1:] if cell.strip().lower() not in MISSING)


def _layout(separator: str, header: list[str], rows: list[list[str]]) -> tuple[Layout, bool]:
    """Which columns hold text and which numbers, judged on the first rows; and whether one names the rows."""
    words: list[int] = []
    values: list[int] = []
    for column, cells in enumerate(zip(*rows, strict=False) if rows else [("0",)] * len(header)):
        if column >= len(header) or (not header[column] and not any(map(str.strip, cells))):
            continue
        is_numeric = all(cell.replace(".", "").lstrip("-").isdigit() for cell in (cells[0], cells[-1]))
        is_text = not is_numeric and (is_mostly_words(cells) or GENE_ANNOTATIONS.fullmatch(heading_key(header[column])))
        is_text = is_text or _ID_HEADING.fullmatch(heading_key(header[column]))
        (words if is_text else values).append(column)
    names = _name_column(header, rows, words, min(words + values, default=0))
    # Any unnamed column of numbers before the names only counts the rows.
    values = [column for column in values if column != names and (header[column] or names is None or column > names)]
    texts = [column for column in words if column != names]
    return Layout(separator, header, texts if names is None else [names, *texts], values), names is not None


def _name_column(header: list[str], rows: list[list[str]], words: list[int], first: int) -> int | None:
    """The column that names the rows; `None` where the table starts straight in with values."""
    keys = {column: heading_key(header[column]) for column in sorted({first, *words}) if column < len(header)}
    naming = [column for column, key in keys.items() if key in ("id", "name") or _GENE_HEADING.match(key)]
    naming += [column for column, key in keys.items() if _SAMPLE_HEADING.match(key) and column in words]
    cells = [row[first].strip() for row in rows]
    if first in words:
        is_note = keys[first] == "description" or CLASS_HEADINGS.fullmatch(keys[first])
        return min(naming, default=None) if is_note else first
    is_distinct = all(re.fullmatch(r"\d+", cell) for cell in cells) and len(set(cells)) == len(cells)
    is_counter = cells in ([str(row + start) for row in range(len(cells))] for start in (0, 1))
    named = [column for column in naming if column in words]
    if named and (is_counter or first not in naming):
        return min(named)
    if (
        is_distinct
        or not keys.get(first)
        or re.fullmatch(r"id|name|[a-z]+(id|ids|ref)|genes?|probes?|samples?", keys[first])
    ):
        return first
    return next((column for column in words if not CLASS_HEADINGS.fullmatch(keys[column])), None)


def _without_notes(lines: Lines, layout: Layout, wanted: set[str], notes: dict[str, list[str]]) -> Iterator[Line]:
    """Take out the rows of words at the top, and any further down that is named like an annotation."""
    at_top = True
    for line in lines:
        if at_top or line.text[-1:].isalpha():
            cells = split(line.text, layout.separator)
            name = (
                tidy(cells[layout.text_columns[0]])
                if layout.text_columns and len(cells) >= len(layout.header)
                else None
            )
            if name is not None and (
                at_top or heading_key(name) in wanted or _SAMPLE_ANNOTATIONS.fullmatch(heading_key(name))
            ):
                values = [tidy(cells[column]) for column in layout.value_columns]
                if _is_note(["", *values]) and is_mostly_words(values):
                    notes[name or f"line {line.number}"] = values
                    continue
            at_top = False
        yield line


def _genes_are_rows(rows: list[str], columns: list[str], corner: str, notes: list[str], expected: Expected) -> bool:
    if expected.genes_in:
        return expected.genes_in == "rows"

    def share(names: list[str], known: frozenset[str], key: Callable[[str], str]) -> float:
        tried = names[:: len(names) // 200 + 1]
        return sum(name in known or key(name) in known for name in tried) / len(tried) if known else 0

    samples = frozenset(map(sample_key, expected.samples))
    wanted = set(map(heading_key, expected.annotations)) if not samples else set()
    # Each piece of evidence is above 0 for genes in rows, below 0 for genes in columns. The first that speaks decides.
    for evidence in (
        share(rows, expected.genes, r_spelling) - share(columns, expected.genes, r_spelling),
        share(columns, samples, sample_key) - share(rows, samples, sample_key),
        (len(columns) == expected.sample_count) - (len(rows) == expected.sample_count),
        bool(_GENE_HEADING.match(corner)) - bool(_SAMPLE_HEADING.match(corner)),
        -any(key in wanted or CLASS_HEADINGS.fullmatch(key) for key in map(heading_key, notes)),
        -bool(wanted and wanted & set(map(heading_key, columns))),
        any(GENE_ANNOTATIONS.fullmatch(heading_key(note)) for note in notes),
        -(len(columns) >= max(1000, 10 * len(rows))),
        len(rows) > len(columns) or (len(columns) < 200 and len(rows) != expected.sample_count),
    ):
        if evidence:
            return evidence > 0
    raise DataError(
        f"nothing shows whether its {len(rows):,} rows or its {len(columns):,} columns are the genes. "
        "Say which with --genes-in rows or --genes-in columns."
    )


def _without_numeric_notes(table: Study, wanted: set[str], noted: list[str]) -> Study:
    """A class coded 0 and 1 must not be learned from as a gene, nor an Entrez id counted as a sample."""
    notes = dict(table.samples.annotations)
    genes = np.ones(len(table.genes), dtype=bool)
    for row, name in enumerate(table.genes.ids):
        could_be_word = not name[-1:].isdigit() and not name.endswith("_at")
        if (could_be_word or wanted) and ((key := heading_key(name)) in wanted or _SAMPLE_ANNOTATIONS.fullmatch(key)):
            notes[name] = ["" if np.isnan(value) else f"{value:.15g}" for value in table.values[row]]
            genes[row] = False
    samples = np.array([not GENE_ANNOTATIONS.fullmatch(heading_key(name)) for name in table.samples.names])
    noted = [*noted, *notes, *(name for name, kept in zip(table.samples.names, samples, strict=True) if not kept)]
    if noted:
        log.info("Read as annotations, not as expression: %s", some(noted, 12))
    if genes.all() and samples.all():
        return table
    table = replace(table, samples=replace(table.samples, annotations=notes))
    return table.with_genes(np.flatnonzero(genes)).with_samples(np.flatnonzero(samples))
