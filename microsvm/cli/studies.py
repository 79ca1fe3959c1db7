"""What the commands that learn have in common: reading a study, settling the recipe, and saying what was fitted."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from microsvm.cli.job import Job
from microsvm.engine.arrays import Floats, Ints, Mask, has_gaps
from microsvm.engine.cohort import Cohort
from microsvm.engine.fingerprints import Fingerprint
from microsvm.engine.normalisation import LEARNED_STEPS
from microsvm.engine.parallel import Workers
from microsvm.engine.recipe import UNIVARIATE, Recipe
from microsvm.engine.scale import check_clipping, check_logarithms
from microsvm.engine.selection import for_single_genes
from microsvm.engine.validation import FitRecord
from microsvm.errors import DataError, UsageError, blame, count, some
from microsvm.formats.dataset import Dataset, Labelling, read_dataset
from microsvm.formats.gene_lists import GeneList, fingerprint_columns, read_gene_list
from microsvm.formats.genes import GeneNames
from microsvm.formats.limits import ALWAYS_FITS, free_memory, require_memory
from microsvm.formats.names import sample_key
from microsvm.report.findings import Subject
from microsvm.report.methods import recipe_line

log = logging.getLogger(__name__)

# Options that do nothing unless the recipe has some part: their names, a test for the part, and how to add it.
_DEPENDENT = (
    (("floor", "ceiling"), lambda recipe: "clip" in recipe.steps, "clip in --normalize"),
    (("min_fold", "min_delta"), lambda recipe: "filter" in recipe.steps, "filter in --normalize"),
    (("degree",), lambda recipe: recipe.kernel == "poly", "--kernel poly"),
    (("sigma",), lambda recipe: recipe.kernel == "gaussian", "--kernel gaussian"),
    (("kernel", "C"), lambda recipe: recipe.needs_solver, "an SVM"),
    (("neighbours",), lambda recipe: recipe.classifier == "knn", "--classifier knn"),
    (
        ("dthr", "overlap", "max_error", "min_node", "max_depth"),
        lambda recipe: recipe.classifier == "svmtree",
        "--classifier svmtree",
    ),
)


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    recipes: list[Recipe]  # settled; they differ in their classifiers only
    gene_list: GeneList | None
    workers: Workers

    @property
    def recipe(self) -> Recipe:
        return self.recipes[0]

    @property
    def listed(self) -> Ints | None:
        return self.gene_list.rows if self.gene_list else None

    @property
    def subject(self) -> Subject:
        data = self.dataset
        listed = len(self.gene_list.rows) if self.gene_list else None
        return Subject(
            data.study,
            data.genes.ids,
            data.genes.descriptions,
            data.samples,
            data.positive,
            listed,
            data.checksums,
        )

    def cohort(self) -> Cohort:
        return self.dataset.study.cohort(self.recipe, self.listed)

    def refuse_selection_on(self, values: Floats, genes: GeneNames, samples: list[str], remedy: str = "") -> None:
        """Samples that helped to choose the genes cannot test them."""
        if not self.gene_list:
            return
        source, method = self.gene_list.source, self.gene_list.method
        remedy = remedy or f"Use --select {self.listed_by} --genes N instead, which selects within each training set."
        marked = samples_seen(self.gene_list.fingerprints, values, genes, samples)
        if seen := [samples[place] for place in np.flatnonzero(marked)]:
            raise DataError(
                f"the genes of {source} were selected on {len(seen):,} of the samples to be tested "
                f"({some(seen, 3)}), so the estimates would be optimistic. {remedy}"
            )
        if self.gene_list.lacks_fingerprint:
            raise DataError(
                f"{source} no longer says which samples its genes were selected on: its top row is gone, or it comes "
                f"from microsvm 0.1. If they were these, the estimates would be optimistic. {remedy} If they were "
                "others, make the table again, or keep only its gene column."
            )
        if method is None:
            log.warning(
                "%s does not say which samples it was selected on. If these were among them, the estimates are "
                "optimistic; --select chooses the genes anew in each fold.",
                source,
            )

    @property
    def listed_by(self) -> str:
        method = self.gene_list and self.gene_list.method
        return method if method and method != "model" else "s2n"

    def fingerprint(self, *, named: bool = True) -> str:
        data = self.dataset
        names = list(map(sample_key, data.samples)) if named else []
        return Fingerprint.of(data.study.values, data.genes.ids, data.study.groups, names).encode()

    def selected_on(self, rows: int) -> dict[str, list[str]]:
        earlier = [fingerprint.encode() for fingerprint in self.gene_list.fingerprints] if self.gene_list else []
        return fingerprint_columns(self.recipe.select, [self.fingerprint(), *earlier], rows)


def samples_seen(fingerprints: Sequence[Fingerprint], values: Floats, genes: GeneNames, samples: list[str]) -> Mask:
    seen = np.zeros(len(samples), dtype=bool)
    for fingerprint in fingerprints:
        seen |= fingerprint.recognises(values, genes.ids, list(map(sample_key, samples)))
    return seen


def prepare(job: Job, recipes: Sequence[Recipe], *, classifies: bool = True, single_genes: bool = False) -> Prepared:
    """Read the study. From here on, the engine's data errors are put down to its file."""

    if job.options.get("gene_list") and classifies and recipes[0].select == "none" and recipes[0].genes is not None:
        raise UsageError(
            "--genes with --gene-list: add --select to choose among the listed genes, or shorten the list."
        )
    if classifies and job.given("select") and recipes[0].select == "none" and recipes[0].genes not in (None, "all"):
        raise UsageError("--select none keeps every gene. Leave out --genes, or name a method.")
    with job.loading_solver(any(_needs_solver(recipe, classifies) for recipe in recipes)):
        dataset = read_dataset(job.options["expression"], job.build(Labelling))
    gene_list = read_gene_list(job.options["gene_list"], dataset.genes) if job.options.get("gene_list") else None
    values = dataset.study.values
    settled = [recipe.settled(len(values)) for recipe in recipes]
    if single_genes and recipes[0].normalize is None:
        settled = [for_single_genes(settled[0], values, dataset.study.labels)]
    workers = job.workers(_workers_that_fit(dataset, settled, classifies))
    job.enter_context(blame(dataset.source))
    check_values(job, settled, values, dataset.genes.ids, dataset.samples)
    if has_gaps(values):
        log.info("Missing cells are filled with their gene's mean over the training samples.")
    available = len(gene_list.rows) if gene_list else len(values)
    if isinstance(settled[0].genes, int) and settled[0].genes > available:
        log.warning("There are only %s, so all are used.", count(available, "gene"))
    if classifies:
        for recipe in settled:
            log.info("Recipe: %s", recipe_line(recipe, available if gene_list else None))
    return Prepared(dataset, settled, gene_list, workers)


