"""What the commands that learn have in common: reading a study, settling the recipe, and planning the memory."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from microsvm.engine.arrays import has_gaps
from microsvm.engine.fitting import training_set
from microsvm.engine.preprocessing.features import FeatureCache, Training
from microsvm.engine.preprocessing.scale import scale_of
from microsvm.engine.preprocessing.steps import check_steps
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, Recipe
from microsvm.engine.registry import CLASSIFIERS, SELECTORS, SETTINGS, STEPS, Needs
from microsvm.engine.selectors.selection import for_single_genes
from microsvm.engine.study import Origin, Study
from microsvm.engine.training import Trained, train_model
from microsvm.engine.trust.operating_point import fewest_positives
from microsvm.engine.validation.cross_validation import FitRecord
from microsvm.errors import DataError, UsageError, blame
from microsvm.formats.gene_lists import GeneList, fingerprint_columns, gene_list_from
from microsvm.formats.labels.batches import evident_batches
from microsvm.formats.matrices.joining import ranks_in_own_genes
from microsvm.formats.names import FILE_COLUMN
from microsvm.remarks import log
from microsvm.report.findings import Table, percent
from microsvm.report.methods import recipe_line
from microsvm.report.results.batches import add_confounding
from microsvm.runtime.memory import ALWAYS_FITS, free_memory, require_memory
from microsvm.runtime.workers import Workers
from microsvm.wording import count, some
from microsvm.workflows.common.checks import (
    remark_on_batches,
    remark_on_brightness,
    remark_on_failed_arrays,
    worst_confounding,
)
from microsvm.workflows.common.leaks import fingerprint_of, may_come_from
from microsvm.workflows.common.pool import Pool
from microsvm.workflows.common.reading import codes_in, column_for, for_learning, read_pool
from microsvm.workflows.common.results import Result
from microsvm.workflows.common.running import Run


@dataclass(frozen=True)
class Job:
    pool: Pool
    asked: Sequence[Recipe]
    study: Study
    recipes: list[Recipe]  # settled
    gene_list: GeneList | None
    workers: Workers

    @property
    def recipe(self) -> Recipe:
        return self.recipes[0]

    @property
    def listed(self) -> int | None:
        return len(self.gene_list.rows) if self.gene_list else None

    @cached_property
    def cache(self) -> FeatureCache:
        return FeatureCache(self.study, self.recipe, self.gene_list.rows if self.gene_list else None)

    def cache_for(self, recipe: Recipe) -> FeatureCache:
        return self.cache if recipe.steps == self.recipe.steps else replace(self, recipes=[recipe]).cache

    @cached_property
    def everyone(self) -> Training:
        training = training_set(self.cache, np.arange(self.cache.size), self.study.labels)[1]
        if dropped := (self.listed or len(self.study.genes)) - len(training.features.genes):
            log.warning("Left out %s that are filtered out or have no values.", count(dropped, "gene"))
        return training

    def selected_on(self, table: Table) -> Table:
        """A table of genes, with the columns that say which samples they were chosen on."""
        fingerprints = [fingerprint_of(self.study), *(self.gene_list.fingerprints if self.gene_list else ())]
        return table | fingerprint_columns(
            self.recipe.select if self.recipe.selector else "model", fingerprints, len(table["gene"])
        )

    def finish[R: Result](self, run: Run, result: R, *more: Origin, left_out: str | None = None) -> R:
        found = worst_confounding(self.study, self.recipe.batch, left_out)
        # The adjustment moves only a batch's mean, and other classifiers can know it by its spread or its gaps.
        curved = [str(recipe.classifier) for recipe in self.recipes if not recipe.is_linear]
        is_handled = found is not None and found.column in (not curved and self.recipe.batch, left_out, run["blocks"])
        if found and found.verdict == "inseparable":
            log.warning("Class and '%s' cannot be told apart, and no adjustment can mend that.", found.column)
        elif found and found.verdict == "confounded" and not is_handled:
            remedy = f"Give --batch {shlex.quote(found.column)}."
            if found.column == self.recipe.batch:
                remedy = f"The adjustment does not hide the batches from {some(curved)}. Use a linear classifier."
            log.warning("Class is confounded with '%s'. %s", found.column, remedy)
        result.findings.selected_on = self.selected_on
        add_confounding(result.findings, found, self.study.classes, is_handled=is_handled)
        return run.finish(result, [*self.study.origins, *more])

    def _wider(self) -> Study | None:
        wider = ranks_in_own_genes(self.pool.parts) if len(self.pool.parts) > 1 else None
        return wider and wider.with_samples(np.argsort(self.study.input_order))

    def train(self, recipe: Recipe) -> Trained:
        gene_list = self.gene_list
        listed_by = gene_list.selector if gene_list and may_come_from(gene_list, self.study) else None
        if listed_by:
            log.info("The list may come from these samples, so confidence is also calibrated by selecting in folds.")
        trained = train_model(
            self.study, recipe, self.workers, gene_list.rows if gene_list else None, listed_by, self._wider
        )
        remark_on_fits([trained.record])
        if not trained.is_calibrated:
            log.warning("There are too few samples to calibrate confidence, so every call will have that of a guess.")
        fingerprints = tuple(gene_list.fingerprints) if gene_list else ()
        return replace(trained, model=replace(trained.model, list_fingerprints=fingerprints))


def prepare(run: Run, expression: Any, labels: Any, recipes: Sequence[Recipe], *, single_genes: bool = False) -> Job:
    """Read the study. From here on, the engine's data errors are put down to its file."""
    asked = recipes[0]
    if "gene_list" in run.given and asked.learner and not asked.selector and asked.genes is not None:
        raise UsageError(
            "--genes with --gene-list: add --select to choose among the listed genes, or shorten the list."
        )
    if run.flags("select") and not asked.selector and asked.genes not in (None, "all"):
        raise UsageError("--select none keeps every gene. Leave out --genes, or name a method.")
    pool = read_pool(expression, labels, run, needs_labels=True)
    job = job_of(run, pool, recipes, single_genes=single_genes)
    if len(pool.matrices) == 1 and not (run.flags("leave_out") or pool.has_large_groups):
        job = replace(job, pool=Pool([], pool.table))  # the study has its own copy of the matrix
    study, settled, scale = job.study, job.recipes, job.recipe.scale
    run.enter_context(blame(study.name))
    check_recipes(run, settled, study)
    check_sensitivity(study, job.recipe.sensitivity)
    remark_on_batches(study, job.recipe.batch)
    remark_on_failed_arrays(study)
    if asked.normalize is None and asked.learner and not job.recipe.needs_whole_array and not job.recipe.is_panel:
        remark_on_brightness(study)
    if scale.gaps_are_low and asked.normalize is None and len(study.genes) >= FEWEST_GENES_FOR_RANKS:
        log.info("Missing cells are in the faintest genes, so they count as too low to measure.")
    elif has_gaps(study.values):
        log.info("Missing cells are filled with their gene's mean over the training samples.")
    if isinstance(asked.genes, int) and asked.genes > (available := job.listed or len(study.genes)):
        log.warning("There are only %s, so all are used.", count(available, "gene"))
    for recipe in settled * (not single_genes and run.command != "select"):
        log.info("Recipe: %s", recipe_line(recipe, job.listed))
    return job


