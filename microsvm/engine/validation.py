"""Cross-validation: the whole recipe is refitted in every fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.calls import Calls, Outcome, Thresholds
from microsvm.engine.cohort import Cohort
from microsvm.engine.confidence import held_out_probabilities
from microsvm.engine.fitting import Fitted, fit
from microsvm.engine.folds import FoldPlan, Folds
from microsvm.engine.multiclass import Scores
from microsvm.engine.parallel import Workers
from microsvm.engine.recipe import Recipe
from microsvm.engine.selection import Crossing
from microsvm.engine.shuffles import Shuffler
from microsvm.engine.study import Study

Split = tuple[Ints, Ints]  # training samples, held-out samples


@dataclass(frozen=True)
class FitRecord:
    """What one fit chose."""

    genes: Ints | None  # the study's rows, where there was a selection
    count: int | str | None
    cost: float
    crossing: Crossing | None
    converged: bool

    @classmethod
    def of(cls, fitted: Fitted) -> "FitRecord":
        recipe = fitted.recipe
        genes = None if recipe.select == "none" else fitted.training.features.genes
        return cls(genes, recipe.genes, recipe.cost, fitted.crossing, fitted.converged)


@dataclass(frozen=True)
class CrossValidation:
    folds: list[Folds]  # one for each repeat
    scores: list[Scores]
    fits: list[FitRecord]

    def outcome(self, study: Study, positive: int, thresholds: Thresholds) -> Outcome:
        calls = [Calls(scores, held_out_probabilities(scores, study.labels, study.groups)) for scores in self.scores]
        # Each fold's class ratio shifts all its scores, which drags a pooled AUC below 0.5 on noise.
        first = self.folds[0]
        pooled = first.is_level or len(first) == len(np.unique(study.groups))
        comparable = None if pooled else [folds.fold_of for folds in self.folds]
        return Outcome(
            calls,
            study.classes,
            positive,
            thresholds,
            study.labels,
            study.groups,
            is_cross_validated=True,
            comparable=comparable,
        )


def fit_and_score(cohort: Cohort, split: Split, labels: Ints, recipe: Recipe) -> tuple[Scores, FitRecord]:
    training, held_out = split
    fitted = fit(cohort, training, labels[training], recipe)
    return fitted.score(held_out, int(labels.max()) + 1), FitRecord.of(fitted)


def cross_validate(
    cohort: Cohort, labels: Ints, recipe: Recipe, repeats: list[Folds], workers: Workers, label: str = "Folds"
) -> CrossValidation:
    """Every fold must have two classes to train on."""
    cohort.prepare(recipe, labels)
    places = [(repeat, fold) for repeat, folds in enumerate(repeats) for fold in range(len(folds))]
    run = partial(_run_fold, repeats=repeats, labels=labels, recipe=recipe)
    results = iter(list(workers.map(run, cohort, places, label, heavy=cohort.is_large)))
    scores, fits = [], []
    for folds in repeats:
        parts = []
        for fold in range(len(folds)):
            part, record = next(results)
            parts.append((folds.held_out(fold), part))
            fits.append(record)
        scores.append(Scores.gather(parts, len(labels)))
    return CrossValidation(repeats, scores, fits)


def _run_fold(
    cohort: Cohort, place: tuple[int, int], repeats: list[Folds], labels: Ints, recipe: Recipe
) -> tuple[Scores, FitRecord]:
    folds, fold = repeats[place[0]], place[1]
    return fit_and_score(cohort, (folds.training(fold), folds.held_out(fold)), labels, recipe)


def balanced_accuracy(predicted: Sequence[Ints], labels: Ints) -> float:
    """The mean over classes of the share that is right, over all the repeats."""
    right = np.mean([guess == labels for guess in predicted], axis=0)
    sizes = np.bincount(labels)
    return float(np.mean(np.bincount(labels, right)[sizes > 0] / sizes[sizes > 0]))


def shuffled_accuracies(
    cohort: Cohort, labels: Ints, recipe: Recipe, plan: FoldPlan, count: int, workers: Workers
) -> Floats:
    """The balanced accuracy of the whole cross-validation, folds and all, under each of `count` shuffles."""
    run = partial(_run_shuffle, shuffler=Shuffler(labels, cohort.groups), recipe=recipe, plan=plan)
    return np.array(list(workers.map(run, cohort, range(count), "Permutations", heavy=True)))


def _run_shuffle(cohort: Cohort, number: int, shuffler: Shuffler, recipe: Recipe, plan: FoldPlan) -> float:
    [labels] = shuffler.draw(1, np.random.default_rng([recipe.seed, 1, number]))
    predicted = []
    for folds in plan.make(labels, cohort.groups, recipe.seed, 2, number):
        guess = np.empty_like(labels)
        for fold in range(len(folds)):
            training, held_out = folds.training(fold), folds.held_out(fold)
            guess[held_out] = fit_and_score(cohort, (training, held_out), labels, recipe)[0].predicted
        predicted.append(guess)
    return balanced_accuracy(predicted, labels)
