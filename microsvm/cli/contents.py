"""What `inspect` says about each kind of file."""

from typing import Any

import numpy as np

from microsvm.engine.arrays import count_gaps
from microsvm.engine.classifiers.svm import Hyperplanes
from microsvm.engine.multiclass import contrasts
from microsvm.engine.scale import LOGGED_BELOW, Brightness
from microsvm.errors import UsageError, count
from microsvm.formats.cls import is_cls, read_cls
from microsvm.formats.expression import expression_from
from microsvm.formats.gene_lists import fingerprint_columns
from microsvm.formats.hdf5 import HDF5_MAGIC
from microsvm.formats.labels import describe_classes
from microsvm.formats.matrix import Expected, Expression
from microsvm.formats.model_file import FORMAT_VERSION, SavedModel, is_model, model_from
from microsvm.formats.names import one_spelling, repeated
from microsvm.formats.sheets import looks_like_sheet, sheet_from
from microsvm.formats.sources import open_source
from microsvm.formats.text import lines_of
from microsvm.report.models import model_facts

Table = dict[str, Any]


def describe_file(path: str, listing: str | None, genes_in: str | None, cls_order: str | None) -> Table:
    facts: dict[str, Any]
    with open_source(path) as source:
        if is_model(source):
            saved = model_from(source)
            if listing == "genes":
                return _model_genes(saved)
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
                return {"gene": expression.genes, "description": expression.descriptions}
            if listing:
                return {"sample": expression.samples} | {
                    name: cells for name, cells in expression.sample_annotations.items() if name != "sample"
                }
            facts = _expression(expression)
        if listing:
            raise UsageError(f"{source.name} has no list of {listing}. Leave out --list.")
        facts["sha256"] = source.checksum()
    return {"property": list(facts), "value": list(facts.values())}


def _expression(expression: Expression) -> dict[str, Any]:
    values = expression.values
    is_logged = Brightness.of(values).high < LOGGED_BELOW
    return {
        "kind": "expression",
        "format": expression.kind,
        "genes": len(expression.genes),
        "samples": len(expression.samples),
        "missing cells": count_gaps(values),
        "minimum": float(np.fmin.reduce(values, axis=None)),
        "maximum": float(np.fmax.reduce(values, axis=None)),
        "scale": "looks logged or standardised" if is_logged else "looks like raw intensities",
        "first genes": ", ".join(expression.genes[:3]),
        "first samples": ", ".join(expression.samples[:3]),
        "repeated gene ids": len(repeated(expression.genes)),
        "repeated sample names": len(repeated(expression.samples)),
    } | _annotations(expression.sample_annotations)


def _annotations(columns: dict[str, list[str]]) -> dict[str, str]:
    facts = {}
    for name, cells in columns.items():
        kinds = len(set(labels := one_spelling(cells)))
        is_few = kinds <= 20 and kinds < len(cells)
        facts[f"column: {name}"] = describe_classes(labels) if is_few else count(kinds, "different value")
    return facts


def _model(saved: SavedModel) -> dict[str, Any]:
    facts = {"kind": "model", "format": FORMAT_VERSION, "made by": f"microsvm {saved.microsvm_version}"}
    facts |= model_facts(saved.model, saved.classes, saved.positive, len(saved.genes.ids))
    return facts | dict(zip(("expression sha256", "labels sha256"), saved.input_checksums, strict=False))


def _model_genes(saved: SavedModel) -> Table:
    """The genes that the classifier reads, with a linear SVM's weights on their normalised values."""
    genes, classifier, classes = saved.genes.take(saved.used), saved.model.classifier, saved.classes
    table: Table = {"gene": list(genes.ids), "description": list(genes.descriptions)}
    if isinstance(classifier, Hyperplanes) and len(classes) == 2:
        table["weight"] = classifier.weights[:, 0] * (1 if saved.positive else -1)
    elif isinstance(classifier, Hyperplanes):
        for weights, (first, second) in zip(
            classifier.weights.T, contrasts(len(classes), classifier.scheme), strict=True
        ):
            table[f"weight_{classes[first]}" + ("" if second is None else f"_vs_{classes[second]}")] = weights
    method = "model" if saved.model.recipe.select == "none" else saved.model.recipe.select
    fingerprints = [saved.fingerprint, *saved.list_fingerprints] if saved.fingerprint else []
    return table | fingerprint_columns(method, fingerprints, len(genes.ids))
