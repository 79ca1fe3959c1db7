"""What a model keeps in order to travel: its classes' summaries on the scale of ranks, and no one's profile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, submatrix
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.preprocessing.views import Features
from microsvm.engine.stored import stored
from microsvm.engine.study import Genes
from microsvm.engine.transfer.separation import Separation
from microsvm.engine.trust.record import HeldOut
from microsvm.engine.validation.folds import Split

AXES = 5  # of variation within the classes, such as a biopsy's share of stroma
RIDGE = 0.03
FEWEST_TO_BLIND = 10
# Enough to find those axes, and to measure the separation.
MOST_GENES = 4000
MOST_SAMPLES = 300


@stored("class-summary")
@dataclass(frozen=True)
class ClassSummary:
    sizes: Ints
    means: Floats  # classes x genes
    variance: Floats  # within the classes

    @classmethod
    def of(cls, training: Training) -> ClassSummary:
        parts = [training.class_moments(label) for label in range(training.class_count)]
        variance = sum(part.squares for part in parts) / max(len(training.samples) - len(parts), 1)
        return cls(np.bincount(training.labels), np.array([part.mean for part in parts]), np.asarray(variance))

    def take(self, genes: Ints) -> ClassSummary:
        return replace(self, means=self.means[:, genes], variance=self.variance[genes])

    def distances(self, values: Floats, cushion: float) -> Floats:
        """Each sample's root mean square z-score in its nearest class, with `cushion` added to the variances."""
        weights = 1 / (self.variance + cushion) / len(values)
        return np.sqrt(np.min([weights @ (values - mean[:, None]) ** 2 for mean in self.means], axis=0))

    @property
    def profile(self) -> Floats:
        return self.means.mean(axis=0)

    @property
    def total_variance(self) -> Floats:
        return self.variance + self.means.var(axis=0)

    @property
    def contrasts(self) -> Floats:
        """Problems x classes: each class against the mean of the others. Two classes make one problem."""
        count = len(self.sizes)
        return ((count * np.eye(count) - 1) / (count - 1))[count == 2 :]

    @property
    def differences(self) -> Floats:
        return self.contrasts @ self.means

    @property
    def strengths(self) -> Floats:
        """Moderated |t|, but for a constant."""
        return np.abs(self.differences) / np.sqrt(self.variance + np.median(self.variance) + 1e-12)

    @property
    def emphasis(self) -> Floats:
        """Strong genes count for more, and many weak ones average out what a platform does to each."""
        strengths = self.strengths
        return strengths + strengths.mean(axis=1, keepdims=True) / 2 + 1e-30


@stored("portable")
@dataclass(frozen=True)
class Portable:
    summary: ClassSummary  # of every gene that the model needs, or of `genes`
    used: Ints  # those that the classifier reads
    directions: Floats  # problems x used genes
    held_out: HeldOut
    genes: Genes | None = None  # for a model of several files: all that any of them has

    @property
    def separation(self) -> Separation:
        return Separation.of(self.held_out.by_class, self.held_out.labels)


def fit_portable(ranks: Training, used: Ints, held_out: HeldOut) -> Portable:
    summary = ClassSummary.of(ranks)
    return Portable(
        summary, used, _directions(replace(ranks, features=ranks.features.keep(used)), summary.take(used)), held_out
    )


def held_out_by_rule(
    ranks: Training, used: Ints, splits: Sequence[Split], ranks_in_fold: Callable[[int], Features | None]
) -> HeldOut:
    """Where genes were chosen, `ranks_in_fold` has those that each fold chose by itself."""
    some, parts = ranks.features.keep(used[:: len(used) // MOST_GENES + 1]), []
    for fold, (inside, outside) in enumerate(splits):
        present, labels = np.unique(ranks.labels[inside], return_inverse=True)
        training = Training(ranks_in_fold(fold) or some, inside, labels, ranks.groups[inside])
        summary = ClassSummary.of(training)
        weights, centres = linear_rule(summary, _directions(training, summary))
        decisions = (weights @ training.features.values[:, outside]).T - np.vecdot(weights, centres)
        parts.append((outside, as_scores(decisions).among(present, ranks.class_count)))
    return HeldOut.of(Scores.gather(parts, len(ranks.labels)).by_class, ranks.labels)


def as_scores(decisions: Floats) -> Scores:
    return Scores(np.hstack([-decisions, decisions]) if decisions.shape[1] == 1 else decisions)


def linear_rule(summary: ClassSummary, directions: Floats) -> tuple[Floats, Floats]:
    """Weights and centres, problems x genes, that put the two sides' means at -1 and 1.

    They are blind to a constant and to the mean profile: platforms differ most in how much of that they keep.
    """
    emphasis, profile = summary.emphasis, summary.profile
    if len(profile) >= FEWEST_TO_BLIND:
        for blind_to in _orthogonal_to_constant(profile, emphasis), np.ones_like(emphasis):
            along = np.vecdot(directions * emphasis, blind_to) / (np.vecdot(emphasis, blind_to**2) + 1e-300)
            directions = directions - along[:, None] * blind_to
    weights = directions * emphasis
    gaps = np.vecdot(weights, summary.differences)[:, None]
    return weights * np.where(gaps > 1e-12, 2 / (np.abs(gaps) + 1e-300), 0), np.abs(
        summary.contrasts
    ) @ summary.means / 2


def _orthogonal_to_constant(profile: Floats, emphasis: Floats) -> Floats:
    return profile - (emphasis @ profile / emphasis.sum(axis=1))[:, None]


def _directions(training: Training, summary: ClassSummary) -> Floats:
    """The differences of the class means, less the part that samples of one class also differ in."""
    axes, differences, emphasis = _axes(training), summary.differences, summary.emphasis
    for difference, weights in zip(differences, emphasis, strict=True):
        ridge = RIDGE * (weights @ summary.variance + 1e-12) * np.eye(len(axes))
        difference -= np.linalg.solve((axes * weights) @ axes.T + ridge, axes @ (difference * weights)) @ axes
    return differences


def _axes(training: Training) -> Floats:
    """The leading principal components within the classes, each times its standard deviation."""
    features, step = training.features, len(training.samples) // MOST_SAMPLES + 1
    samples, labels = training.samples[::step], training.labels[::step]
    same = labels[:, None] == labels
    centring = np.eye(len(labels)) - same / same.sum(axis=0)
    genes = np.arange(0, len(features.genes), len(features.genes) // MOST_GENES + 1)
    some = submatrix(features.values, genes, samples)
    freedom = len(labels) - len(np.unique(labels))
    leading = np.linalg.eigh(centring @ (some.T @ some) @ centring)[1][:, ::-1][:, : min(AXES, freedom // 2)]
    return features.weighted_sum(samples, centring @ leading).T / np.sqrt(max(freedom, 1))
