"""Making a model: fit the recipe on every sample, and calibrate it on inner folds."""

import math
from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Ints, has_gaps
from microsvm.engine.cohort import Cohort
from microsvm.engine.confidence import Calibration, calibrate, guess
from microsvm.engine.fingerprints import value_digests
from microsvm.engine.fitting import Fitted, fit
from microsvm.engine.folds import FoldPlan
from microsvm.engine.model import Model, marker_ranks
from microsvm.engine.moments import observed_moments
from microsvm.engine.multiclass import contrasts
from microsvm.engine.normalisation import apply_steps, needs_whole_array, prune
from microsvm.engine.outliers import Envelope
from microsvm.engine.parallel import Workers
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, Recipe
from microsvm.engine.scale import Brightness, Level
from microsvm.engine.study import Study
from microsvm.engine.validation import FitRecord, cross_validate

CALIBRATION_FOLDS = 10


@dataclass(frozen=True)
class Trained:
    model: Model
    needed: Ints  # the study's genes that the model needs, in the order that it takes them
    used: Ints  # those that its classifier reads
    record: FitRecord
    is_calibrated: bool


def train(
    study: Study, recipe: Recipe, workers: Workers, listed: Ints | None = None, listed_by: str | None = None
) -> Trained:
    """`recipe` must be settled. `listed_by` is a method that chose, or may have chosen, the `listed` genes here."""
    cohort = study.cohort(recipe, listed)
    calibration = _calibrate(cohort, study, recipe, workers)
    if calibration and listed is not None and listed_by:
        # No sample is held out from such a list, so each inner fold makes a list of its own. The more cautious wins.
        anew = _calibrate(study.cohort(recipe), study, stand_in(recipe, listed_by, len(listed), study), workers)
        calibration = min(calibration, anew or calibration, key=lambda candidate: candidate.slope)
    fitted = fit(cohort, np.arange(cohort.size), study.labels, recipe)
    model, needed = _stand_alone(fitted, study, calibration or guess(len(study.classes)))
    used = fitted.training.features.genes
    return Trained(replace(model, recipe=recipe), needed, used, FitRecord.of(fitted), calibration is not None)


def stand_in(recipe: Recipe, method: str, listed: int, study: Study) -> Recipe:
    """The recipe that chooses about as many genes by itself as a list has."""
    each = math.ceil(listed / len(contrasts(len(study.classes), recipe.multiclass)))
    return recipe if recipe.select != "none" else replace(recipe, select=method, genes=each)


def _calibrate(cohort: Cohort, study: Study, recipe: Recipe, workers: Workers) -> Calibration | None:
    """`None` where there are too few samples to hold any out."""
    [folds] = FoldPlan(CALIBRATION_FOLDS).make(study.labels, study.groups, recipe.seed)
    if not folds.can_train_all(study.labels):
        return None
    [scores] = cross_validate(cohort, study.labels, recipe, [folds], workers, "Calibration").scores
    return calibrate(scores, study.labels)


def _stand_alone(fitted: Fitted, study: Study, calibration: Calibration) -> tuple[Model, Ints]:
    features, training = fitted.normalised, fitted.training
    # A model that needs the whole array anyway watches all of it for outliers; any other needs only its genes.
    watched = features if needs_whole_array(features.steps) else training.features
    needed, steps = prune(watched.steps, np.arange(len(watched.genes)), len(study.values))
    values = study.values if len(needed) == len(study.values) else study.values[needed]
    normalised = apply_steps(steps, values) if has_gaps(values) else watched.values
    classifier = fitted.classifier.for_saving(training)
    markers = None
    if len(values) >= FEWEST_GENES_FOR_RANKS:
        markers = Envelope.fit(marker_ranks(values, normalised, fitted.recipe), study.labels, markers=True)
    model = Model(
        recipe=fitted.recipe,
        chosen=fitted.recipe,
        class_sizes=np.bincount(study.labels),
        brightness=Brightness.of(values),
        steps=tuple(steps),
        selected=np.searchsorted(watched.genes, training.features.genes),
        fill=observed_moments(training.features.values, training.samples).mean,
        classifier=classifier,
        profiles=training.features.values if classifier.needs_profiles else None,
        importance=fitted.classifier.importance(training),
        calibration=calibration,
        level=None if needs_whole_array(steps) else Level.fit(values, study.labels),
        overall=Envelope.fit(normalised, study.labels, markers=False),
        markers=markers,
        fingerprints=np.sort(value_digests(normalised if needs_whole_array(steps) else values)),
    )
    return model, needed
