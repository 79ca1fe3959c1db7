import logging
from typing import Any

import click

from microsvm.cli import options
from microsvm.cli.options import FILE, option
from microsvm.engine.registry import CLASSIFIERS

log = logging.getLogger(__name__)


@click.command("compare", cls=options.Command, short_help="Compare classifiers on the same folds or test set.")
@options.expression
@options.labels
@option(
    "Classifier",
    "--classifiers",
    type=options.comma_list,
    default=",".join(CLASSIFIERS),
    metavar="A,B,...",
    help="The classifiers to run.",
)
@options.recipe
@options.neighbours
@options.folds
@option(
    "Validation",
    "--test",
    type=FILE,
    metavar="EXPR",
    help="Test on these samples instead of cross-validating.",
)
@option("Validation", "--test-labels", type=FILE, metavar="LABELS", help="The classes of the test samples.")
@options.thresholds
@options.output("Each classifier's accuracy, with its interval.")
@options.run
def command(**settings: Any) -> None:
    """Run classifiers on identical folds or on one test set, and say which differences are more than noise.

    p_value is that of a paired test against the best classifier, adjusted for all the pairs. The best of
    several has luck on its side, so report them all.

    \b
    Example:
      microsvm compare study.gct -l study.cls --classifiers svm,svmtree,knn --folds 10 --repeats 10
    """
    from microsvm.cli.folding import check_fold_options, make_folding
    from microsvm.cli.job import Job
    from microsvm.cli.models import outcomes_on_test_set
    from microsvm.cli.studies import prepare, remark_on_fits
    from microsvm.engine.recipe import Recipe
    from microsvm.engine.validation import cross_validate
    from microsvm.errors import UsageError
    from microsvm.formats.dataset import Labelling, read_samples
    from microsvm.report.comparison import comparison_findings

    with Job(settings) as job:
        check_fold_options(job)
        if settings["test"] and (others := job.given("folds", "repeats", "no_rebalance", "load_folds", "save_folds")):
            raise UsageError(f"{others[0]} is for cross-validation, so it cannot go with --test. Leave one out.")
        if bool(settings["test"]) != bool(settings["test_labels"] or (settings["test"] and settings["label_column"])):
            raise UsageError("--test and --test-labels go together.")
        names = list(dict.fromkeys(name.lower() for name in settings["classifiers"] or [""]))
        thresholds = job.thresholds()
        prepared = prepare(job, [job.build(Recipe, classifier=name) for name in names])
        subject, outcomes = prepared.subject, []
        if settings["test"]:
            new = read_samples(
                settings["test"], job.build(Labelling, labels=settings["test_labels"]), genes=subject.genes
            )
            outcomes = outcomes_on_test_set(prepared, new, thresholds)
            findings = comparison_findings(subject, prepared.recipes, outcomes, [], {"method": "a separate test set"})
            findings.checksums += new.checksums
        else:
            folding, cohort = make_folding(job, prepared), prepared.cohort()
            if (folds := sum(map(len, folding.repeats))) < 10 and len(names) > 1:
                log.warning("With %d folds in all, even a large difference may pass for noise. Add --repeats.", folds)
            for recipe in prepared.recipes:
                result = cross_validate(
                    cohort, subject.study.labels, recipe, folding.repeats, prepared.workers, recipe.classifier
                )
                remark_on_fits(result.fits)
                outcomes.append(result.outcome(subject.study, subject.positive, thresholds))
            findings = comparison_findings(subject, prepared.recipes, outcomes, folding.repeats, folding.summary)
        job.add_table("output", findings.table)
        job.finish(findings)
