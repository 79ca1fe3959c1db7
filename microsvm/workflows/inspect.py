import os
from typing import Any, Unpack

import numpy as np

from microsvm.engine.arrays import count_gaps
from microsvm.engine.model import LockedModel
from microsvm.engine.preprocessing.scale import LOGGED_BELOW
from microsvm.engine.study import Study
from microsvm.engine.trust.level import SizeRange
from microsvm.errors import UsageError
from microsvm.formats.labels.cls import is_cls, read_cls
from microsvm.formats.labels.notes import describe_classes
from microsvm.formats.matrices.expression import expression_from
from microsvm.formats.matrices.hdf5 import HDF5_MAGIC
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.models.file import FORMAT_VERSION, is_model, model_from
from microsvm.formats.names import one_spelling, repeated
from microsvm.formats.sources import open_source
from microsvm.formats.text.lines import lines_of
from microsvm.formats.text.sheets import looks_like_sheet, sheet_from
from microsvm.report.findings import Findings
from microsvm.report.results.models import model_facts
from microsvm.wording import count
from microsvm.workflows.common.inputs import File
from microsvm.workflows.common.options import InspectOptions
from microsvm.workflows.common.results import Result, model_genes
from microsvm.workflows.common.running import Run


def inspect(file: File, **options: Unpack[InspectOptions]) -> Result:
    """Say what an expression file, a label file or a model holds."""
    with Run("inspect", InspectOptions, options, file=file) as run:
        table = _describe(os.fspath(file), run["list"], run["genes_in"], run["cls_order"])
        return run.finish(Result(Findings("Contents", table=table)), [])


def _describe(path: str, listing: str | None, genes_in: str | None, cls_order: str | None) -> dict[str, Any]:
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
        elif lines and not genes_in and looks_like_sheet(lines):
            sheet = sheet_from(lines)
            facts = {"kind": "labels", "format": "sample sheet", "samples": len(sheet.rows) - 1}
            facts |= _annotations({name: sheet.column(place) for place, name in enumerate(sheet.header)})
        else:
            expression = expression_from(source, lines, Expected(genes_in=genes_in))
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


def _expression(expression: Study) -> dict[str, Any]:
    values = expression.values
    is_logged = SizeRange.of(values).high < LOGGED_BELOW
    return {
        "kind": "expression",
        "format": expression.origins[0].format,
        "genes": len(expression.genes),
        "samples": len(expression.samples),
        "missing cells": count_gaps(values),
        "minimum": float(np.fmin.reduce(values, axis=None)),
        "maximum": float(np.fmax.reduce(values, axis=None)),
        "scale": "looks logged or standardised" if is_logged else "looks like raw intensities",
        "first genes": ", ".join(expression.genes.ids[:3]),
        "first samples": ", ".join(expression.samples.names[:3]),
        "repeated gene ids": len(repeated(expression.genes.ids)),
        "repeated sample names": len(repeated(expression.samples.names)),
    } | _annotations(expression.samples.annotations)


def _annotations(columns: dict[str, list[str]]) -> dict[str, str]:
    facts = {}
    for name, cells in columns.items():
        kinds = len(set(labels := one_spelling(cells)))
        is_few = kinds <= 20 and kinds < len(cells)
        facts[f"column: {name}"] = describe_classes(labels) if is_few else count(kinds, "different value")
    return facts


def _model(saved: LockedModel) -> dict[str, Any]:
    facts = {"kind": "model", "format": FORMAT_VERSION, "made by": f"microsvm {saved.microsvm_version}"}
    facts |= model_facts(saved)
    return facts | dict(zip(("expression sha256", "labels sha256"), saved.input_checksums, strict=False))
