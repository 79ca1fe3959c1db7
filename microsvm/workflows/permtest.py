from typing import Unpack

from microsvm.engine.fold_changes import class_means
from microsvm.engine.permutation.gene_tests import permutation_test
from microsvm.engine.recipe import Recipe
from microsvm.errors import UsageError
from microsvm.report.results.permutation import permutation_findings
from microsvm.workflows.common.checks import require_two_of_each
from microsvm.workflows.common.inputs import Labels, Matrices
from microsvm.workflows.common.leaks import refuse_selection_on
from microsvm.workflows.common.options import PermtestOptions
from microsvm.workflows.common.preparing import prepare, remark_on_cap
from microsvm.workflows.common.reading import codes_in
from microsvm.workflows.common.results import Result
from microsvm.workflows.common.running import Run


def permtest(expression: Matrices, labels: Labels | None = None, **options: Unpack[PermtestOptions]) -> Result:
    """Test each gene against shuffled labels; with more than two classes, each class against the rest."""
    with Run("permtest", PermtestOptions, options, expression=expression, labels=labels) as run:
        if run["C"] == "cv":
            raise UsageError("permtest needs a number for -C: one tuned to the true labels would favour them.")
        recipe = Recipe.of(run.given, select=run["method"], genes="all", classifier=None)
        job = prepare(run, expression, labels, [recipe], single_genes=True)
        require_two_of_each(job.study)
        refuse_selection_on(job.gene_list, job.study, "Test all the genes instead.")
        if run["blocks"]:
            codes_in(job.study, run["blocks"], "--blocks")
        strata = job.study.samples.codes(run["blocks"], job.recipe.batch)
        tests = permutation_test(job.everyone, job.recipe, run["permutations"], strata=strata, workers=job.workers)
        if not tests.converged:
            remark_on_cap()
        findings = permutation_findings(
            job.study,
            class_means(job.study, job.recipe, job.everyone.features),
            job.everyone,
            tests,
            job.recipe,
            " and ".join(filter(None, {run["blocks"]: 0, job.recipe.batch: 0})),
            job.selected_on,
        )
        return job.finish(run, Result(findings))
