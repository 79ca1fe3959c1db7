"""A recipe in words: one line for the terminal, and sentences for a paper's methods."""

from dataclasses import replace

import numpy as np

from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import CLASSIFIERS, SELECTORS, STEPS, Needs
from microsvm.engine.study import Study
from microsvm.report.findings import percent
from microsvm.wording import count

TRANSFERS = {
    "sample": "Each sample was scored on its own by the model's transfer rule, from its ranks over the shared genes.",
    "cohort": "Each sample was scored by the model's transfer rule, from its ranks over the shared genes, and the "
    "threshold was then adjusted to the scores of the whole file, without their labels.",
}


def classifier_name(recipe: Recipe) -> str:
    return CLASSIFIERS[str(recipe.classifier)].describe(recipe)


def selector_name(recipe: Recipe) -> str:
    return SELECTORS[recipe.select].describe(recipe)


def gene_choice(recipe: Recipe, listed: int | None) -> str:
    pool = "all genes" if listed is None else f"the {count(listed, 'listed gene')}"
    if recipe.is_panel:
        candidates = gene_choice(replace(recipe, panel=None, classifier=None), listed)
        return (
            f"a panel{f' of {recipe.panel}' * bool(recipe.panel)}, ranked among themselves and drawn from {candidates}"
        )
    if recipe.select == "none" or recipe.genes == "all":
        return pool
    number = {
        "cv": "a cross-validated number of genes",
        "permtest": "as many genes as pass a permutation test",
    }
    wanted = count(recipe.genes, "gene") if isinstance(recipe.genes, int) else number[str(recipe.genes)]
    return f"{wanted}, chosen by {selector_name(recipe)}" + f" from {pool}" * bool(listed)


def recipe_line(recipe: Recipe, listed: int | None) -> str:
    return f"{classifier_name(recipe)} on {gene_choice(recipe, listed)}"


def study_sentence(study: Study) -> str:
    sizes = ", ".join(f"{size} {name}" for name, size in zip(study.classes, np.bincount(study.labels), strict=True))
    return f"The data were {count(len(study.samples), 'sample')} ({sizes}) and {count(len(study.genes), 'gene')}."


def normalisation_sentence(recipe: Recipe) -> str:
    return (
        f"Values were {', then '.join(STEPS[step].describe(recipe) for step in recipe.steps) or 'used as given'}."
        + (
            f" Each batch ('{recipe.batch}') was centred on its training samples"
            f"{', allowing for its mix of classes' * bool(recipe.classifier)}."
        )
        * bool(recipe.batch)
    )


def recipe_sentences(recipe: Recipe, class_count: int, listed: int | None = None) -> list[str]:
    sentences = [normalisation_sentence(recipe), f"Classifier: {recipe_line(recipe, listed)}."]
    if class_count > 2 and (recipe.selector or recipe.needs(Needs.TWO_CLASSES)):
        scheme = {"ova": "one-versus-all", "ap": "all-pairs"}[recipe.multiclass]
        genes = ", with genes chosen for each and then pooled" * (recipe.select != "none")
        sentences.append(f"The classes were split into {scheme} problems{genes}.")
    if recipe.sensitivity:
        sentences.append(
            f"The threshold was placed to find {percent(recipe.sensitivity)} of the positive class, on scores that "
            "were held out within the training samples."
        )
    return sentences
