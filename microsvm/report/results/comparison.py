"""The findings of `compare`."""

from collections.abc import Sequence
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
from microsvm.report.results.estimates import METHODS, estimate_blocks, interval, with_interval
from microsvm.report.results.validation import validation_sentence


def comparison_findings(
    study: Study,
    recipes: list[Recipe],
    listed: int | None,
    comparison: Comparison,
    design: dict[str, Any],
    thresholds: Thresholds,
    covariates: Sequence[str] = (),
) -> Findings:
    """With `covariates`, the rows are theirs alone, and then each recipe's without and with them."""
    names, best, test = [str(recipe.classifier) for recipe in recipes], comparison.best, comparison.test
    settings: list[dict[str, Any] | None] = [recipe.as_dict() for recipe in recipes]
    if covariates:
        names = ["clinical", *(kind + f":{name}" * (len(names) > 1) for name in names for kind in ("genes", "both"))]
        settings = [None, *(one for one in settings for _ in range(2))]
    figures: list[dict[str, Any]] = [row | {"recipe": one} for row, one in zip(comparison.rows, settings, strict=True)]
    table: Table = {"classifier": names}
    table |= {key: [row[key] for row in figures] for key in ("errors", "accuracy", "balanced_accuracy")}
    table["accuracy_low"], table["accuracy_high"] = np.array([row["accuracy_interval"] for row in figures]).T
    table |= {
        key: [row[key] for row in figures]
        for key in ("auc", "brier", "coverage", "called_accuracy", "p_value", "verdict")
    }
    table |= _interval_columns(figures, "auc")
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
    detail = [
        f"In detail, the most accurate here ({names[best]}); --summary has the same for each:",
        *estimate_blocks(figures[best]),
    ]
    summary = study_summary(study, recipes[0]) | {"validation": design, "test": test, "best": names[best]}
    del summary["recipe"]
    summary |= {key: figures[best][key] for key in ("by_batch", "between_batches") if studies}
    findings = Findings(
        "Comparison of classifiers",
        [
            *([] if covariates else detail),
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
    if all(row["auc"] is not None for row in figures):
        findings.panels.append(Panel("AUC", "With 95% intervals.", partial(study_plots.areas, names, figures)))
    if covariates:
        _add_gains(findings, names, figures, covariates)
    return findings


def _interval_columns(figures: list[dict[str, Any]], key: str) -> Table:
    low, high = zip(*(row.get(f"{key}_interval") or (None, None) for row in figures), strict=True)
    return {f"{key}_low": low, f"{key}_high": high}


def _add_gains(findings: Findings, names: list[str], figures: list[dict[str, Any]], covariates: Sequence[str]) -> None:
    findings.title, listed = "Genes and clinical variables", ", ".join(covariates)
    findings.table |= {"auc_gain": [row.get("auc_gain") for row in figures]} | _interval_columns(figures, "auc_gain")
    findings.summary |= {"covariates": list(covariates)} | {
        key: figures[2][key] for key in ("auc_gain", "auc_gain_interval")
    }
    for name, row in zip(names[2::2], figures[2::2], strict=True):
        if row["auc_gain"] is not None:
            verdict = "add to" if row["auc_gain_interval"][0] > 0 else "are not shown to add to"
            findings.blocks.append(
                f"The genes{name.removeprefix('both').replace(':', ' by ')} {verdict} {listed}: the AUC goes from "
                f"{decimal(figures[0]['auc'])} to {decimal(row['auc'])}, a gain of "
                f"{with_interval(row, 'auc_gain', decimal, '95% interval ')}."
            )
    findings.methods.append(
        f"The clinical model was a ridge logistic regression on {listed}, with a gap filled by the training mean and "
        "marked. The joint model added the classifier's log probabilities, which for training samples came from inner "
        "folds (pre-validation). The gain in AUC has DeLong's paired interval."
    )
    findings.panels.reverse()
