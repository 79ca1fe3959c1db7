from typing import Any

import click

from microsvm.cli import options
from microsvm.cli.options import FILE, choice, option


@click.command("normalize", cls=options.Command, short_help="Normalise a matrix, or convert it to another format.")
@options.expression
@option(
    "Input",
    "--collapse",
    type=FILE,
    metavar="MAP",
    help="Then collapse probes to genes, by a table of probe ids and genes.",
)
@option(
    "Input",
    "--collapse-by",
    type=choice("mean", "median", "max"),
    default="mean",
    help="How to join a gene's probes.",
)
@options.normalisation()
@options.output(
    "The samples' distributions, before and after.",
    "The matrix; its name may end in .gz, .bz2, .xz or .zst.  [default: standard output]",
)
@option(
    "Output",
    "--format",
    "kind",
    type=choice("gct", "tsv", "csv"),
    help="The format to write.  [default: by the name's ending, else tsv]",
)
@options.jobs
def command(**settings: Any) -> None:
    """Normalise a matrix, or with --normalize none convert it to another format.

    The other commands normalise by themselves, from training samples alone, so give them the original file.

    \b
    Example:
      microsvm normalize raw.gct --normalize clip,filter,log2 -o logged.gct
    """
    import logging
    from functools import partial

    import numpy as np

    from microsvm.cli.job import Job
    from microsvm.cli.studies import check_values
    from microsvm.engine.normalisation import LEARNED_STEPS, fit_steps, surviving_genes
    from microsvm.engine.recipe import Recipe
    from microsvm.errors import blame
    from microsvm.formats.collapse import collapse, read_probe_map
    from microsvm.formats.expression import read_expression
    from microsvm.formats.matrix import Expected
    from microsvm.formats.tables import matrix_format, write_matrix
    from microsvm.report.matrices import normalisation_findings

    with Job(settings) as job:
        kind = settings["kind"] or matrix_format(job.paths["output"])
        recipe = job.build(Recipe)
        probe_map = read_probe_map(settings["collapse"]) if settings["collapse"] else None
        before = read_expression(settings["expression"], Expected(genes_in=settings["genes_in"]))
        recipe = recipe.settled(len(before.genes))
        with blame(before.source):
            check_values(job, [recipe], before.values, before.genes, before.samples)
            steps, values = fit_steps(recipe.steps, before.values, np.arange(len(before.samples)), recipe)
            after = before.with_genes(surviving_genes(steps, len(before.genes)), values)
            after = collapse(after, probe_map, settings["collapse_by"]) if probe_map else after
        if learned := [step for step in recipe.steps if step in LEARNED_STEPS]:
            logging.getLogger(__name__).info(
                "%s learned from all these samples. To classify them, give the original file and the same --normalize.",
                ",".join(learned),
            )
        job.add("output", partial(write_matrix, after, kind=kind))
        job.finish(
            normalisation_findings(
                before.values, after.values, before.samples, recipe, [(before.source, before.checksum)]
            )
        )
