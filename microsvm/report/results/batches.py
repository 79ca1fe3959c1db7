"""Results by study, and the confounding of classes with batches."""

from functools import partial
from typing import Any

from microsvm.engine.trust.confounding import Confounding
from microsvm.report.figures import study_plots
from microsvm.report.findings import Block, Findings, Grid, Panel, decimal, percent
from microsvm.report.methods import TRANSFERS
from microsvm.report.results.estimates import interval


def add_confounding(
    findings: Findings, found: Confounding | None, classes: tuple[str, ...], *, is_handled: bool
) -> None:
    """`is_handled` if the batches were adjusted for or left out."""
    if found is None:
        return
    baseline = found.counts.sum(axis=0).max() / found.counts.sum()
    findings.summary["batch_accuracy"] = found.accuracy
    findings.summary["confounding"] = {
        "column": found.column,
        "verdict": found.verdict,
        "overlap": found.overlap,
        "p_value": found.p_value,
        "counts": {
            name: dict(zip(classes, row, strict=False))
            for name, row in zip(found.batches, found.counts.tolist(), strict=True)
        },
    }
    for block in findings.blocks:
        if isinstance(block, Grid) and "Majority baseline" in (names := [row[0] for row in block.rows]):
            row = ["Batch alone", f"{percent(found.accuracy)} (from '{found.column}', with no genes)"]
            block.rows.insert(names.index("Majority baseline") + 1, row)
    alone = f"'{found.column}' alone predicts {percent(found.accuracy)} of the samples"
    alone += f", against a majority baseline of {percent(baseline)}."
    if found.verdict == "inseparable":
        findings.blocks.insert(
            0, f"CLASS AND BATCH CANNOT BE TOLD APART: {alone} These results say nothing about the classes."
        )
    elif found.verdict == "confounded" and not is_handled:
        findings.blocks.insert(0, f"CLASS IS CONFOUNDED WITH BATCH: {alone} These results may be the batches' doing.")
    elif found.verdict == "confounded":
        findings.blocks.insert(0, f"Class goes with batch, which these results allow for: {alone}")
    if found.verdict != "none":
        findings.methods.append(f"Class was associated with '{found.column}' (chi-squared p = {found.p_value:.2g}).")
        findings.panels.append(class_by_batch(found, classes))


def class_by_batch(found: Confounding, classes: tuple[str, ...]) -> Panel:
    caption = f"The classes of each value of '{found.column}'. In a sound design, all have the same mix."
    return Panel("Class by batch", caption, partial(study_plots.class_by_batch, found, classes))


def study_blocks(figures: dict[str, Any], column: str) -> list[Block]:
    rows = [
        [
            name,
            str(row["samples"]),
            percent(row["accuracy"]),
            interval(row),
            percent(row["balanced_accuracy"]),
            decimal(row["auc"]),
            percent(row["coverage"]),
        ]
        for name, row in figures["by_batch"].items()
    ]
    between = figures["between_batches"]
    low, high = map(percent, between["interval"])
    return [
        Grid(rows, [column, "samples", "accuracy", "95% interval", "balanced", "AUC", "called"]),
        f"Those intervals are over patients. Between the {len(rows)} values of '{column}', balanced accuracy averages "
        f"{percent(between['mean_balanced_accuracy'])} with a standard deviation of {100 * between['sd']:.1f} points; "
        f"for the mean over all such studies, the 95% interval is {low} to {high}.",
    ]


def add_studies(findings: Findings, figures: dict[str, Any], column: str) -> None:
    findings.blocks += study_blocks(figures, column)
    if figures["coverage"] < 0.9:
        findings.blocks.insert(
            0,
            f"Only {percent(figures['coverage'])} of the samples get a call. Accuracy also counts the predictions of "
            "the rest.",
        )
    findings.methods += [
        TRANSFERS[name] for name in TRANSFERS if name in {row.get("transfer") for row in figures["by_batch"].values()}
    ]
    caption = "Each held-out study, with 95% intervals over its patients. The last row's is over the studies."
    findings.panels.insert(0, Panel("Studies", caption, partial(study_plots.forest, figures)))
