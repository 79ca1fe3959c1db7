from typing import Any, Unpack

from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.recipe import Recipe, Scale
from microsvm.engine.training import stand_in
from microsvm.engine.trust.calls import Thresholds
from microsvm.engine.validation.chance import Chance, shuffled_accuracies
from microsvm.engine.validation.cross_validation import cross_validate
from microsvm.engine.validation.learning_curve import trace_learning_curve
from microsvm.engine.validation.metrics import estimates
from microsvm.errors import UsageError
from microsvm.report.results import validation as report
from microsvm.workflows.common.folding import Folding, check_fold_options, make_folding
from microsvm.workflows.common.inputs import Labels, Matrices
from microsvm.workflows.common.options import LoocvOptions
from microsvm.workflows.common.preparing import Job, prepare, remark_on_fits
from microsvm.workflows.common.results import Result
from microsvm.workflows.common.running import Run

PANEL_SIZES = (4, 6, 10, 14, 20, 30, 50, 100)


def loocv(expression: Matrices, labels: Labels | None = None, **options: Unpack[LoocvOptions]) -> Result:
    """Estimate accuracy by cross-validation. Normalisation, gene selection and tuning are redone in every fold."""
    with Run("loocv", LoocvOptions, options, expression=expression, labels=labels) as run:
        check_fold_options(run)
        thresholds, recipe = run.thresholds(), Recipe.of(run.given)
        if run["gene_stability"] and not recipe.settled(Scale()).chooses_genes:
            raise UsageError("--gene-stability needs genes to be selected. Add --select or --panel.")
        job = prepare(run, expression, labels, [recipe])
        folding, study, recipe, workers = make_folding(run, job), job.study, job.recipe, job.workers
        result = cross_validate(job.cache, study.labels, recipe, folding.repeats, workers)
        remark_on_fits(result.fits)
        outcome = result.outcome(study, thresholds)
        figures = estimates(outcome)
        findings = report.validation_findings(study, result, outcome, figures, recipe, job.listed, folding.summary)
        findings.tables |= folding.tables(run, study)
        if job.gene_list and job.gene_list.method is None:
            anew = stand_in(recipe, job.gene_list.selector, len(job.gene_list.rows), study)
            other = cross_validate(FeatureCache(study, anew), study.labels, anew, folding.repeats, workers)
            report.add_selected_in_folds(findings, estimates(other.outcome(study, thresholds)), anew)
        if run["permutations"]:
            null = shuffled_accuracies(job.cache, study.labels, recipe, folding.plan, run["permutations"], workers)
            report.add_chance(findings, Chance(figures["balanced_accuracy"], null))
        if run["learning_curve"]:
            report.add_learning_curve(findings, trace_learning_curve(job.cache, study.labels, recipe, workers))
        if run["panel_curve"]:
            report.add_panel_curve(findings, _panel_curve(run, job, folding, thresholds), recipe.panel)
        if run["gene_stability"]:
            findings.tables["gene_stability"] = job.selected_on(report.gene_stability(study, result))
        if run["sample_stability"]:
            findings.tables["sample_stability"] = report.sample_stability(outcome)
        return run.finish(Result(findings), study.origins)


def _panel_curve(run: Run, job: Job, folding: Folding, thresholds: Thresholds) -> dict[int, dict[str, Any]]:
    """The estimates of `--panel` at each size, on the same folds."""
    study, own = job.study, job.recipe.panel
    fewest, most = 2 * len(study.classes), job.listed or len(study.genes)
    sizes = sorted({size for size in PANEL_SIZES if fewest <= size <= most} | {own or min(most, fewest)})
    recipes = [Recipe.of(run.given | {"panel": size}).settled(job.recipe.scale) for size in sizes]
    cache, curve = job.cache_for(recipes[0]), {}
    for size, recipe in zip(sizes, recipes, strict=True):
        result = cross_validate(cache, study.labels, recipe, folding.repeats, job.workers, f"Panel of {size}")
        curve[size] = estimates(result.outcome(study, thresholds))
    return curve
