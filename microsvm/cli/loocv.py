from typing import Any

import click

from microsvm.cli import options
from microsvm.cli.options import FILE, option


@click.command("loocv", cls=options.Command, short_help="Estimate accuracy by cross-validation.")
@options.expression
@options.labels
@options.classifier
@options.recipe
@options.neighbours
@options.folds
@option(
    "Validation",
    "--permutations",
    type=click.IntRange(0, 1_000_000),
    default=0,
    metavar="B",
    help="Rerun it all on B shuffles of the labels, for a p-value.",
)
@options.thresholds
@options.output("Each sample's held-out score, with the reject band.")
@option("Output", "--gene-stability", type=FILE, metavar="FILE", help="How often each gene was selected.")
@option("Output", "--sample-stability", type=FILE, metavar="FILE", help="How often each sample was missed.")
@option(
    "Output",
    "--learning-curve",
    type=FILE,
    metavar="FILE",
    help="Error against training size, and its projection.",
)
@options.run
def command(**settings: Any) -> None:
    """Estimate accuracy by leave-one-out or k-fold cross-validation.

    Normalisation, gene selection and tuning are redone in every fold. The table has each sample's held-out
    call, in the columns of predict, with its fold.

    \b
    Example:
      microsvm loocv study.gct -l study.cls --select s2n --genes 50 --report study.html
    """
    from microsvm.cli.folding import check_fold_options, make_folding
    from microsvm.cli.job import Job
    from microsvm.cli.studies import prepare, remark_on_fits
    from microsvm.engine.learning_curve import learning_curve
    from microsvm.engine.recipe import Recipe
    from microsvm.engine.training import stand_in
    from microsvm.engine.validation import cross_validate, shuffled_accuracies
    from microsvm.errors import UsageError
    from microsvm.report import validation as report

    with Job(settings) as job:
        check_fold_options(job)
        thresholds, recipe = job.thresholds(), job.build(Recipe)
        if settings["gene_stability"] and recipe.settled(0).select == "none":
            raise UsageError("--gene-stability needs genes to be selected. Add --select.")
        prepared = prepare(job, [recipe])
        folding = make_folding(job, prepared)
        subject, cohort, recipe, workers = (
            prepared.subject,
            prepared.cohort(),
            prepared.recipe,
            prepared.workers,
        )
        labels = subject.study.labels
        result = cross_validate(cohort, labels, recipe, folding.repeats, workers)
        remark_on_fits(result.fits)
        outcome = result.outcome(subject.study, subject.positive, thresholds)
        findings = report.validation_findings(subject, result, outcome, recipe, folding.summary)
        if (listed := prepared.gene_list) and listed.method is None:
            anew = stand_in(recipe, "s2n", len(listed.rows), subject.study)
            other = cross_validate(subject.study.cohort(anew), labels, anew, folding.repeats, workers)
            report.add_selected_in_folds(findings, other.outcome(subject.study, subject.positive, thresholds), anew)
        if settings["permutations"]:
            null = shuffled_accuracies(cohort, labels, recipe, folding.plan, settings["permutations"], workers)
            report.add_permutations(findings, null)
        if settings["learning_curve"]:
            curve = learning_curve(cohort, labels, recipe, workers)
            job.add_table("learning_curve", report.add_learning_curve(findings, curve))
        if settings["gene_stability"]:
            job.add_table(
                "gene_stability",
                (genes := report.gene_stability(subject, result)) | prepared.selected_on(len(genes["gene"])),
            )
        if settings["sample_stability"]:
            job.add_table("sample_stability", report.sample_stability(subject, outcome))
        job.add_table("output", findings.table)
        job.finish(findings)
