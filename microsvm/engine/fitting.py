"""The one function that fits a recipe. Training, every fold and every permutation call it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np

from microsvm.engine.arrays import Floats, Ints, renumber, submatrix
from microsvm.engine.classifiers.base import Classifier, Queries, fit_classifier
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import FeatureCache, Training
from microsvm.engine.preprocessing.views import Features
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, Recipe
from microsvm.engine.registry import load
from microsvm.engine.selectors.selection import Selection, rank_genes, select_genes
from microsvm.engine.trust.operating_point import threshold_for
from microsvm.engine.validation.folds import make_folds
from microsvm.engine.validation.race import least_loss
from microsvm.engine.validation.shortcut import held_out_scores, shared_scores
from microsvm.errors import DataError

GENE_COUNTS = (2, 5, 10, 20, 50, 100, 200, 500, 1000)
INNER_FOLDS = 5
SCORING_FOLDS = 10


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe  # with what tuning chose
    normalised: Features  # before gene selection
    training: Training  # after it
    classifier: Classifier
    present: Ints  # the classes that it was trained on
    selection: Selection | None = None
    threshold: float = 0  # that `--sensitivity` placed

    def score(self, samples: Ints, class_count: int) -> Scores:
        """Score other samples of the study."""
        features = self.training.features
        has_gaps = features.filled is not None and features.filled[:, samples].any()
        queries = Queries(
            lambda: features.values.take(samples, axis=1),
            lambda: submatrix(features.distances, samples, self.training.samples),
            features.filled[:, samples] if features.filled is not None and has_gaps else None,
        )
        scores = self.classifier.answer(
            queries, lambda: None if self.training.is_trial else self.classifier.importance(self.training)
        )
        return scores.among(self.present, class_count).from_threshold(self.threshold, self.recipe.positive)


def fit(cache: FeatureCache, samples: Ints, labels: Ints, recipe: Recipe) -> Fitted:
    """Fit a settled recipe on `samples` of the study. `labels` are theirs alone."""
    recipe = tune(cache, samples, labels, recipe)
    present, training = training_set(cache, samples, labels)
    selection = _select(training, recipe, [recipe.genes])
    selected = _as_panel(cache, _cut(training, selection, recipe.genes), recipe)
    classifier = fit_classifier(selected, recipe)
    threshold = _threshold(cache, samples, labels, recipe)
    return Fitted(recipe, training.features, selected, classifier, present, selection, threshold)


def inner_scores(cache: FeatureCache, samples: Ints, labels: Ints, recipe: Recipe) -> Scores | None:
    """Of each of `samples`, from a fit on others of them. `None` where they are too few."""
    folds = make_folds(labels, cache.groups[samples], SCORING_FOLDS, np.random.default_rng(recipe.seed))
    if not folds.can_train_all(labels):
        return None
    splits = folds.splits()

    def fit_each(numbers: list[int]) -> Iterator[Scores]:
        for inside, outside in map(splits.__getitem__, numbers):
            yield fit(cache, samples[inside], labels[inside], recipe).score(samples[outside], int(labels.max()) + 1)

    scores = held_out_scores(cache, samples, labels, recipe, splits, fit_each)
    return scores.take(np.concatenate([outside for _, outside in splits]).argsort())


def _threshold(cache: FeatureCache, samples: Ints, labels: Ints, recipe: Recipe) -> float:
    if not recipe.sensitivity or not (
        held_out := inner_scores(cache, samples, labels, replace(recipe, sensitivity=None))
    ):
        return 0
    own = held_out.by_class[:, recipe.positive]
    return threshold_for(recipe.sensitivity, own, labels == recipe.positive, cache.groups[samples])


def training_set(cache: FeatureCache, samples: Ints, labels: Ints) -> tuple[Ints, Training]:
    """The classes that `samples` have, and the samples after a normalisation fitted on them."""
    present, labels = np.unique(labels, return_inverse=True)
    return present, Training(cache.features(samples, labels), samples, labels, cache.groups[samples])


def tune(cache: FeatureCache, samples: Ints, labels: Ints, recipe: Recipe) -> Recipe:
    """Settle `--genes cv`, and the classifier's settings that are `cv`, by cross-validation within `samples`.

    The lowest error, averaged over classes, wins. Errors are few and often tie, so the hinge loss comes next.
    """
    grids = recipe.open_settings
    if recipe.genes != "cv" and not grids:
        return recipe
    counts: list[int | str | None] = [recipe.genes]
    if recipe.genes == "cv":
        counts = [*(count for count in GENE_COUNTS if count < cache.gene_count), "all"]
    trials = [recipe.changed(**dict(zip(grids, values, strict=True))) for values in product(*grids.values())]
    folds = make_folds(labels, cache.groups[samples], INNER_FOLDS, np.random.default_rng(recipe.seed))
    splits = [split for fold, split in enumerate(folds.splits()) if folds.can_train(fold, labels)]
    if not splits:
        return recipe.changed(genes=counts[-1], **{name: recipe.number(name) for name in grids})

    sizes = np.bincount(labels)

    @lru_cache(len(splits) if cache.is_light else 1)
    def in_fold(fold: int) -> tuple[Ints, Training, Selection]:
        present, training = training_set(cache, samples[splits[fold][0]], labels[splits[fold][0]])
        training = replace(training, is_trial=True)
        return present, training, _select(training, recipe, counts)

    @lru_cache(1 if len(counts) > 1 or not cache.is_light else len(splits))
    def selected(fold: int, count: int | str | None) -> Training:
        _, training, selection = in_fold(fold)
        return _as_panel(cache, _cut(training, selection, count), recipe)

    @lru_cache(len(trials))
    def at_once(column: int) -> dict[int, Scores]:
        answers = shared_scores(cache, samples, labels, replace(trials[column], sensitivity=None), splits, True)
        return answers.by_split(splits) if answers else {}

    def losses(candidate: int, fold: int) -> Floats:
        (row, column), outside = divmod(candidate, len(trials)), splits[fold][1]
        if (scores := at_once(column).get(fold)) is None:
            (present, training, _), chosen, trial = in_fold(fold), selected(fold, counts[row]), trials[column]
            fitted = Fitted(trial, training.features, chosen, fit_classifier(chosen, trial), present)
            scores = fitted.score(samples[outside], len(sizes))
        return _losses(scores, labels[outside]) @ (1 / sizes[labels[outside]])

    best = least_loss(len(counts) * len(trials), len(splits), losses, in_step=not cache.is_light)
    return replace(trials[best % len(trials)], genes=counts[best // len(trials)])


def _select(training: Training, recipe: Recipe, counts: Sequence[int | str | None]) -> Selection:
    """One elimination path, which serves each candidate count of genes."""
    if recipe.genes == "permtest":
        return select_genes(training, recipe)
    numbers = [n for n in counts if not isinstance(n, str | None) and n < len(training.features.genes)]
    return rank_genes(training, recipe, min(numbers), max(numbers)) if numbers else Selection([])


def _cut(training: Training, selection: Selection, count: int | str | None) -> Training:
    if not isinstance(count, str | None) and count < len(training.features.genes):
        selection = selection.top(count)
    elif count != "permtest":
        return training
    # When no gene passes the permutation test, there is no ground for leaving any out.
    return replace(training, features=training.features.keep(genes)) if len(genes := selection.genes) else training


def _as_panel(cache: FeatureCache, training: Training, recipe: Recipe) -> Training:
    """If the recipe asks for one, a panel of these genes: the values as they were given, ranked among themselves."""
    if not recipe.chooser:
        return training
    is_named = cache.gene_of[training.features.genes] >= 0
    # Only a probe whose gene is known can be measured on another platform.
    if np.count_nonzero(is_named) >= max(2 * (recipe.panel or 0), FEWEST_GENES_FOR_RANKS) and not is_named.all():
        training = replace(training, features=training.features.keep(np.flatnonzero(is_named)))
    genes = training.features.genes
    chosen = genes[load(recipe.chooser)(training, recipe, renumber(cache.gene_of[genes]), cache.given)]
    if len(chosen) < 2:
        raise DataError("a panel needs two different genes to rank, and there is one. Give it more to choose from.")
    rows = np.sort(chosen)
    features = cache.ranked_among(rows, training.samples, training.features)
    return replace(training, features=features, as_chosen=np.searchsorted(rows, chosen))


def _losses(scores: Scores, labels: Ints) -> Floats:
    """Two rows: whether each sample was missed, and its hinge loss."""
    return np.array([scores.predicted != labels, np.maximum(1 - scores.true_leads(labels), 0)])
