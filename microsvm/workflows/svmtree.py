from typing import Unpack

from microsvm.engine.recipe import Recipe
from microsvm.report.results.trees import tree_findings
from microsvm.workflows.common.inputs import Labels, Matrices
from microsvm.workflows.common.options import SvmtreeOptions
from microsvm.workflows.common.preparing import prepare
from microsvm.workflows.common.results import Model
from microsvm.workflows.common.running import Run
from microsvm.workflows.train import check_model_output


def svmtree(expression: Matrices, labels: Labels | None = None, **options: Unpack[SvmtreeOptions]) -> Model:
    """Grow Pang's tree of SVMs. The model's `table` lists each sample's leaves."""
    with Run("svmtree", SvmtreeOptions, options, expression=expression, labels=labels) as run:
        check_model_output(run)
        job = prepare(run, expression, labels, [Recipe.of(run.given, classifier="svmtree")])
        trained = job.train(job.recipe)
        return job.finish(run, Model(tree_findings(job.study, trained, job.listed), trained.model))
