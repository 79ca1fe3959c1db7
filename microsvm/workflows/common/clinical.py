"""`compare --covariates`: the clinical variables, the genes and both, on the same splits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from microsvm.engine.study import Study
from microsvm.engine.trust.calls import Outcome
from microsvm.engine.validation.covariates import Covariates, clinical_calls, joint_calls
from microsvm.engine.validation.folds import Split
from microsvm.errors import blame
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


def with_covariates(
    job: Job, covariates: Covariates, genes: Sequence[Outcome], repeats: Sequence[Sequence[Split]]
) -> list[Outcome]:
    """The clinical variables alone; then, for each recipe, its `genes` and both. Test samples follow the study's."""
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
