"""The findings of `permtest`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.fold_changes import ClassMeans
from microsvm.engine.permutation.curves import LEVELS
from microsvm.engine.permutation.gene_tests import SIGNIFICANCE, GeneTests
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import Needs
from microsvm.engine.study import Study
from microsvm.report.figures import gene_plots
from microsvm.report.findings import Findings, Grid, Panel, Table, study_summary
from microsvm.report.methods import normalisation_sentence, selector_name, study_sentence
from microsvm.report.results.genes import add_effects, gene_table, heatmap_panel, in_turn, orientation
from microsvm.wording import count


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
    table = gene_table(study, "ova", list(rows_of[order]), list(scores))
    table.pop("contrast", None)
    for level, curve in zip(LEVELS, tests.curves, strict=True):
        table[f"perm_{100 * level:.0f}"] = ranked(curve).ravel() * orientation(study)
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
            heatmap_panel(study, rows_of[in_turn(best)].copy, "The top genes."),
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
    add_effects(findings, selected_on, study, means, "ova", list(rows_of[order]), heights, table["significant"], words)
    return findings
