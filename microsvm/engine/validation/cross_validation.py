"""Cross-validation: the whole recipe is refitted in every fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.fitting import Fitted, fit
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.recipe import Recipe
from microsvm.engine.selectors.selection import Crossing, Selection
from microsvm.engine.study import Study
from microsvm.engine.trust.calls import Calls, Outcome, Thresholds
from microsvm.engine.trust.confidence import held_out_probabilities
from microsvm.engine.validation.folds import Folds, Split
from microsvm.engine.validation.metrics import estimates, estimates_by_batch
from microsvm.runtime.workers import Workers


@dataclass(frozen=True)
class FitRecord:
    """What one fit chose."""

    recipe: Recipe
    genes: Ints | None  # the study's rows, where there was a selection
    crossing: Crossing | None
    converged: bool

    @classmethod
    def of(cls, fitted: Fitted) -> "FitRecord":
        genes = fitted.training.features.genes if fitted.recipe.chooses_genes else None
        selection = fitted.selection or Selection([])
        return cls(fitted.recipe, genes, selection.crossing, selection.converged and fitted.classifier.has_converged())


@dataclass(frozen=True)
class CrossValidation:
    folds: list[Folds]  # one for each repeat
    scores: list[Scores]
    fits: list[FitRecord]

    def outcome(self, study: Study, thresholds: Thresholds) -> Outcome:
        patients = study.samples.patients
        calls = [Calls(scores, held_out_probabilities(scores, study.labels, patients)) for scores in self.scores]
        # Each fold's class ratio shifts all its scores, which drags a pooled AUC below 0.5 on noise.
        first = self.folds[0]
        pooled = first.is_level or len(first) == len(np.unique(patients))
        comparable = None if pooled else [folds.fold_of for folds in self.folds]
        return Outcome(calls, study.classes, study.positive, thresholds, study.labels, study.samples, True, comparable)

    def selection_counts(self) -> tuple[Ints, Ints]:
        """The genes that any fold selected, most often first, and how often."""
        chosen = np.concatenate([fit.genes for fit in self.fits if fit.genes is not None])
        genes, times = np.unique(chosen, return_counts=True)
        order = np.argsort(-times, kind="stable")
        return genes[order], times[order]


@dataclass(frozen=True)
class Validation:
    result: CrossValidation
    outcome: Outcome
    column: str | None = None  # where the folds hold whole studies, the one that names them
    meetings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # how each study met its model

    @cached_property
    def figures(self) -> dict[str, Any]:
        figures = estimates(self.outcome)
        if self.column:
            figures |= estimates_by_batch(self.outcome, self.column)
            for name, meeting in self.meetings.items():
                figures["by_batch"][name] |= meeting
        return figures


def score_splits(
    cache: FeatureCache, labels: Ints, recipe: Recipe, splits: Sequence[Split], workers: Workers, label: str
) -> list[tuple[Scores, FitRecord]]:
    """The one loop over folds: fit on the first samples of each split, and score the second."""
    cache.prepare(recipe, labels)
    run = partial(_fit_and_score, labels=labels, recipe=recipe)
    return list(workers.map(run, cache, splits, label, heavy=cache.is_large))


def _fit_and_score(cache: FeatureCache, split: Split, labels: Ints, recipe: Recipe) -> tuple[Scores, FitRecord]:
    training, held_out = split
    fitted = fit(cache, training, labels[training], recipe)
    return fitted.score(held_out, int(labels.max()) + 1), FitRecord.of(fitted)


def cross_validate(
    cache: FeatureCache, labels: Ints, recipe: Recipe, repeats: list[Folds], workers: Workers, label: str = "Folds"
) -> CrossValidation:
    """Every fold must have two classes to train on."""
    splits = [folds.splits() for folds in repeats]
    results = score_splits(cache, labels, recipe, list(chain(*splits)), workers, label)
    parts = iter(results)
    scores = [Scores.gather([(held, next(parts)[0]) for _, held in repeat], len(labels)) for repeat in splits]
    return CrossValidation(repeats, scores, [record for _, record in results])
