from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Unpack

import numpy as np

from microsvm.engine.preprocessing.scale import scale_of
from microsvm.engine.preprocessing.steps import Lesson, fit_steps, surviving_genes
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import STEPS, Needs
from microsvm.engine.study import Study
from microsvm.errors import blame
from microsvm.formats.gene_maps import collapse, read_gene_map
from microsvm.formats.outputs import Writer
from microsvm.formats.tables import matrix_format, write_matrix
from microsvm.remarks import log
from microsvm.report.findings import Findings
from microsvm.report.results.matrices import normalisation_findings
from microsvm.wording import count
from microsvm.workflows.common.inputs import Matrices
from microsvm.workflows.common.options import NormalizeOptions
from microsvm.workflows.common.preparing import check_recipes
from microsvm.workflows.common.reading import read_samples
from microsvm.workflows.common.results import Result
from microsvm.workflows.common.running import Run

if TYPE_CHECKING:
    import pandas


class Matrix(Result):
    """Its `table` is genes x samples, with the gene ids as its index."""

    def __init__(self, findings: Findings, study: Study, kind: str) -> None:
        super().__init__(findings)
        self._study, self._kind = study, kind

    @cached_property
    def table(self) -> pandas.DataFrame:
        import pandas

        genes = pandas.Index(self._study.genes.ids, name="gene")
        return pandas.DataFrame(self._study.values, genes, self._study.samples.names, copy=True)

    def writers(self, paths: Mapping[str, str]) -> dict[str, Writer]:
        return super().writers(paths) | {"output": partial(write_matrix, self._study, kind=self._kind)}


def normalize(expression: Matrices, **options: Unpack[NormalizeOptions]) -> Matrix:
    """Normalise a matrix. The other functions normalise by themselves, so give them the original."""
    with Run("normalize", NormalizeOptions, options, expression=expression) as run:
        kind = run["format"] or matrix_format(run.paths.get("output", ""))
        probe_map = read_gene_map(run["collapse"]) if "collapse" in run.given else None
        before = read_samples(expression, None, run)
        recipe = Recipe.of(run.given, classifier=None).settled(scale_of(before.values))
        with blame(before.name):
            check_recipes(run, [recipe], before)
            steps, values = fit_steps(recipe.steps, Lesson(before.values, np.arange(len(before.samples)), None), recipe)
            after = before.with_genes(surviving_genes(steps, len(before.genes)), values)
            if dropped := len(before.genes) - len(after.genes):
                log.warning("Left out %s that the steps filter out.", count(dropped, "gene"))
            after = collapse(after, probe_map, run["collapse_by"]) if probe_map else after
        if learned := [step for step in recipe.steps if Needs.TRAINING in STEPS[step].needs]:
            log.info(
                "%s learned from all these samples. To classify them, give the original file and the same --normalize.",
                ",".join(learned),
            )
        return run.finish(Matrix(normalisation_findings(before, after, recipe), after, kind), before.origins)
