from typing import Any

import click

from microsvm.cli import options


@click.command("svmtree", cls=options.Command, short_help="Grow a tree of SVMs, and show the subgroups in its leaves.")
@options.expression
@options.labels
@options.recipe
@options.output("The tree.", "Save the tree as a model for predict.")
@options.option(
    "Output",
    "--table",
    type=options.FILE,
    metavar="FILE",
    help="Each sample's leaves.  [default: standard output]",
)
@options.run
def command(**settings: Any) -> None:
    """Grow Pang's tree of SVMs, draw it, and list each sample's leaves.

    Columns: sample, class, leaf (the end node that the sample is routed to) and leaves (every end node
    that learned from it). To learn how accurate the tree is, run loocv --classifier svmtree.

    \b
    Example:
      microsvm svmtree study.gct -l study.cls -o tree.model --plot tree.png > leaves.tsv
    """
    from microsvm.cli.job import Job
    from microsvm.cli.models import check_model_output, save_model, train_model
    from microsvm.cli.studies import prepare
    from microsvm.engine.recipe import Recipe
    from microsvm.report.trees import tree_findings

    with Job(settings, to_stdout="table") as job:
        check_model_output(job)
        prepared = prepare(job, [job.build(Recipe, classifier="svmtree")])
        saved, trained = train_model(prepared, prepared.recipe)
        save_model(job, saved)
        findings = tree_findings(prepared.subject, trained)
        job.add_table("table", findings.table)
        job.finish(findings)
