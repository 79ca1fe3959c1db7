"""Making a model: fit the recipe on every sample, and calibrate it on inner folds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Ints, has_gaps
from microsvm.engine.fitting import Fitted, fit
from microsvm.engine.model import LockedModel, Predictor, marker_ranks
from microsvm.engine.moments import observed_moments
from microsvm.engine.multiclass import contrasts
from microsvm.engine.preprocessing.batches import FEWEST_PATIENTS, BatchOffsets
from microsvm.engine.preprocessing.features import FeatureCache, Training
from microsvm.engine.preprocessing.ranks import Rank
from microsvm.engine.preprocessing.steps import apply_steps, prune
from microsvm.engine.preprocessing.views import Features
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, Recipe
from microsvm.engine.study import Study
from microsvm.engine.transfer.panel import PanelFit
from microsvm.engine.transfer.pooling import on_one_footing
from microsvm.engine.transfer.portable import ClassSummary, Portable, fit_portable, held_out_by_rule
from microsvm.engine.trust.calls import Thresholds
from microsvm.engine.trust.confidence import Calibration, calibrate, guess
from microsvm.engine.trust.fingerprints import Fingerprint, value_digests
from microsvm.engine.trust.level import Level, SizeRange
from microsvm.engine.trust.outliers import Envelope
from microsvm.engine.trust.record import HeldOut, TrackRecord
from microsvm.engine.validation.cross_validation import CrossValidation, FitRecord, cross_validate
from microsvm.engine.validation.folds import FoldPlan
from microsvm.engine.validation.metrics import estimates
from microsvm.runtime.workers import Workers
from microsvm.version import __version__

CALIBRATION_FOLDS = 10


@dataclass(frozen=True)
class Trained:
    model: LockedModel
    needed: Ints  # the study's genes that the model needs, in the order that it takes them
    record: FitRecord
    is_calibrated: bool


def train_model(
    study: Study,
    recipe: Recipe,
    workers: Workers,
    listed: Ints | None = None,
    listed_by: str | None = None,
    wider: Callable[[], Study | None] = lambda: None,
) -> Trained:
    """`recipe` must be settled. `listed_by` is a method that chose, or may have chosen, the `listed` genes here.

    For a study that was joined from several files, `wider` gives its samples' ranks in all the genes of their own.
    """
    cache = FeatureCache(study, recipe, listed)
    trials = [_cross_validate(cache, study, recipe, workers)]
    if listed is not None and listed_by:
        # No sample is held out from such a list, so each inner fold makes a list of its own. The more cautious wins.
        anew = stand_in(recipe, listed_by, len(listed), study)
        trials.append(_cross_validate(FeatureCache(study, anew), study, anew, workers))
    calibrated = [(calibrate(trial.scores[0], study.labels), trial) for trial in trials if trial]
    calibration, trial = min(calibrated, key=lambda pair: pair[0].slope, default=(guess(len(study.classes)), None))
    fitted = fit(cache, np.arange(cache.size), study.labels, recipe)
    predictor, needed = _stand_alone(fitted, study, recipe, calibration)
    used = np.searchsorted(needed, fitted.training.features.genes)
    if done := [_track_record(one, study) for one in trials if one]:
        predictor = replace(predictor, record=min(done, key=lambda record: record.balanced_accuracy))
    # The mean of a class of one patient would be that patient's profile.
    if trial and min(len(set(cache.groups[study.labels == label])) for label in range(len(study.classes))) > 1:
        predictor = replace(predictor, classes=ClassSummary.of(fitted.training))
        if recipe.is_panel:
            predictor = replace(predictor, panel=PanelFit.of(fitted.training, trial.scores[0]))
        elif recipe.is_linear:
            is_free = recipe.batch and not recipe.selector and listed is None
            portable = _portable(study, cache, fitted, needed, trial, wider() if is_free else None)
            predictor = replace(predictor, portable=portable)
    model = LockedModel(
        __version__,
        tuple(origin.checksum for origin in study.origins if not origin.is_map),
        study.classes,
        study.positive,
        study.genes.take(needed),
        used,
        Fingerprint.of(study.values, study.genes.ids, study.samples.patients).encode(),
        (),
        predictor,
    )
    return Trained(model, needed, FitRecord.of(fitted), trial is not None)


def stand_in(recipe: Recipe, method: str, listed: int, study: Study) -> Recipe:
    """The recipe that chooses about as many genes by itself as a list has."""
    each = math.ceil(listed / len(contrasts(len(study.classes), recipe.multiclass)))
    return recipe if recipe.chooses_genes else replace(recipe, select=method, genes=each)


def _cross_validate(cache: FeatureCache, study: Study, recipe: Recipe, workers: Workers) -> CrossValidation | None:
    """`None` where there are too few samples to hold any out."""
    [folds] = FoldPlan(CALIBRATION_FOLDS).make(study.labels, cache.groups, recipe.seed)
    if not folds.can_train_all(study.labels):
        return None
    return cross_validate(cache, study.labels, recipe, [folds], workers, "Calibration")


def _track_record(trial: CrossValidation, study: Study) -> TrackRecord:
    [scores], [folds] = trial.scores, trial.folds
    figures = estimates(trial.outcome(study, Thresholds(), guess(len(study.classes))))
    kept = {key: figures[key] for key in ("accuracy", "accuracy_interval", "balanced_accuracy", "auc")}
    return TrackRecord(len(folds), held_out=HeldOut.of(scores.by_class, study.labels), **kept)


def _portable(
    study: Study, cache: FeatureCache, fitted: Fitted, needed: Ints, trial: CrossValidation, wider: Study | None
) -> Portable:
    recipe, everyone = fitted.recipe, np.arange(cache.size)
    used = np.searchsorted(needed, fitted.training.features.genes)
    is_whole, ranks = len(needed) == len(study.genes), fitted.normalised
    if not is_whole:
        ranks = cache.ranked_among(needed, everyone, ranks)
    elif recipe.steps != recipe.scale.rank_steps or len(ranks.genes) < len(needed):
        ranking = replace(recipe, normalize=recipe.scale.rank_steps)
        ranks = FeatureCache(study, ranking).features(everyone, study.labels).widened(len(needed))
    splits = trial.folds[0].splits()

    def ranks_in_fold(fold: int) -> Features | None:
        if (genes := trial.fits[fold].genes) is None:
            return None
        return ranks.keep(genes) if is_whole else cache.ranked_among(genes, splits[fold][0], ranks)

    training = Training(ranks, everyone, study.labels, cache.groups)
    held_out = held_out_by_rule(training, used, splits, ranks_in_fold)
    if cache.batches is None:
        return fit_portable(training, used, held_out)
    if wider:
        values, used = wider.values, np.arange(len(wider.genes))
    else:
        values = Rank().apply(study.values[needed])
    pooled = Features(on_one_footing(values, cache.batches, study.labels), [], np.arange(len(values)))
    return replace(
        fit_portable(replace(training, features=pooled), used, held_out), genes=wider.genes if wider else None
    )


def _stand_alone(fitted: Fitted, study: Study, recipe: Recipe, calibration: Calibration) -> tuple[Predictor, Ints]:
    training, is_whole, is_panel = fitted.training, recipe.needs_whole_array, recipe.is_panel
    # A model that needs the whole array anyway watches all of it for outliers; any other needs only its genes.
    watched = fitted.normalised if is_whole else training.features
    needed: Ints = np.arange(len(study.values))
    steps = list(watched.steps)
    if not is_whole:
        needed, steps = prune(steps, np.arange(len(watched.genes)))
    values = study.values if len(needed) == len(study.values) else study.values[needed]
    offsets, batches = watched.batch_offsets(), study.samples.codes(recipe.batch)
    normalised = apply_steps(steps, values) if has_gaps(values) or recipe.batch else watched.values
    digests, known = np.sort(value_digests(normalised if is_whole else values)), None
    if offsets is not None and batches is not None:
        normalised = normalised - offsets[:, batches]
        names = list(dict.fromkeys(study.samples.annotations[str(recipe.batch)]))
        kept = [n for n in range(len(names)) if len(set(study.samples.patients[batches == n])) >= FEWEST_PATIENTS]
        known = BatchOffsets(str(recipe.batch), tuple(names[n] for n in kept), offsets[:, kept])
    classifier = fitted.classifier.for_saving(training)
    markers = None
    if len(values) >= FEWEST_GENES_FOR_RANKS and not is_panel:
        markers = Envelope.fit(marker_ranks(values, normalised, steps), study.labels, markers=True)
    predictor = Predictor(
        recipe=recipe,
        chosen=fitted.recipe,
        class_sizes=np.bincount(study.labels),
        sizes=SizeRange.of(values),
        steps=tuple(steps),
        selected=np.searchsorted(watched.genes, training.features.genes),
        fill=observed_moments(training.features.values, training.samples).mean,
        classifier=classifier,
        profiles=training.features.values if classifier.needs_profiles() else None,
        importance=fitted.classifier.importance(training),
        calibration=calibration,
        level=None if is_whole or is_panel else Level.fit(values, study.labels),
        overall=None if is_panel else Envelope.fit(normalised, study.labels, markers=False),
        markers=markers,
        digests=digests,
        batches=known,
        threshold=fitted.threshold,
    )
    return predictor, needed