def job_of(
    run: Run, pool: Pool, recipes: Sequence[Recipe], *, single_genes: bool = False, workers: Workers | None = None
) -> Job:
    study, gene_list = for_learning(pool.study(), run.given), None
    if "gene_list" in run.given:
        chooses = all(recipe.is_panel for recipe in recipes)
        gene_list = gene_list_from(run.gene_sheet, run["gene_list"], study.genes, run.maps, of_candidates=chooses)
    batch = column_for(run.given, "batch") if run.flags("batch") else FILE_COLUMN if len(pool.parts) > 1 else None
    if batch and not codes_in(study, batch, "--batch").any():
        batch = None
    study = replace(study, batch=batch or next(iter(evident_batches(study.samples.annotations)), None))
    settled = [replace(recipe, batch=batch).settled(study.scale or scale_of(study.values)) for recipe in recipes]
    if recipes[0].sensitivity:
        settled = [replace(recipe, positive=study.positive) for recipe in settled]
    if single_genes and recipes[0].normalize is None:
        settled = [for_single_genes(settled[0], study)]
    with blame(study.name):
        return Job(pool, recipes, study, settled, gene_list, workers or run.workers(_workers_that_fit(study, settled)))


def check_recipes(run: Run, recipes: Sequence[Recipe], study: Study) -> None:
    for name in [name for name in run.given if name in SETTINGS]:
        other, value = SETTINGS[name].only_with or (name, None)
        users = [recipe for recipe in recipes if any(name in method.options for method in recipe.methods)]
        if not any(value in (None, recipe[other]) for recipe in users):
            owners = [key for table in (STEPS, CLASSIFIERS, SELECTORS) for key in table if name in table[key].options]
            log.warning(
                "%s has no effect without %s.", *run.flags(name), f"--{other} {value}" if users else " or ".join(owners)
            )
    check_steps(study, recipes[0])
    scale = recipes[0].scale
    if scale.is_logged and not scale.is_sequencing and recipes[0].needs(Needs.LOGS):
        log.warning("The values look like logarithms already, and would be logged again. Check --normalize.")
    log.info("Normalisation: %s%s", ",".join(recipes[0].steps) or "none", f", for {scale.kind}" * scale.is_sequencing)


