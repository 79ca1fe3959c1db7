import os
from typing import Unpack

from microsvm.engine.validation.metrics import estimates
from microsvm.formats.models.file import read_model
from microsvm.remarks import log
from microsvm.report.results.calls import prediction_findings
from microsvm.workflows.common.calling import call_samples
from microsvm.workflows.common.inputs import File, Labels, Matrices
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
        new = read_samples(expression, labels, run.given, genes=locked.genes.ids, keep_unlabelled=True)
        log.info("Normalisation: %s, as in training", ",".join(locked.predictor.recipe.steps) or "none")
        outcome = call_samples(locked, new, thresholds, run["positive"])
        judged = outcome.without_training()
        findings = prediction_findings(outcome, judged, estimates(judged) if new.classes else None, locked.predictor)
        return run.finish(Result(findings), [origin, *new.origins])
