import os
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from microsvm.engine.explanation import explain
from microsvm.engine.model import LockedModel
from microsvm.engine.study import Study
from microsvm.engine.trust.calls import Outcome
from microsvm.engine.validation.metrics import estimates
from microsvm.formats.gene_maps import with_symbols
from microsvm.formats.models.file import read_model
from microsvm.report.results.calls import FEW_SAMPLES, prediction_findings
from microsvm.report.results.samples import Case, add_sample_pages, explanation_table
from microsvm.runtime.memory import require_memory
from microsvm.workflows.common.inputs import File, Labels, Matrices
from microsvm.workflows.common.options import PredictOptions
from microsvm.workflows.common.reading import read_samples
from microsvm.workflows.common.results import Model, Result, selected_by
from microsvm.workflows.common.running import Run
from microsvm.workflows.new_samples.calling import call_samples
from microsvm.workflows.new_samples.meeting import Meeting, meet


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
        # Only now, since the other samples are part of the cohort whatever their labels.
        kept = np.flatnonzero((outcome.truth >= 0) | (not run["classes"]))
        everyone, outcome = outcome, outcome.take(kept)
        judged = outcome.without_training()
        figures = estimates(judged) if new.classes else None
        findings = prediction_findings(outcome, judged, figures, locked.predictor, meeting.summary)
        findings.selected_on = partial(selected_by, locked)
        if run["explain"] or len(kept) <= FEW_SAMPLES:
            case_of: dict[int, Case] = {}
            for places, part in meeting.parts(len(new.samples)):
                explained = _explained(run, locked, part, new.with_samples(places), everyone.take(places))
                case_of.update(zip(places.tolist(), explained, strict=True))
            cases = [case_of[place] for place in kept.tolist()]
            if run["explain"]:
                findings.tables["explain"] = findings.selected_on(explanation_table(outcome, cases))
            if len(kept) <= FEW_SAMPLES:
                add_sample_pages(findings, outcome, locked.predictor, cases)
        return run.finish(Result(findings), [origin, *new.origins])


def _explained(run: Run, model: LockedModel, meeting: Meeting, new: Study, outcome: Outcome) -> list[Case]:
    """With any symbols that the model, a map or the file has for the genes."""
    matching, is_ruled = meeting.matching, meeting.transfer != "none" and model.predictor.portable
    genes = with_symbols(model.transfer_genes if is_ruled else model.genes, run.maps)
    if new.genes.symbols and not genes.symbols:
        theirs = dict(zip(matching.theirs.tolist(), new.genes.symbols, strict=True)) | {-1: ""}
        genes = replace(genes, symbols=tuple(theirs[number] for number in matching.ours.tolist()))
    most = len(genes) if run["explain_genes"] == "all" else min(run["explain_genes"], len(genes))
    require_memory(
        100 * most * len(new.samples) * (len(model.classes) + 8), f"explaining {most:,} genes of each sample"
    )
    why = explain(
        model.predictor,
        matching,
        new.values,
        meeting.transfer,
        meeting.batches,
        outcome.repeats[0],
        outcome.positive,
        most,
    )
    return [Case(reasons, why, genes, meeting.transfer) for reasons in why.samples]
