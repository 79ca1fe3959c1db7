"""Tables and figures of genes, and the findings of `select`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.fold_changes import ClassMeans
from microsvm.engine.multiclass import contrasts
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import DEFAULT_GENES, Recipe
from microsvm.engine.registry import SETTINGS
from microsvm.engine.selectors.selection import Crossing, Selection
from microsvm.engine.study import Study
from microsvm.report.figures import gene_plots
from microsvm.report.findings import Findings, Grid, Panel, Table, study_summary, symbol_column
from microsvm.report.methods import normalisation_sentence, selector_name, study_sentence
from microsvm.wording import count

HEATMAP_GENES = 42
MOST_MEANS = 20  # classes. A table with a column for each would otherwise grow with their square.
TOP_GENES = 5  # in the summary


def heatmap_panel(study: Study, genes: Callable[[], Ints], which: str) -> Panel:
    """Of the first of `genes()`, which are rows of the study."""
    caption = (
        f"{which} Genes and samples are clustered by Ward's method. The genes were chosen on these samples, so some "
        "pattern would show even in noise."
    )
    return Panel("Marker genes", caption, partial(_heatmap, study, genes))


def _heatmap(study: Study, genes: Callable[[], Ints], figure: Any) -> Table:
    batches = {study.batch: study.samples.annotations[study.batch]} if study.batch else {}
    return gene_plots.heatmap(study, genes()[:HEATMAP_GENES], {"class": study.label_names} | batches, figure)


def in_turn(rankings: Sequence[Ints]) -> Ints:
    """The best of each ranking, then the second best of each, and so on, without repeats."""
    turns = [int(ranking[place]) for place in range(HEATMAP_GENES) for ranking in rankings if place < len(ranking)]
    return np.array(list(dict.fromkeys(turns)), dtype=np.intp)


def orientation(study: Study) -> int:
    """The engine's positive class is the last; this turns its scores to the user's."""
    return -1 if len(study.classes) == 2 and study.positive == 0 else 1


def gene_table(study: Study, scheme: str, genes: list[Ints], scores: list[Floats]) -> Table:
    """Each contrast's rows, one after the other. `genes` are rows of the study."""
    classes = study.classes
    named, versus = [], []
    for (first, second), part in zip(contrasts(len(classes), scheme), scores, strict=True):
        lower = first if second is None else second
        named += [classes[first] if is_up else classes[lower] for is_up in (part >= 0).tolist()]
        versus += [f"{classes[first]} vs {'rest' if second is None else classes[second]}"] * len(part)
    rows = np.concatenate(genes).tolist()
    return {
        "rank": np.concatenate([np.arange(1, len(part) + 1) for part in genes]),
        "gene": [study.genes.ids[row] for row in rows],
        "description": [study.genes.descriptions[row] for row in rows],
        "score": np.concatenate(scores) * orientation(study),
        "class": named,
    } | ({"contrast": versus} if len(classes) > 2 else {})


def effect_columns(study: Study, means: ClassMeans, scheme: str, genes: list[Ints]) -> Table:
    """For the rows of `gene_table`. A fold change has the sign of its score."""
    rows, pairs = np.concatenate(genes), zip(contrasts(len(study.classes), scheme), genes, strict=True)
    changes = np.concatenate([means.log2_change(*pair)[part] for pair, part in pairs]) * orientation(study)
    shown = study.classes if len(study.classes) <= MOST_MEANS else ()
    columns = {f"mean_{name}": row[rows] for name, row in zip(shown, means.means, strict=False)}
    return symbol_column(study.genes.take(rows) if study.genes.symbols else study.genes) | columns | {"log2fc": changes}


