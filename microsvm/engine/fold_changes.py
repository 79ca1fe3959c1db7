"""Each gene's mean in each class, and its log2 fold changes, in the units that a reader expects."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, has_gaps
from microsvm.engine.moments import observed_moments
from microsvm.engine.preprocessing.batches import mean_weights
from microsvm.engine.preprocessing.brightness import Levelling
from microsvm.engine.preprocessing.sequencing import PRIOR_READS, LogCpm, linear
from microsvm.engine.preprocessing.steps import Lesson, fit_steps, surviving_genes
from microsvm.engine.preprocessing.views import Features
from microsvm.engine.recipe import Recipe, Scale
from microsvm.engine.registry import STEPS, Needs
from microsvm.engine.study import Study

MISLEADING_SHIFT = 0.15  # between the classes' overall levels, in log2
FOLD_CHANGE_READS = 0.125  # edgeR's prior count for a fold change


@dataclass(frozen=True)
class ClassMeans:
    means: Floats  # classes x the study's genes; NaN for one that was left out
    sizes: Ints
    units: str  # in words
    is_logged: bool
    floor: float = 0  # a lower mean counts as this in a ratio
    prior: float = 0  # added to both sides of a ratio

    def log2_change(self, first: int, second: int | None) -> Floats:
        """Without a `second` class, against all the other samples."""
        others = np.flatnonzero(np.arange(len(self.sizes)) != first) if second is None else [second]
        rest = np.average(self.means[others], axis=0, weights=self.sizes[others])
        return self.logs(self.means[first]) - self.logs(rest)

    def logs(self, means: Floats) -> Floats:
        return means if self.is_logged else np.log2(np.maximum(means, self.floor) + self.prior)


def class_means(study: Study, recipe: Recipe, normalised: Features) -> ClassMeans:
    """`normalised` are the study's values under the whole recipe."""
    scale, labels, sizes = recipe.scale, study.labels, np.bincount(study.labels)
    means = np.full((len(sizes), len(study.genes)), np.nan)
    if scale.kind == "mixed":
        return ClassMeans(means, sizes, "", True)
    names = _steps_that_keep_units(study, recipe)
    steps, values, rows = normalised.steps, normalised.values, normalised.genes
    if tuple(names) != recipe.steps or recipe.batch or normalised.filled is not None:
        steps, values = fit_steps(names, Lesson(study.values, np.arange(len(labels)), labels), recipe)
        rows = surviving_genes(steps, len(study.genes))
    result = ClassMeans(means, sizes, "log2 values", True)
    prior = next((step.prior * 1e6 for step in steps if isinstance(step, LogCpm)), 0)
    if prior and scale.is_logged:
        result = ClassMeans(means, sizes, "log2 counts per million", True)
    elif prior:
        values = np.maximum(np.exp2(values) * (1 + 2e-6 * prior) - prior, 0).round(9)
        result = ClassMeans(means, sizes, "counts per million", False, prior=prior * FOLD_CHANGE_READS / PRIOR_READS)
    elif not scale.is_logged and not any(Needs.LOGS in STEPS[name].needs for name in names):
        result = ClassMeans(means, sizes, "values", False, _detection_limit(values))
    if scale.gaps_are_low and has_gaps(values):
        values = np.where(np.isnan(values), np.fmin.reduce(values, axis=0), values)
    if (batches := study.samples.codes(recipe.batch)) is not None:
        values = _without_batches(values, labels, batches, result)
    for label in range(len(sizes)):
        means[label, rows] = observed_moments(values, np.flatnonzero(labels == label)).mean
    return result


def _steps_that_keep_units(study: Study, recipe: Recipe) -> list[str]:
    """Readers compare with the values as given, so depth and brightness are corrected only where they would mislead."""
    scale, kinds = recipe.scale, {name: STEPS[name].load() for name in recipe.steps}
    names = [name for name, kind in kinds.items() if kind.keeps_scale or Needs.LOGS in STEPS[name].needs]
    if scale.kind != "counts" and not _levels_differ(study, scale):
        return [name for name in names if kinds[name] not in (LogCpm, Levelling)]
    if not scale.is_sequencing:
        return names
    return [name for name in names if kinds[name] is not Levelling] if LogCpm in kinds.values() else ["logcpm"]


def _levels_differ(study: Study, scale: Scale) -> bool:
    values = study.values[:: len(study.values) // 8000 + 1]
    levels = observed_moments((linear(values, scale) if scale.is_sequencing else values).T).mean
    levels = levels if scale.kind == "logarithms" else np.log2(np.maximum(levels, 1e-300))
    return bool(np.ptp(np.bincount(study.labels, levels) / np.bincount(study.labels)) > MISLEADING_SHIFT)


def _detection_limit(values: Floats) -> float:
    """Values below 0, as early Affymetrix software gave, show how large noise alone can be."""
    some = values[:: len(values) // 4000 + 1]
    if np.mean(some < 0) > 0.01:
        return float(np.quantile(-some[some < 0], 0.1))
    return float(some.min(initial=np.inf, where=some > 0)) / values.shape[1]


def _without_batches(values: Floats, labels: Ints, batches: Ints, scale: ClassMeans) -> Floats:
    """By least squares on class and batch, as a linear model would."""
    cells, cell_of = np.unique(np.column_stack([labels, batches]), axis=0, return_inverse=True)
    members = np.equal.outer(np.arange(len(cells)), cell_of)
    logs = scale.logs(np.array([observed_moments(values, np.flatnonzero(row)).mean for row in members]))
    logs = np.where(np.isnan(logs), observed_moments(logs.T).mean, logs)
    offsets = logs.T @ (members @ mean_weights(batches, np.arange(len(labels)), labels, lambda *_: 1))
    offsets -= np.average(offsets, axis=1, weights=np.bincount(batches))[:, None]
    return values - offsets[:, batches] if scale.is_logged else values / np.exp2(offsets)[:, batches]
