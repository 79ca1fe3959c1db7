"""What a model is and needs, and the findings of `train`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from microsvm.engine.model import Model
from microsvm.engine.moments import contrast, observed_moments
from microsvm.engine.training import Trained
from microsvm.report.findings import Findings, Grid, Subject
from microsvm.report.genes import crossing_rows, heatmap_panel, in_turn
from microsvm.report.methods import (
    PANEL_ROUTE,
    classifier_name,
    gene_choice,
    recipe_sentences,
    study_sentence,
)


def model_facts(model: Model, classes: Sequence[str], positive: int, needed: int) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "classes": ", ".join(f"{name} ({size})" for name, size in zip(classes, model.class_sizes, strict=True))
    }
    if len(classes) == 2:
        facts["positive class"] = classes[positive]
    return facts | {
        "normalisation": ",".join(model.recipe.steps) or "none",
        "classifier": classifier_name(model.chosen),
        "gene selection": "none" if model.recipe.select == "none" else gene_choice(model.chosen, None),
        "genes used": len(model.selected),
        "genes needed": needed,
        "needs whole array": model.needs_whole_array,
        "holds sample profiles": model.profiles is not None,
        "seed": model.recipe.seed,
    }


def training_findings(subject: Subject, trained: Trained) -> Findings:
    model, classes = trained.model, subject.study.classes
    facts = model_facts(model, classes, subject.positive, len(trained.needed))
    rows = [
        [name.capitalize(), str(facts[name])] for name in ("classifier", "gene selection", "genes used", "genes needed")
    ]
    summary = subject.summary(model.recipe) | {"chosen": {"gene_count": model.chosen.genes, "C": model.chosen.C}}
    summary |= {
        name.replace(" ", "_"): facts[name]
        for name in ("genes used", "genes needed", "needs whole array", "holds sample profiles")
    }
    if crossing := trained.record.crossing:
        rows += crossing_rows(crossing)
        summary |= asdict(crossing)
    methods = [study_sentence(subject), *recipe_sentences(model.recipe, len(classes), subject.listed)]
    panel = heatmap_panel(
        subject,
        lambda: _best_genes(subject, trained),
        "The model's genes with the largest signal-to-noise ratios.",
    )
    findings = Findings("Model", [Grid(rows)], {}, summary, [panel], methods, list(subject.checksums))
    if model.needs_whole_array and (model.recipe.select != "none" or subject.listed):
        findings.blocks.append(
            f"This model needs the whole array, since it normalises each sample over all its genes. {PANEL_ROUTE}"
        )
    if model.profiles is not None:
        findings.blocks.append("This model holds the training samples' profiles. Share it only as you would the data.")
    return findings


def _best_genes(subject: Subject, trained: Trained) -> np.ndarray:
    values, labels = subject.study.values[trained.used], subject.study.labels
    rankings = []
    for label in range(len(subject.study.classes)):
        inside, outside = (
            observed_moments(values, np.flatnonzero(side)) for side in (labels == label, labels != label)
        )
        rankings.append(np.argsort(-contrast("s2n", inside, outside), kind="stable"))
    return trained.used[in_turn(rankings)]
