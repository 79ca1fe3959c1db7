"""The findings of `compare`."""

from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.recipe import Recipe
from microsvm.engine.study import Study
from microsvm.engine.trust.calls import Thresholds
from microsvm.engine.validation.comparison import Comparison
from microsvm.report.figures import study_plots
from microsvm.report.findings import Block, Findings, Grid, Panel, Table, decimal, percent, study_summary
from microsvm.report.methods import classifier_name, gene_choice, normalisation_sentence, study_sentence
from microsvm.report.results.calls import threshold_sentences
from microsvm.report.results.estimates import METHODS, estimate_blocks, interval
from microsvm.report.results.validation import validation_sentence


def comparison_findings(
    study: Study,
    recipes: list[Recipe],
    listed: int | None,
    comparison: Comparison,
    design: dict[str, Any],
    thresholds: Thresholds,
) -> Findings:
    names, best, test = [str(recipe.classifier) for recipe in recipes], comparison.best, comparison.test
    figures: list[dict[str, Any]] = [
        row | {"recipe": recipe.as_dict()} for row, recipe in zip(comparison.rows, recipes, strict=True)
    ]
    table: Table = {"classifier": names}
    table |= {key: [row[key] for row in figures] for key in ("errors", "accuracy", "balanced_accuracy")}
    table["accuracy_low"], table["accuracy_high"] = np.array([row["accuracy_interval"] for row in figures]).T
    table |= {
        key: [row[key] for row in figures]
        for key in ("auc", "brier", "coverage", "called_accuracy", "p_value", "verdict")
    }
    rows = [
        [
            name,
            percent(row["accuracy"]),
            interval(row),
            percent(row["balanced_accuracy"]),
            decimal(row["auc"]),
            "" if row["p_value"] is None else f"{row['p_value']:.2g}",
            row["verdict"],
        ]
        for name, row in zip(names, figures, strict=True)
    ]
    notes: list[Block] = [f"p is from the {test} against the best, with Holm's adjustment."]
    if studies := figures[0].get("by_batch"):
        cells = [
            [
                name,
                *(
                    f"{percent(row['by_batch'][name]['balanced_accuracy'])} ({row['by_batch'][name]['coverage']:.0%})"
                    for row in figures
                ),
            ]
            for name in studies
        ]
        notes[0] = f"{notes[0]} It is over the patients of these studies, and promises nothing for others."
        notes.append(Grid(cells, ["Held out", *names], "Balanced accuracy (and share called) in each"))
    if sum(recipe.is_linear and not recipe.is_panel for recipe in recipes) > 1 and any(
        row.get("transfer", "none") != "none" for row in (studies or {}).values()
    ):
        notes.append("Under transfer, all linear classifiers score by one rule.")
    summary = study_summary(study, recipes[0]) | {"validation": design, "test": test, "best": names[best]}
    del summary["recipe"]
    summary |= {key: figures[best][key] for key in ("by_batch", "between_batches") if studies}
    return Findings(
        "Comparison of classifiers",
        [
            f"In detail, the most accurate here ({names[best]}); --summary has the same for each:",
            *estimate_blocks(figures[best]),
            Grid(rows, ["Classifier", "accuracy", "95% interval", "balanced", "AUC", "p", "verdict"]),
            *notes,
        ],
        table,
        summary | {"classifiers": dict(zip(names, figures, strict=True))},
        [
            Panel(
                "Accuracy",
                "With 95% intervals. The dashed line is the share of the largest class.",
                partial(study_plots.comparison, names, figures),
            )
        ],
        [
            study_sentence(study),
            normalisation_sentence(recipes[0]),
            f"Classifiers, each on {gene_choice(recipes[0], listed)}:",
            f"{'; '.join(map(classifier_name, recipes))}.",
            validation_sentence(design, recipes[0], listed),
            f"Each was compared with the most accurate by the {test}, with Holm's adjustment over all pairs.",
            METHODS,
            *threshold_sentences(thresholds),
        ],
    )
