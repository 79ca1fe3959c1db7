"""What the readers of matrices share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from microsvm.engine.arrays import Floats
from microsvm.engine.study import Genes, Origin, Samples, Study
from microsvm.formats.names import heading_key

NO_GENE = frozenset({"", "---", "--", "-", "na", "n/a", "null", "nan", "#n/a", "-666", "?", "--control"})
_SYMBOL_HEADING = re.compile(
    r"(pr|official|hugo|hgnc|mgi)?(gene)?symbols?|ilmngene|(external|associated)?genenames?|identifier"
)
_SYMBOL = re.compile(r"[A-Za-z][\w.@-]{1,19}")


@dataclass(frozen=True)
class Expected:
    """What the options and the other inputs say about a matrix."""

    genes_in: str | None = None
    id_column: str | None = None
    genes: frozenset[str] = frozenset()
    samples: frozenset[str] = frozenset()
    sample_count: int | None = None
    annotations: tuple[str, ...] = ()  # headings of sample annotations, which the options ask for
    annotation_columns: tuple[str, ...] = ()  # headings that the user says are not expression
    ct: bool = False  # the values are qPCR cycles


def matrix_study(
    kind: str,
    values: Floats,
    genes: list[str],
    samples: list[str],
    gene_notes: Mapping[str, list[str]] | None = None,
    sample_notes: dict[str, list[str]] | None = None,
    **layout: Any,
) -> Study:
    notes = gene_notes or {}
    table = replace(Genes.of(genes, _descriptions(notes)), symbols=_symbols(genes, notes))
    return Study(values, table, Samples.of(samples, sample_notes), (Origin("", "", {"format": kind, **layout}),))


def symbol_heading(headings: Sequence[str]) -> int | None:
    """The column of gene symbols. One that says `symbol` goes before one that says `name`."""
    keys = list(map(heading_key, headings))
    places = [place for place, key in enumerate(keys) if _SYMBOL_HEADING.fullmatch(key)]
    return min(places, key=lambda place: "symbol" not in keys[place], default=None)


def _descriptions(notes: Mapping[str, list[str]]) -> list[str]:
    for word in ("desc", "symbol", "title", "name", ""):
        for heading, cells in notes.items():
            if word in heading.lower():
                return ["" if cell.lower() in ("na", "-666") else cell for cell in cells]
    return []


def _symbols(ids: list[str], notes: Mapping[str, list[str]]) -> tuple[str, ...]:
    """From a column that is headed so, or from descriptions that are symbols, as in many GCT files."""
    place = symbol_heading(list(notes))
    cells = next((cells for heading, cells in notes.items() if heading_key(heading) == "description"), [])
    cells = cells if place is None else list(notes.values())[place]
    step = len(cells) // 200 + 1
    tried = [
        cell
        for cell, gene in zip(cells[::step], ids[::step], strict=False)
        if cell.lower() not in NO_GENE and cell != gene
    ]
    if sum(bool(_SYMBOL.fullmatch(cell)) for cell in set(tried)) <= len(tried) / 2:
        return ()
    return tuple("" if cell.lower() in NO_GENE or "///" in cell else cell for cell in cells)
