from typing import Any

import click

from microsvm.cli import options


@click.command("predict", cls=options.Command, short_help="Call new samples with a saved model.")
@click.argument("model", type=options.FILE)
@options.expression
@options.labels
@options.thresholds
@options.output("Each sample's score, with the reject band.")
@options.jobs
def command(**settings: Any) -> None:
    """Call new samples with a saved model. With their true classes (-l), also say how accurate it was.

    Columns: sample, predicted, call (the class, or no-call), score, confidence (the chance that predicted is
    right), tier, and last flag, which marks a sample as in-training or as an outlier.

    \b
    Example:
      microsvm predict leukemia.model patients.gct --min-confidence 0.9 -o calls.tsv
    """
    import logging

    from microsvm.cli.job import Job
    from microsvm.cli.models import call_samples, remark_on_calls
    from microsvm.formats.dataset import Labelling, read_samples
    from microsvm.formats.model_file import read_model
    from microsvm.report.calls import prediction_findings

    with Job(settings) as job:
        thresholds = job.thresholds()
        saved, checksum = read_model(settings["model"])
        new = read_samples(settings["expression"], job.build(Labelling), genes=saved.genes.ids, keep_unlabelled=True)
        logging.getLogger(__name__).info(
            "Normalisation: %s, as in training", ",".join(saved.model.recipe.steps) or "none"
        )
        outcome = call_samples(saved, new, thresholds, settings["positive"])
        remark_on_calls(outcome, new.samples)
        findings = prediction_findings(outcome, new.samples, saved.model, [checksum, *new.checksums])
        job.add_table("output", findings.table)
        job.finish(findings)
