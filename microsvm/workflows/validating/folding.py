"""The folds of `loocv` and `compare`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.recipe import Recipe
from microsvm.engine.study import Study
from microsvm.engine.validation.cross_validation import Validation, cross_validate
from microsvm.engine.validation.folds import FoldPlan, Folds
from microsvm.errors import DataError, UsageError
from microsvm.formats.fold_files import fold_table, read_folds
from microsvm.remarks import log
from microsvm.report.findings import Table
from microsvm.wording import count, some
from microsvm.workflows.common.checks import worst_confounding
from microsvm.workflows.common.leaks import refuse_selection_on
from microsvm.workflows.common.preparing import Job, remark_on_fits
from microsvm.workflows.common.reading import column_for
from microsvm.workflows.common.running import Run
from microsvm.workflows.validating.leaving_out import folds_by, hold_out_each

# The options that need folds of one matrix, which `--leave-out` does not have.
_OF_PLAIN_FOLDS = ("folds", "repeats", "no_rebalance", "load_folds", "learning_curve", "panel_curve", "gene_stability")


@dataclass(frozen=True)
class Folding:
    plan: FoldPlan
    repeats: list[Folds]
    description: str
    column: str | None = None  # whose values are studies, or other large groups
    is_transferred: bool = False  # each is held out as `predict` would meet it

    @property
    def summary(self) -> dict[str, object]:
        return {"method": self.description, "folds": len(self.repeats[0]), "rebalanced": self.repeats[0].is_level}

    def tables(self, run: Run, study: Study) -> dict[str, Table]:
        return {"save_folds": fold_table(self.repeats, study)} if run["save_folds"] else {}

    def validate(self, run: Run, job: Job, recipes: Sequence[Recipe] = ()) -> list[Validation]:
        """For each of the job's recipes, or of these."""
        if self.is_transferred:
            return hold_out_each(run, job, self.repeats[0], str(self.column))
        study, validations, found = job.study, [], worst_confounding(job.study, job.recipe.batch, self.column)
        confounder = found.column if found and found.verdict != "none" else None
        for recipe in recipes or job.recipes:
            label = str(recipe.classifier) if len(job.recipes) > 1 else "Folds"
            result = cross_validate(job.cache_for(recipe), study.labels, recipe, self.repeats, job.workers, label)
            remark_on_fits(result.fits)
            outcome = result.outcome(study, run.thresholds())
            validations.append(Validation(result, outcome, self.column, confounder=confounder))
        return validations


def check_fold_options(run: Run) -> None:
    if run.flags("load_folds") and (others := run.flags("folds", "repeats", "no_rebalance", "permutations")):
        raise UsageError(f"{others[0]} makes folds of its own, so it cannot go with --load-folds. Leave one out.")
    if run.flags("leave_out") and (others := run.flags(*_OF_PLAIN_FOLDS, "test")):
        raise UsageError(f"{others[0]} cannot go with --leave-out, which makes a fold of each study. Leave one out.")


def make_folding(run: Run, job: Job) -> Folding:
    study, column, grouping = job.study, column_for(run.given, "leave_out"), column_for(run.given, "groups")
    refuse_selection_on(job.gene_list, study)
    plan = FoldPlan(run["folds"], run["repeats"], not run["no_rebalance"])
    if run["covariates"] and not run.flags("folds", "load_folds", "leave_out"):
        patients = sorted(
            len(set(study.samples.patients[study.labels == label])) for label in range(len(study.classes))
        )
        plan = FoldPlan(max(min(10, patients[-2]), 2), run.given.get("repeats", 5), plan.rebalance)
    large = grouping if job.pool.has_large_groups else None
    if large and not column and not run.flags(*_OF_PLAIN_FOLDS):
        log.warning(
            "The groups of '%s' are too large to be patients, so this is --leave-out %s.", column := large, large
        )
    if column:
        folding = Folding(
            plan, [folds_by(study, column)], f"leaving out each value of '{column}' in turn", column, True
        )
    else:
        if run.flags("transfer"):
            raise UsageError("--transfer is for samples from elsewhere, so it needs --leave-out or --test.")
        # A fold holds whole groups, but a group that large does not count as one patient.
        groups = study.samples.codes(large)
        grouped = study if groups is None else study.with_patients(groups)
        folding = replace(_plain_folding(run, grouped, plan, job.recipe.seed), column=large)
    log.info("Validation: %s", folding.description)
    return folding


def _plain_folding(run: Run, study: Study, plan: FoldPlan, seed: int) -> Folding:
    groups, is_loaded = study.samples.patients, "load_folds" in run.given
    units = len(np.unique(groups))
    unit = "group" if units < len(groups) else "sample"
    if (plan.count or 0) > units:
        log.warning(
            "There are only %s for %s, so each is held out in turn.", count(units, unit), count(plan.count or 0, "fold")
        )
    repeats = read_folds(run["load_folds"], study) if is_loaded else plan.make(study.labels, groups, seed)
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
    return Folding(plan, repeats, description)
