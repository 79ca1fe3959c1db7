import os
import re
from typing import Any, Unpack

import numpy as np

from microsvm.engine.arrays import count_gaps
from microsvm.engine.model import LockedModel
from microsvm.engine.preprocessing.scale import scale_of
from microsvm.engine.study import Study
from microsvm.errors import UsageError
from microsvm.formats.gene_maps import gene_column, gene_map_from
from microsvm.formats.labels.cls import is_cls, read_cls
from microsvm.formats.labels.notes import describe_classes
from microsvm.formats.matrices.expression import expression_from
from microsvm.formats.matrices.genepattern import RES_START
from microsvm.formats.matrices.geo import is_platform
from microsvm.formats.matrices.hdf5 import HDF5_MAGIC
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.models.file import FORMAT_VERSION, is_model, model_from
from microsvm.formats.names import one_spelling, repeated
from microsvm.formats.sources import open_source
from microsvm.formats.text.lines import Lines, find_separator, lines_of, split
from microsvm.formats.text.numbers import is_mostly_words
from microsvm.formats.text.sheets import looks_like_sheet, sheet_from
from microsvm.report.findings import Findings
from microsvm.report.results.models import model_facts
from microsvm.wording import count
from microsvm.workflows.common.inputs import File
from microsvm.workflows.common.options import InspectOptions
from microsvm.workflows.common.reading import expecting
from microsvm.workflows.common.results import Result, model_genes
from microsvm.workflows.common.running import Run

_KINDS = {
    "counts": "read counts",
    "abundances": "TPM, FPKM or scaled counts",
    "logged counts": "logged counts, TPM or FPKM",
}
_LAYOUT_FACTS = ("worksheet", "genes_in", "shown_by", "id_column", "annotations", "rows_left_out", "columns_left_out")


def inspect(file: File, **options: Unpack[InspectOptions]) -> Result:
    """Say what an expression file, a label file or a model holds."""
    with Run("inspect", InspectOptions, options, file=file) as run:
        table = _describe(os.fspath(file), run["list"], expecting(Expected(), run.given), run["cls_order"])
        return run.finish(Result(Findings("Contents", table=table)), [])


def _describe(path: str, listing: str | None, expected: Expected, cls_order: str | None) -> dict[str, Any]:
    facts: dict[str, Any]
    with open_source(path) as source:
        if is_model(source):
            saved = model_from(source)
            if listing == "genes":
                return model_genes(saved)
            facts = _model(saved)
        elif (lines := None if source.head.startswith(HDF5_MAGIC) else lines_of(source)) and is_cls(lines):
            labels = one_spelling(read_cls(lines, cls_order))
            facts = {
                "kind": "labels",
                "format": "CLS",
                "samples": len(labels),
                "classes": describe_classes(labels),
            }
        elif (
            (
                is_plain := lines
                and expected == Expected()
                and not RES_START.match("".join(line.text for line in lines.peek(1)))
            )
            and lines
            and _looks_like_map(lines)
        ):
            gene_map = gene_map_from(source, lines)
            facts = {
                "kind": "gene map",
                "format": "probe table",
                "rows": len(gene_map.genes),
                "gene column": gene_map.column,
            }
            facts |= {"genes": len(set(gene_map.genes) - {""}), "first ids": ", ".join(gene_map.probes[0][:3])}
        elif is_plain and lines and looks_like_sheet(lines):
            sheet = sheet_from(lines)
            facts = {"kind": "labels", "format": "sample sheet", "samples": len(sheet.rows) - 1}
            facts |= _annotations({name: sheet.column(place) for place, name in enumerate(sheet.header)})
        else:
            expression = expression_from(source, lines, expected)
            if listing == "genes":
                return {"gene": expression.genes.ids, "description": expression.genes.descriptions}
            if listing:
                return {"sample": expression.samples.names} | {
                    name: cells for name, cells in expression.samples.annotations.items() if name != "sample"
                }
            facts = _expression(expression)
        if listing:
            raise UsageError(f"{source.name} has no list of {listing}. Leave out --list.")
        facts["sha256"] = source.checksum()
    return {"property": list(facts), "value": list(facts.values())}


def _looks_like_map(lines: Lines) -> bool:
    """A column of genes, and no column of measurements."""
    head = lines.peek()
    if any(map(is_platform, head[:10])) or not (separator := find_separator(head)):
        return any(map(is_platform, head[:10]))
    header, *rows = (
        (split(line.text, separator) for line in head if not line.text.startswith("#"))
        if len(head) > 1 and not head[-1].text.startswith("#")
        else [[]]
    )
    numbers = [
        name
        for name, cells in zip(header, zip(*rows, strict=False), strict=False)
        if any(cells) and not is_mostly_words(cells)
    ]
    return bool(gene_column(header)) and all(re.search(r"(?i)id$|^(col|row)$", name) for name in numbers)


def _expression(expression: Study) -> dict[str, Any]:
    values, scale = expression.values, scale_of(expression.values)
    layout = {
        name.replace("_", " "): ", ".join(fact) if isinstance(fact, list) else fact
        for name, fact in expression.origins[0].layout.items()
        if name in _LAYOUT_FACTS and fact
    }
    return (
        {
            "kind": "expression",
            "format": expression.origins[0].layout["format"],
            "genes": len(expression.genes),
            "samples": len(expression.samples),
            "missing cells": count_gaps(values),
            "minimum": float(np.fmin.reduce(values, axis=None)),
            "maximum": float(np.fmax.reduce(values, axis=None)),
            "scale": "looks logged or standardised"
            if scale.is_logged
            else "looks like raw intensities"
            if scale.kind == "intensities"
            else "not logged",
            "first genes": ", ".join(expression.genes.ids[:3]),
            "first samples": ", ".join(expression.samples.names[:3]),
            "repeated gene ids": len(repeated(expression.genes.ids)),
            "repeated sample names": len(repeated(expression.samples.names)),
            "values": _KINDS.get(scale.kind, scale.kind) + ", with low values missing" * scale.gaps_are_low,
            "default normalisation": ",".join(scale.default_steps),
        }
        | layout
        | _annotations(expression.samples.annotations)
    )


def _annotations(columns: dict[str, list[str]]) -> dict[str, str]:
    facts = {}
    for name, cells in columns.items():
        kinds = len(set(labels := one_spelling(cells)))
        is_few = kinds <= 20 and kinds < len(cells)
        facts[f"column: {name}"] = describe_classes(labels) if is_few else count(kinds, "different value")
    return facts


def _model(saved: LockedModel) -> dict[str, Any]:
    facts = {
        "kind": "model",
        "format": FORMAT_VERSION if saved.fingerprint else 1,
        "made by": f"microsvm {saved.microsvm_version}",
    }
    facts |= model_facts(saved)
    return facts | dict(
        zip(
            ("expression sha256", "labels sha256"),
            saved.input_checksums[:: max(len(saved.input_checksums) - 1, 1)],
            strict=False,
        )
    )
