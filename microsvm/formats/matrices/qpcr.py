"""qPCR tables: a cycle threshold for each gene and sample, as a matrix or with a row for each well."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from microsvm.engine.arrays import codes_of
from microsvm.engine.study import Study
from microsvm.errors import DataError
from microsvm.formats.matrices.matrix import matrix_study
from microsvm.formats.names import heading_key, tidy
from microsvm.formats.text.lines import SEPARATORS, Lines, split
from microsvm.formats.text.numbers import UNDETERMINED, parse_number
from microsvm.remarks import log
from microsvm.wording import count, some

NEVER = 999  # stands for a well that never crossed the threshold, as it does in Fluidigm's files
LAST_CYCLE = 60
# Raw cycles all lie above the first, and some above the second. A sample with none under the third has no template.
FIRST_CYCLE, USUAL_CYCLE, BLANK_CYCLE = 5, 20, 35
_HEADINGS = (
    re.compile(r"sample(name|id)?"),
    re.compile(r"(target|detector|gene|assay)(name)?"),
    re.compile("c[tqp\N{CYRILLIC SMALL LETTER TE}](value|mean)?"),
)


def with_numbers(lines: Lines) -> Lines:
    return lines.changed(lambda text: UNDETERMINED.sub(str(NEVER), text))


def read_wells(lines: Lines) -> Study | None:
    """`None` if it is a matrix."""
    for place, line in enumerate(lines.peek(100)):
        for separator in SEPARATORS[:3]:
            if columns := well_columns(split(line.text, separator)):
                lines.skip(place + 1)
                rows = [(f"line {line.number}", split(line.text, separator)) for line in lines]
                return wells_study([(at, *(row[n] for n in columns)) for at, row in rows if len(row) > max(columns)])
    return None


def well_columns(header: Sequence[str]) -> list[int] | None:
    """Of the sample, the gene and the cycle, and then of any mark to omit the well."""
    keys = list(map(heading_key, header[:100]))
    columns = [next((n for n, key in enumerate(keys) if heading.fullmatch(key)), -1) for heading in _HEADINGS]
    return None if -1 in columns else columns + [n for n, key in enumerate(keys) if key in ("omit", "omitted")]


def wells_study(wells: Sequence[Sequence[str]]) -> Study:
    """Each well is its place and its `well_columns`. A gene gets a row for each of its replicates."""
    cycles: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    column_of: dict[str, int] = {}
    omitted = 0
    for place, sample, gene, cell, *marks in wells:
        if is_omitted := any(tidy(mark).lower() in ("true", "yes", "1") for mark in marks):
            omitted += 1
        if (cycle := np.nan if is_omitted else parse_number(cell.replace(",", "."))) is None:
            raise DataError(f"{place}: '{tidy(cell)[:40]}' is no cycle. Correct it, or write NA if it is missing.")
        if tidy(sample) and tidy(gene):
            cycles[tidy(gene)][tidy(sample)].append(cycle)
            column_of.setdefault(tidy(sample), len(column_of))
    if omitted:
        log.warning("Left out %s marked to be omitted.", count(omitted, "well"))
    genes, parts = [], [np.empty((0, len(column_of)))]
    for gene, by_sample in cycles.items():
        parts.append(np.full((max(map(len, by_sample.values())), len(column_of)), np.nan))
        genes += [gene] * len(parts[-1])
        for sample, found in by_sample.items():
            parts[-1][: len(found), column_of[sample]] = found
    return matrix_study("qPCR wells", np.vstack(parts), genes, list(column_of))


def as_expression(study: Study) -> Study:
    """On a log scale on which more is higher, and 0 is undetermined."""
    cycles = study.values
    if (wrong := (np.abs(cycles) > LAST_CYCLE) & (cycles != NEVER)).any():
        gene, sample = np.argwhere(wrong)[0]
        raise DataError(
            f"gene '{study.genes.ids[gene]}', sample '{study.samples.names[sample]}': {cycles[gene, sample]:g} is no "
            "qPCR cycle. For counts or intensities, leave out --ct."
        )
    # Some instruments write 0 or -1 for a well that never crossed. Delta Ct has such values too, but no raw cycles.
    is_mark = (cycles == 0) | (cycles == -1)
    first = np.where(is_mark | np.isnan(cycles), NEVER, cycles).min(axis=0)
    is_raw = (first > FIRST_CYCLE) & (np.fmax.reduce(np.where(cycles == NEVER, 0, cycles), axis=0) > USUAL_CYCLE)
    study = _averaged(replace(study, values=np.where(is_mark & is_raw, NEVER, cycles)))
    if names := study.samples.named(is_blank := first > BLANK_CYCLE):
        log.warning("Nothing crossed by cycle %d in %s, as in a well of water.", BLANK_CYCLE, some(names))
    return replace(study, values=np.where(is_blank, np.nan, LAST_CYCLE - np.minimum(study.values, LAST_CYCLE)))


def _averaged(study: Study) -> Study:
    """Over a gene's replicates, without those that never crossed if any did."""
    numbers = codes_of(study.genes.ids)
    firsts = np.unique(numbers, return_index=True)[1]
    sums, crossed, measured = np.zeros((3, len(firsts), len(study.samples)))
    np.add.at(sums, numbers, np.where(study.values < NEVER, study.values, 0))
    np.add.at(crossed, numbers, study.values < NEVER)
    np.add.at(measured, numbers, study.values <= NEVER)
    means = np.select([crossed > 0, measured > 0], [sums / np.maximum(crossed, 1), NEVER], np.nan)
    study = study.with_genes(firsts, means)
    return replace(study, genes=replace(study.genes, anchors=("",) * len(firsts)))
