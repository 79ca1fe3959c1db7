"""The samples of a study as each fit sees them, with the work that fits can share done once.

Whatever is shared treats each sample, or each pair of samples, on its own, so sharing leaks nothing.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, codes_of, has_gaps, submatrix
from microsvm.engine.moments import Moments, moments_without, observed_moments
from microsvm.engine.multiclass import two_class_problems
from microsvm.engine.preprocessing.batches import adjusted_distances, offset_weights
from microsvm.engine.preprocessing.ranks import PanelRank
from microsvm.engine.preprocessing.steps import Keep, Lesson, Step, apply_steps, fit_steps, surviving_genes
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import STEPS, Needs
from microsvm.engine.study import Study
from microsvm.engine.svm.kernels import distances_from_gram, gene_weights, gram_matrix, squared_distances
from microsvm.engine.svm.solver import preload
from microsvm.errors import DataError

# Above this share of missing cells, a new Gram matrix is quicker than a corrected one.
SPARSE_GAPS = 0.04


class Features:
    """Every sample of a study after the steps that were fitted for one training set."""

    def __init__(self, values: Floats, steps: Sequence[Step], genes: Ints, filled: Mask | None = None) -> None:
        self._values = values
        self.filled = filled  # the cells that were missing, if any were
        self.steps = steps
        self.genes = genes  # the study's row for each row here
        self._totals: list[tuple[Mask, Moments]] = []

    @property
    def values(self) -> Floats:
        return self._values

    @cached_property
    def distances(self) -> Floats:
        """Squared distances between all the samples."""
        return squared_distances(self.values)

    @cached_property
    def centred_single(self) -> Floats:
        """Each gene less its mean over all the samples, in single precision. No SVM's weights depend on the origin."""
        mean = observed_moments(self.values).mean
        return np.subtract(self.values, mean[:, None], out=np.empty(self.values.shape, dtype=np.float32))

    def keep(self, rows: Ints) -> "Features":
        if len(rows) == len(self.genes):
            return self
        filled = None if self.filled is None else self.filled[rows]
        return Features(self.values[rows], [*self.steps, Keep(rows)], self.genes[rows], filled)

    def widened(self, gene_count: int) -> "Features":
        """With a row for each of the study's genes: 0 for one that was left out."""
        if len(self.genes) == gene_count:
            return self
        values = np.zeros((gene_count, self.values.shape[1]))
        values[self.genes] = self.values
        return Features(values, self.steps, np.arange(gene_count))

    def batch_offsets(self) -> Floats | None:
        """Genes x batches, where those were taken from the values."""
        return None

    def adjusting(self, plain: "Features") -> "Features":
        """Other genes of these samples, with the batches taken out as they are here."""
        return plain

    def weighted_sum(self, samples: Ints, coefficients: Floats) -> Floats:
        return gene_weights(self.values, samples, coefficients)

    def remember_totals(self, labels: Ints) -> None:
        """Speed up `moments` for sets that are a class, or all the other classes, less a few samples."""
        sets = [labels == label for label in np.unique(labels)]
        sets += [~members for members in sets if len(sets) > 2]
        self._totals = [(members, observed_moments(self.values, np.flatnonzero(members))) for members in sets]

    def moments(self, samples: Ints) -> Moments:
        for members, totals in self._totals:
            if members[samples].all() and np.count_nonzero(members) <= 1.4 * len(samples):
                removed = members.copy()
                removed[samples] = False
                return moments_without(self.values, totals, samples, np.flatnonzero(removed))
        return observed_moments(self.values, samples)


class _Gaps:
    """A matrix with missing cells, and the part of its Gram matrix that no fill changes."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.missing = np.isnan(features.values)
        self.genes, self.samples = np.nonzero(self.missing)
        self.origin = observed_moments(features.values).mean

    @cached_property
    def centred(self) -> Floats:
        centred = self.features.values - self.origin[:, None]
        centred[self.genes, self.samples] = 0
        return centred

    @cached_property
    def gram(self) -> Floats:
        return gram_matrix(self.centred, np.zeros(len(self.centred)))

    def training_means(self, training: Ints) -> Floats:
        """Each gene's mean over its observed training cells, less `origin`; NaN where it has none."""
        held_out = np.ones(self.centred.shape[1], dtype=bool)
        held_out[training] = False
        counts = len(training) - np.bincount(self.genes[~held_out[self.samples]], minlength=len(self.origin))
        sums = self.centred @ ~held_out
        return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)


