"""qPCR tables: a cycle threshold for each gene and sample, as a matrix or with a row for each well."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from microsvm.engine.study import Study
from microsvm.errors import DataError
from microsvm.formats.matrices.matrix import matrix_study
from microsvm.formats.names import heading_key, tidy
from microsvm.formats.text.lines import SEPARATORS, Lines, split
from microsvm.formats.text.numbers import UNDETERMINED, parse_number

NEVER = 999  # stands for a well that never crossed the threshold, as it does in Fluidigm's files
LAST_CYCLE = 60
_HEADINGS = (
    re.compile(r"sample(name|id)?"),
    re.compile(r"(target|detector|gene|assay)(name)?"),
    re.compile("c[tqp\N{CYRILLIC SMALL LETTER TE}](value|mean)?"),
)


def with_numbers(lines: Lines) -> Lines:
    return lines.changed(lambda text: UNDETERMINED.sub(str(NEVER), text))


def read_wells(lines: Lines) -> Study | None:
    """`None` if it is a matrix. Replicate wells are averaged, without those that never crossed if any did."""
    for place, line in enumerate(lines.peek(100)):
        for separator in SEPARATORS[:3]:
            if columns := well_columns(split(line.text, separator)):
                lines.skip(place + 1)
                rows = [(f"line {line.number}", split(line.text, separator)) for line in lines]
                return wells_study([(at, *(row[n] for n in columns)) for at, row in rows if len(row) > max(columns)])
    return None


def well_columns(header: Sequence[str]) -> list[int] | None:
    keys = list(map(heading_key, header[:100]))
    columns = [next((n for n, key in enumerate(keys) if heading.fullmatch(key)), -1) for heading in _HEADINGS]
    return None if -1 in columns else columns


def wells_study(wells: Sequence[Sequence[str]]) -> Study:
    """Each well is its place, its sample, its gene and its cycle."""
    cycles: dict[tuple[str, str], list[float]] = defaultdict(list)
    for place, sample, gene, cell in wells:
        if (cycle := parse_number(cell.replace(",", "."))) is None:
            raise DataError(f"{place}: '{tidy(cell)[:40]}' is no cycle. Correct it, or write NA if it is missing.")
        if tidy(sample) and tidy(gene):
            cycles[tidy(gene), tidy(sample)] += [cycle] * (not np.isnan(cycle))
    genes, samples = ({name: n for n, name in enumerate(dict.fromkeys(key[side] for key in cycles))} for side in (0, 1))
    values = np.full((len(genes), len(samples)), np.nan)
    for (gene, sample), found in cycles.items():
        values[genes[gene], samples[sample]] = np.mean([c for c in found if c < NEVER] or found or np.nan)
    return matrix_study("qPCR wells", values, list(genes), list(samples))


def as_expression(study: Study) -> Study:
    """On a log scale on which more is higher, and 0 is undetermined."""
    cycles = study.values
    if (wrong := (np.abs(cycles) > LAST_CYCLE) & (cycles != NEVER)).any():
        gene, sample = np.argwhere(wrong)[0]
        raise DataError(
            f"gene '{study.genes.ids[gene]}', sample '{study.samples.names[sample]}': {cycles[gene, sample]:g} is no "
            "qPCR cycle. For counts or intensities, leave out --ct."
        )
    return replace(study, values=LAST_CYCLE - np.minimum(cycles, LAST_CYCLE))