def check_sensitivity(study: Study, wanted: float | None) -> None:
    if not wanted:
        return
    if len(study.classes) != 2:
        raise DataError(
            f"--sensitivity needs two classes, and there are {len(study.classes)}. Choose two with --classes, or join "
            "the others with --rename-class."
        )
    name, patients = study.classes[study.positive], len(set(study.samples.patients[study.labels == study.positive]))
    if patients <= (fewest := fewest_positives(wanted)):  # a fold trains on one fewer
        log.warning(
            "Too few positives to promise a sensitivity of %g: it takes %d patients of %s, and there %s. The "
            "threshold is an extrapolation.",
            wanted,
            fewest + 1,
            name,
            "is 1" if patients == 1 else f"are {patients}",
        )
    log.info("Threshold: placed to find %s of %s; --positive names another class.", percent(wanted), name)


def remark_on_cap(where: str = "") -> None:
    log.warning("The solver stopped at its cap on iterations%s, so scores are approximate. Try a smaller -C.", where)


def remark_on_fits(fits: Sequence[FitRecord]) -> None:
    def where(some_fits: list[FitRecord]) -> str:
        return f" in {len(some_fits):,} of {len(fits):,} folds" * (len(fits) > 1)

    if capped := [fit for fit in fits if not fit.converged]:
        remark_on_cap(where(capped))
    if empty := [fit for fit in fits if fit.crossing and not fit.crossing.above_curve]:
        log.warning("No gene passes the permutation test%s, so all genes were used.", where(empty))


def _workers_that_fit(study: Study, recipes: Sequence[Recipe]) -> int | None:
    """Refuse a job that cannot fit in memory; else, how many workers can."""
    genes, samples = study.values.shape
    matrix, gram = 8 * genes * samples, 8 * samples**2 * any(recipe.needs(Needs.DISTANCES) for recipe in recipes)
    copies = (
        max(sum(method.copies for method in recipe.methods) for recipe in recipes)
        + has_gaps(study.values)
        + bool(recipes[0].batch)
    )
    shared, each = matrix + gram, int(3 * gram + copies * matrix)
    require_memory(shared + each, f"a job on {genes:,} genes x {samples:,} samples")
    return None if each < ALWAYS_FITS else max(1, (free_memory() - shared) // each)
