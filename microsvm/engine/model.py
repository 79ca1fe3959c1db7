"""A fitted recipe that stands on its own: all that is needed to call new samples."""

from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, has_gaps
from microsvm.engine.calls import Calls
from microsvm.engine.classifiers.base import Classifier, Samples, observed_share
from microsvm.engine.confidence import Calibration, LeadCalibration
from microsvm.engine.fingerprints import value_digests
from microsvm.engine.kernels import distances_between
from microsvm.engine.normalisation import Rank, Step, apply_steps, needs_whole_array
from microsvm.engine.outliers import Envelope, constant_samples, mostly_missing
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, Recipe
from microsvm.engine.registry import stored
from microsvm.engine.scale import Brightness, Level


@stored
@dataclass(frozen=True)
class Model:
    """`steps` turn the genes that it needs into normalised ones, and the classifier reads the `selected` of those."""

    recipe: Recipe  # as asked for
    chosen: Recipe  # with what tuning chose
    class_sizes: Ints
    brightness: Brightness
    steps: tuple[Step, ...]
    selected: Ints
    fill: Floats  # for each selected gene
    classifier: Classifier
    profiles: Floats | None  # selected genes x training samples
    importance: Floats | None  # of each selected gene; `None` if they count alike
    calibration: Calibration | LeadCalibration
    level: Level | None
    overall: Envelope | None
    markers: Envelope | None
    fingerprints: Ints  # of the training samples: normalised, but for a panel as given, since clip can make them alike

    @property
    def needs_whole_array(self) -> bool:
        return needs_whole_array(self.steps)

    def is_off_scale(self, values: Floats, predicted: Ints) -> Mask:
        if self.level:
            return self.level.excludes(values, predicted)
        return np.full(values.shape[1], self.brightness.mismatch(values, self.recipe) is not None)

    def predict(self, values: Floats) -> Calls:
        """Call the samples of `values`, which has a row for each gene that the model needs, in its order."""
        self.brightness.check(values, self.recipe)
        normalised = apply_steps(self.steps, values)
        used = normalised if len(self.selected) == len(normalised) else normalised[self.selected]
        observed = None
        if has_gaps(used):
            observed = observed_share(np.isnan(used), self.importance)
            used = np.where(np.isnan(used), self.fill[:, None], used)
        profiles = used[:, :0] if self.profiles is None else self.profiles
        scores = self.classifier.score(Samples(lambda: used, lambda: distances_between(used, profiles)))

        scores = replace(scores, observed=observed)
        seen = np.isin(value_digests(normalised if self.needs_whole_array else values), self.fingerprints)
        outlier = mostly_missing(values) | constant_samples(values)
        if self.overall:
            outlier |= self.overall.excludes(normalised)
        if self.markers:
            outlier |= self.markers.excludes(marker_ranks(values, normalised, self.recipe))
        outlier |= self.is_off_scale(values, scores.predicted)
        return Calls(scores, self.calibration(scores), outlier=outlier, in_training=seen)


def marker_ranks(values: Floats, normalised: Floats, recipe: Recipe) -> Floats:
    is_ranked = recipe.steps == ("rank",) and len(normalised) >= FEWEST_GENES_FOR_RANKS
    return normalised if is_ranked else apply_steps([Rank()], values)
