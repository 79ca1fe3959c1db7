"""Cross-validation: the whole recipe is refitted in every fold."""

from collections.abc import Iterator, Mapping, Sequence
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
from microsvm.engine.trust.confidence import Calibration, held_out_probabilities
from microsvm.engine.validation.folds import Folds, Split
from microsvm.engine.validation.metrics import balanced_within, estimates, estimates_by_batch
from microsvm.engine.validation.shortcut import held_out_scores, rows_of
from microsvm.runtime.workers import Workers


@dataclass(frozen=True)
class FitRecord:
    """What one fit chose."""

    recipe: Recipe
    genes: Ints | None  # the study's rows, where there was a selection
    crossing: Crossing | None
    converged: bool

    @classmethod
    def of(cls, fitted: Fitted) -> FitRecord:
        genes = fitted.training.features.genes if fitted.recipe.chooses_genes else None
        selection = fitted.selection or Selection([])
        return cls(fitted.recipe, genes, selection.crossing, selection.converged and fitted.classifier.has_converged())


@dataclass(frozen=True)
class CrossValidation:
    folds: list[Folds]  # one for each repeat
    scores: list[Scores]
    fits: list[FitRecord]

    def outcome(self, study: Study, thresholds: Thresholds, calibration: Calibration | None = None) -> Outcome:
        """A `calibration` spares fitting one without each patient, where no figure will rest on the probabilities."""
        patients = study.samples.patients
        calls = [
            Calls(
                scores, calibration(scores) if calibration else held_out_probabilities(scores, study.labels, patients)
            )
            for scores in self.scores
        ]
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
    confounder: str | None = None  # a column of batches that go with the classes

    @cached_property
    def figures(self) -> dict[str, Any]:
        figures = estimates(self.outcome)
        if self.confounder:
            figures["balanced_accuracy_within_batches"] = balanced_within(self.outcome, self.confounder)
        if self.column:
            figures |= estimates_by_batch(self.outcome, self.column)
            for name, meeting in self.meetings.items():
                figures["by_batch"][name] |= meeting
        return figures


def score_splits(
    cache: FeatureCache, labels: Ints, recipe: Recipe, splits: Sequence[Split], workers: Workers, label: str
) -> list[tuple[Scores, FitRecord]]:
    """Fit on the first samples of each split, and score the second."""
    scores, records = _score_all(cache, labels, recipe, splits, workers, label)
    return [(scores.take(rows), record) for rows, record in zip(rows_of(splits), records, strict=True)]


def _score_all(
    cache: FeatureCache, labels: Ints, recipe: Recipe, splits: Sequence[Split], workers: Workers, label: str
) -> tuple[Scores, list[FitRecord]]:
    """The one loop over folds. The scores are of one split's held-out samples after another's."""
    cache.prepare(recipe, labels)
    records = [FitRecord(recipe, None, None, True)] * len(splits)

    def fit_each(numbers: list[int]) -> Iterator[Scores]:
        run = partial(_fit_and_score, labels=labels, recipe=recipe)
        results = workers.map(run, cache, [splits[number] for number in numbers], label, heavy=cache.is_large)
        for (scores, record), number in zip(results, numbers, strict=True):
            records[number] = record
            yield scores

    return held_out_scores(cache, np.arange(cache.size), labels, recipe, splits, fit_each), records


def _fit_and_score(cache: FeatureCache, split: Split, labels: Ints, recipe: Recipe) -> tuple[Scores, FitRecord]:
    training, held_out = split
    fitted = fit(cache, training, labels[training], recipe)
    return fitted.score(held_out, int(labels.max()) + 1), FitRecord.of(fitted)


def cross_validate(
    cache: FeatureCache, labels: Ints, recipe: Recipe, repeats: list[Folds], workers: Workers, label: str = "Folds"
) -> CrossValidation:
    """Every fold must have two classes to train on."""
    splits = list(chain.from_iterable(folds.splits() for folds in repeats))
    scores, records = _score_all(cache, labels, recipe, splits, workers, label)
    orders = np.concatenate([held_out for _, held_out in splits]).reshape(len(repeats), -1).argsort(axis=1)
    by_repeat = [scores.take(number * len(labels) + order) for number, order in enumerate(orders)]
    return CrossValidation(repeats, by_repeat, records)
