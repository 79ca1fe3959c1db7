"""Tables that a known program wrote, told by their headers. Most have columns of numbers that are not samples."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from microsvm.engine.study import Study
from microsvm.formats.headings import meaning_of
from microsvm.formats.limits import MOST_SAMPLES
from microsvm.formats.names import heading_key
from microsvm.remarks import log
from microsvm.wording import some


class Pipeline(NamedTuple):
    name: str
    id_column: int
    samples: dict[int, str]  # a name for each column of expression; "" where the file's name must serve


# For programs that write one sample to a file: headings that tell the program, and the last is the one to read.
_ONE_SAMPLE = {
    "RSEM": ("effective_length", "expected_count"),
    "GDC STAR counts": ("stranded_first", "unstranded"),
    "salmon": ("effectivelength", "numreads"),
    "kallisto": ("eff_length", "est_counts"),
    "TCGA RSEM": ("scaled_estimate", "raw_count"),
    "StringTie": ("coverage", "tpm"),
    "Cufflinks": ("fpkm_conf_lo", "fpkm"),
    "GEO sample table": ("id_ref", "value"),
}
_FEATURE_COUNTS = ["geneid", "chr", "start", "end", "strand", "length"]
_SIGNAL = re.compile(r"(?i)(.+)[.:_]AVG_Signal|AVG_Signal[-.:_](.+)")
_SIGNAL_END = re.compile(r"(?i)(?<=.)[ ._-]signal$")
_DETECTION = re.compile(r"(?i).*(detection([ ._]?p[ ._-]?val(ue)?)?|[ ._]p[ ._-]?val(ue)?)([ ._]\d+)?")
_COUNTER = re.compile(
    r"(__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)|__\w+|"
    r"N_(unmapped|multimapping|noFeature|ambiguous)"
)


def recognise(header: list[str], words: Collection[int] = ()) -> Pipeline | None:
    """`words` are the columns that are known to hold no numbers."""
    keys = [heading.lower() for heading in header]
    for name, (mark, wanted) in _ONE_SAMPLE.items():
        if mark in keys and keys.count(wanted) == 1 and f"{wanted}.1" not in keys:
            return Pipeline(name, 0, {keys.index(wanted): ""})
    if keys[:6] == _FEATURE_COUNTS:
        return Pipeline("featureCounts", 0, {n: header[n] for n in range(6, len(header)) if not meaning_of(header[n])})
    if len(header) > MOST_SAMPLES or not any("signal" in key or "detect" in key or "val" in key for key in keys):
        return None
    probes = next((place for place, key in enumerate(keys) if heading_key(key) == "probeid"), 0)
    if signals := {
        n: match[1] or match[2] for n, heading in enumerate(header) if (match := _SIGNAL.fullmatch(heading))
    }:
        return Pipeline("GenomeStudio", probes, signals)
    numbers = [place for place, heading in enumerate(header) if heading and place not in words]
    detections = {place for place in numbers if _DETECTION.fullmatch(header[place])}
    others = [place for place in numbers if place not in detections and place != probes]
    if 0 < len(others) <= 2 * len(detections):
        return Pipeline("signals with detection p-values", probes, {n: _SIGNAL_END.sub("", header[n]) for n in others})
    return None


def without_counters(study: Study) -> Study:
    """HTSeq and STAR count the reads that belong to no gene in rows of their own."""
    return without_rows(study, _COUNTER, "count reads and are not genes")


def without_rows(study: Study, ids: re.Pattern[str], why: str) -> Study:
    """A program's own rows have an underscore early in their ids, which spares most genes the pattern."""
    rows = [row for row, gene in enumerate(study.genes.ids) if "_" in gene[:10] and ids.fullmatch(gene)]
    if not rows:
        return study
    names = [study.genes.ids[row] for row in rows]
    log.warning("Left out %s, which %s.", some(names), why)
    return study.with_genes(np.delete(np.arange(len(study.genes)), rows)).with_layout(rows_left_out=names)
