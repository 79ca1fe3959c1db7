"""The findings of `loocv`."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import SETTINGS
from microsvm.engine.study import Study
from microsvm.engine.trust.calls import Outcome
from microsvm.engine.validation.chance import Chance
from microsvm.engine.validation.cross_validation import CrossValidation, FitRecord, Validation
from microsvm.engine.validation.learning_curve import DRAWS, LearningCurve
from microsvm.report.figures import study_plots
from microsvm.report.findings import Findings, Grid, Panel, Table, percent, study_summary
from microsvm.report.methods import recipe_sentences, study_sentence
from microsvm.report.results.batches import add_studies
from microsvm.report.results.calls import call_panels, calls_table, threshold_sentences
from microsvm.report.results.estimates import METHODS, estimate_blocks, interval, with_interval
from microsvm.report.results.genes import heatmap_panel


def validation_findings(
    study: Study,
    validation: Validation,
    recipe: Recipe,
    listed: int | None,
    design: dict[str, Any],
) -> Findings:
    result, outcome, figures, order = validation.result, validation.outcome, validation.figures, study.input_order
    numbers = [folds.numbers(order)[folds.fold_of] for folds in result.folds]
    choices, rows = _choices(result.fits, recipe)
    findings = Findings(
        "Cross-validation",
        [*([Grid(rows)] if rows else []), *estimate_blocks(figures)],
        calls_table(outcome, numbers, validation.column),
        study_summary(study, recipe) | {"validation": design} | figures | {"chosen": choices},
        call_panels(outcome, figures),
        [
            study_sentence(study),
            *recipe_sentences(recipe, len(outcome.classes), listed),
            validation_sentence(design, recipe, listed),
            METHODS,
            *threshold_sentences(outcome.thresholds),
        ],
    )
    if validation.column:
        add_studies(findings, figures, validation.column)
    if recipe.sensitivity:
        positive = study.classes[study.positive]
        found = with_interval(figures["by_class"][positive], "sensitivity", words="95% interval ")
        spared = with_interval(figures["by_class"][positive], "specificity")
        findings.blocks.append(
            f"Aiming at {percent(recipe.sensitivity)} of {positive}, the held-out sensitivity is {found} and the "
            f"specificity {spared}."
        )
        if not outcome.called.all():
            made = float((outcome.correct & outcome.called)[:, study.labels == study.positive].mean())
            findings.blocks.append(f"With no-calls counted as missed, the sensitivity is {percent(made)}.")
            findings.summary["called_sensitivity"] = made
    if recipe.chooses_genes and not validation.meetings:
        findings.panels.append(
            heatmap_panel(study, lambda: result.selection_counts()[0], "The genes selected in most folds.")
        )
    return findings


def validation_sentence(design: dict[str, Any], recipe: Recipe, listed: int | None) -> str:
    level = " Samples were set aside so that a class's size in training did not depend on the fold."
    steps = "every step" if listed is None else "every step but the choice of the listed genes"
    return (
        f"Accuracy was estimated by {design['method']} (seed {recipe.seed}), with {steps} fitted on "
        f"training samples alone.{level * bool(design.get('rebalanced'))}"
    )


def _choices(fits: list[FitRecord], recipe: Recipe) -> tuple[dict[str, Any], list[list[str]]]:
    """What selection and tuning chose in each fold: for the summary, and as rows to read."""
    choices: dict[str, list[Any]] = {}
    if recipe.chooses_genes:
        choices["genes_used"] = [len(fit.genes) for fit in fits if fit.genes is not None]
    if recipe.genes == "cv":
        choices["gene_count"] = [fit.recipe.genes for fit in fits]
    choices |= {name: [fit.recipe[name] for fit in fits] for name in recipe.open_settings}
    if recipe.genes == "permtest":
        choices["above_curve"] = [fit.crossing.above_curve for fit in fits if fit.crossing]
        choices["significant"] = [fit.crossing.significant for fit in fits if fit.crossing]
    names = {
        "genes_used": "Genes in a fold",
        "gene_count": "--genes chosen",
        **{name: f"{SETTINGS[name].flag(name)} chosen" for name in recipe.open_settings},
        "above_curve": "Above the curve",
        "significant": "At FDR 5%",
    }
    rows = []
    for key, values in choices.items():
        if key in ("gene_count", *recipe.open_settings):
            text = ", ".join(f"{value} ({times}x)" for value, times in Counter(values).most_common())
        else:
            text = f"{np.median(values):,.0f}" + f" (median; {min(values):,} to {max(values):,})" * (
                len(set(values)) > 1
            )
        rows.append([names[key], text])
    return choices, rows


def add_selected_in_folds(findings: Findings, figures: dict[str, Any], recipe: Recipe) -> None:
    keys = ("errors", "accuracy", "accuracy_interval", "balanced_accuracy", "auc")
    findings.summary["selected_in_folds"] = {"select": recipe.select, "genes": recipe.genes} | {
        k: figures[k] for k in keys
    }
    sentence = (
        f"With as many genes chosen within the folds, accuracy was {percent(figures['accuracy'])} "
        f"(95% interval {interval(figures)})."
    )
    findings.blocks.insert(0, f"{sentence} Report that figure unless the list was made without these samples.")
    findings.methods.append(sentence)


def add_chance(findings: Findings, chance: Chance) -> None:
    null, observed, reached, p_value = chance.shuffled, chance.observed, chance.reached, chance.p_value
    findings.summary["p_value"] = p_value
    findings.summary["permutations"] = {
        "count": len(null),
        "reached": reached,
        "mean_balanced_accuracy": float(null.mean()),
    }
    findings.blocks.append(
        f"Against chance: p = {p_value:.3g}. {reached:,} of {len(null):,} shuffles reached this balanced accuracy; "
        f"they averaged {percent(float(null.mean()))}."
    )
    findings.methods.append(
        f"The p-value compares the balanced accuracy with that of the whole procedure on {len(null):,} "
        "permutations of the labels."
    )
    findings.panels.append(
        Panel(
            "Against chance",
            f"The whole procedure on shuffled labels (p = {p_value:.3g}).",
            partial(study_plots.null_distribution, null, observed),
        )
    )


def add_learning_curve(findings: Findings, curve: LearningCurve) -> None:
    blank = np.full(len(curve.projected_sizes), np.nan)
    sizes = np.concatenate([curve.sizes, curve.projected_sizes])
    table: Table = {"samples": sizes}
    table |= {
        name: np.concatenate([errors, blank])
        for name, errors in zip(("error", "error_q25", "error_q75"), curve.errors, strict=True)
    }
    table |= dict(zip(("fitted", "fitted_q25", "fitted_q75"), curve.fitted(sizes), strict=True))
    projected = list(
        zip(
            curve.projected_sizes.tolist(),
            *(part.tolist() for part in curve.fitted(curve.projected_sizes)),
            strict=True,
        )
    )
    findings.summary["learning_curve"] = {
        "fit": dict(zip(("mean", "q25", "q75"), map(asdict, curve.laws), strict=True)),
        "projected": [dict(zip(("samples", "error", "q25", "q75"), row, strict=True)) for row in projected],
    }
    rows = [
        [f"{size:.0f}", percent(error), f"{percent(low)} to {percent(high)}"] for size, error, low, high in projected
    ]
    findings.blocks.append(
        Grid(rows, ["Samples", "error", "quartiles"], "Learning curve (an extrapolation, not a measurement)")
    )
    findings.methods.append(
        f"An inverse power law was fitted to the mean and quartiles of the error over {DRAWS} random "
        "training sets of each size."
    )
    findings.panels.append(
        Panel(
            "Learning curve",
            "Error against training size. Past the last point it is an extrapolation.",
            partial(study_plots.learning_curve, curve, table),
        )
    )
    findings.tables["learning_curve"] = table


def add_panel_curve(findings: Findings, curve: dict[int, dict[str, Any]], own: int | None) -> None:
    low, high = np.array([figures["accuracy_interval"] for figures in curve.values()]).T
    table: Table = {"genes": list(curve), "accuracy": [figures["accuracy"] for figures in curve.values()]}
    table |= {"accuracy_low": low, "accuracy_high": high}
    table |= {key: [figures[key] for figures in curve.values()] for key in ("balanced_accuracy", "auc")}
    rows = [
        [str(size), percent(figures["accuracy"]), interval(figures), percent(figures["balanced_accuracy"])]
        for size, figures in curve.items()
    ]
    caution = "The best of these sizes has luck on its side, so report the curve and not its peak."
    findings.blocks += [Grid(rows, ["Genes", "accuracy", "95% interval", "balanced"], "Panel size"), caution]
    findings.panels.append(Panel("Panel size", caution, partial(study_plots.panel_curve, table, own)))
    findings.summary["panel_curve"] = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    findings.tables["panel_curve"] = table


def gene_stability(study: Study, result: CrossValidation) -> Table:
    genes, times = result.selection_counts()
    return {
        "gene": [study.genes.ids[gene] for gene in genes],
        "description": [study.genes.descriptions[gene] for gene in genes],
        "selected": times,
        "folds": [len(result.fits)] * len(genes),
        "fraction": times / len(result.fits),
    }


def sample_stability(outcome: Outcome) -> Table:
    missed = np.count_nonzero(~outcome.correct, axis=0)
    order = outcome.order[np.argsort(-missed[outcome.order], kind="stable")]
    return {
        "sample": [outcome.samples.names[place] for place in order],
        "truth": [outcome.classes[label] for label in outcome.truth[order]],
        "missed": missed[order],
        "repeats": [len(outcome.repeats)] * len(order),
        "fraction": missed[order] / len(outcome.repeats),
        "mean_confidence": outcome.confidence.mean(axis=0)[order],
    }
