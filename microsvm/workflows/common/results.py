"""What the functions return."""

import os
from collections.abc import Mapping
from functools import cached_property, partial
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import orjson

from microsvm.engine.model import LockedModel
from microsvm.engine.study import Origin
from microsvm.formats.frames import to_frame
from microsvm.formats.gene_lists import fingerprint_columns
from microsvm.formats.models.file import write_model
from microsvm.formats.outputs import Writer, write_outputs
from microsvm.formats.tables import json_bytes, write_table
from microsvm.report.findings import Findings, symbol_column
from microsvm.report.results.models import gene_weight_table
from microsvm.report.terminal import as_text
from microsvm.workflows.common.inputs import File, Labels, Matrices
from microsvm.workflows.common.options import PredictOptions

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class Result:
    """What a command found. `table` and `summary` are what it writes to `-o` and to `--summary`."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings

    @cached_property
    def table(self) -> "pandas.DataFrame":
        return to_frame(self.findings.table)

    @cached_property
    def tables(self) -> "dict[str, pandas.DataFrame]":
        """Those of the options that ask for one, such as `learning_curve=True`."""
        return {name: to_frame(table) for name, table in self.findings.tables.items()}

    @cached_property
    def summary(self) -> dict[str, Any]:
        return orjson.loads(json_bytes(self.findings.summary))

    @cached_property
    def figures(self) -> "dict[str, Figure]":
        """The report's figures, by name."""
        from microsvm.report.figures.canvas import draw

        return {panel.name: draw(panel) for panel in self.findings.panels}

    def __repr__(self) -> str:
        return f"{self.findings.title}\n{as_text(self.findings.blocks)}"

    def writers(self, paths: Mapping[str, str]) -> dict[str, Writer]:
        """What writes each of these outputs."""
        findings = self.findings
        tables = {"output": findings.table, "table": findings.table, **findings.tables}
        writers: dict[str, Writer] = {
            name: partial(write_table, table, digits=findings.digits) for name, table in tables.items()
        }
        contents = {"summary": json_bytes(findings.summary)} if "summary" in paths else {}
        if "plot" in paths:
            from microsvm.report.figures.canvas import render

            contents["plot"] = render(findings.panels[0], Path(paths["plot"]).suffix.lower()[1:])
        if "report" in paths:
            from microsvm.report.page import report_page

            contents["report"] = report_page(findings).encode()
        return writers | {name: methodcaller("write", data) for name, data in contents.items()}


class Model(Result):
    """A trained model. Its `table` lists its genes, except that of an SVM tree, which lists each sample's leaves."""

    def __init__(self, findings: Findings, locked: LockedModel, origin: Origin | None = None) -> None:
        super().__init__(findings)
        self.locked = locked
        self.origin = origin or Origin("the model")

    @property
    def classes(self) -> list[str]:
        return list(self.locked.classes)

    @cached_property
    def genes(self) -> "pandas.DataFrame":
        """The genes that the classifier reads, with a linear model's weights."""
        return to_frame(model_genes(self.locked))

    @cached_property
    def table(self) -> "pandas.DataFrame":
        return to_frame(self.findings.table) if self.findings.table else self.genes

    def save(self, path: File) -> None:
        write_outputs([(os.fspath(path), partial(write_model, self.locked))])

    def predict(self, expression: Matrices, labels: Labels | None = None, **options: Unpack[PredictOptions]) -> Result:
        from microsvm.workflows.predict import predict

        return predict(self, expression, labels, **options)

    def writers(self, paths: Mapping[str, str]) -> dict[str, Writer]:
        return super().writers(paths) | {"output": partial(write_model, self.locked)}


def model_genes(model: LockedModel) -> dict[str, Any]:
    recipe, table = model.predictor.recipe, gene_weight_table(model)
    fingerprints = [model.fingerprint, *model.list_fingerprints] if model.fingerprint else []
    table |= fingerprint_columns(recipe.select if recipe.selector else "model", fingerprints, len(model.used))
    return table | symbol_column(model.genes.take(model.used))
