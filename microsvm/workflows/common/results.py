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
from microsvm.report.findings import PLOT_FORMATS, Findings, Table, symbol_column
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
    def table(self) -> pandas.DataFrame:
        return to_frame(self.findings.table)

    @cached_property
    def tables(self) -> dict[str, pandas.DataFrame]:
        """Those of the options that ask for one, such as `learning_curve=True`."""
        return {name: to_frame(table) for name, table in self.findings.tables.items()}

    @cached_property
    def summary(self) -> dict[str, Any]:
        return orjson.loads(json_bytes(self.findings.summary))

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures, by name."""
        from microsvm.report.figures.canvas import draw

        return {name: draw(panel)[0] for name, panel in self.findings.named_panels.items()}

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

    def figure_writers(self) -> dict[str, Writer]:
        """By the name of each file of `--figures`."""
        from microsvm.report.figures.canvas import PRINT_DOTS_PER_INCH, as_bytes, draw

        panels = self.findings.named_panels
        captions = {"figure": list(panels), "caption": [f"{one.title}. {one.caption}" for one in panels.values()]}
        writers: dict[str, Writer] = {"captions.tsv": partial(write_table, captions)}
        for name, panel in panels.items():
            figure, numbers = draw(panel)
            writers[f"{name}.tsv"] = partial(
                write_table, self.findings.selected_on(numbers) if "gene" in numbers else numbers
            )
            for kind in PLOT_FORMATS:
                writers[f"{name}.{kind}"] = methodcaller("write", as_bytes(figure, kind, PRINT_DOTS_PER_INCH))
                figure.set_layout_engine("none")  # once is enough, and it is most of the work
        return writers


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
    def genes(self) -> pandas.DataFrame:
        """The genes that the classifier reads, with a linear model's weights."""
        return to_frame(model_genes(self.locked))

    @cached_property
    def table(self) -> pandas.DataFrame:
        return to_frame(self.findings.table) if self.findings.table else self.genes

    def save(self, path: File) -> None:
        write_outputs([(os.fspath(path), partial(write_model, self.locked))])

    def predict(self, expression: Matrices, labels: Labels | None = None, **options: Unpack[PredictOptions]) -> Result:
        from microsvm.workflows.predict import predict

        return predict(self, expression, labels, **options)

    def writers(self, paths: Mapping[str, str]) -> dict[str, Writer]:
        return super().writers(paths) | {"output": partial(write_model, self.locked)}


def selected_by(model: LockedModel, table: Table) -> Table:
    """Some of the model's genes, with the columns that say which samples they were chosen on."""
    recipe = model.predictor.recipe
    fingerprints = [model.fingerprint, *model.list_fingerprints] if model.fingerprint else []
    return table | fingerprint_columns(recipe.select if recipe.selector else "model", fingerprints, len(table["gene"]))


def model_genes(model: LockedModel) -> Table:
    return selected_by(model, gene_weight_table(model)) | symbol_column(model.genes.take(model.used))
