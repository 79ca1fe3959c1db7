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
from microsvm.engine.moments import Moments
from microsvm.engine.multiclass import two_class_problems
from microsvm.engine.preprocessing.arithmetic import GeneZ
from microsvm.engine.preprocessing.batches import offset_weights
from microsvm.engine.preprocessing.drift import Drift, MomentDrift, QuantileDrift
from microsvm.engine.preprocessing.gaps import Filled, Gaps, with_gaps_filled
from microsvm.engine.preprocessing.ranks import PlacedRank, Quantile, all_doubled_ranks
from microsvm.engine.preprocessing.steps import Keep, Lesson, Step, apply_steps, fit_steps, surviving_genes
from microsvm.engine.preprocessing.views import Adjusted, AtQuantiles, Features, Standardised
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import STEPS, Needs
from microsvm.engine.study import Study
from microsvm.engine.svm.solver import preload
from microsvm.errors import DataError

__all__ = ["FeatureCache", "Features", "Training"]

LIGHT_CELLS = 1_000_000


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
        # In these cases a fit's features follow from the shared ones, and need no matrix of their own.
        kinds = [STEPS[name].load() for name in self._learned]
        self._standardises = kinds == [GeneZ]
        self._gaps = Gaps(self._base) if self._has_gaps and (self._standardises or not kinds) else None
        is_quantile = kinds == [Quantile] and not self._has_gaps and self._listed is None
        self._ranks = all_doubled_ranks(values) if is_quantile else None
        if self._gaps or self._standardises:
            self._base.remember_overall()

    def for_training(self, training: Ints, labels: Ints) -> FeatureCache:
        """The cache that folds share which fit the next step alike; this one, if that step has no few forms."""
        if (step := self._form_of(training, labels)) is None:
            return self
        return self._for_step(step).for_training(training, labels)

    def _for_step(self, step: Step) -> FeatureCache:
        if step not in self._forms:
            for stale in list(self._forms)[1:-1]:  # the first is the commonest
                del self._forms[stale]
            form = self._forms[step] = copy.copy(self)
            values = apply_steps([step], self._base.values)
            form._settle(Features(values, [*self._base.steps, step], self._base.genes), self._learned[1:])
        return self._forms[step]

    def _form_of(self, training: Ints, labels: Ints) -> Step | None:
        if not self._learned or not (kind := STEPS[self._learned[0]].load()).has_few_forms:
            return None
        return kind.fit(Lesson(self._base.values, training, labels, self._memo), self._recipe)

    def sharing(self, samples: Ints, labels: Ints, trainings: Sequence[Ints]) -> tuple[FeatureCache, Mask]:
        """The cache for a fit on `samples`, and which `trainings`, given as places in them, have that one too."""
        if (step := self._form_of(samples, labels)) is None:
            return self, np.ones(len(trainings), dtype=bool)
        is_alike = np.array([self._form_of(samples[part], labels[part]) == step for part in trainings])
        return self._for_step(step), is_alike

    @property
    def is_constant(self) -> bool:
        """Whether every fit has the same features."""
        return not self._learned and not self._has_gaps and self.batches is None

    @property
    def drifts(self) -> bool:
        """Whether fits have nearly the same features, and `drift` can tell how they differ."""
        return self.batches is None and bool(self._gaps or self._standardises or self._ranks is not None)

    @property
    def is_light(self) -> bool:
        """Whether several fits' features can be kept at once."""
        return self.is_constant or (self._base.values.size <= LIGHT_CELLS and self.size**2 <= LIGHT_CELLS)

    def drift(self, inside: Mask) -> Drift:
        """For the training sets in the rows of `inside`."""
        if self._ranks is None:
            return MomentDrift(self._base, self._gaps, self._standardises, inside)
        tables = [self._quantile(np.flatnonzero(row)).at_half_ranks() for row in inside]
        return QuantileDrift(self._ranks, tables, inside)

    def _quantile(self, training: Ints) -> Quantile:
        return Quantile.fit(Lesson(self._base.values, training, None, self._memo), self._recipe)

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
        step = PlacedRank.fit(Lesson(values, training, None), self._recipe)
        features = Features(step.apply(values), [Keep(rows), step], rows)
        if has_gaps(values):
            features = with_gaps_filled(features, training, self.batches)
        return chosen_from.adjusting(features)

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
        if not first or (self._learned and not self.drifts):
            return
        needs = Needs.MOMENTS if recipe.is_panel and not recipe.selector else first.needs
        if self.batches is not None:
            _ = self._has_gaps or self._base.distances
        elif self._ranks is not None:
            self._quantile(np.arange(self.size))
        elif Needs.MOMENTS in needs and recipe.genes != "permtest":
            self._base.remember_totals(labels)
        elif Needs.DISTANCES in needs and self._gaps:
            _ = self._gaps.gram if self._gaps.is_sparse and not self._learned else self._gaps.centred
        elif Needs.DISTANCES in needs and not self._learned:
            _ = self._base.distances
            if recipe.selector and recipe["kernel"] == "linear":
                _ = self._base.centred_single

    def features(self, training: Ints, labels: Ints) -> Features:
        """Fit the remaining steps, and the fill for missing cells, on the `training` samples, which have `labels`."""
        if (form := self.for_training(training, labels)) is not self:
            return form.features(training, labels)
        if not self._learned and not self._has_gaps:
            return self._completed(self._base, training, labels, False)
        if self.drifts and (computed := self._computed(training)):
            return computed
        steps, values = fit_steps(self._learned, Lesson(self._base.values, training, labels, self._memo), self._recipe)
        genes = self._base.genes[surviving_genes(steps, len(self._base.genes))]
        features = self._usable(Features(values, [*self._base.steps, *steps], genes), training)
        return self._completed(features, training, labels, self._has_gaps)

    def _computed(self, training: Ints) -> Features | None:
        if self._ranks is not None:
            return AtQuantiles(self._base, self._quantile(training), self._ranks)
        moments = self._base.moments(training)
        if has_gaps(moments.mean):  # a gene must go
            return None
        features = Filled(self._gaps, moments.mean) if self._gaps else self._base
        return Standardised(features, GeneZ.of(moments)) if self._standardises else features

    def _completed(self, features: Features, training: Ints, labels: Ints, has_gaps: bool) -> Features:
        """With the gaps filled and the batches adjusted."""
        features = with_gaps_filled(features, training, self.batches) if has_gaps else features
        if self.batches is None:
            return features
        # Genes that are only tested or ranked are centred without the labels, which may then be shuffled.
        distances = features.distances if self._recipe.learner else None
        return Adjusted(features, offset_weights(self.batches, training, labels, distances), self.batches)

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

    def problems(self, scheme: str) -> list[Training]:
        """The two-class problems."""
        return [
            Training(self.features, self.samples[members], positive.astype(np.intp), self.groups[members])
            for members, positive in two_class_problems(self.labels, self.class_count, scheme)
        ]

    def class_moments(self, label: int) -> Moments:
        return self.features.moments(self.samples[self.labels == label])
