import os
import sys
from typing import Unpack

from microsvm.engine.recipe import Recipe
from microsvm.errors import UsageError
from microsvm.formats.models.file import read_model
from microsvm.remarks import log
from microsvm.report.findings import Findings, Grid
from microsvm.report.results.models import model_facts, training_findings
from microsvm.workflows.common.inputs import File, Labels, Matrices
from microsvm.workflows.common.options import TrainOptions
from microsvm.workflows.common.preparing import prepare
from microsvm.workflows.common.results import Model
from microsvm.workflows.common.running import Run


def train(expression: Matrices, labels: Labels | None = None, **options: Unpack[TrainOptions]) -> Model:
    """Fit a classifier on all the samples. To learn how accurate it is, call `loocv` with the same options."""
    with Run("train", TrainOptions, options, expression=expression, labels=labels) as run:
        check_model_output(run)
        job = prepare(run, expression, labels, [Recipe.of(run.given)])
        trained = job.train(job.recipe)
        return job.finish(run, Model(training_findings(job.study, trained, job.listed), trained.model))


def load_model(path: File) -> Model:
    """A model that `train` or `svmtree` saved, in Python or in the shell."""
    locked, origin = read_model(os.fspath(path))
    facts = model_facts(locked)
    return Model(
        Findings("Model", [Grid([[name, str(fact)] for name, fact in facts.items()])], summary=facts), locked, origin
    )


def check_model_output(run: Run) -> None:
    path = run.paths.get("output", "")
    if path == "-" and sys.stdout.isatty():
        raise UsageError("a model is not text. Give -o a file name, or redirect standard output.")
    if path.lower().endswith((".tsv", ".csv", ".txt")):
        log.warning("-o saves the model, so %s will not be a table.", path)
