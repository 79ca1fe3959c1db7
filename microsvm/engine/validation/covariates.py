"""Do the genes add to what the clinic knows? Logistic regression on clinical variables, with and without them.

The genes enter as one classifier's log probabilities. For the training samples those come from inner folds
(pre-validation; Tibshirani and Efron 2002), or they would look far better than any clinical variable.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.fitting import inner_scores
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.recipe import Recipe
from microsvm.engine.trust.calls import Calls
from microsvm.engine.trust.confidence import calibrate, softmax
from microsvm.engine.validation.folds import Split
from microsvm.runtime.workers import Workers

PENALTY = 1.0  # of the ridge, on numbers in standard deviations and on categories as 0 or 1


@dataclass(frozen=True)
class Covariates:
    numbers: Floats  # samples x variables, with NaN for a gap
    marks: Floats  # samples x categories, where a gap is a category too

    @classmethod
    def of(cls, columns: Sequence[Floats | Ints]) -> Covariates:
        """Floats are numbers, and integers stand for categories."""
        nothing = np.zeros((len(columns[0]), 0))
        numbers = np.column_stack([nothing, *(column for column in columns if column.dtype.kind == "f")]).astype(float)
        marks = [column[:, None] == np.unique(column) for column in columns if column.dtype.kind != "f"]
        return cls(numbers, np.column_stack([np.isnan(numbers), *marks]).astype(float))

    def design(self, training: Ints) -> Floats:
        """For every sample, on the scale of the `training` ones, whose mean fills the gaps."""
        known = np.ma.masked_invalid(self.numbers[training])
        spread = known.std(axis=0).filled(0)
        standard = (self.numbers - known.mean(axis=0).filled(0)) / np.where(spread > 0, spread, np.inf)
        return np.column_stack([np.nan_to_num(standard), self.marks])


def clinical_calls(covariates: Covariates, labels: Ints, splits: Sequence[Split], recipe: Recipe) -> Calls:
    """Of the samples that the splits hold out, in their order."""
    return _gathered(
        splits, [_logits(covariates.design(inside), labels, inside, outside, recipe) for inside, outside in splits]
    )


def joint_calls(
    cache: FeatureCache,
    covariates: Covariates,
    labels: Ints,
    splits: Sequence[Split],
    recipe: Recipe,
    genes: Calls,
    workers: Workers,
) -> Calls:
    """`genes` are the recipe's own calls on the same splits."""
    held_out = np.sort(np.concatenate([outside for _, outside in splits]))
    tasks = [(inside, outside, genes.take(held_out.searchsorted(outside))) for inside, outside in splits]
    cache.prepare(recipe, labels[: cache.size])
    run = partial(_joint_logits, covariates=covariates, labels=labels, recipe=recipe)
    joint = _gathered(splits, list(workers.map(run, cache, tasks, "With covariates", heavy=cache.is_large)))
    return replace(joint, outlier=genes.outlier, scant=genes.is_scant)


def _joint_logits(
    cache: FeatureCache, task: tuple[Ints, Ints, Calls], covariates: Covariates, labels: Ints, recipe: Recipe
) -> Floats:
    inside, outside, calls = task
    evidence = np.ones((len(labels), calls.calibrated.shape[1]))
    if inner := inner_scores(cache, inside, labels[inside], recipe):
        inner = inner.among(np.arange(inner.by_class.shape[1]), evidence.shape[1])
        calibration = calibrate(inner, labels[inside])
        evidence[inside] = calibration(inner)
        # A model's own probabilities come from its training samples alone; those of plain folds do not.
        evidence[outside] = calibration(calls.scores) if calls.outlier is None else calls.probabilities
    evidence = np.log(evidence + 1e-9)
    evidence -= evidence.mean(axis=1, keepdims=True)
    return _logits(np.column_stack([covariates.design(inside), evidence]), labels, inside, outside, recipe)


def _logits(design: Floats, labels: Ints, inside: Ints, outside: Ints, recipe: Recipe) -> Floats:
    from sklearn.linear_model import LogisticRegression

    weights: Any = "balanced" if recipe.class_weight == "balanced" else None
    design = design - design[inside].mean(axis=0)
    learner = LogisticRegression(alpha=PENALTY, class_weight=weights, solver="newton-cg", tol=1e-6)
    decisions = learner.fit(design[inside], labels[inside]).decision_function(design[outside])
    logits = np.full((len(outside), int(labels.max()) + 1), -30.0)
    logits[:, learner.classes_] = np.outer(decisions, [-0.5, 0.5]) if decisions.ndim == 1 else decisions
    return logits.round(9)  # so that samples which are alike tie


def _gathered(splits: Sequence[Split], parts: list[Floats]) -> Calls:
    logits = np.concatenate(parts)[np.argsort(np.concatenate([outside for _, outside in splits]))]
    return Calls(Scores(logits), softmax(logits))
