import os
from typing import Unpack

import numpy as np

from microsvm.engine.validation.metrics import estimates
from microsvm.formats.gene_maps import with_symbols
from microsvm.formats.models.file import read_model
from microsvm.report.results.calls import prediction_findings
from microsvm.workflows.common.calling import call_samples
from microsvm.workflows.common.inputs import File, Labels, Matrices
from microsvm.workflows.common.meeting import meet
from microsvm.workflows.common.options import PredictOptions
from microsvm.workflows.common.reading import read_samples
from microsvm.workflows.common.results import Model, Result
from microsvm.workflows.common.running import Run


def predict(
    model: Model | File, expression: Matrices, labels: Labels | None = None, **options: Unpack[PredictOptions]
) -> Result:
    """Call new samples. With their true classes, also say how accurate the calls were."""
    with Run("predict", PredictOptions, options, model=model, expression=expression, labels=labels) as run:
        thresholds = run.thresholds()
        locked, origin = (model.locked, model.origin) if isinstance(model, Model) else read_model(os.fspath(model))
        genes = with_symbols(locked.genes, run.maps)
        new = read_samples(expression, labels, run, genes=genes.ids + genes.symbols, keep_unlabelled=True)
        meeting = meet(locked, new, run)
        outcome = call_samples(locked, new, meeting, thresholds, run["positive"])
        if run["classes"]:  # only now, since the other samples are part of the cohort whatever their labels
            outcome = outcome.take(np.flatnonzero(outcome.truth >= 0))
        judged = outcome.without_training()
        figures = estimates(judged) if new.classes else None
        findings = prediction_findings(outcome, judged, figures, locked.predictor, meeting.summary)
        return run.finish(Result(findings), [origin, *new.origins])
