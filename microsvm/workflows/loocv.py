from dataclasses import replace
from typing import Any, Unpack

from microsvm.engine.recipe import Recipe, Scale
from microsvm.engine.training import stand_in
from microsvm.engine.validation.chance import Chance, shuffled_accuracies
from microsvm.engine.validation.learning_curve import trace_learning_curve
from microsvm.errors import UsageError
from microsvm.report.findings import symbol_column
from microsvm.report.results import validation as report
from microsvm.workflows.common.inputs import Labels, Matrices
from microsvm.workflows.common.options import LoocvOptions
from microsvm.workflows.common.preparing import Job, prepare
from microsvm.workflows.common.results import Result
from microsvm.workflows.common.running import Run
from microsvm.workflows.validating.folding import Folding, check_fold_options, make_folding
from microsvm.workflows.validating.leaving_out import shuffled_accuracies_by_study

PANEL_SIZES = (4, 6, 10, 14, 20, 30, 50, 100)


def loocv(expression: Matrices, labels: Labels | None = None, **options: Unpack[LoocvOptions]) -> Result:
    """Estimate accuracy by cross-validation. Normalisation, gene selection and tuning are redone in every fold."""
    with Run("loocv", LoocvOptions, options, expression=expression, labels=labels) as run:
        check_fold_options(run)
        run.thresholds()
        recipe = Recipe.of(run.given)
        if run["gene_stability"] and not recipe.settled(Scale()).chooses_genes:
            raise UsageError("--gene-stability needs genes to be selected. Add --select or --panel.")
        job = prepare(run, expression, labels, [recipe])
        folding, study, recipe, workers = make_folding(run, job), job.study, job.recipe, job.workers
        [validation] = folding.validate(run, job)
        result, outcome = validation.result, validation.outcome
        findings = report.validation_findings(study, validation, recipe, job.listed, folding.summary)
        findings.tables |= folding.tables(run, study)
        if job.gene_list and job.gene_list.method is None and not folding.is_transferred:
            anew = stand_in(recipe, job.gene_list.selector, len(job.gene_list.rows), study)
            [other] = folding.validate(run, replace(job, gene_list=None), [anew])
            report.add_selected_in_folds(findings, other.figures, anew)
        if times := run["permutations"]:
            if folding.is_transferred:
                null = shuffled_accuracies_by_study(run, job, folding.repeats[0], times)
            else:
                null = shuffled_accuracies(
                    job.cache, study.labels, recipe, folding.plan, times, workers, study.samples.codes(folding.column)
                )
            report.add_chance(findings, Chance(validation.figures["balanced_accuracy"], null))
        if run["learning_curve"]:
            report.add_learning_curve(findings, trace_learning_curve(job.cache, study.labels, recipe, workers))
        if run["panel_curve"]:
            report.add_panel_curve(findings, _panel_curve(run, job, folding), recipe.panel)
        if run["gene_stability"]:
            symbols = symbol_column(study.genes.take(result.selection_counts()[0]))
            findings.tables["gene_stability"] = job.selected_on(report.gene_stability(study, result)) | symbols
        if run["sample_stability"]:
            findings.tables["sample_stability"] = report.sample_stability(outcome)
        return job.finish(run, Result(findings), left_out=folding.column)


def _panel_curve(run: Run, job: Job, folding: Folding) -> dict[int, dict[str, Any]]:
    """The estimates of `--panel` at each size, on the same folds."""
    study, own = job.study, job.recipe.panel
    fewest, most = 2 * len(study.classes), job.listed or len(study.genes)
    sizes = sorted({size for size in PANEL_SIZES if fewest <= size <= most} | {own or min(most, fewest)})
    asked = [replace(Recipe.of(run.given | {"panel": size}), batch=job.recipe.batch) for size in sizes]
    recipes = [recipe.settled(job.recipe.scale) for recipe in asked]
    runs = folding.validate(run, replace(job, recipes=recipes[:1]), recipes)
    return {size: validation.figures for size, validation in zip(sizes, runs, strict=True)}
