"""A fitted recipe that stands on its own: all that is needed to call new samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, has_gaps
from microsvm.engine.classifiers.base import Classifier, Queries, observed_share
from microsvm.engine.preprocessing.ranks import Rank
from microsvm.engine.preprocessing.sequencing import FlooredRank
from microsvm.engine.preprocessing.steps import Keep, Step, apply_steps
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, Recipe
from microsvm.engine.registry import Needs
from microsvm.engine.stored import stored
from microsvm.engine.study import Genes
from microsvm.engine.svm.kernels import distances_between
from microsvm.engine.trust.calls import Calls
from microsvm.engine.trust.confidence import Calibration, LeadCalibration
from microsvm.engine.trust.fingerprints import value_digests
from microsvm.engine.trust.level import Level, SizeRange
from microsvm.engine.trust.outliers import Envelope, constant_samples, mostly_missing


@stored("predictor")
@dataclass(frozen=True)
class Predictor:
    """`steps` turn the genes that it needs into normalised ones, and the classifier reads the `selected` of those."""

    recipe: Recipe  # as asked for
    chosen: Recipe  # with what tuning chose
    class_sizes: Ints
    sizes: SizeRange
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
    digests: Ints  # of the training samples: normalised, but for a panel as given, since clip can make them alike

    @property
    def needs_whole_array(self) -> bool:
        return self.recipe.needs(Needs.WHOLE_ARRAY)

    def is_off_scale(self, values: Floats, predicted: Ints) -> Mask:
        if self.level:
            return self.level.excludes(values, predicted)
        return np.full(values.shape[1], not self.needs_whole_array and self.sizes.excludes(values))

    def predict(self, values: Floats) -> Calls:
        """Call the samples of `values`, which has a row for each gene that the model needs, in its order."""
        if not self.recipe.steps or Needs.ONLY_ORDER not in self.recipe.methods[0].needs:
            self.sizes.check(values)
        normalised = apply_steps(self.steps, values)
        used = normalised if len(self.selected) == len(normalised) else normalised[self.selected]
        observed = None
        if has_gaps(used):
            observed = observed_share(np.isnan(used), self.importance)
            used = np.where(np.isnan(used), self.fill[:, None], used)
        profiles = used[:, :0] if self.profiles is None else self.profiles
        scores = self.classifier.score(Queries(lambda: used, lambda: distances_between(used, profiles)))
        scores = replace(scores, observed=observed)

        seen = np.isin(value_digests(normalised if self.needs_whole_array else values), self.digests)
        outlier = mostly_missing(values) | constant_samples(values) | self.is_off_scale(values, scores.predicted)
        if self.overall:
            outlier |= self.overall.excludes(normalised)
        if self.markers:
            outlier |= self.markers.excludes(marker_ranks(values, normalised, self.steps))
        return Calls(scores, self.calibration(scores), outlier=outlier, in_training=seen)


def marker_ranks(values: Floats, normalised: Floats, steps: Sequence[Step]) -> Floats:
    is_ranked = [type(step) for step in steps if not isinstance(step, Keep)] in ([Rank], [FlooredRank])
    return normalised if is_ranked and len(normalised) >= FEWEST_GENES_FOR_RANKS else apply_steps([Rank()], values)


@stored("model")
@dataclass(frozen=True)
class LockedModel:
    """A predictor with the names that go with it: what a model file holds."""

    microsvm_version: str
    input_checksums: tuple[str, ...]  # SHA-256 of the expression file, then of the label file
    classes: tuple[str, ...]
    positive: int
    genes: Genes  # those that the predictor takes, in its order
    used: Ints  # which of those the classifier reads
    fingerprint: str | None  # of the training samples, encoded; format 1 has none
    list_fingerprints: tuple[str, ...]  # of the samples that a `--gene-list` was selected on
    predictor: Predictor
