"""The table and the figures of some calls, and the findings of `predict`."""

from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.model import Predictor
from microsvm.engine.trust.calls import Outcome, Thresholds
from microsvm.engine.validation.metrics import CONFIDENT
from microsvm.report.figures import call_plots
from microsvm.report.findings import Findings, Grid, Panel, Table, percent
from microsvm.report.methods import TRANSFERS, recipe_sentences
from microsvm.report.results.estimates import METHODS, estimate_blocks
from microsvm.report.results.models import record_summary
from microsvm.wording import count

NO_CALL = "no-call"
FEW_SAMPLES = 6  # each then has a line in the summary and a page in the report


def calls_table(outcome: Outcome, folds: list[Ints] | None = None, batch: str | None = None) -> Table:
    """A row for each sample, in the order of the input, in each repeat."""
    samples, order = outcome.samples.names, outcome.order

    def column(by_repeat: Any) -> Any:
        return np.asarray(by_repeat)[:, order].ravel()

    repeats, names = outcome.repeats, np.array([*outcome.classes, ""], dtype=object)
    predicted = names[column(outcome.predicted)]
    table: Table = {
        "sample": [samples[place] for place in order] * len(repeats),
        "predicted": predicted,
        "call": np.where(column(outcome.called), predicted, NO_CALL),
        "score": column(outcome.score),
        "confidence": column(outcome.confidence),
        "tier": column([calls.tiers for calls in repeats]),
    }
    if (outcome.truth >= 0).any():
        table["truth"] = names[column([outcome.truth] * len(repeats))]
        table["correct"] = [
            right if truth else None for right, truth in zip(column(outcome.correct), table["truth"], strict=True)
        ]
    if folds:
        table["fold"] = column(folds)
    if len(repeats) > 1:
        table["repeat"] = np.repeat(np.arange(1, len(repeats) + 1), len(order))
    if len(outcome.known_classes) > 2:
        for label, name in enumerate(outcome.known_classes):
            table[f"score_{name}"] = column([calls.scores.by_class[:, label] for calls in repeats])
    if repeats[0].scores.paths is not None:
        table["path"] = column([calls.scores.paths for calls in repeats])
    if repeats[0].outlier is not None and repeats[0].in_training is not None:
        table["flag"] = np.where(repeats[0].in_training, "in-training", np.where(repeats[0].outlier, "outlier", ""))[
            order
        ]
    table["observed"] = column([calls.observed for calls in repeats])
    if batch:
        table["batch"] = column([outcome.samples.annotations[batch]] * len(repeats))
    probabilities = np.array([calls.probabilities for calls in repeats])
    return table | {f"prob_{name}": column(probabilities[..., n]) for n, name in enumerate(outcome.known_classes)}


def call_panels(outcome: Outcome, figures: dict[str, Any] | None) -> list[Panel]:
    first = " Only the first repeat is shown." * (len(outcome.repeats) > 1)
    panels = [
        Panel(
            "Scores",
            (
                "Each sample's score; the further from 0, the surer the call."
                if len(outcome.known_classes) == 2
                else "The score of each sample's predicted class. A call is surer the further that lies "
                "above the other classes' scores."
            )
            + " Wrong calls are named, the most confident first." * bool(figures and figures["errors"])
            + first,
            partial(call_plots.scores, outcome),
        )
    ]
    if figures is None:
        return panels
    if figures["auc_pooled"] is not None:
        panels.append(
            Panel(
                "ROC curve",
                "From all the scores together; with more than two classes, each against the rest. The dot is the "
                "threshold in use.",
                partial(call_plots.roc, outcome),
            )
        )
    return [
        *panels,
        Panel(
            "Confusion matrix",
            "Counts of calls, shaded by their share of the true class.",
            partial(call_plots.confusion, figures["confusion"]),
        ),
        Panel(
            "Calibration",
            "Each predicted class's calls, grouped by confidence, with 95% intervals. "
            "Honest ones lie on or above the line.",
            partial(call_plots.calibration, outcome),
        ),
        Panel(
            "Accuracy against coverage",
            "What is gained by making only the most confident calls.",
            partial(call_plots.coverage, outcome),
        ),
    ]


def threshold_sentences(thresholds: Thresholds) -> list[str]:
    least, band = thresholds.min_confidence, thresholds.reject_between
    rules = ([f"a confidence under {least:g}"] if least else []) + (
        [f"a score from {band[0]:g} to {band[1]:g}"] if band else []
    )
    return [f"No call was made for {' or '.join(rules)}."] if rules else []


def matched_in_words(meeting: dict[str, Any]) -> str:
    return (
        f"{meeting['genes_matched']:,} of the model's {count(meeting['genes_needed'], 'gene')}, with "
        f"{percent(meeting['weight_matched'])} of its weight"
    )


def prediction_findings(
    outcome: Outcome, judged: Outcome, figures: dict[str, Any] | None, model: Predictor, meeting: dict[str, Any]
) -> Findings:
    """`figures` are the estimates of `judged`, the calls that count."""
    samples, table = outcome.samples.names, calls_table(outcome)
    classes = outcome.known_classes
    tally = {name: int(np.count_nonzero(table["call"] == name)) for name in [*classes, NO_CALL]}
    flagged = {
        flag: [samples[place] for place in np.flatnonzero(table["flag"] == flag)] for flag in ("in-training", "outlier")
    }
    summary = {
        "samples": len(samples),
        "classes": classes,
        "positive": classes[outcome.positive] if len(classes) == 2 else None,
        "recipe": model.recipe.as_dict(),
        "calls": tally,
        "in_training": flagged["in-training"],
        "outliers": flagged["outlier"],
        "coverage": float(outcome.called.mean()),
        "model_cross_validation": record_summary(model.record),
    } | meeting
    trained = f"A model trained on {model.class_sizes.sum():,} samples was applied to {len(samples):,}."
    methods = [trained, *recipe_sentences(model.recipe, len(classes)), *threshold_sentences(outcome.thresholds)]
    if not model.recipe.is_panel and meeting["transfer"] in TRANSFERS:
        methods.append(TRANSFERS[meeting["transfer"]])
    if meeting["genes_matched"] < meeting["genes_needed"]:
        methods.append(f"The file had {matched_in_words(meeting)}.")
    findings = Findings("Predictions", [], table, summary, call_panels(judged, figures), methods)
    if len(samples) <= FEW_SAMPLES:
        cells = zip(*(table[name] for name in ("sample", "call", "confidence", "flag")), strict=True)
        rows = [[name, call, "" if call == NO_CALL else percent(sure), flag] for name, call, sure, flag in cells]
        findings.blocks.append(Grid(rows, ["Sample", "call", "confidence", "flag"]))
    elif figures is None:
        sure = table["call"][table["confidence"] >= CONFIDENT].tolist()
        rows = [[name, str(size), str(sure.count(name)) * (name != NO_CALL)] for name, size in tally.items() if size]
        findings.blocks.append(Grid(rows, ["Call", "samples", f"confidence >= {CONFIDENT}"]))
    if figures is None:
        return findings
    summary |= figures
    if left_out := int(np.count_nonzero(outcome.truth != judged.truth)):
        summary["unseen"] = figures
        findings.blocks.append(f"These figures leave out the {count(left_out, 'training sample')}.")
    elif outcome.in_training[outcome.truth >= 0].all():
        findings.blocks.append("These are the training samples, so the figures say nothing about new ones. Use loocv.")
    findings.blocks += estimate_blocks(figures)
    methods.append(METHODS)
    return findings
