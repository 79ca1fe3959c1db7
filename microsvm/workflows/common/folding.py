"""The folds of `loocv` and `compare`."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.study import Study
from microsvm.engine.validation.folds import FoldPlan, Folds
from microsvm.errors import DataError, UsageError
from microsvm.formats.fold_files import fold_table, read_folds
from microsvm.remarks import log
from microsvm.report.findings import Table
from microsvm.wording import count, some
from microsvm.workflows.common.leaks import refuse_selection_on
from microsvm.workflows.common.preparing import Job
from microsvm.workflows.common.running import Run


@dataclass(frozen=True)
class Folding:
    plan: FoldPlan
    repeats: list[Folds]
    description: str

    @property
    def summary(self) -> dict[str, object]:
        return {"method": self.description, "folds": len(self.repeats[0]), "rebalanced": self.repeats[0].is_level}

    def tables(self, run: Run, study: Study) -> dict[str, Table]:
        return {"save_folds": fold_table(self.repeats, study)} if run["save_folds"] else {}


def check_fold_options(run: Run) -> None:
    if run.flags("load_folds") and (others := run.flags("folds", "repeats", "no_rebalance", "permutations")):
        raise UsageError(f"{others[0]} makes folds of its own, so it cannot go with --load-folds. Leave one out.")


def make_folding(run: Run, job: Job) -> Folding:
    study, groups, is_loaded = job.study, job.study.samples.patients, "load_folds" in run.given
    refuse_selection_on(job.gene_list, study)
    plan = FoldPlan(run["folds"], run["repeats"], not run["no_rebalance"])
    units = len(np.unique(groups))
    unit = "group" if units < len(groups) else "sample"
    if (plan.count or 0) > units:
        log.warning(
            "There are only %s for %s, so each is held out in turn.", count(units, unit), count(run["folds"], "fold")
        )
    repeats = read_folds(run["load_folds"], study) if is_loaded else plan.make(study.labels, groups, job.recipe.seed)
    if not all(folds.can_train_all(study.labels) for folds in repeats):
        lone = [name for label, name in enumerate(study.classes) if len(set(groups[study.labels == label])) < 2]
        cause = f"the class {some(lone)} has only one {unit}, counting a patient's samples and copies as one"
        raise DataError(
            f"a fold would train on one class, because {cause if lone else 'of the folds given'}. Each class needs to "
            "be in two folds." + " If those are different patients, give --groups none." * (unit == "group")
        )
    description = f"leave-one-{'group-' * (unit == 'group')}out cross-validation"
    if len(repeats[0]) < units:
        description = f"{len(repeats[0])}-fold {'' if is_loaded else 'stratified '}cross-validation"
        description += f", grouped by {run['groups'] or 'patient'}" * (unit == "group")
    description += ", rebalanced" * repeats[0].is_level + f", repeated {len(repeats)} times" * (len(repeats) > 1)
    log.info("Validation: %s", description)
    return Folding(plan, repeats, description)