class _Filled(Features):
    """Features whose missing cells hold the training means."""

    def __init__(self, gaps: _Gaps, shifts: Floats) -> None:
        super().__init__(gaps.features.values, gaps.features.steps, gaps.features.genes, gaps.missing)
        self._gaps = gaps
        self._shifts = shifts[gaps.genes]

    @cached_property
    def values(self) -> Floats:
        gaps, values = self._gaps, self._values.copy()
        values[gaps.genes, gaps.samples] = gaps.origin[gaps.genes] + self._shifts
        return values

    @cached_property
    def distances(self) -> Floats:
        from scipy.sparse import csr_array

        gaps = self._gaps
        if len(gaps.genes) > SPARSE_GAPS * gaps.centred.size:
            return squared_distances(self.values)
        fill: Any = csr_array((self._shifts, (gaps.genes, gaps.samples)), shape=gaps.centred.shape)
        cross = fill.T @ gaps.centred
        return distances_from_gram(gaps.gram + cross + cross.T + (fill.T @ fill).toarray())


class _Adjusted(Features):
    """Features less their batches' offsets. Distances follow from those that all folds share."""

    def __init__(self, plain: Features, weights: Floats, batches: Ints) -> None:
        super().__init__(plain.values, plain.steps, plain.genes, plain.filled)
        self._plain, self._weights, self._batches = plain, weights, batches

    def batch_offsets(self) -> Floats:
        return self._values @ self._weights

    @cached_property
    def values(self) -> Floats:
        return self._values - self.batch_offsets()[:, self._batches]

    @cached_property
    def distances(self) -> Floats:
        return adjusted_distances(self._plain.distances, self._weights, self._batches)

    def adjusting(self, plain: Features) -> Features:
        return _Adjusted(plain, self._weights, self._batches)

    def keep(self, rows: Ints) -> Features:
        return self if len(rows) == len(self.genes) else self.adjusting(self._plain.keep(rows))


