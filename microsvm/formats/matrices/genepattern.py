"""The Broad Institute's text matrices: GCT 1.2 and 1.3, and RES."""

import re

from microsvm.engine.study import Study
from microsvm.errors import DataError
from microsvm.formats.limits import check_shape
from microsvm.formats.matrices.matrix import matrix_study
from microsvm.formats.names import tidy
from microsvm.formats.text.lines import Lines, filled, find_separator, split, whole_rows
from microsvm.formats.text.numbers import BodyPlan, read_body
from microsvm.runtime.memory import require_memory

GCT_START = re.compile(r'\s*"?#\s*(1[.,]\d)"?[\s,;|"]*')
RES_START = re.compile(r'(?i)"?description"?([\t,;])"?accession"?\1[^\t,;]+\1(\1[^\t,;]+\1|\1?[^\t,;]*$)')


def read_gct(lines: Lines) -> Study:
    version = re.sub(r"\D", "", lines.take("its version").text)
    if version not in ("12", "13"):
        raise DataError(f"GCT {'.'.join(version)} is not a version that microsvm reads. Save it as GCT 1.2 or 1.3.")
    line = lines.take("its dimensions")
    sizes = re.findall(r'[^\s,;|"]+', line.text)
    if len(sizes) not in (2, 4) or not all(re.fullmatch(r"[0-9]{1,18}", size) for size in sizes):
        raise DataError(f"line {line.number} should give the numbers of genes and samples, such as '7129<tab>38'.")
    genes, samples, gene_notes, sample_notes = [*map(int, sizes), int(version == "12"), 0][:4]
    check_shape(genes, samples)
    require_memory(16 * genes * samples, f"reading {genes:,} genes x {samples:,} samples")

    separator = find_separator(lines.peek(10)) or "\t"
    header = [tidy(cell) for cell in filled(split(lines.take("its header").text, separator))]
    lead = 1 + gene_notes
    if len(header) != lead + samples:
        raise DataError(
            f"line {line.number} promises {samples:,} samples, but the header names {max(len(header) - lead, 0):,} "
            f"after its first {lead} columns. Correct the dimensions, or restore the lost columns."
        )
    annotations = {}
    for _ in range(sample_notes):
        cells = [*map(tidy, split(lines.take("its sample annotations").text, separator)), *[""] * len(header)]
        annotations[cells[0]] = ["" if cell == "-666" else cell for cell in cells[lead : len(header)]]
    body = read_body(whole_rows(lines, separator), BodyPlan(separator, header, range(lead), range(lead, len(header))))
    _check_count(line.number, genes, len(body.values))
    notes = dict(zip(header[1:], body.texts[1:], strict=False))
    return matrix_study(f"GCT {'.'.join(version)}", body.values, body.texts[0], header[lead:], notes, annotations)


def read_res(lines: Lines) -> Study:
    """Each sample has a column of values and one of present/absent calls, which are not used."""
    first = lines.take("its header")
    separator = find_separator([first]) or "\t"
    header = [tidy(cell) for cell in filled(split(first.text, separator))]
    if any(header[3::2]):
        raise DataError(f"line {first.number}: in a RES header, each sample name is followed by an empty cell.")
    # The line of scan notes between the header and the count may be blank, and so already gone.
    for _ in range(2):
        line = lines.take("its number of genes")
        if count := re.fullmatch(r"\s*([0-9]{1,18})[\s,;]*", line.text):
            break
    else:
        raise DataError(f"line {line.number} should give the number of genes, as the third line of a RES file does.")
    columns = range(2, len(header), 2)
    check_shape(int(count[1]), len(columns))
    body = read_body(whole_rows(lines, separator), BodyPlan(separator, [*header, ""], (1, 0), columns))
    _check_count(line.number, int(count[1]), len(body.values))
    return matrix_study("RES", body.values, body.texts[0], header[2::2], {"Description": body.texts[1]})


def _check_count(line: int, promised: int, found: int) -> None:
    if promised != found:
        raise DataError(
            f"line {line} promises {promised:,} genes, but the table has {found:,}. If the file was cut short, "
            "copy it again; if rows were edited, correct that number."
        )
