from typing import Any

import click

from microsvm.cli import options
from microsvm.engine.recipe import UNIVARIATE
from microsvm.engine.registry import SELECTORS


@click.command("select", cls=options.Command, short_help="Rank the genes that tell the classes apart.")
@options.expression
@options.labels
@options.normalisation("brightness or none for s2n and t; else rank, or gene-z below 200 genes")
@options.option(
    "Gene selection",
    "--method",
    "select",
    type=options.choice(*SELECTORS),
    default="s2n",
    help="How to rank the genes.",
)
@options.gene_count("all")
@options.s2n_floor
@options.gene_list
@options.svm
@options.output("A heatmap of the top genes.")
@options.run
def command(**settings: Any) -> None:
    """Rank the genes that tell the classes apart.

    Columns: rank, gene, description, score, class, and last selected_on, a fingerprint of the samples. The
    table can be given to --gene-list. To estimate accuracy, use loocv --select, which selects in each fold.

    \b
    Example:
      microsvm select train.gct -l train.cls --method rfe --genes 40 -o panel.tsv
    """
    import logging

    import numpy as np

    from microsvm.cli.job import Job
    from microsvm.cli.studies import prepare, remark_on_cap, require_two_of_each
    from microsvm.engine.fitting import training_set, tune
    from microsvm.engine.recipe import Recipe
    from microsvm.engine.selection import select_genes
    from microsvm.report.genes import selection_findings

    settings["genes"] = "all" if settings["genes"] is None else settings["genes"]
    with Job(settings) as job:
        prepared = prepare(job, [job.build(Recipe)], classifies=False, single_genes=settings["select"] in UNIVARIATE)
        dataset, cohort = prepared.dataset, prepared.cohort()
        study, everyone = dataset.study, np.arange(cohort.size)
        require_two_of_each(dataset)
        recipe = tune(cohort, everyone, study.labels, prepared.recipe)
        _, training = training_set(cohort, everyone, study.labels)
        rankings, crossing = select_genes(training, recipe, prepared.workers)
        if crossing and not crossing.above_curve:
            logging.getLogger(__name__).warning("No gene passes the permutation test, so the table is empty.")
        findings = selection_findings(prepared.subject, training, rankings, crossing, prepared.recipe, recipe)
        if not all(ranking.converged for ranking in rankings):
            remark_on_cap()
        job.add_table("output", findings.table | prepared.selected_on(len(findings.table["gene"])), digits=10)
        job.finish(findings)
