"""The findings of `select` and `permtest`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.fold_changes import ClassMeans
from microsvm.engine.multiclass import contrasts
from microsvm.engine.permutation.curves import LEVELS
from microsvm.engine.permutation.gene_tests import SIGNIFICANCE, GeneTests
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import DEFAULT_GENES, Recipe
from microsvm.engine.registry import SETTINGS, Needs
from microsvm.engine.selectors.selection import Crossing, Selection
from microsvm.engine.study import Study
from microsvm.report.figures import gene_plots
from microsvm.report.findings import Findings, Grid, Panel, Table, study_summary, symbol_column
from microsvm.report.methods import normalisation_sentence, selector_name, study_sentence
from microsvm.wording import count

HEATMAP_GENES = 42
TOP_GENES = 5  # in the summary


def heatmap_panel(study: Study, genes: Callable[[], Ints], which: str) -> Panel:
    """Of the first of `genes()`, which are rows of the study."""

    def draw(figure: Any) -> Table:
        tracks = {"class": study.label_names} | (
            {study.batch: study.samples.annotations[study.batch]} if study.batch else {}
        )
        return gene_plots.heatmap(study, genes()[:HEATMAP_GENES], tracks, figure)

    caption = (
        f"{which} Genes and samples are clustered by Ward's method. The genes were chosen on these samples, so some "
        "pattern would show even in noise."
    )
    return Panel("Marker genes", caption, draw)


def in_turn(rankings: Sequence[Ints]) -> Ints:
    """The best of each ranking, then the second best of each, and so on, without repeats."""
    turns = [int(ranking[place]) for place in range(HEATMAP_GENES) for ranking in rankings if place < len(ranking)]
    return np.array(list(dict.fromkeys(turns)), dtype=np.intp)


def _orientation(study: Study) -> int:
    """The engine's positive class is the last; this turns its scores to the user's."""
    return -1 if len(study.classes) == 2 and study.positive == 0 else 1


def _gene_table(study: Study, scheme: str, genes: list[Ints], scores: list[Floats]) -> Table:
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
        "score": np.concatenate(scores) * _orientation(study),
        "class": named,
    } | ({"contrast": versus} if len(classes) > 2 else {})


def effect_columns(study: Study, means: ClassMeans, scheme: str, genes: list[Ints]) -> Table:
    """For the rows of `_gene_table`. A fold change has the sign of its score."""
    rows, pairs = np.concatenate(genes), zip(contrasts(len(study.classes), scheme), genes, strict=True)
    changes = np.concatenate([means.log2_change(*pair)[part] for pair, part in pairs]) * _orientation(study)
    columns = {f"mean_{name}": row[rows] for name, row in zip(study.classes, means.means, strict=True)}
    return symbol_column(study.genes.take(rows) if study.genes.symbols else study.genes) | columns | {"log2fc": changes}


def _add_effects(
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
    parts = list(map(gene_plots.Volcano, titles, genes, *columns))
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
    table = _gene_table(study, recipe.multiclass, genes, [part.scores for part in shown])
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
    panel = heatmap_panel(study, lambda: rows_of[in_turn(ups)], "The top genes.")
    methods = [study_sentence(study), normalisation_sentence(recipe), method]
    findings = Findings("Gene selection", [Grid(rows)], table, summary, [panel], methods, digits=10)
    words = "Size of the score", f"The top {min(DEFAULT_GENES, max(map(len, genes)))}"
    _add_effects(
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


def permutation_findings(
    study: Study,
    means: ClassMeans,
    training: Training,
    tests: GeneTests,
    recipe: Recipe,
    blocks: str | None,
    selected_on: Callable[[Table], Table],
) -> Findings:
    classes, rows_of = study.classes, training.features.genes
    order = np.argsort(-np.abs(tests.scores), axis=1, kind="stable")

    def ranked(array: Any) -> Any:
        return np.take_along_axis(array, order, axis=1)

    scores = ranked(tests.scores)
    table = _gene_table(study, "ova", list(rows_of[order]), list(scores))
    table.pop("contrast", None)
    for level, curve in zip(LEVELS, tests.curves, strict=True):
        table[f"perm_{100 * level:.0f}"] = ranked(curve).ravel() * _orientation(study)
    table |= {
        name: ranked(getattr(tests, name)).ravel() for name in ("above_curve", "p_value", "fdr", "maxt", "significant")
    }
    table["direction_rank"] = np.where(
        scores > 0, np.cumsum(scores > 0, axis=1), np.cumsum(scores <= 0, axis=1)
    ).ravel()

    # The genes that are higher in each class: (contrast, direction).
    sides = [(0, -1), (0, 1)] if len(classes) == 2 else [(label, 1) for label in range(len(classes))]
    passing = {
        "significant": tests.significant,
        "maxt_significant": tests.maxt < SIGNIFICANCE,
        "above_curve": tests.above_curve,
    }
    totals = {name: int(mask.sum()) for name, mask in passing.items()}
    by_class = {
        name: {key: int((mask[contrast] & (sign * tests.scores[contrast] > 0)).sum()) for key, mask in passing.items()}
        for name, (contrast, sign) in zip(classes, sides, strict=True)
    }
    rows = [[name, *(f"{size:,}" for size in sizes.values())] for name, sizes in by_class.items()]
    if len(classes) > 2:
        lower = [f"{total - sum(sizes[key] for sizes in by_class.values()):,}" for key, total in totals.items()]
        rows.append(["(lower in one class)", *lower])
    rows.append(["Total", *(f"{total:,}" for total in totals.values())])
    tried = (
        f"all {tests.shuffles:,} labellings"
        if tests.is_exhaustive
        else f"{count(tests.shuffles, 'permutation')} of the labels"
    )
    tried += f" within each {blocks}" if blocks else ""
    notes = [f"From {tried}; the curves, which control no error rate, from the first {tests.curve_shuffles:,}."]
    if tests.most_shuffles > tests.shuffles:
        notes.append(f"Genes whose p-values were too small to measure got up to {tests.most_shuffles:,}.")
    if not totals["significant"]:
        least = 1 / (tests.most_shuffles + (not tests.is_exhaustive))
        notes.append(
            f"No gene is significant at FDR 5%. The smallest p-value that these shuffles allow is {least:.2g}."
            + " Some pass maxT, so more --permutations may find them."
            * bool(totals["maxt_significant"] and not tests.is_exhaustive)
        )
    if not totals["above_curve"]:
        notes.append("No gene passes the 5% curve.")
    is_of_weights = recipe.needs(Needs.SOLVER)
    if is_of_weights and not totals["significant"]:
        notes.append("Correlated genes share an SVM's weight, so this test finds few. --method t is more sensitive.")

    curves = [
        [sign * part[contrast][order[contrast]][sign * scores[contrast] > 0] for part in (tests.scores, *tests.curves)]
        for contrast, sign in sides
    ]
    crossings = [sizes["above_curve"] for sizes in by_class.values()]
    statistic = "the weight in a linear SVM" if is_of_weights else selector_name(recipe)
    tested = " by a studentised statistic" * (not is_of_weights)
    best = [order[contrast][sign * scores[contrast] > 0] for contrast, sign in sides]
    findings = Findings(
        "Permutation tests",
        [Grid(rows, ["Genes higher in", "FDR < 0.05", "maxT < 0.05", "above the 5% curve"]), *notes],
        table,
        study_summary(study, recipe)
        | {
            "permutations": tests.shuffles,
            "exhaustive": tests.is_exhaustive,
            "curve_permutations": tests.curve_shuffles,
        }
        | totals
        | {"by_class": by_class},
        [
            Panel(
                "Permutation curves",
                "The k-th best score, beside the values that it exceeds in 1%, 5% and 50% of shuffles.",
                partial(gene_plots.permutation_curves, classes, curves, crossings, f"Score: {statistic}"),
            ),
            heatmap_panel(study, lambda: rows_of[in_turn(best)], "The top genes."),
        ],
        [
            study_sentence(study),
            normalisation_sentence(recipe),
            f"Each gene was scored by {statistic}{', each class against the rest,' * (len(classes) > 2)} "
            f"and tested{tested}, "
            f"two-sided, against {tried} (seed {recipe.seed}).",
            f"P-values were adjusted over all {tests.scores.size:,} tests by Benjamini and Hochberg's method (fdr) "
            "and by Westfall and Young's step-down maxT (maxt).",
        ],
        digits=10,
    )
    heights, words = -np.log10(table["p_value"]), ("-log10 p", "FDR < 0.05")
    _add_effects(findings, selected_on, study, means, "ova", list(rows_of[order]), heights, table["significant"], words)
    return findings
