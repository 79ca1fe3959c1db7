"""A recipe in words: one line for the terminal, and sentences for a paper's methods."""

import numpy as np

from microsvm.engine.recipe import Recipe
from microsvm.errors import count
from microsvm.report.findings import Subject

PANEL_ROUTE = (
    "For a model that needs only its own genes, train with --select or --gene-list and --normalize gene-z "
    "(for raw intensities, clip,log2,gene-z)."
)
SELECTOR_NAMES = {
    "s2n": "the signal-to-noise ratio",
    "t": "Welch's t",
    "rfe": "recursive feature elimination",
    "radius-margin": "the radius-margin bound",
}


def classifier_name(recipe: Recipe) -> str:
    kernel = {"poly": f"degree-{recipe.degree} polynomial", "gaussian": "Gaussian"}.get(recipe.kernel or "", "linear")
    settings = "C by inner cross-validation" if recipe.C == "cv" else f"C = {recipe.cost:g}"
    settings += ", balanced class weights" * (recipe.class_weight == "balanced")
    settings += f", sigma = {recipe.sigma}" * (recipe.kernel == "gaussian" and recipe.sigma != "mean")
    return {
        "svm": f"{kernel} SVM ({settings})",
        "svmtree": f"tree of {kernel} SVMs ({settings}, overlap {recipe.overlap:g})",
        "wv": "weighted voting",
        "knn": f"nearest neighbours (k = {recipe.neighbours})",
        "tree": "entropy decision tree",
    }.get(recipe.classifier, recipe.classifier)


def gene_choice(recipe: Recipe, listed: int | None) -> str:
    pool = "all genes" if listed is None else f"the {count(listed, 'listed gene')}"
    if recipe.select == "none" or recipe.genes == "all":
        return pool
    number = {
        "cv": "a cross-validated number of genes",
        "permtest": "as many genes as pass a permutation test",
    }
    wanted = count(recipe.genes, "gene") if isinstance(recipe.genes, int) else number[str(recipe.genes)]
    return f"{wanted}, chosen by {SELECTOR_NAMES.get(recipe.select, recipe.select)}" + f" from {pool}" * bool(listed)


def recipe_line(recipe: Recipe, listed: int | None) -> str:
    return f"{classifier_name(recipe)} on {gene_choice(recipe, listed)}"


def study_sentence(subject: Subject) -> str:
    study = subject.study
    sizes = ", ".join(f"{size} {name}" for name, size in zip(study.classes, np.bincount(study.labels), strict=True))
    return f"The data were {count(len(subject.samples), 'sample')} ({sizes}) and {count(len(subject.genes), 'gene')}."


def normalisation_sentence(recipe: Recipe) -> str:
    words = {
        "rank": "converted to normal scores of their ranks within each sample",
        "clip": f"clipped to the range {recipe.floor:g} to {recipe.ceiling:g}",
        "filter": f"filtered to genes that vary at least {recipe.min_fold:g}-fold and by {recipe.min_delta:g}",
        "log2": "log2-transformed",
        "quantile": "quantile-normalised",
        "sample-z": "standardised within each sample",
        "gene-z": "standardised for each gene",
        "brightness": "corrected for each array's offset and gain, as measured on genes that the classes share",
    }
    return f"Values were {', then '.join(words[step] for step in recipe.steps) or 'used as given'}."


def recipe_sentences(recipe: Recipe, class_count: int, listed: int | None = None) -> list[str]:
    sentences = [normalisation_sentence(recipe), f"Classifier: {recipe_line(recipe, listed)}."]
    if class_count > 2 and (recipe.select != "none" or recipe.classifier not in ("knn", "tree")):
        scheme = {"ova": "one-versus-all", "ap": "all-pairs"}[recipe.multiclass]
        genes = ", with genes chosen for each and then pooled" * (recipe.select != "none")
        sentences.append(f"The classes were split into {scheme} problems{genes}.")
    return sentences
