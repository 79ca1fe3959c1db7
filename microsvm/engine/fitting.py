"""The one function that fits a recipe. Training, every fold and every permutation call it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, submatrix
from microsvm.engine.classifiers.base import Classifier, Samples, observed_share
from microsvm.engine.cohort import Cohort, Features, Training
from microsvm.engine.folds import make_folds
from microsvm.engine.multiclass import Scores
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import CLASSIFIERS, load
from microsvm.engine.selection import Crossing, rank_genes, select_genes, union
from microsvm.engine.selectors.base import Ranking

GENE_COUNTS = (2, 5, 10, 20, 50, 100, 200, 500, 1000)
COSTS = (0.1, 1.0, 10.0, 100.0, 1000.0)
INNER_FOLDS = 5


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe  # with what tuning chose
    normalised: Features  # before gene selection
    training: Training  # after it
    classifier: Classifier
    present: Ints  # the classes that it was trained on
    crossing: Crossing | None = None
    converged: bool = True

    def score(self, samples: Ints, class_count: int) -> Scores:
        """Score other samples of the cohort."""
        features = self.training.features
        view = Samples(
            lambda: features.values.take(samples, axis=1),
            lambda: submatrix(features.distances, samples, self.training.samples),
        )
        scores = self.classifier.score(view).among(self.present, class_count)
        if self.training.is_trial or features.filled is None or not (missing := features.filled[:, samples]).any():
            return scores
        return replace(scores, observed=observed_share(missing, self.classifier.importance(self.training)))


def fit(cohort: Cohort, samples: Ints, labels: Ints, recipe: Recipe) -> Fitted:
    """Fit a settled recipe on `samples` of the cohort. `labels` are theirs alone."""
    recipe = tune(cohort, samples, labels, recipe)
    present, training = training_set(cohort, samples, labels)
    [selected], crossing, converged = _selections(training, recipe, [recipe.genes])
    classifier = load(CLASSIFIERS[recipe.classifier])(selected, recipe)
    return Fitted(
        recipe, training.features, selected, classifier, present, crossing, converged and classifier.has_converged()
    )


def training_set(cohort: Cohort, samples: Ints, labels: Ints) -> tuple[Ints, Training]:
    """The classes that `samples` have, and the samples after a normalisation fitted on them."""
    present, labels = np.unique(labels, return_inverse=True)
    return present, Training(cohort.features(samples, labels), samples, labels, cohort.groups[samples])


def tune(cohort: Cohort, samples: Ints, labels: Ints, recipe: Recipe) -> Recipe:
    """Settle `--genes cv` and `-C cv` by cross-validation within `samples`.

    The lowest error, averaged over classes, wins. Errors are few and often tie, so the hinge loss comes next.
    """
    tunes_cost = recipe.C == "cv" and recipe.has_svm
    if recipe.genes != "cv" and not tunes_cost:
        return recipe
    counts: list[int | str | None] = [recipe.genes]
    if recipe.genes == "cv":
        counts = [*(count for count in GENE_COUNTS if count < cohort.gene_count), "all"]
    costs = COSTS if tunes_cost else [recipe.C]
    folds = make_folds(labels, cohort.groups[samples], INNER_FOLDS, np.random.default_rng(recipe.seed))
    usable = [fold for fold in range(len(folds)) if folds.can_train(fold, labels)]
    if not usable:
        return replace(recipe, genes=counts[-1], C=recipe.cost)

    sizes = np.bincount(labels)
    losses = np.zeros((len(counts), len(costs), 2))
    for fold in usable:
        inside, outside = folds.training(fold), folds.held_out(fold)
        present, training = training_set(cohort, samples[inside], labels[inside])
        for row, selected in enumerate(_selections(replace(training, is_trial=True), recipe, counts)[0]):
            for column, cost in enumerate(costs):
                classifier = load(CLASSIFIERS[recipe.classifier])(selected, replace(recipe, C=cost))
                fitted = Fitted(recipe, training.features, selected, classifier, present)
                scores = fitted.score(samples[outside], len(sizes))
                losses[row, column] += _losses(scores, labels[outside]) @ (1 / sizes[labels[outside]])
    errors, hinge = losses.reshape(-1, 2).round(9).T
    row, column = divmod(int(np.lexsort((hinge, errors))[0]), len(costs))
    return replace(recipe, genes=counts[row], C=costs[column])


def _selections(
    training: Training, recipe: Recipe, counts: Sequence[int | str | None]
) -> tuple[list[Training], Crossing | None, bool]:
    """The training set cut to each candidate count of genes, all from one elimination path; and if that converged."""

    def cut(rankings: list[Ranking]) -> Training:
        # When no gene passes the permutation test, there is no ground for leaving any out.
        genes = union(rankings)
        return replace(training, features=training.features.keep(genes)) if len(genes) else training

    if recipe.genes == "permtest":
        rankings, crossing = select_genes(training, recipe)
        return [cut(rankings)], crossing, all(ranking.converged for ranking in rankings)
    numbers = [n for n in counts if not isinstance(n, str | None) and n < len(training.features.genes)]
    rankings = rank_genes(training, recipe, min(numbers), max(numbers)) if numbers else []
    by_count: dict[object, Training] = {n: cut([ranking.top(n) for ranking in rankings]) for n in numbers}
    return [by_count.get(count, training) for count in counts], None, all(ranking.converged for ranking in rankings)


def _losses(scores: Scores, labels: Ints) -> Floats:
    """Two rows: whether each sample was missed, and its hinge loss."""
    own = np.arange(len(labels)), labels
    rivals = scores.by_class.copy()
    rivals[own] = -np.inf
    lead = (scores.by_class[own] - rivals.max(axis=1)) / 2
    return np.array([scores.predicted != labels, np.maximum(1 - lead, 0)])
