from typing import Unpack

from microsvm.engine.classifiers.tree_nodes import SvmTree
from microsvm.engine.recipe import Recipe
from microsvm.engine.validation.subgroups import read_subgroups
from microsvm.remarks import log
from microsvm.report.results.trees import marker_table, tree_findings
from microsvm.workflows.common.inputs import Labels, Matrices
from microsvm.workflows.common.leaks import may_come_from
from microsvm.workflows.common.options import SvmtreeOptions
from microsvm.workflows.common.preparing import prepare
from microsvm.workflows.common.results import Model
from microsvm.workflows.common.running import Run
from microsvm.workflows.train import check_model_output


def svmtree(expression: Matrices, labels: Labels | None = None, **options: Unpack[SvmtreeOptions]) -> Model:
    """Grow Pang's tree of SVMs. The model's `table` lists each sample's leaves, and its `summary` the nodes."""
    with Run("svmtree", SvmtreeOptions, options, expression=expression, labels=labels) as run:
        check_model_output(run)
        job = prepare(run, expression, labels, [Recipe.of(run.given, classifier="svmtree")])
        trained = job.train(job.recipe)
        predictor = trained.model.predictor
        tree = predictor.classifier
        assert isinstance(tree, SvmTree)
        subgroups = read_subgroups(tree, job.cache, predictor.chosen, run["resamples"], job.workers)
        if job.gene_list and may_come_from(job.gene_list, job.study):
            log.warning("If the listed genes were chosen on these samples, the nodes' stability is optimistic.")
        findings = tree_findings(job.study, trained, job.listed, tree, subgroups)
        if run["markers"]:
            findings.tables["markers"] = job.selected_on(marker_table(job.study, tree, subgroups))
        return job.finish(run, Model(findings, trained.model))
