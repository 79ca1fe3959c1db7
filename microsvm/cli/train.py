from typing import Any

import click

from microsvm.cli import options


@click.command("train", cls=options.Command, short_help="Fit a classifier and save it as a model.")
@options.expression
@options.labels
@options.classifier
@options.recipe
@options.neighbours
@options.output("A heatmap of the model's best genes.", "The model.", required=True)
@options.run
def command(**settings: Any) -> None:
    """Fit a classifier on all the samples, and save it as a model for predict.

    To learn how accurate it is, run loocv with the same options. For a model that needs only its own few
    genes, add --select, --genes and --normalize gene-z (for raw intensities, clip,log2,gene-z).

    \b
    Example:
      microsvm train train.gct -l train.cls -o leukemia.model
    """
    from microsvm.cli.job import Job
    from microsvm.cli.models import check_model_output, save_model, train_model
    from microsvm.cli.studies import prepare
    from microsvm.engine.recipe import Recipe
    from microsvm.report.models import training_findings

    with Job(settings) as job:
        check_model_output(job)
        prepared = prepare(job, [job.build(Recipe)])
        saved, trained = train_model(prepared, prepared.recipe)
        save_model(job, saved)
        job.finish(training_findings(prepared.subject, trained))
