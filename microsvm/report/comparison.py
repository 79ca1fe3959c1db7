"""The findings of `compare`."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.calls import Outcome
from microsvm.engine.comparison import paired_test_for, pairwise_p_values
from microsvm.engine.folds import Folds
from microsvm.engine.metrics import estimates
from microsvm.engine.permutation import SIGNIFICANCE
from microsvm.engine.recipe import Recipe
from microsvm.report import study_plots
from microsvm.report.calls import threshold_sentences
from microsvm.report.estimates import METHODS, estimate_blocks, interval
from microsvm.report.findings import Findings, Grid, Panel, Subject, Table, decimal, percent
from microsvm.report.methods import classifier_name, gene_choice, normalisation_sentence, study_sentence
from microsvm.report.validation import validation_sentence


def comparison_findings(
    subject: Subject,
    recipes: list[Recipe],
    outcomes: list[Outcome],
    repeats: list[Folds],
    design: dict[str, Any],
) -> Findings:
    names, first = [recipe.classifier for recipe in recipes], outcomes[0]
    figures = [estimates(outcome) for outcome in outcomes]
    known = first.truth >= 0
    p_values = pairwise_p_values([outcome.correct[:, known] for outcome in outcomes], repeats, first.groups[known])
    best = max(range(len(names)), key=lambda place: (figures[place]["accuracy"], figures[place]["balanced_accuracy"]))
    test = paired_test_for(repeats, first.groups)
    for place, (row, recipe) in enumerate(zip(figures, recipes, strict=True)):
        p_value = None if place == best else float(p_values[best, place])
        verdict = "best" if p_value is None else "worse" if p_value < SIGNIFICANCE else "within-noise"
        row |= {"p_value": p_value, "verdict": verdict, "recipe": asdict(recipe)}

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
    summary = subject.summary(recipes[0]) | {"validation": design, "test": test, "best": names[best]}
    del summary["recipe"]
    return Findings(
        "Comparison of classifiers",
        [
            f"In detail, the most accurate here ({names[best]}); --summary has the same for each:",
            *estimate_blocks(figures[best]),
            Grid(rows, ["Classifier", "accuracy", "95% interval", "balanced", "AUC", "p", "verdict"]),
            f"p is from the {test} against the best, with Holm's adjustment.",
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
            study_sentence(subject),
            normalisation_sentence(recipes[0]),
            f"Classifiers, each on {gene_choice(recipes[0], subject.listed)}:",
            f"{'; '.join(map(classifier_name, recipes))}.",
            validation_sentence(design, recipes[0], subject.listed),
            f"Each was compared with the most accurate by the {test}, with Holm's adjustment over all pairs.",
            METHODS,
            *threshold_sentences(first),
        ],
        list(subject.checksums),
    )
