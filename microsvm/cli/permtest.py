from typing import Any

import click

from microsvm.cli import options
from microsvm.cli.options import choice, option


@click.command("permtest", cls=options.Command, short_help="Test each gene against shuffled labels.")
@options.expression
@options.labels
@option(
    "Input",
    "--blocks",
    metavar="COLUMN",
    help="Shuffle labels only within each value of this column (batch or patient).",
)
@options.normalisation("brightness if the classes differ in it; else none")
@option(
    "Gene selection",
    "--method",
    "select",
    type=choice("s2n", "t", "rfe"),
    default="s2n",
    help="The statistic; for rfe, the weights of a linear SVM.",
)
@option(
    "Gene selection",
    "--permutations",
    type=click.IntRange(1, 10_000_000),
    default=10_000,
    metavar="B",
    help="How many shuffles; if there are fewer labellings, all are tried.",
)
@options.s2n_floor
@options.gene_list
@options.cost
@options.output("The observed and shuffled curves.")
@options.run
def command(**settings: Any) -> None:
    """Test each gene against shuffled labels; with more than two classes, each class against the rest.

    'significant' means a false discovery rate under 5%. 'above_curve' is the chapter's rule, which
    controls no error rate and usually passes far more genes.

    \b
    Example:
      microsvm permtest study.gct -l study.cls --method t -o genes.tsv --plot curves.png
    """
    import numpy as np

    from microsvm.cli.job import Job
    from microsvm.cli.studies import prepare, remark_on_cap, require_two_of_each
    from microsvm.engine.fitting import training_set
    from microsvm.engine.permutation import permutation_test
    from microsvm.engine.recipe import Recipe
    from microsvm.errors import UsageError
    from microsvm.report.genes import permutation_findings

    if settings["C"] == "cv":
        raise UsageError("permtest needs a number for -C: one tuned to the true labels would favour them.")
    with Job(settings) as job:
        prepared = prepare(job, [job.build(Recipe, genes="all")], classifies=False, single_genes=True)
        dataset, recipe = prepared.dataset, prepared.recipe
        study = dataset.study
        require_two_of_each(dataset)
        prepared.refuse_selection_on(study.values, dataset.genes, dataset.samples, "Test all the genes instead.")
        _, training = training_set(prepared.cohort(), np.arange(len(study.labels)), study.labels)
        tests = permutation_test(
            training, recipe, settings["permutations"], strata=dataset.blocks, workers=prepared.workers
        )
        findings = permutation_findings(prepared.subject, training, tests, recipe, settings["blocks"])
        if not tests.converged:
            remark_on_cap()
        job.add_table("output", findings.table | prepared.selected_on(tests.scores.size), digits=10)
        job.finish(findings)