class FeatureCache:
    """A study's matrix under a settled recipe's normalisation, held to `listed` genes if any are given."""

    def __init__(self, study: Study, recipe: Recipe, listed: Ints | None = None) -> None:
        values, self.groups = study.values, study.samples.patients
        self.gene_count, self.size = values.shape
        self.given, self._symbols = values, study.genes.symbols
        self.batches = study.samples.codes(recipe.batch)
        self._recipe = recipe
        self._listed = listed
        self._settle(Features(values, [], np.arange(self.gene_count)), recipe.steps)

    def _settle(self, features: Features, names: Sequence[str]) -> None:
        """Go on from `features` through the steps that learn nothing."""
        shared = list(takewhile(lambda name: Needs.TRAINING not in STEPS[name].needs, names))
        self._learned = names[len(shared) :]
        steps, values = fit_steps(shared, Lesson(features.values, np.arange(0), None), self._recipe)
        self._base = Features(values, [*features.steps, *steps], features.genes)
        self._memo: dict[str, Any] = {}
        self._forms: dict[Step, FeatureCache] = {}
        self._has_gaps = has_gaps(values)
        if not any(Needs.WHOLE_ARRAY in STEPS[name].needs for name in self._learned):
            self._base = self._usable(self._base, slice(None))
            self._has_gaps = self._has_gaps and has_gaps(self._base.values)
        self._gaps = _Gaps(self._base) if self._has_gaps and not self._learned else None

    def for_training(self, training: Ints, labels: Ints) -> "FeatureCache":
        """The cache that folds share which fit the next step alike; this one, if that step has no few forms."""
        if not self._learned or not (kind := STEPS[self._learned[0]].load()).has_few_forms:
            return self
        step = kind.fit(Lesson(self._base.values, training, labels, self._memo), self._recipe)
        if step not in self._forms:
            for stale in list(self._forms)[1:-1]:  # the first is the commonest
                del self._forms[stale]
            form = self._forms[step] = copy.copy(self)
            values = apply_steps([step], self._base.values)
            form._settle(Features(values, [*self._base.steps, step], self._base.genes), self._learned[1:])
        return self._forms[step].for_training(training, labels)

    @cached_property
    def gene_of(self) -> Ints:
        """A number that the probes of one gene share. A row whose gene is not known has one of its own, below 0."""
        symbols = self._symbols or ("",) * self.gene_count
        return np.where(list(map(bool, symbols)), codes_of(symbols), -1 - np.arange(self.gene_count))

    def ranked_among(self, rows: Ints, training: Ints, chosen_from: Features) -> Features:
        """Some of the study's genes, from their values as given.

        Chosen genes overstate the classes' differences, so batches are adjusted as in those that they were chosen from.
        """
        values = self.given[rows]
        step = PanelRank.fit(Lesson(values, training, None), self._recipe)
        features = Features(step.apply(values), [Keep(rows), step], rows)
        return chosen_from.adjusting(_filled(features, training, self.batches) if has_gaps(values) else features)

    @property
    def is_large(self) -> bool:
        return self._base.values.size > 2_000_000 or self.size > 500

    def prepare(self, recipe: Recipe, labels: Ints) -> None:
        """Do the shared work that `recipe` will ask for, before workers start and would each repeat it."""
        if recipe.needs(Needs.SOLVER):
            preload()
        if (form := self.for_training(np.arange(self.size), labels)) is not self:
            return form.prepare(recipe, labels)
        first = recipe.selector or recipe.learner  # only it sees the features that the fits share
        if self._learned or not first:
            return
        needs = Needs.MOMENTS if recipe.is_panel and not recipe.selector else first.needs
        if self.batches is not None:
            _ = self._has_gaps or self._base.distances
            return
        if Needs.MOMENTS in needs and recipe.chooses_genes and not self._has_gaps:
            self._base.remember_totals(labels)
        if Needs.DISTANCES in needs:
            _ = self._gaps.gram if self._gaps else self._base.distances
            if recipe.selector and recipe["kernel"] == "linear" and not self._gaps:
                _ = self._base.centred_single

    def features(self, training: Ints, labels: Ints) -> Features:
        """Fit the remaining steps, and the fill for missing cells, on the `training` samples, which have `labels`."""
        if (form := self.for_training(training, labels)) is not self:
            return form.features(training, labels)
        if not self._learned and not self._has_gaps:
            return self._completed(self._base, training, labels, False)
        if self._gaps and self.batches is None and not np.isnan(shifts := self._gaps.training_means(training)).any():
            return _Filled(self._gaps, shifts)
        steps, values = fit_steps(self._learned, Lesson(self._base.values, training, labels, self._memo), self._recipe)
        genes = self._base.genes[surviving_genes(steps, len(self._base.genes))]
        features = self._usable(Features(values, [*self._base.steps, *steps], genes), training)
        return self._completed(features, training, labels, self._has_gaps)

    def _completed(self, features: Features, training: Ints, labels: Ints, has_gaps: bool) -> Features:
        """With the gaps filled and the batches adjusted."""
        features = _filled(features, training, self.batches) if has_gaps else features
        if self.batches is None:
            return features
        # Genes that are only tested or ranked are centred without the labels, which may then be shuffled.
        distances = features.distances if self._recipe.learner else None
        return _Adjusted(features, offset_weights(self.batches, training, labels, distances), self.batches)

    def _usable(self, features: Features, training: Ints | slice) -> Features:
        """Without the genes that are not listed, or that no training sample has."""
        usable = np.ones(len(features.genes), dtype=bool)
        if self._listed is not None:
            usable = np.isin(features.genes, self._listed)
        if self._has_gaps:
            usable &= ~np.isnan(features.values)[:, training].all(axis=1)
        if not usable.any():
            raise DataError("no gene is left: each is missing in every training sample, filtered out or not listed")
        return features.keep(np.flatnonzero(usable))


def _filled(features: Features, training: Ints, batches: Ints | None) -> Features:
    """With the gene's training mean: that of the sample's batch, where there is one."""
    values, missing = features.values, np.isnan(features.values)
    means = np.nan_to_num(observed_moments(values, training).mean)[:, None]
    if batches is not None:
        members = [training[batches[training] == batch] for batch in range(int(batches.max()) + 1)]
        own = np.column_stack([observed_moments(values, part if len(part) else training).mean for part in members])
        means = np.where(np.isnan(own), means, own)[:, batches]
    return Features(np.where(missing, means, values), features.steps, features.genes, missing)


@dataclass(frozen=True)
class Training:
    """What a selector or a classifier learns from."""

    features: Features
    samples: Ints  # columns of the features
    labels: Ints  # 0, 1, ... with none unused
    groups: Ints  # samples that share a number must share a fold
    is_trial: bool = False  # the fit only compares settings, so a threshold need not be placed
    as_chosen: Ints | None = None  # a panel's rows, in the order of their choice

    @property
    def class_count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def values(self) -> Floats:
        """Not to be written to."""
        values = self.features.values
        return values if len(self.samples) == values.shape[1] else values.take(self.samples, axis=1)

    @property
    def distances(self) -> Floats:
        return submatrix(self.features.distances, self.samples, self.samples)

    def problems(self, scheme: str) -> list["Training"]:
        """The two-class problems."""
        return [
            Training(self.features, self.samples[members], positive.astype(np.intp), self.groups[members])
            for members, positive in two_class_problems(self.labels, self.class_count, scheme)
        ]

    def class_moments(self, label: int) -> Moments:
        return self.features.moments(self.samples[self.labels == label])
