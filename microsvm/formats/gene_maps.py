"""Collapsing probes to genes, from a file that maps the one to the other."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from microsvm.engine.study import Genes, Study
from microsvm.errors import DataError
from microsvm.formats.names import heading_key
from microsvm.formats.sources import display_name
from microsvm.formats.text.sheets import read_sheet
from microsvm.remarks import log
from microsvm.wording import count, some

_NO_GENE = ("", "---", "NA", "null", "#N/A")


def read_probe_map(path: Any) -> dict[str, set[str]]:
    """Probes are the first column. Genes are the one headed `symbol` or the like, or else the second."""
    sheet = read_sheet(path)
    if len(sheet.header) < 2:
        raise DataError(f"{display_name(path)}: it needs two columns, the probe ids and their genes.")
    column = next((place for place, name in enumerate(sheet.header) if place and "symbol" in heading_key(name)), 1)
    genes: dict[str, set[str]] = defaultdict(set)
    for row in sheet.rows:
        genes[row[0]] |= {gene.strip() for gene in row[column].split("///")} - set(_NO_GENE)
    return genes


def collapse(expression: Study, genes_of: dict[str, set[str]], method: str) -> Study:
    """Each sample is collapsed on its own, so nothing passes between samples. A probe needs exactly one gene."""
    rows_of = defaultdict(list)
    for row, probe in enumerate(expression.genes.ids):
        if len(genes := genes_of.get(probe, set())) == 1:
            rows_of[min(genes)].append(row)
    if not rows_of:
        raise DataError(
            f"none of its ids ({some(expression.genes.ids, 3)}) is in the map's first column. Check the platform."
        )
    values = np.empty((len(rows_of), len(expression.samples)))
    for out, rows in zip(values, rows_of.values(), strict=True):
        probes = np.sort(expression.values[rows], axis=0)  # NaN sorts last
        observed = np.count_nonzero(~np.isnan(probes), axis=0)
        if method == "mean":
            out[:] = np.nansum(probes, axis=0) / np.where(observed, observed, np.nan)
        else:
            middle = [observed - 1] * 2 if method == "max" else [(observed - 1) // 2, observed // 2]
            out[:] = np.take_along_axis(probes, np.array(middle), axis=0).mean(axis=0)
    dropped = len(expression.genes) - sum(map(len, rows_of.values()))
    log.info(
        "Collapsed to %s by the %s; left out %s with no gene or several.",
        count(len(values), "gene"),
        method,
        count(dropped, "probe"),
    )
    descriptions = [" ".join(expression.genes.ids[row] for row in rows) for rows in rows_of.values()]
    return replace(expression, values=values, genes=Genes.of(list(rows_of), descriptions))
