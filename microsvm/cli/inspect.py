from typing import Any

import click

from microsvm.cli import options
from microsvm.cli.options import FILE, choice, option


@click.command("inspect", cls=options.Command, short_help="Say what an expression file, a label file or a model holds.")
@click.argument("file", type=FILE)
@options.genes_in
@options.cls_order
@option(
    "Output",
    "--list",
    "listing",
    type=choice("genes", "samples"),
    help="List a model's or a matrix's genes, or a matrix's samples and their annotations.",
)
@option("Output", "-o", "--output", type=FILE, metavar="FILE", help="The table.  [default: standard output]")
@options.quiet
def command(**settings: Any) -> None:
    """Say what an expression file, a label file or a model holds.

    \b
    Example:
      microsvm inspect GSE68951_series_matrix.txt.gz
      microsvm inspect leukemia.model --list genes
    """
    from microsvm.cli.contents import describe_file
    from microsvm.cli.job import Job
    from microsvm.report.findings import Findings

    with Job(settings | {"jobs": 1}) as job:
        job.add_table(
            "output",
            describe_file(settings["file"], settings["listing"], settings["genes_in"], settings["cls_order"]),
        )
        job.finish(Findings("Contents"))
