"""Tables of probes and their genes, as they are downloaded, and collapsing probes by one."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import Any

import numpy as np

from microsvm.engine.study import Genes, Origin, Study
from microsvm.errors import DataError, blame
from microsvm.formats.frames import FRAME, frame_rows, is_path
from microsvm.formats.headings import NAMING, meaning_of
from microsvm.formats.limits import MOST_GENES
from microsvm.formats.matrices.geo import is_platform
from microsvm.formats.matrices.matrix import NO_GENE, symbol_heading
from microsvm.formats.name_matching import GENE_KEYS, may_be_spellings
from microsvm.formats.names import heading_key, tidy, tidy_all
from microsvm.formats.sources import Source, open_source
from microsvm.formats.text.lines import (
    Lines,
    filled,
    find_separator,
    lines_of,
    skip_comments,
    skip_to_header,
    split,
    whole_rows,
)
from microsvm.formats.text.sheets import add_corner
from microsvm.remarks import log
from microsvm.wording import count, some

_ID_HEADING = re.compile(r".*(id|version|probe|probeset|probename|accession|acc)|affy.*|agilent.*|illumina.*")


@dataclass(frozen=True)
class GeneMap:
    origin: Origin
    column: str  # the heading of the genes' column
    genes: list[str]  # for each row; "" for none or several
    probes: list[list[str]]  # the columns that may hold the ids

    def symbols_of(self, ids: Sequence[str]) -> list[str]:
        """By the column that has most of the ids. A probe with several genes, in one row or in many, has none."""
        wanted = set(ids)
        probes = (
            self.probes[0]
            if len(self.probes) == 1
            else max(self.probes, key=lambda cells: len(wanted.intersection(cells)))
        )
        gene_of = dict(zip(probes, self.genes, strict=True))
        if len(gene_of) < len(probes):
            for probe, gene in zip(probes, self.genes, strict=True):
                gene_of[probe] = gene_of[probe] or gene
            for probe, gene in zip(probes, self.genes, strict=True):
                gene_of[probe] *= gene in ("", gene_of[probe])
        if wanted.isdisjoint(gene_of) and may_be_spellings(ids, gene_of):
            # The same ids in another spelling, such as without their versions, are alike in any few of them.
            tried = list(ids[:: len(ids) // 100 + 1])
            for key in GENE_KEYS[:1] + GENE_KEYS[-1:]:
                spelled = dict(zip(map(key, gene_of), gene_of.values(), strict=True))
                if sum(key(name) in spelled for name in tried) > len(tried) / 3:  # a few are so by chance
                    return [spelled.get(key(name), "") for name in ids]
        return [gene_of.get(name, "") for name in ids]


def read_gene_map(path: Any) -> GeneMap:
    if not is_path(path):
        with blame(FRAME):
            return _gene_map(frame_rows(path), Origin(FRAME, is_map=True))
    with open_source(os.fspath(path)) as source:
        return gene_map_from(source, lines_of(source))


def gene_map_from(source: Source, lines: Lines) -> GeneMap:
    if any(map(is_platform, lines.peek(10))):
        while not lines.take("its table").text.lower().startswith("!platform_table_begin"):
            pass
    skip_comments(lines)
    separator = find_separator(lines.peek()) or "\t"
    skip_to_header(lines, separator)
    texts = takewhile(lambda text: not text.startswith("!"), (line.text for line in whole_rows(lines, separator)))
    rows = [split(text, separator) for text in islice(texts, MOST_GENES)]
    add_corner(rows)
    return _gene_map(rows, Origin(source.name, source.checksum(), is_map=True))


def gene_column(header: Sequence[str]) -> int | None:
    keys = [heading_key(heading) for heading in header]
    place = symbol_heading(header)
    return (
        next((keys.index(key) for key in ("geneassignment", "gene", "genes") if key in keys[1:]), None)
        if place is None
        else place
    )


def _gene_map(rows: list[list[str]], origin: Origin) -> GeneMap:
    header = [tidy(cell) for cell in filled(rows[0])] if rows else []
    if len(header) < 2:
        raise DataError("it needs two columns, the probe ids and their genes.")
    place = gene_column(header)
    if place is None and len(header) > 2:
        raise DataError(
            f"none of its columns ({some(header, 12)}) is headed like one of genes. Head the right one 'symbol'."
        )
    is_headed = place is not None or meaning_of(header[0]) in NAMING
    place = 1 if place is None else place

    def column(number: int) -> list[str]:
        return tidy_all([row[number] if number < len(row) else "" for row in rows[is_headed:]])

    others = [number for number in range(len(header)) if number != place]
    probes = [number for number in others if number == others[0] or _ID_HEADING.fullmatch(heading_key(header[number]))]
    genes = [_one_gene(cell) if "//" in cell or cell.lower() in NO_GENE else cell for cell in column(place)]
    log.info("Read %s: genes are from the column '%s'.", origin.name, header[place] if is_headed else 2)
    return GeneMap(origin, header[place], genes, list(map(column, probes)))


def _one_gene(cell: str) -> str:
    """Affymetrix puts /// between genes, and in an assignment // between an accession, its gene and more."""
    fields = [part.split("//") for part in cell.split("///")]
    genes = {gene for parts in fields if (gene := parts[len(parts) > 1].strip()).lower() not in NO_GENE}
    return genes.pop() if len(genes) == 1 else ""


def with_symbols(genes: Genes, maps: Sequence[GeneMap]) -> Genes:
    """The map that knows most of the ids goes first, then the others, then what the file itself says."""
    columns = sorted((gene_map.symbols_of(genes.ids) for gene_map in maps), key=lambda cells: cells.count(""))
    columns = [cells for cells in [*columns, list(genes.symbols)] if any(cells)]
    if len(columns) < 2:
        return replace(genes, symbols=tuple(columns[0])) if columns else genes
    return replace(genes, symbols=tuple(next(filter(None, cells), "") for cells in zip(*columns, strict=True)))


def collapse(study: Study, gene_map: GeneMap, method: str) -> Study:
    """Each sample is collapsed on its own, so nothing passes between samples. A probe needs exactly one gene."""
    rows_of = defaultdict(list)
    for row, gene in enumerate(gene_map.symbols_of(study.genes.ids)):
        if gene:
            rows_of[gene].append(row)
    if not rows_of:
        raise DataError(
            f"none of its ids ({some(study.genes.ids, 3)}) has a gene in {gene_map.origin.name} "
            f"({some(gene_map.probes[0], 3)}). Check the platform."
        )
    values = np.empty((len(rows_of), len(study.samples)))
    for out, rows in zip(values, rows_of.values(), strict=True):
        probes = np.sort(study.values[rows], axis=0)  # NaN sorts last
        observed = np.count_nonzero(~np.isnan(probes), axis=0)
        if method == "mean":
            out[:] = np.nansum(probes, axis=0) / np.where(observed, observed, np.nan)
        else:
            middle = [observed - 1] * 2 if method == "max" else [(observed - 1) // 2, observed // 2]
            out[:] = np.take_along_axis(probes, np.array(middle), axis=0).mean(axis=0)
    log.info("Collapsed to %s by the %s.", count(len(values), "gene"), method)
    if dropped := len(study.genes) - sum(map(len, rows_of.values())):
        log.warning("Left out %s with no gene or several.", count(dropped, "probe"))
    descriptions = [" ".join(study.genes.ids[row] for row in rows) for rows in rows_of.values()]
    return replace(study, values=values, genes=Genes.of(list(rows_of), descriptions))
