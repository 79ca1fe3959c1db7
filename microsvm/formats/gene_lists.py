"""Gene lists, and the fingerprint that says which samples a list was selected on.

The first row's fingerprint is `METHOD/SET:GENES:SAMPLES`: the method, a digest of the set of samples, one of
the gene ids, and for each sample one of its values and one of its name. The other rows stop before the colon.
"""

import base64
import hashlib
import re
from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, blocks
from microsvm.engine.normalisation import doubled_ranks
from microsvm.engine.parallel import in_threads
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS
from microsvm.engine.registry import SELECTORS
from microsvm.engine.study import fingerprint
from microsvm.errors import DataError, blame, count, some
from microsvm.formats.genes import GeneNames
from microsvm.formats.names import heading_key, match_names, r_spelling, sample_key
from microsvm.formats.sheets import read_sheet
from microsvm.formats.sources import display_name

FINGERPRINT_COLUMN = "selected_on"
_GENE_HEADINGS = (
    "gene",
    "genes",
    "geneid",
    "id",
    "probe",
    "probeid",
    "probeset",
    "feature",
    "name",
    "symbol",
    "x",
)
_TOKEN = 8  # characters


@dataclass(frozen=True)
class GeneList:
    source: str
    rows: Ints  # of the study
    fingerprints: frozenset[str]

    @property
    def method(self) -> str | None:
        return min((mark.split("/")[0] for mark in self.fingerprints), default=None)


def fingerprint_column(method: str, values: Floats, genes: GeneNames, samples: list[str], rows: int) -> list[str]:
    contents = _content_tokens(values)
    tag = f"{method}/{_set_token(contents)}"
    pairs = sorted(content + _name_token(name) for content, name in zip(contents, samples, strict=True))
    return [f"{tag}:{_gene_token(genes)}:{''.join(pairs)}", *[tag] * (rows - 1)][:rows]


def read_gene_list(path: str, genes: GeneNames) -> GeneList:
    sheet = read_sheet(path, may_be_list=True)
    with blame(display_name(path)):
        keys = [heading_key(heading) for heading in sheet.header]
        place = next((keys.index(heading) for heading in _GENE_HEADINGS if heading in keys), None)
        has_header = place is not None and sheet.header[place] not in genes.ids
        rows = [row for row in sheet.rows[has_header:] if not row[0].startswith("#")]
        if place is None:  # a table from `select` that lost its header has the ranks first
            known = set(genes.ids)
            place = max(range(len(keys)), key=lambda column: (sum(row[column] in known for row in rows), -column))
        listed = list(dict.fromkeys(row[place] for row in rows if row[place]))
        if not listed:
            raise DataError("it lists no genes. Give one id on each line, or a table from `microsvm select`.")
        found = match_names(listed, genes.ids, r_spelling)
        if absent := [name for name, row in zip(listed, found, strict=True) if row is None]:
            raise DataError(
                f"the expression file lacks {len(absent):,} of its {count(len(listed), 'gene')}: {some(absent)}. "
                "Take them off the list, or check that both use the same kind of id."
            )
    wanted = {genes.ids[row] for row in found if row is not None}
    marks = {cell for row in rows for cell in row[1:] if _is_fingerprint(cell)}
    return GeneList(display_name(path), np.flatnonzero([gene in wanted for gene in genes.ids]), frozenset(marks))


def samples_seen(listed: GeneList, values: Floats, genes: GeneNames, samples: list[str]) -> list[str] | None:
    """Those of the samples that the list was selected on; `None` if it does not say."""
    if not listed.fingerprints:
        return None
    contents = _content_tokens(values)
    full = {mark.split(":")[0]: mark.split(":")[1:] for mark in listed.fingerprints if ":" in mark}
    tags = {mark.split(":")[0] for mark in listed.fingerprints}
    if _set_token(contents) in {tag.split("/")[1] for tag in tags}:
        return samples
    if tags - full.keys():
        raise DataError(
            f"{listed.source}: its top row is gone, and with it the fingerprints of the samples that it was "
            "selected on. Put that row back; or, if it was selected on other samples, keep only the gene column."
        )
    seen = set()
    for gene_token, packed in full.values():
        tokens = [packed[start : start + _TOKEN] for start in range(0, len(packed), _TOKEN)]
        # Values can be compared only over the same genes. Otherwise the names are all there is to go on.
        same_genes = gene_token == _gene_token(genes)
        ours, theirs = (contents, set(tokens[::2])) if same_genes else (map(_name_token, samples), set(tokens[1::2]))
        seen |= {place for place, token in enumerate(ours) if token in theirs}
    return [samples[place] for place in sorted(seen)]


def _is_fingerprint(cell: str) -> bool:
    match = re.fullmatch(r"([^/]+)/[A-Z2-7]{8}(:[A-Z2-7]{8}:[A-Z2-7]+)?", cell)
    return match is not None and match[1] in SELECTORS


def _content_tokens(values: Floats) -> list[str]:
    """From the order of each sample's genes where there are many, so that taking logarithms changes nothing."""

    def token(sample: Floats) -> str:
        if len(sample) < FEWEST_GENES_FOR_RANKS:
            return _token(fingerprint(sample))
        order, doubled = doubled_ranks(sample)
        ranks = np.zeros(len(sample), dtype="<i4")
        ranks[order] = doubled
        return _token(ranks.tobytes())

    parts = in_threads(lambda part: [token(sample) for sample in values.T[part]], blocks(values.shape[1], 32))
    return [token for part in parts for token in part]


def _set_token(contents: list[str]) -> str:
    return _token("".join(sorted(contents)).encode())


def _gene_token(genes: GeneNames) -> str:
    return _token("\n".join(genes.ids).encode())


def _name_token(name: str) -> str:
    return _token(sample_key(name).encode())


def _token(data: bytes) -> str:
    return base64.b32encode(hashlib.sha256(data).digest()[:5]).decode()
