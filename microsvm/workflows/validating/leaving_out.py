"""Holding out each study in turn: `train` on the others, from their files as they were read, and then `predict`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, codes_of
from microsvm.engine.permutation.shuffles import Shuffler
from microsvm.engine.study import Study
from microsvm.engine.trust.calls import Calls, Outcome
from microsvm.engine.validation.cross_validation import CrossValidation, FitRecord, Validation
from microsvm.engine.validation.folds import Folds
from microsvm.engine.validation.metrics import balanced_accuracy
from microsvm.errors import DataError
from microsvm.remarks import log, silence
from microsvm.wording import count, some
from microsvm.workflows.common.pool import Pool
from microsvm.workflows.common.preparing import Job, job_of, remark_on_fits
from microsvm.workflows.common.reading import codes_in
from microsvm.workflows.common.running import Run
from microsvm.workflows.new_samples.calling import remark_on_calls
from microsvm.workflows.new_samples.meeting import meet

MOST_STUDIES = 200


def folds_by(study: Study, column: str) -> Folds:
    """A fold for each value, in the order of the input. A patient of the held-out study is kept out of training."""
    order, patients = study.input_order, study.samples.patients
    fold_of = codes_of(codes_in(study, column, "--leave-out")[order].tolist())[np.argsort(order)]
    if not 2 <= (size := int(fold_of.max()) + 1) <= MOST_STUDIES:
        raise DataError(
            f"--leave-out needs 2 to {MOST_STUDIES} values in '{column}', and it has {size:,}. For patients, use "
            "--groups."
        )
    folds = Folds(
        fold_of, [np.flatnonzero(np.isin(patients, patients[fold_of == n]) & (fold_of != n)) for n in range(size)]
    )
    for fold in range(size):
        if not folds.can_train(fold, study.labels):
            name = study.samples.annotations[column][folds.held_out(fold)[0]]
            raise DataError(
                f"without '{name}' and its patients, fewer than two classes are left to train on, so class and "
                f"'{column}' cannot be told apart. Each class needs to be in two of its values."
            )
    if shared := study.samples.named(np.isin(np.arange(len(fold_of)), np.concatenate(folds.unused))):
        log.warning(
            "%s of patients in several studies stay out of training when those are held out: %s",
            count(len(shared), "sample"),
            some(shared),
        )
    return folds


def hold_out_each(run: Run, job: Job, folds: Folds, column: str) -> list[Validation]:
    """For each of the job's recipes."""
    study, by_fold = job.study, [_hold_out(run, job, job.pool, folds, fold) for fold in range(len(folds))]
    names = [study.samples.annotations[column][folds.held_out(fold)[0]] for fold in range(len(folds))]
    validations = []
    for recipe, parts in zip(job.recipes, zip(*by_fold, strict=True), strict=True):
        calls = Calls.gather([(part.places, part.calls) for part in parts], len(study.labels))
        outcome = Outcome(
            [calls],
            study.classes,
            study.positive,
            run.thresholds(),
            study.labels,
            study.samples,
            comparable=[folds.fold_of],
        )
        result = CrossValidation([folds], [calls.scores], [part.record for part in parts])
        remark_on_fits(result.fits)
        if len(job.recipes) == 1:
            remark_on_calls(outcome)
        for advice in dict.fromkeys(part.advice for part in parts if part.advice):
            where = some([name for name, part in zip(names, parts, strict=True) if part.advice == advice])
            log.warning("%s, with %s held out: %s", recipe.classifier, where, advice)
        validations.append(
            Validation(result, outcome, column, {name: part.summary for name, part in zip(names, parts, strict=True)})
        )
    return validations


def shuffled_accuracies_by_study(run: Run, job: Job, folds: Folds, times: int) -> Floats:
    """The balanced accuracy of the whole procedure, with the labels shuffled within each study."""
    study, accuracies = job.study, []
    shuffler = Shuffler(study.labels, study.samples.patients, folds.fold_of)
    for labels in shuffler.draw(times, np.random.default_rng([job.recipe.seed, 1])):
        table = job.pool.table.labelled([study.classes[label] for label in labels[study.input_order]])
        parts = [_hold_out(run, job, replace(job.pool, table=table), folds, fold)[0] for fold in range(len(folds))]
        predicted = Calls.gather([(part.places, part.calls) for part in parts], len(labels)).scores.predicted
        accuracies.append(balanced_accuracy((predicted == labels)[None], labels))
    return np.array(accuracies)


class _HeldOut(NamedTuple):
    places: Ints  # in the study
    calls: Calls
    record: FitRecord
    summary: dict[str, Any]
    advice: str


def _hold_out(run: Run, job: Job, pool: Pool, folds: Folds, fold: int) -> list[_HeldOut]:
    study, order, results = job.study, job.study.input_order, []
    inside, outside = np.isin(order, folds.training(fold)), folds.fold_of[order] == fold
    with silence():
        others, new = job_of(run, pool.take(inside), job.asked, workers=job.workers), pool.take(outside).study()
        for recipe in others.recipes:
            trained = others.train(recipe)
            meeting = meet(trained.model, new, run, insists=len(job.recipes) == 1)
            calls = meeting.calls(trained.model, new)
            calls = calls.among(np.searchsorted(study.classes, trained.model.classes), len(study.classes))
            summary = meeting.summary | {"training_samples": len(others.study.samples)}
            results.append(
                _HeldOut(order[outside], calls, trained.record, summary, meeting.advice(trained.model, calls))
            )
    return results
