"""The folds of `loocv` and `compare`."""

import logging
from dataclasses import dataclass

import numpy as np

from microsvm.cli.job import Job
from microsvm.cli.studies import Prepared
from microsvm.engine.folds import FoldPlan, Folds
from microsvm.errors import DataError, UsageError, count, some
from microsvm.formats.fold_files import fold_table, read_folds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Folding:
    plan: FoldPlan
    repeats: list[Folds]
    description: str

    @property
    def summary(self) -> dict[str, object]:
        return {
            "method": self.description,
            "folds": len(self.repeats[0]),
            "rebalanced": self.repeats[0].is_level,
        }


def check_fold_options(job: Job) -> None:
    if job.options["load_folds"] and (others := job.given("folds", "repeats", "no_rebalance", "permutations")):
        raise UsageError(f"{others[0]} makes folds of its own, so it cannot go with --load-folds. Leave one out.")


def make_folding(job: Job, prepared: Prepared) -> Folding:
    dataset, options = prepared.dataset, job.options
    study = dataset.study
    prepared.refuse_selection_on(study.values, dataset.genes, dataset.samples)
    plan = FoldPlan(options["folds"], options["repeats"], not options["no_rebalance"])
    units, unit = len(np.unique(study.groups)), "group" if study.groups.max() + 1 < len(study.groups) else "sample"
    if options["load_folds"]:
        repeats = read_folds(options["load_folds"], dataset)
    else:
        if (plan.count or 0) > units:
            log.warning(
                "There are only %s for %s, so each is held out in turn.",
                count(units, unit),
                count(plan.count or 0, "fold"),
            )
        repeats = plan.make(study.labels, study.groups, prepared.recipe.seed)
    if not all(folds.can_train_all(study.labels) for folds in repeats):
        lone = [name for label, name in enumerate(study.classes) if len(set(study.groups[study.labels == label])) < 2]
        cause = (
            f"the class {some(lone)} has only one {unit}, counting a patient's samples and copies as one"
            if lone
            else "of the folds given"
        )
        raise DataError(
            f"a fold would train on one class, because {cause}. Each class needs to be in two folds. "
            "If those are different patients, give --groups none."
        )
    size = len(repeats[0])
    description = f"leave-one-{'group-' * (unit == 'group')}out cross-validation"
    if size < units:
        description = f"{size}-fold {'' if options['load_folds'] else 'stratified '}cross-validation"
        description += f", grouped by {options['groups'] or 'patient'}" if unit == "group" else ""
    description += ", rebalanced" * repeats[0].is_level + f", repeated {len(repeats)} times" * (len(repeats) > 1)
    log.info("Validation: %s", description)
    if "save_folds" in job.paths:
        job.add_table("save_folds", fold_table(repeats, dataset))
    return Folding(plan, repeats, description)
