from dataclasses import replace
from typing import Unpack

import numpy as np

from microsvm.engine.fitting import tune
from microsvm.engine.fold_changes import class_means
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import SELECTORS, Needs
from microsvm.engine.selectors.selection import select_genes
from microsvm.remarks import log
from microsvm.report.results.genes import selection_findings
from microsvm.workflows.common.checks import require_two_of_each
from microsvm.workflows.common.inputs import Labels, Matrices
from microsvm.workflows.common.options import SelectOptions
from microsvm.workflows.common.preparing import prepare, remark_on_cap
from microsvm.workflows.common.results import Result
from microsvm.workflows.common.running import Run


def select(expression: Matrices, labels: Labels | None = None, **options: Unpack[SelectOptions]) -> Result:
    """Rank the genes that tell the classes apart. To estimate accuracy, use `loocv`, which selects in each fold."""
    with Run("select", SelectOptions, options, expression=expression, labels=labels) as run:
        recipe = Recipe.of(run.given, select=run["method"], genes=run["genes"] or "all")
        if recipe.genes != "cv" and not recipe.open_settings:  # only tuning needs a classifier
            recipe = replace(recipe, classifier=None)
        job = prepare(run, expression, labels, [recipe], single_genes=Needs.MOMENTS in SELECTORS[recipe.select].needs)
        require_two_of_each(job.study)
        tuned = tune(job.cache, np.arange(job.cache.size), job.study.labels, job.recipe)
        selection = select_genes(job.everyone, tuned, job.workers)
        if selection.crossing and not selection.crossing.above_curve:
            log.warning("No gene passes the permutation test, so the table is empty.")
        if not selection.converged:
            remark_on_cap()
        means = class_means(job.study, job.recipe, job.everyone.features)
        findings = selection_findings(job.study, means, job.everyone, selection, job.recipe, tuned, job.selected_on)
        return job.finish(run, Result(findings))