def add_effects(
    findings: Findings,
    selected_on: Callable[[Table], Table],
    study: Study,
    means: ClassMeans,
    scheme: str,
    genes: list[Ints],
    heights: Floats,
    marks: Mask,
    words: tuple[str, str],
) -> None:
    """`heights` and `marks` are for the volcano plot, with a place for each row of the table; `words` name them."""
    table = effect_columns(study, means, scheme, genes)
    findings.table = selected_on(findings.table) | table
    findings.summary["mean_units"] = means.units or None
    classes, cuts = study.classes, np.cumsum(list(map(len, genes)))[:-1]
    pairs = [(study.positive, 1 - study.positive)] if len(classes) == 2 else contrasts(len(classes), scheme)
    titles = [
        f"{classes[first]} against {'the rest' if second is None else classes[second]}" for first, second in pairs
    ]
    if not means.units or not len(heights):
        return
    changes = (
        "the difference of the class means" if means.is_logged else f"the log2 ratio of the classes' mean {means.units}"
    )
    findings.methods.append(f"A log2 fold change is {changes}.")
    columns = (np.split(part, cuts) for part in (table["log2fc"], heights, marks))
    parts = list(map(gene_plots.Volcano, titles, genes, *columns, strict=True))
    caption = f"The genes of the table, with the best ones named. The fold change is {changes}."
    findings.panels.append(Panel("Volcano", caption, partial(gene_plots.volcano, study, parts, *words)))
    findings.blocks.append(f"log2fc is {changes}{', which are taken to be in log2' * means.is_logged}.")
    if len(classes) == 2:
        labels = study.genes.take(genes[0][:TOP_GENES]).labels
        rows = [[label, f"{change:+.2f}"] for label, change in zip(labels, table["log2fc"], strict=False)]
        findings.blocks.append(Grid(rows, ["Top genes", f"log2fc, {titles[0]}"]))


def selection_findings(
    study: Study,
    means: ClassMeans,
    training: Training,
    selection: Selection,
    asked: Recipe,
    recipe: Recipe,
    selected_on: Callable[[Table], Table],
) -> Findings:
    rows_of, rankings, crossing = training.features.genes, selection.rankings, selection.crossing
    shown = [ranking.for_display() for ranking in rankings]
    genes = [rows_of[part.genes] for part in shown]
    table = gene_table(study, recipe.multiclass, genes, [part.scores for part in shown])
    selected = len(selection.genes)
    summary: dict[str, Any] = study_summary(study, asked) | {"selected": selected}
    rows = [
        [
            "Genes in the table",
            f"{selected:,} of {len(rows_of):,}" + f", from {len(rankings)} two-class problems" * (len(rankings) > 1),
        ]
    ]
    if asked.genes == "cv":
        summary["gene_count"] = recipe.genes
        rows.append(["Chosen by cross-validation", f"--genes {recipe.genes}"])
    for name in asked.open_settings:
        summary[name] = recipe[name]
        rows.append(["Chosen by cross-validation", f"{SETTINGS[name].flag(name)} {recipe[name]}"])
    if crossing:
        summary |= {"above_curve": crossing.above_curve, "significant": crossing.significant}
        rows += crossing_rows(crossing)
    ups = [
        part.genes if len(rankings) == 1 or recipe.multiclass == "ap" else part.genes[part.scores > 0]
        for part in rankings
    ]
    method = f"Genes were ranked by {selector_name(recipe)}."
    panel = heatmap_panel(study, rows_of[in_turn(ups)].copy, "The top genes.")
    methods = [study_sentence(study), normalisation_sentence(recipe), method]
    findings = Findings("Gene selection", [Grid(rows)], table, summary, [panel], methods, digits=10)
    words = "Size of the score", f"The top {min(DEFAULT_GENES, max(map(len, genes)))}"
    add_effects(
        findings,
        selected_on,
        study,
        means,
        recipe.multiclass,
        genes,
        np.abs(table["score"]),
        table["rank"] <= DEFAULT_GENES,
        words,
    )
    return findings


def crossing_rows(crossing: Crossing) -> list[list[str]]:
    return [
        ["Significant at FDR 5%", count(crossing.significant, "gene")],
        [
            "Above the 5% curve",
            f"{count(crossing.above_curve, 'gene')} (the chapter's rule, which controls no error rate)",
        ],
    ]
