"""Reading an expression file of any format. Formats are told apart by content, so pipes work."""

import os
import re
from dataclasses import replace
from typing import Any

import numpy as np

from microsvm.engine.arrays import count_gaps
from microsvm.engine.study import Study
from microsvm.errors import DataError, blame
from microsvm.formats.frames import FRAME, is_path
from microsvm.formats.labels.cls import CLS_START
from microsvm.formats.limits import LARGEST_VALUE, LONGEST_NAME, check_shape
from microsvm.formats.matrices.delimited import read_delimited
from microsvm.formats.matrices.frame import read_frame
from microsvm.formats.matrices.genepattern import GCT_START, RES_START, read_gct, read_res
from microsvm.formats.matrices.geo import GEO_START, is_platform, read_series_matrix, read_soft
from microsvm.formats.matrices.hdf5 import HDF5_MAGIC, read_hdf5
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.matrices.nanostring import RCC_START, read_rcc, without_controls, without_lane_attributes
from microsvm.formats.matrices.pipelines import without_counters
from microsvm.formats.matrices.qpcr import as_expression, read_wells, with_numbers
from microsvm.formats.matrices.strays import without_stray_genes
from microsvm.formats.name_matching import file_stem
from microsvm.formats.names import repeated, require_decoded
from microsvm.formats.sources import Source, open_source
from microsvm.formats.text.lines import Lines, lines_of
from microsvm.remarks import log
from microsvm.wording import count, some

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(rf"(?i)\d\d?-{_MONTH}(-\d+)?|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d( 00:00:00)?|\d\d?/\d\d?/\d{{2,4}}")


def read_expression(path: Any, expected: Expected | None = None) -> Study:
    """From a path or a data frame."""
    expected = expected or Expected()
    if is_path(path):
        with open_source(os.fspath(path)) as source:
            return expression_from(source, None if source.head.startswith(HDF5_MAGIC) else lines_of(source), expected)
    with blame(FRAME):
        return _checked(read_frame(path, expected), FRAME, "", expected)


def expression_from(source: Source, lines: Lines | None, expected: Expected) -> Study:
    """`lines` is `None` for HDF5."""
    study = read_hdf5(source.read_all()) if lines is None else _read_text(lines, expected)
    if "genes_in" not in study.origins[0].layout:  # a plain table has been through this
        study = without_stray_genes(study, expected)
    return _checked(study.with_layout(**(lines.about if lines else {})), source.name, source.checksum(), expected)


def _read_text(lines: Lines, expected: Expected) -> Study:
    if expected.ct and (wells := read_wells(lines := with_numbers(lines))):
        return wells
    head = lines.peek(10)
    if not head:
        raise DataError("it has only blank lines. Check the step that should have written it.")
    for place, line in enumerate(head):
        if GCT_START.fullmatch(line.text):
            lines.skip(place)
            return read_gct(lines)
        if RES_START.match(line.text):
            lines.skip(place)
            return read_res(lines)
        if is_platform(line):
            raise DataError("it is a GEO platform table, which has probes and no values. Give it to --gene-map.")
        if line.text[:20].lstrip('"').lower().startswith(GEO_START):
            return read_series_matrix(lines)
    if RCC_START.fullmatch(head[0].text):
        return read_rcc(lines, expected)
    if head[0].text.startswith("^"):
        return read_soft(lines)
    if head[0].text.startswith("ODF "):
        raise DataError("it is an ODF file, GenePattern's format for results. Give the GCT or RES that it came from.")
    if CLS_START.fullmatch(head[0].text):
        raise DataError("it is a CLS file of labels, not an expression matrix. Give it with -l.")
    return read_delimited(without_lane_attributes(lines), expected)


def _checked(study: Study, name: str, checksum: str, expected: Expected) -> Study:
    if study.samples.names == [""]:
        study = replace(study, samples=replace(study.samples, names=[file_stem(name)]))
    study = without_controls(without_counters(_named(study)))
    study = replace(study, origins=(replace(study.origins[0], name=name, checksum=checksum),))
    if max(-np.fmin.reduce(study.values, axis=None), np.fmax.reduce(study.values, axis=None)) > LARGEST_VALUE:
        gene, sample = np.argwhere(np.abs(study.values) > LARGEST_VALUE)[0]
        raise DataError(
            f"gene '{study.genes.ids[gene]}', sample '{study.samples.names[sample]}': "
            f"{study.values[gene, sample]} is not a finite number. Correct it, or make it NaN."
        )
    study = as_expression(study) if expected.ct else study
    _remark(study)
    return study


def _named(study: Study) -> Study:
    genes, samples = study.genes.ids, study.samples.names
    if not genes or not samples:
        raise DataError("it holds no expression values, only annotations. Is it a sample sheet?")
    check_shape(len(genes), len(samples))
    if "" in samples:
        raise DataError(f"sample number {samples.index('') + 1} has no name. Give it one, or take it out.")
    if len(longest := max(*genes, *samples, key=len)) > LONGEST_NAME:
        raise DataError(f"the name {some([longest])} is past the limit of {LONGEST_NAME:,} characters. Shorten it.")
    require_decoded([*samples, *genes])
    if "" not in genes:
        return study
    rows = np.flatnonzero([bool(gene) for gene in genes])
    if not len(rows):
        raise DataError("none of its genes has an id. Put the ids in the first column.")
    log.warning("Left out %s with no id.", count(len(genes) - len(rows), "gene"))
    return study.with_genes(rows)


def _remark(study: Study) -> None:
    genes, layout, missing = study.genes.ids, study.origins[0].layout, count_gaps(study.values)
    kind = layout["format"] + (f", worksheet '{layout['worksheet']}'" if "worksheet" in layout else "")
    shape = f"{count(len(genes), 'gene')} x {count(len(study.samples), 'sample')}"
    log.info("Read %s: %s (%s)%s", study.name, shape, kind, f", {count(missing, 'missing cell')}" * bool(missing))
    if any(study.genes.anchors):
        twice = repeated(genes)
        log.warning(
            "%s: %s repeated (%s). The rows are kept apart.", study.name, count(len(twice), "gene id"), some(twice, 3)
        )
    if dates := [gene for gene in genes if ("-" in gene or "/" in gene) and _DATE.fullmatch(gene)]:
        log.warning(
            "%s: some gene ids look like dates (%s). Excel does that to names such as SEPT2 and MARCH1; "
            "restore them from the source.",
            study.name,
            some(dates, 3),
        )
