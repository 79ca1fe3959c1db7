"""Why each call was made: the table of `--explain`, and a page for each of a few samples."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from microsvm.engine.explanation import Explanation, Reasons
from microsvm.engine.model import Predictor
from microsvm.engine.study import Genes
from microsvm.engine.trust.calls import Outcome
from microsvm.report.figures import sample_plots
from microsvm.report.findings import Block, Findings, Grid, Page, Panel, Table, percent, stacked
from microsvm.report.results.calls import NO_CALL
from microsvm.report.results.models import record_in_words, threshold_in_words

MOST_DRAWN = 20  # genes
MOST_LISTED = 5  # classes


class Case(NamedTuple):
    """One sample's reasons, and the rule that scored it."""

    reasons: Reasons
    why: Explanation
    genes: Genes  # that the explanation's rows refer to
    transfer: str


def explanation_table(outcome: Outcome, cases: Sequence[Case]) -> Table:
    """Each sample's rows add up to its score."""
    [called], [labels], parts = outcome.called, outcome.predicted, []
    has_symbols = any(case.genes.symbols for case in cases)
    for place in outcome.order:
        reasons, rows = cases[place].reasons, _gene_rows(outcome, cases[place], has_symbols)
        size, predicted = len(reasons.genes), outcome.classes[labels[place]]
        ends = {"contribution": [reasons.others, reasons.baseline]}
        parts.append(
            {
                "sample": [outcome.samples.names[place]] * (size + 2),
                "predicted": [predicted] * (size + 2),
                "call": [predicted if called[place] else NO_CALL] * (size + 2),
                "term": [*["gene"] * size, "other genes", "baseline"],
                "rank": [*range(1, size + 1), None, None],
            }
            | {name: [*cells, *ends.get(name, [None, None])] for name, cells in rows.items()}
        )
    return stacked(parts)


def _gene_rows(outcome: Outcome, case: Case, has_symbols: bool, most: int | None = None) -> Table:
    reasons, why, genes, _ = case
    leading = reasons.genes[:most]
    named = genes.take(why.rows[leading])
    means = why.classes.means[:, leading] if why.classes else np.full((len(outcome.known_classes), len(leading)), None)
    return (
        {"gene": named.ids}
        | ({"symbol": list(named.symbols or named.ids)} if has_symbols else {})
        | {"value": reasons.values[:most].tolist()}
        | {f"mean_{name}": row.tolist() for name, row in zip(outcome.known_classes, means, strict=True)}
        | {"contribution": reasons.contributions[:most].tolist()}
    )


def add_sample_pages(findings: Findings, outcome: Outcome, model: Predictor, cases: Sequence[Case]) -> None:
    """The figures of a cohort say nothing about a few samples, so these take their place."""
    [calls], classes = outcome.repeats, outcome.known_classes
    beside = "Beside the scores that the training samples got when they were held out."
    findings.panels = findings.panels[:1]
    if len({case.transfer for case in cases}) == 1 and (held_out := model.held_out(cases[0].transfer)):
        findings.panels = [
            Panel("Scores", beside, partial(sample_plots.among_training, outcome, outcome.order, held_out))
        ]
    for row, place in enumerate(outcome.order):
        name, best, case = outcome.samples.names[place], int(calls.scores.predicted[place]), cases[place]
        likeliest = np.argsort(-calls.probabilities[place], kind="stable")
        page = Page(name, _facts(findings, row, model, classes, case.transfer))
        listed = [[classes[label], _chance(calls.probabilities[place, label])] for label in likeliest[:MOST_LISTED]]
        page.blocks.insert(1, Grid(listed, ["Class", "probability"]))
        if held_out := model.held_out(case.transfer):
            draw = partial(sample_plots.among_training, outcome, np.array([place]), held_out)
            page.panels.append(Panel(f"Score of {name}", beside, draw))
        if len(case.reasons.genes):
            target = outcome.positive if len(classes) == 2 else best
            shown = [classes[label] for label in dict.fromkeys([target, *likeliest])][:MOST_LISTED]
            page.panels.append(_genes_panel(outcome, case, name, shown))
        findings.pages.append(page)


def _genes_panel(outcome: Outcome, case: Case, name: str, classes: Sequence[str]) -> Panel:
    (reasons, why, genes, _), rows = case, _gene_rows(outcome, case, bool(case.genes.symbols), MOST_DRAWN)
    spreads = np.sqrt(why.classes.variance[reasons.genes[:MOST_DRAWN]]) if why.classes else None
    shown = sum(rows["contribution"])
    caption = (
        f"These add {shown:+.2g} to the score, the other genes "
        f"{reasons.contributions.sum() + reasons.others - shown:+.2g} "
        f"and the baseline {reasons.baseline:+.2g}."
    )
    caption += " The model is not linear, so each gene was set alone to its middle value." * (not why.is_additive)
    labels = genes.take(why.rows[reasons.genes[:MOST_DRAWN]]).labels
    draw = partial(sample_plots.leading_genes, rows, labels, classes, spreads, outcome.known_classes)
    return Panel(f"Leading genes of {name}", caption, draw)


def _facts(findings: Findings, row: int, model: Predictor, classes: Sequence[str], transfer: str) -> list[Block]:
    cells: dict[str, Any] = {name: column[row] for name, column in findings.table.items()}
    call = f"{cells['call']}, with confidence {_chance(cells['confidence'])}"
    if cells["call"] == NO_CALL:
        call = f"No call. The score leans to {cells['predicted']}, which is no ground for a decision."
    flags = {
        "outlier": "outlier: it is unlike any training sample",
        "in-training": "in-training: the model learned from this sample, so the call proves nothing",
    }
    rows = [["Call", call], ["Score", f"{cells['score']:.3g}"], ["Flag", flags.get(cells["flag"], "none")]]
    if model.recipe.sensitivity:
        rows.append(
            ["Threshold", f"It is {threshold_in_words(model, classes)}. So a call need not be the likelier class."]
        )
    rows += [["True class", cells["truth"]]] if cells.get("truth") else []
    rows.append(["Has values for", f"{percent(cells['observed'])} of the model's weight"])
    own = f"{record_in_words(model.record)}, within its {model.class_sizes.sum():,} training samples"
    rows.append(["The model's accuracy", own + ". On another platform, expect less." * (transfer != "none")])
    return [Grid(rows)]


def _chance(probability: float) -> str:
    return "over 99.9%" if probability > 0.999 else "under 0.1%" if probability < 0.001 else percent(probability)
