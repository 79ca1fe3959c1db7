"""`compare --covariates`: the clinical variables, the genes and both, on the same splits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.study import Study
from microsvm.engine.trust.calls import Outcome
from microsvm.engine.validation.covariates import Covariates, clinical_calls, joint_calls
from microsvm.engine.validation.folds import Split
from microsvm.errors import DataError, blame
from microsvm.formats.labels.covariates import read_covariates
from microsvm.remarks import log
from microsvm.wording import count
from microsvm.workflows.common.preparing import Job


def covariates_of(headings: Sequence[str], *studies: Study) -> Covariates:
    """Of their samples, one study after the other."""
    columns = {name: [cell for study in studies for cell in study.samples.annotations[name]] for name in headings}
    names = [name for study in studies for name in study.samples.names]
    labels = np.unique([label for study in studies for label in study.label_names], return_inverse=True)[1]
    with blame(studies[0].origins[-1].name):
        variables = read_covariates(columns, names, labels)
    kinds = [
        f"{name} ({'a number' if column.dtype.kind == 'f' else f'{len(set(column))} categories'}"
        + f", {count(columns[name].count(''), 'gap')}" * ("" in columns[name])
        + ")"
        for name, column in variables.items()
    ]
    log.info("Covariates: %s", ", ".join(kinds))
    return Covariates.of(list(variables.values()))


def _folds_of_two_classes(outcome: Outcome, repeats: Sequence[Sequence[Split]]) -> list[Ints]:
    folds: list[Ints] = [np.zeros(len(outcome.truth), dtype=np.intp) for _ in repeats]
    for fold_of, splits in zip(folds, repeats, strict=True):
        if np.mean([len(set(outcome.truth[outside])) > 1 for _, outside in splits]) < 0.5:
            raise DataError(
                "most folds hold one class, which would understate the AUC of --covariates and so overstate what the "
                "genes add. Give fewer folds, or leave out --folds and --load-folds."
            )
        for fold, (_, outside) in enumerate(splits):
            fold_of[outside] = fold
    return folds


def with_covariates(
    job: Job, covariates: Covariates, genes: Sequence[Outcome], repeats: Sequence[Sequence[Split]]
) -> list[Outcome]:
    """The clinical variables alone; then, for each recipe, its `genes` and both. Test samples follow the study's."""
    # A fit on a few variables moves against each sample that it lacks, so only scores of one fit can be ranked fairly.
    if genes[0].is_cross_validated:
        genes = [replace(outcome, comparable=_folds_of_two_classes(outcome, repeats)) for outcome in genes]
    labels = np.pad(job.study.labels, (0, len(covariates.marks) - len(job.study.labels)))
    outcomes = [
        replace(genes[0], repeats=[clinical_calls(covariates, labels, splits, job.recipe) for splits in repeats])
    ]
    for recipe, own in zip(job.recipes, genes, strict=True):
        both = [
            joint_calls(job.cache_for(recipe), covariates, labels, splits, recipe, calls, job.workers)
            for splits, calls in zip(repeats, own.repeats, strict=True)
        ]
        outcomes += [own, replace(own, repeats=both)]
    return outcomes
