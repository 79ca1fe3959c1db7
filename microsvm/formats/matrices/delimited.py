"""A matrix as a plain table (CSV, TSV, a worksheet), with genes in rows or in columns, and any annotations."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from microsvm.engine.study import Study
from microsvm.errors import DataError
from microsvm.formats.headings import meaning_of
from microsvm.formats.matrices.layout import (
    Columns,
    Labelled,
    column_without_header,
    full_header,
    genes_are_rows,
    plan_columns,
)
from microsvm.formats.matrices.matrix import Expected, matrix_study
from microsvm.formats.matrices.strays import without_stray_genes, without_stray_samples
from microsvm.formats.names import MISSING, heading_key, tidy
from microsvm.formats.text.lines import (
    Line,
    Lines,
    filled,
    find_separator,
    skip_comments,
    skip_to_header,
    split,
    whole_rows,
)
from microsvm.formats.text.numbers import BodyPlan, is_mostly_words, parse_number, read_body
from microsvm.formats.text.sheets import find_heading
from microsvm.remarks import log
from microsvm.wording import some

_KINDS = {"\t": "TSV", ",": "CSV"}


def read_delimited(lines: Lines, expected: Expected) -> Study:
    skip_comments(lines)
    separator = find_separator(lines.peek())
    if separator is None:
        raise DataError("it is not a table of genes and samples: no tab, comma or semicolon separates its cells.")
    skip_to_header(lines, separator)
    first, second = (ahead := lines.peek(2))[0], ahead[-1]
    cells, below = ([tidy(cell) for cell in filled(split(line.text, separator))] for line in (first, second))
    counted = column_without_header(cells, below, first.number)
    is_headed = counted is None
    top = next(whole_rows(lines, separator)) if is_headed else first
    rows = [split(line.text, separator) for line in lines.peek()]
    header = full_header(split(top.text, separator), rows, top.number) if is_headed else ["gene", ""]
    rows = [row for row in rows if len(row) >= len(header)] or [[*row, *[""] * len(header)] for row in rows]
    if counted is None:
        columns = plan_columns(header, [row for row in rows if not _is_words(row[1:])] or rows, expected)
    else:
        columns = Columns(["gene"] + [""] * (len(cells) - 1), 0, [], [counted], "one sample without a header")
    texts = columns.texts if columns.names is None else [columns.names, *columns.texts]
    start = min((line.number for line in lines.peek(1)), default=0)
    text_rows: dict[str, list[str]] = {}
    plan = BodyPlan(separator, columns.header, texts, columns.values)
    body = read_body(_without_words(whole_rows(lines, separator), plan, text_rows), plan, lenient=True)
    notes = dict(zip(texts, body.texts, strict=True))
    table = Labelled(
        body.values,
        "" if columns.names is None else columns.header[columns.names],
        None if columns.names is None else notes.pop(columns.names),
        [columns.header[column] for column in columns.values],
        {columns.header[column]: cells for column, cells in notes.items() if columns.header[column]},
        text_rows,
    )
    if columns.program:
        expected = replace(expected, genes_in="rows")
    else:
        check_text_columns(table, expected)
    study = oriented(table, columns.program or _KINDS.get(separator, "table"), expected, body.spoiled)
    places = {"first_row": start, "id_place": columns.names, "value_place": columns.values[0]}
    study = study.with_layout(separator=separator, header_line=top.number if is_headed else None)
    return study.with_layout(**places) if len(columns.values) == 1 else study


def oriented(table: Labelled, kind: str, expected: Expected, spoiled: Mapping[tuple[int, int], str]) -> Study:
    """`spoiled` has a message for each cell that is no number. Those are infinite, and count only if they are used."""
    are_rows, evidence = genes_are_rows(table, expected)
    if are_rows and not table.row_names:
        raise DataError(
            "its rows have no gene ids. Put them in the first column, name their column with --id-column or, "
            "if the rows are samples, give --genes-in columns."
        )
    if absent := [
        name
        for name in expected.annotation_columns
        if find_heading([*table.text_columns, *table.text_rows, *(table.row_names or ())], name) is None
    ]:
        log.warning("--annotation-columns names %s, which the table does not have.", some(absent))
    row_names = table.row_names or [str(row) for row in range(1, len(table.values) + 1)]
    sides = [(row_names, table.text_columns), (table.column_names, table.text_rows)]
    (genes, gene_notes), (samples, sample_notes) = sides if are_rows else sides[::-1]
    if notes := [*table.text_columns, *table.text_rows]:
        log.info("Read as annotations, not as expression: %s", some(notes, 12))
    if (
        len(genes) > 2
        and genes[:60] in ([str(n + start) for n in range(min(60, len(genes)))] for start in (0, 1))
        and not table.corner
    ):
        log.warning(
            "The genes have only row numbers for ids, so other files will be matched by position. See --id-column."
        )
    layout = {
        "genes_in": "rows" if are_rows else "columns",
        "shown_by": evidence,
        "id_column": table.corner,
        "annotations": notes,
    }
    values = table.values if are_rows else table.values.T
    study = matrix_study(
        kind + ", genes in columns" * (not are_rows), values, genes, samples, gene_notes, sample_notes, **layout
    )
    study = without_stray_genes(without_stray_samples(study, expected) if are_rows else study, expected)
    used_rows, used_columns = map(
        set, (study.genes.ids, study.samples.names)[:: 1 if are_rows else -1] if spoiled else ((), ())
    )
    for (row, column), message in spoiled.items():
        if row_names[row] in used_rows and row_names[row] and table.column_names[column] in used_columns:
            raise DataError(message)
    return study


def check_text_columns(table: Labelled, expected: Expected) -> None:
    """A column that only starts with words, or that the labels name, is a sample with stray words in it."""
    rows = table.row_names or []
    asked = set(map(heading_key, expected.annotations + expected.annotation_columns))
    for heading, cells in table.text_columns.items():
        is_sample = heading in expected.samples and not expected.samples & set(rows[:50])
        if heading_key(heading) in asked or (meaning_of(heading) and not is_sample):
            continue
        if is_sample or not is_mostly_words(cells[:: len(cells) // 500 + 1]):
            for row, cell in enumerate(cells):
                if parse_number(cell) is None:
                    raise DataError(
                        f"row '{rows[row] if rows else row + 1}', column '{heading}': '{cell[:40]}' is not a finite "
                        "number. Correct it, or write NA if it is missing. If the column is no sample, name it in "
                        "--annotation-columns."
                    )


def _is_words(cells: list[str]) -> bool:
    """Words where the numbers should be, such as classes."""
    return len(cells) > 1 and all(is_mostly_words([cell]) for cell in cells if cell.strip().lower() not in MISSING)


def _starts_with_number(cells: list[str], plan: BodyPlan) -> bool:
    return any(cells[column].replace(".", "", 1).isdecimal() for column in plan.value_columns[:3])


def _without_words(lines: Iterator[Line], plan: BodyPlan, notes: dict[str, list[str]]) -> Iterator[Line]:
    """Take out the rows of words at the top, and any further down that is headed like an annotation."""
    at_top = True
    for line in lines:
        if (at_top or line.text.rstrip('"')[-1:].isalpha()) and plan.text_columns:
            cells = split(line.text, plan.separator)
            name = tidy(cells[plan.text_columns[0]]) if len(cells) >= len(plan.header) else None
            if name is not None and (at_top or not name[-1:].isdigit()) and not _starts_with_number(cells, plan):
                values = [tidy(cells[column]) for column in plan.value_columns]
                if _is_words(values) and is_mostly_words(values) and (at_top or not name.isupper() or meaning_of(name)):
                    notes[name or f"line {line.number}"] = values
                    continue
            at_top = False
        yield line
