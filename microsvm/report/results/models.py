"""What a model is and needs, and the findings of `train`."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.model import LockedModel, Predictor
from microsvm.engine.moments import observed_moments, signal_to_noise
from microsvm.engine.multiclass import contrasts
from microsvm.engine.study import Study
from microsvm.engine.training import Trained
from microsvm.engine.trust.record import TrackRecord
from microsvm.report.findings import Findings, Grid, Table, decimal, percent, span, study_summary
from microsvm.report.methods import (
    classifier_name,
    gene_choice,
    recipe_sentences,
    study_sentence,
)
from microsvm.report.results.genes import crossing_rows, heatmap_panel, in_turn


def model_facts(locked: LockedModel) -> dict[str, Any]:
    model, classes, positive, needed = locked.predictor, locked.classes, locked.positive, len(locked.genes)
    facts: dict[str, Any] = {
        "classes": ", ".join(f"{name} ({size})" for name, size in zip(classes, model.class_sizes, strict=True))
    }
    if len(classes) == 2:
        facts["positive class"] = classes[positive]
    return (
        facts
        | {
            "normalisation": ",".join(model.recipe.steps) or "none",
            "classifier": classifier_name(model.chosen),
            "gene selection": gene_choice(model.chosen, None) if model.recipe.chooses_genes else "none",
            "genes used": len(model.selected),
            "genes needed": needed,
            "needs whole array": model.needs_whole_array,
            "holds sample profiles": model.profiles is not None,
            "seed": model.recipe.seed,
            "batches": ", ".join(model.batches.names) if model.batches else "none",
            "can transfer": model.can_transfer,
            "genes with symbols": sum(map(bool, locked.genes.symbols)),
            "cross-validated accuracy": record_in_words(model.record),
        }
        | ({"threshold": threshold_in_words(model, classes)} if model.recipe.sensitivity else {})
    )


def threshold_in_words(model: Predictor, classes: Sequence[str]) -> str:
    words = f"placed to find {percent(model.recipe.sensitivity)} of {classes[model.recipe.positive]}"
    if not model.record:
        return words
    held_out, positive = model.record.held_out, model.recipe.positive
    is_right, is_positive = held_out.by_class.argmax(axis=1) == held_out.labels, held_out.labels == positive
    found, spared = (percent(float(is_right[side].mean())) for side in (is_positive, ~is_positive))
    return f"{words}; held out, the sensitivity was {found} and the specificity {spared}"


def record_in_words(record: TrackRecord | None) -> str:
    if record is None:
        return "not recorded"
    return (
        f"{percent(record.accuracy)} (95% interval {span(record.accuracy_interval)}; balanced "
        f"{percent(record.balanced_accuracy)}, AUC {decimal(record.auc)}; {record.folds} folds)"
    )


def record_summary(record: TrackRecord | None) -> dict[str, Any] | None:
    keys = ("folds", "accuracy", "accuracy_interval", "balanced_accuracy", "auc")
    return {key: getattr(record, key) for key in keys} if record else None


def gene_weight_table(model: LockedModel) -> Table:
    """The genes that the classifier reads, with a linear one's weights on their normalised values."""
    genes, classes, weights = model.genes.take(model.used), model.classes, model.predictor.classifier.linear_weights()
    table: Table = {"gene": list(genes.ids), "description": list(genes.descriptions)}
    if weights is None:
        return table
    if len(classes) == 2:
        return table | {"weight": weights[:, 0] * (1 if model.positive else -1)}
    pairs = contrasts(len(classes), model.predictor.classifier.problem_scheme())
    names = [
        f"weight_{classes[first]}" + ("" if second is None else f"_vs_{classes[second]}") for first, second in pairs
    ]
    return table | dict(zip(names, weights.T, strict=True))


def training_findings(study: Study, trained: Trained, listed: int | None) -> Findings:
    model, classes, facts = trained.model.predictor, study.classes, model_facts(trained.model)
    facts["gene selection"] = gene_choice(model.chosen, listed) if listed else facts["gene selection"]
    rows = [
        [name.capitalize(), str(facts[name])] for name in ("classifier", "gene selection", "genes used", "genes needed")
    ]
    rows += [[name.capitalize(), facts[name]] for name in ("cross-validated accuracy", "threshold") if name in facts]
    summary: dict[str, Any] = study_summary(study, model.recipe) | {
        "cross_validation": record_summary(model.record),
        "chosen": {"gene_count": model.chosen.genes, "C": model.chosen["C"]},
    }
    summary["chosen"] |= {name: model.chosen[name] for name in model.recipe.open_settings}
    summary |= {
        name.replace(" ", "_"): facts[name]
        for name in ("genes used", "genes needed", "needs whole array", "holds sample profiles", "can transfer")
    }
    if crossing := trained.record.crossing:
        rows += crossing_rows(crossing)
        summary |= asdict(crossing)
    methods = [study_sentence(study), *recipe_sentences(model.recipe, len(classes), listed)]
    panel = heatmap_panel(
        study,
        partial(_best_genes, study, trained),
        "The model's genes with the largest signal-to-noise ratios.",
    )
    findings = Findings("Model", [Grid(rows)], {}, summary, [panel], methods)
    if model.needs_whole_array and (model.recipe.select != "none" or listed):
        findings.blocks.append(
            "This model needs the whole array, since it normalises each sample over all its genes. For one that "
            "needs only a few, train with --panel."
        )
    if model.profiles is not None:
        findings.blocks.append("This model holds the training samples' profiles. Share it only as you would the data.")
    return findings


def _best_genes(study: Study, trained: Trained) -> np.ndarray:
    used = trained.needed[trained.model.used]
    values, labels = study.values[used], study.labels
    rankings = []
    for label in range(len(study.classes)):
        inside, outside = (
            observed_moments(values, np.flatnonzero(side)) for side in (labels == label, labels != label)
        )
        rankings.append(np.argsort(-signal_to_noise(inside, outside), kind="stable"))
    return used[in_turn(rankings)]
