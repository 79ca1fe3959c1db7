"""Gene lists, and the column that says which samples a table of genes was chosen on.

Every row has `METHOD/TAG`. The top row's goes on with `:PART:TEXT`, where the parts' texts make a fingerprint of the
samples. Parts after the first go in further columns, since a spreadsheet's cell holds 32,767 characters.
"""

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.registry import SELECTORS
from microsvm.engine.study import Genes
from microsvm.engine.trust.fingerprints import Fingerprint
from microsvm.errors import DataError, blame
from microsvm.formats.frames import is_path
from microsvm.formats.gene_maps import GeneMap, with_symbols
from microsvm.formats.gene_matching import gene_keys
from microsvm.formats.name_matching import GENE_KEYS, match_names
from microsvm.formats.names import heading_key
from microsvm.formats.sources import display_name
from microsvm.formats.text.sheets import Sheet
from microsvm.remarks import log
from microsvm.wording import count, some

FINGERPRINT_COLUMN = "selected_on"
LONGEST_PART = 32_000
_MARK = re.compile(r"([a-z][\w-]*)/([A-Z2-7]{8})(?::(\d{1,4}):([\w.]+)|:.*)?")
_GENE_HEADINGS = ("gene", "genes", "geneid", "id", "probe", "probeid", "probeset", "feature", "name", "symbol", "x")


@dataclass(frozen=True)
class GeneList:
    source: str
    rows: Ints  # of the study
    method: str | None  # `None` for a list that microsvm did not write
    fingerprints: list[str]  # encoded
    lacks_fingerprint: bool  # it was chosen on some samples, and no longer says which

    @property
    def selector(self) -> str:
        """The method that stands in for the list's own, where genes must be chosen anew."""
        return self.method if self.method in SELECTORS else "s2n"


def fingerprint_columns(method: str, fingerprints: Sequence[str], rows: int) -> dict[str, list[str]]:
    """`fingerprints` are encoded. With none, the table says only that it was chosen on some samples."""
    marks = []
    for text in fingerprints:
        tag = base64.b32encode(hashlib.sha256(text.encode()).digest()[:5]).decode()
        starts = range(0, len(text), LONGEST_PART)
        marks += [f"{method}/{tag}:{part}:{text[at : at + LONGEST_PART]}" for part, at in enumerate(starts, 1)]
    first, *more = marks or [f"{method}/AAAAAAAA"]
    columns = {FINGERPRINT_COLUMN: [first, *[first.split(":")[0]] * (rows - 1)][:rows]}
    return columns | {f"{FINGERPRINT_COLUMN}_{n}": [mark, *[""] * (rows - 1)][:rows] for n, mark in enumerate(more, 2)}


def gene_list_from(
    sheet: Sheet, path: Any, genes: Genes, maps: Sequence[GeneMap] = (), *, of_candidates: bool = False
) -> GeneList:
    """A list `of_candidates`, such as all that another platform measures, may have genes that the study lacks."""
    with blame(display_name(path)):
        keys = [heading_key(heading) for heading in sheet.header]
        named = (keys.index(heading) for heading in _GENE_HEADINGS if heading in keys)
        place = next((column for column in named if not _counts_rows(sheet.column(column), genes)), None)
        has_header = place is not None and sheet.header[place] not in genes.ids
        rows = [row for row in sheet.rows[has_header or not is_path(path) :] if not row[0].startswith("#")]
        if place is None:  # a table from `select` that lost its header has the ranks first
            known = set(genes.ids)
            place = max(range(len(keys)), key=lambda column: (sum(row[column] in known for row in rows), -column))
        listed = list(dict.fromkeys(row[place] for row in rows if row[place]))
        if not listed:
            raise DataError("it lists no genes. Give one id on each line, or a table from `microsvm select`.")
        found = match_names(listed, genes.ids, *GENE_KEYS, strict=False)
        wanted = {genes.ids[row] for row in found if row is not None}
        absent = [name for name, row in zip(listed, found, strict=True) if row is None]
        if absent:  # a symbol, or another platform's probe, stands for all the probes of its gene
            theirs, ours = gene_keys(with_symbols(Genes.of(absent), maps)), gene_keys(genes)
            shared = set(ours).intersection(theirs)
            wanted |= {gene for gene, key in zip(genes.ids, ours, strict=True) if key in shared}
            absent = [name for name, key in zip(absent, theirs, strict=True) if key not in shared]
        if absent and of_candidates and wanted:
            log.warning("Left out %s that the study lacks: %s", count(len(absent), "listed gene"), some(absent))
        elif absent:
            raise DataError(
                f"the expression file lacks {len(absent):,} of its {count(len(listed), 'gene')}: {some(absent)}. "
                "Take them off the list or, if it has another kind of id, give --gene-map: the file has "
                f"{some(genes.ids, 3)}."
            )
    if has_header and "significant" in keys:
        flags = [row[keys.index("significant")].lower() for row in rows]
        if "false" in flags:
            log.warning(
                "Every gene of %s is used, significant or not. Remove the rows that you do not want.",
                display_name(path),
            )
    cells = sorted({cell for row in rows for cell in row[1:] if "/" in cell})
    marks = [mark for cell in cells if (mark := _MARK.fullmatch(cell)) and mark[1] in (*SELECTORS, "model")]
    return GeneList(display_name(path), np.flatnonzero([gene in wanted for gene in genes.ids]), *_origin(marks))


def _counts_rows(cells: list[str], genes: Genes) -> bool:
    return bool(cells) and all(map(str.isdigit, cells)) and not set(cells) <= set(genes.ids)


def _origin(marks: list[re.Match[str]]) -> tuple[str | None, list[str], bool]:
    parts: dict[str, dict[int, str]] = defaultdict(dict)
    for mark in marks:
        parts[mark[2]] |= {int(mark[3]): mark[4]} if mark[3] else {}
    fingerprints = []
    for texts in parts.values():
        with suppress(ValueError):
            Fingerprint.decode(text := "".join(text for _, text in sorted(texts.items())))
            fingerprints.append(text)
    return min((mark[1] for mark in marks), default=None), fingerprints, len(fingerprints) < len(parts)