def _needs_solver(recipe: Recipe, classifies: bool) -> bool:
    return recipe.needs_solver if classifies or "cv" in (recipe.genes, recipe.C) else recipe.select not in UNIVARIATE


def check_values(
    job: Job, recipes: Sequence[Recipe], values: Floats, genes: Sequence[str], samples: Sequence[str]
) -> None:
    recipe = recipes[0]
    for names, applies, part in _DEPENDENT:
        if (typed := job.given(*names)) and not any(map(applies, recipes)):
            log.warning("%s has no effect without %s.", typed[0], part)
    check_logarithms(values, recipe, genes, samples)
    check_clipping(values, recipe)
    log.info("Normalisation: %s", ",".join(recipe.steps) or "none")


def require_two_of_each(dataset: Dataset) -> None:
    study = dataset.study
    if single := [name for name, size in zip(study.classes, np.bincount(study.labels), strict=True) if size < 2]:
        raise DataError(
            f"the class {some(single)} has one sample, and a gene's score needs two. Leave it out with --classes."
        )


def remark_on_cap(where: str = "") -> None:
    log.warning("The solver stopped at its cap on iterations%s, so scores are approximate. Try a smaller -C.", where)


def remark_on_fits(fits: Sequence[FitRecord]) -> None:
    where = (lambda some_fits: f" in {len(some_fits):,} of {len(fits):,} folds") if len(fits) > 1 else (lambda _: "")
    if capped := [fit for fit in fits if not fit.converged]:
        remark_on_cap(where(capped))
    if empty := [fit for fit in fits if fit.crossing and not fit.crossing.above_curve]:
        log.warning("No gene passes the permutation test%s, so all genes were used.", where(empty))


def _workers_that_fit(dataset: Dataset, recipes: Sequence[Recipe], classifies: bool) -> int | None:
    """Refuse a job that cannot fit in memory; else, how many workers can."""
    genes, samples = dataset.study.values.shape
    matrix, recipe = 8 * genes * samples, recipes[0]
    uses_gram = any(_needs_solver(recipe, classifies) or recipe.classifier == "knn" for recipe in recipes)
    gram = 8 * samples**2 * uses_gram
    copies = 0.5 * (recipe.select not in ("none", *UNIVARIATE)) + (recipe.select == "radius-margin")
    copies += bool(set(recipe.steps) & set(LEARNED_STEPS)) + has_gaps(dataset.study.values)
    shared, each = matrix + gram, int(3 * gram + copies * matrix)
    with blame(dataset.source):
        require_memory(shared + each, f"a job on {genes:,} genes x {samples:,} samples")
    return None if each < ALWAYS_FITS else max(1, (free_memory() - shared) // each)
