from dataclasses import replace
from typing import Unpack

import numpy as np

from microsvm.engine.arrays import Mask
from microsvm.engine.recipe import PANEL_CLASSIFIER, Recipe
from microsvm.engine.registry import CLASSIFIERS
from microsvm.engine.study import Study
from microsvm.engine.trust.calls import Outcome, Thresholds
from microsvm.engine.validation.comparison import compare_outcomes
from microsvm.engine.validation.folds import Folds, Split
from microsvm.engine.validation.metrics import auc_gain, estimates
from microsvm.errors import PlacedError, UsageError
from microsvm.formats.labels.patients import of_known_patients
from microsvm.remarks import log
from microsvm.report.results.comparison import comparison_findings
from microsvm.wording import count, some
from microsvm.workflows.common.inputs import Labels, Matrices
from microsvm.workflows.common.leaks import refuse_selection_on
from microsvm.workflows.common.options import CompareOptions
from microsvm.workflows.common.preparing import Job, prepare
from microsvm.workflows.common.reading import finds_patients, read_samples
from microsvm.workflows.common.results import Result
from microsvm.workflows.common.running import Run
from microsvm.workflows.new_samples.calling import call_samples
from microsvm.workflows.new_samples.meeting import meet
from microsvm.workflows.validating.clinical import covariates_of, with_covariates
from microsvm.workflows.validating.folding import check_fold_options, make_folding


def compare(expression: Matrices, labels: Labels | None = None, **options: Unpack[CompareOptions]) -> Result:
    """Run classifiers on identical folds or on one test set, and say which differences are more than noise."""
    with Run("compare", CompareOptions, options, expression=expression, labels=labels) as run:
        _check_options(run)
        thresholds, clinical = run.thresholds(), list(dict.fromkeys(run["covariates"] or ()))
        names = [PANEL_CLASSIFIER] * bool(run["panel"] and not run.flags("classifiers")) + list(run["classifiers"])
        names = names[:1] if clinical and not run.flags("classifiers") else names
        job = prepare(run, expression, labels, [Recipe.of(run.given, classifier=name) for name in dict.fromkeys(names)])
        study, size = job.study, len(job.study.labels)
        repeats: list[Folds] = []
        splits: list[list[Split]]
        if run.flags("test"):
            new = read_samples(run["test"], run["test_labels"], run, genes=study.genes.ids, keep_unlabelled=True)
            covariates = covariates_of(clinical, study, new) if clinical else None
            outcomes, folding = _on_test_set(job, new, thresholds, run), None
            rows, splits = list(map(estimates, outcomes)), [[(np.arange(size), size + np.arange(len(new.samples)))]]
        else:
            folding, covariates = make_folding(run, job), covariates_of(clinical, study) if clinical else None
            # A few studies could never show a difference, so the test is over their patients.
            repeats = [] if folding.column else folding.repeats
            if 0 < (folds := sum(map(len, repeats))) < 10 and (len(job.recipes) > 1 or clinical):
                log.warning("With %d folds in all, even a large difference may pass for noise. Add --repeats.", folds)
            runs, splits = folding.validate(run, job), [folds.splits() for folds in folding.repeats]
            outcomes, rows = [one.outcome for one in runs], [one.figures for one in runs]
        if covariates:
            outcomes = with_covariates(job, covariates, outcomes, splits)
            rows = [replace(runs[0], outcome=one).figures if folding else estimates(one) for one in outcomes]
            for row, outcome in zip(rows[1:], outcomes[1:], strict=True):
                row |= auc_gain(outcome, outcomes[0])
        design = folding.summary if folding else {"method": "a separate test set"}
        comparison = compare_outcomes(outcomes, rows, repeats)
        findings = comparison_findings(study, job.recipes, job.listed, comparison, design, thresholds, clinical)
        if not folding:
            return job.finish(run, Result(findings), *new.origins)
        findings.tables |= folding.tables(run, study)
        return job.finish(run, Result(findings), left_out=folding.column)


def _check_options(run: Run) -> None:
    check_fold_options(run)
    if run["covariates"] and (others := run.flags("sensitivity", "reject_between")):
        raise UsageError(f"{others[0]} is for one classifier's scores, so it cannot go with --covariates. Use loocv.")
    if not run["classifiers"]:
        raise UsageError(f"--classifiers names none; choose from {', '.join(CLASSIFIERS)}")
    has_test = bool(run.flags("test"))
    if has_test and (others := run.flags("folds", "repeats", "no_rebalance", "load_folds", "save_folds")):
        raise UsageError(f"{others[0]} is for cross-validation, so it cannot go with --test. Leave one out.")
    if has_test != bool(run.flags("test_labels") or (has_test and run["label_column"])):
        raise UsageError("--test and --test-labels go together.")


def _on_test_set(job: Job, new: Study, thresholds: Thresholds, run: Run) -> list[Outcome]:
    """Each recipe's calls on the test samples. Any that were also in training do not count."""
    refuse_selection_on(job.gene_list, new)
    ours, theirs = (set(part.samples.annotations.get(run["groups"] or "", ())) for part in (job.study, new))
    if shared := sorted(ours & theirs):
        raise PlacedError(
            f"{new.name}: {count(len(shared), 'group')} of --groups also in the training set ({some(shared)}), so "
            "the estimates would be optimistic. Keep each patient on one side, and give each an id of its own."
        )
    models = [job.train(recipe).model for recipe in job.recipes]
    outcomes = [call_samples(model, new, meet(model, new, run, insists=False), thresholds) for model in models]
    seen = np.any([outcome.in_training for outcome in outcomes], axis=0)
    if seen[new.labels >= 0].all():
        raise PlacedError(f"{new.name}: these are all training samples. Leave out --test to cross-validate.")
    if seen.any():
        log.warning("The comparison leaves out the %s.", count(int(seen.sum()), "training sample"))
    if finds_patients(run.given):
        seen = _with_training_patients(seen, job.study, new)
    return [replace(outcome, truth=np.where(seen, -1, outcome.truth)) for outcome in outcomes]


def _with_training_patients(seen: Mask, training: Study, new: Study) -> Mask:
    ours, theirs = training.origins[-1].checksum, new.origins[-1].checksum
    shared = of_known_patients(training, new, has_one_sheet=bool(ours) and ours == theirs) & ~seen
    if not (names := new.samples.named(shared)):
        return seen
    remedy = "If those are different patients, give --groups none."
    if (seen | shared)[new.labels >= 0].all():
        raise PlacedError(
            f"{new.name}: by their ids, all its patients are also in the training set, so the estimates would be "
            f"optimistic. Keep each patient on one side. {remedy}"
        )
    log.warning(
        "The comparison leaves out %s whose patients are also in the training set: %s. %s",
        count(len(names), "sample"),
        some(names),
        remedy,
    )
    return seen | shared
