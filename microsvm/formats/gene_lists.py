"""Gene lists, and the fingerprint that says which samples a list was selected on.

The first row's fingerprint is `METHOD/SET:GENES:SAMPLES`: the method, a digest of the set of samples, one of the
gene ids, and three tokens for each sample: its values, its name and a sketch. The other rows stop before the colon.
"""

import base64
import hashlib
import logging
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, blocks
from microsvm.engine.parallel import in_threads
from microsvm.engine.registry import SELECTORS
from microsvm.engine.study import identity
from microsvm.errors import DataError, blame, count, some
from microsvm.formats.genes import GeneNames
from microsvm.formats.names import heading_key, match_names, r_spelling, sample_key
from microsvm.formats.sheets import read_sheet
from microsvm.formats.sources import display_name

log = logging.getLogger(__name__)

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
    sketches = [base64.b32encode(np.packbits(bits).tobytes()).decode() for bits in _sketches(values)]
    tokens = sorted(map("".join, zip(contents, map(_name_token, samples), sketches, strict=True)))
    return [f"{tag}:{_gene_token(genes)}:{''.join(tokens)}", *[tag] * (rows - 1)][:rows]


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
    if has_header and "significant" in keys:
        flags = [row[keys.index("significant")].lower() for row in rows]
        if "false" in flags:
            log.warning("Every gene of %s is used, significant or not. Remove the rows that you do not want.", path)
    wanted = {genes.ids[row] for row in found if row is not None}
    marks = {cell for row in rows for cell in row[1:] if _is_fingerprint(cell)}
    return GeneList(display_name(path), np.flatnonzero([gene in wanted for gene in genes.ids]), frozenset(marks))


def samples_seen(marks: Collection[str], values: Floats, genes: GeneNames, samples: list[str]) -> list[int]:
    """Which of the samples a list with these fingerprints was selected on. Genes must be in the standard order."""
    if not marks:
        return []
    contents = _content_tokens(values)
    full = {mark.split(":")[0]: mark.split(":")[1:] for mark in marks if ":" in mark}
    tags = {mark.split(":")[0] for mark in marks}
    if _set_token(contents) in {tag.split("/")[1] for tag in tags}:
        return list(range(len(samples)))
    if tags - full.keys():
        raise DataError(
            "the gene list's top row is gone, and with it the fingerprints of the samples that it was selected on. "
            "Put that row back; or, if it was selected on other samples, keep only the gene column."
        )
    seen = set()
    for gene_token, packed in full.values():
        tokens = [packed[start : start + _TOKEN] for start in range(0, len(packed), _TOKEN)]
        known, sketch_of = set(tokens[::3]), dict(zip(tokens[1::3], tokens[2::3], strict=True))
        seen |= {place for place, token in enumerate(contents) if token in known}
        named = {place: sketch_of[token] for place, token in enumerate(map(_name_token, samples)) if token in sketch_of}
        # A shared name counts, unless the sketches show that these are other samples with names like `S1`.
        if named and (gene_token != _gene_token(genes) or _are_alike(_sketches(values)[list(named)], named.values())):
            seen |= named.keys()
    return sorted(seen)


def _sketches(values: Floats) -> Mask:
    """For each sample, whether it is above the median in some fixed genes. Most of that outlasts normalisation."""
    chosen = np.nan_to_num(values[np.linspace(0, len(values) - 1, 5 * _TOKEN).astype(int)])
    return (chosen > np.median(chosen, axis=1, keepdims=True)).T


def _are_alike(ours: Mask, tokens: Iterable[str]) -> bool:
    theirs = np.unpackbits(np.frombuffer(base64.b32decode("".join(tokens)), dtype=np.uint8))
    return bool(np.mean(ours.ravel() == theirs) > 0.6)  # unrelated samples agree on half


def _is_fingerprint(cell: str) -> bool:
    match = re.fullmatch(r"([^/]+)/[A-Z2-7]{8}(:[A-Z2-7]{8}:([A-Z2-7]{24})+)?", cell)
    return match is not None and match[1] in SELECTORS


def _content_tokens(values: Floats) -> list[str]:
    parts = in_threads(lambda part: list(map(identity, values.T[part])), blocks(values.shape[1], 32))
    return [_token(digest) for part in parts for digest in part]


def _set_token(contents: list[str]) -> str:
    return _token("".join(sorted(contents)).encode())


def _gene_token(genes: GeneNames) -> str:
    return _token("\n".join(genes.ids).encode())


def _name_token(name: str) -> str:
    return _token(sample_key(name).encode())


def _token(data: bytes) -> str:
    return base64.b32encode(hashlib.sha256(data).digest()[:5]).decode()
