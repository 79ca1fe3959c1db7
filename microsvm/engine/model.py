"""A fitted recipe that stands on its own: all that is needed to call new samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, has_gaps
from microsvm.engine.classifiers.base import Classifier, Queries
from microsvm.engine.matching import Matching
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.batches import BatchOffsets
from microsvm.engine.preprocessing.ranks import Rank, with_stand_ins
from microsvm.engine.preprocessing.sequencing import FlooredRank
from microsvm.engine.preprocessing.steps import Keep, Step, apply_steps, surviving_genes
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS, Recipe
from microsvm.engine.registry import Needs
from microsvm.engine.stored import stored
from microsvm.engine.study import Genes
from microsvm.engine.svm.kernels import distances_between
from microsvm.engine.transfer.panel import PanelFit
from microsvm.engine.transfer.portable import ClassSummary, Portable
from microsvm.engine.transfer.scoring import transferred_calls, transferred_threshold
from microsvm.engine.trust.calls import Calls
from microsvm.engine.trust.confidence import Calibration, LeadCalibration
from microsvm.engine.trust.fingerprints import value_digests
from microsvm.engine.trust.level import Level, SizeRange
from microsvm.engine.trust.outliers import Envelope, constant_samples, mostly_missing
from microsvm.engine.trust.record import HeldOut, TrackRecord

FILLED_BEYOND = 2.5  # standard deviations from every class; nearer, the genes may just be silent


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
    portable: Portable | None = None
    panel: PanelFit | None = None
    batches: BatchOffsets | None = None
    threshold: float = 0  # that `--sensitivity` placed
    classes: ClassSummary | None = None  # of the selected genes
    record: TrackRecord | None = None

    @property
    def needs_whole_array(self) -> bool:
        return self.recipe.needs_whole_array

    @property
    def can_transfer(self) -> bool:
        return self.recipe.is_panel or self.portable is not None

    @property
    def usual_ranks(self) -> Floats | None:
        """Of the genes that it needs."""
        if part := self.panel or (self.portable if self.portable and not self.portable.genes else None):
            return part.summary.profile
        noise = self.markers and self.markers.noise
        return noise.mean if noise and not any(isinstance(step, Keep) for step in self.steps) else None

    def used_rows(self, needed: int) -> Ints:
        return surviving_genes(self.steps, needed)[self.selected]

    def held_out(self, transfer: str) -> HeldOut | None:
        """On the scale of the scores that `meet` gives."""
        if transfer == "none" or not self.portable:
            return self.record.held_out if self.record else None
        return replace(self.portable.held_out, by_class=self._placed(Scores(self.portable.held_out.by_class)).by_class)

    def _placed(self, scores: Scores) -> Scores:
        wanted, positive = self.recipe.sensitivity, self.recipe.positive
        if not wanted or not self.portable:
            return scores
        return scores.from_threshold(transferred_threshold(self.portable, wanted, positive), positive)

    def is_off_scale(self, values: Floats, predicted: Ints) -> Mask:
        if self.level:
            return self.level.excludes(values, predicted)
        is_exposed = not self.needs_whole_array and not self.recipe.is_panel
        return np.full(values.shape[1], is_exposed and self.sizes.excludes(values))

    def meet(self, matching: Matching, values: Floats, transfer: str, batches: Ints | None = None) -> Calls:
        """Call the samples of a file, whose rows are matched to the genes that the model needs."""
        if transfer != "none" and self.portable:
            calls = transferred_calls(self.portable, matching, values, with_cohort=transfer == "cohort")
            return replace(calls, scores=self._placed(calls.scores))
        return self.predict(matching.in_our_rows(values), matching.ours < 0, batches, with_cohort=transfer == "cohort")

    def predict(
        self, values: Floats, absent: Mask | None = None, batches: Ints | None = None, *, with_cohort: bool = False
    ) -> Calls:
        """`values` has a row for each gene that the model needs, in its order, with NaN for the `absent` ones.

        `batches` are the samples' places among those that the model knows.
        """
        recipe = self.recipe
        if not recipe.is_panel and (not recipe.steps or Needs.ONLY_ORDER not in recipe.methods[0].needs):
            self.sizes.check(values)
        normalised = self._normalised(values, absent)
        seen = np.isin(value_digests(normalised if self.needs_whole_array else values), self.digests)
        normalised = self._adjusted(normalised, batches)
        used = normalised if len(self.selected) == len(normalised) else normalised[self.selected]
        missing = np.isnan(used) if has_gaps(used) else None
        used = used if missing is None else np.where(missing, self.fill[:, None], used)
        profiles = used[:, :0] if self.profiles is None else self.profiles
        queries = Queries(lambda: used, lambda: distances_between(used, profiles), missing)
        scores = self.classifier.answer(queries, lambda: self.importance).from_threshold(
            self.threshold, recipe.positive
        )
        scores = self.panel.shifted(scores) if self.panel and with_cohort else scores
        probabilities = self.calibration(scores)

        present = values[~absent] if absent is not None and absent.any() else values
        outlier = mostly_missing(present) | constant_samples(present) | self.is_off_scale(values, scores.predicted)
        if self.panel:
            outlier |= self.panel.excludes(used) | constant_samples(present, fewest=4)
            probabilities = self.panel.tempered(probabilities, used, scores.predicted)
        if self.overall:
            outlier |= self.overall.excludes(normalised)
        if self.overall and self.classes and len(self.selected) < len(normalised):
            # The rest of the array may be sound where a merge has filled the genes that are read with one value.
            is_filled = constant_samples(values[self.used_rows(len(values))], fewest=4)
            outlier |= is_filled & (self.classes.distances(used, self.overall.cushion) > FILLED_BEYOND)
        if self.markers:
            outlier |= self.markers.excludes(marker_ranks(values, normalised, self.steps))
        return Calls(scores, probabilities, outlier=outlier, in_training=seen)

    def selected_values(self, values: Floats, absent: Mask | None, batches: Ints | None) -> Floats:
        """What the classifier reads, with the gaps still open."""
        return self._adjusted(self._normalised(values, absent), batches)[self.selected]

    def _adjusted(self, normalised: Floats, batches: Ints | None) -> Floats:
        return self.batches.apply(normalised, batches) if self.batches and batches is not None else normalised

    def _normalised(self, values: Floats, absent: Mask | None) -> Floats:
        if absent is None or not absent.any() or not self.needs_whole_array:
            return apply_steps(self.steps, values)
        # Genes are seldom absent at random, and the others' ranks must not move up or down in their place.
        if (usual := self.usual_ranks) is not None:
            values = with_stand_ins(values, np.broadcast_to(absent[:, None], values.shape), usual)
        normalised = apply_steps(self.steps, values)
        normalised[absent[surviving_genes(self.steps, len(absent))]] = np.nan
        return normalised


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

    @property
    def transfer_genes(self) -> Genes:
        return (self.predictor.portable and self.predictor.portable.genes) or self.genes
