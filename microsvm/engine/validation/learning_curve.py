"""Would more samples help? Error against training size, with an inverse power law fitted to it."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.recipe import Recipe
from microsvm.engine.validation.cross_validation import score_splits
from microsvm.engine.validation.folds import group_classes
from microsvm.errors import DataError
from microsvm.runtime.workers import Workers

DRAWS = 40
SHARES = np.linspace(0.2, 0.85, 8)
PROJECTIONS = (1, 1.5, 2, 4)  # as multiples of the study's size


@dataclass(frozen=True)
class PowerLaw:
    """error = a x size^-alpha + b"""

    a: float
    alpha: float
    b: float

    def __call__(self, sizes: Floats) -> Floats:
        return np.minimum(self.a * sizes**-self.alpha + self.b, 1)


@dataclass(frozen=True)
class LearningCurve:
    """Each of the lists has the mean over draws, then the lower and the upper quartile."""

    sizes: Floats
    errors: list[Floats]
    laws: list[PowerLaw]
    projected_sizes: Floats

    def fitted(self, sizes: Floats) -> list[Floats]:
        """The three laws, with the outer two kept on their own sides of the first."""
        middle, low, high = (law(sizes) for law in self.laws)
        return [middle, np.minimum(low, middle), np.maximum(high, middle)]


def trace_learning_curve(cache: FeatureCache, labels: Ints, recipe: Recipe, workers: Workers) -> LearningCurve:
    classes = group_classes(labels, cache.groups)
    strata = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    plans = sorted({tuple(max(1, min(round(share * len(s)), len(s) - 1)) for s in strata) for share in SHARES})
    if len(plans) < 4:
        raise DataError("there are too few samples for a learning curve, which needs four training sizes")
    rng = np.random.default_rng([recipe.seed, 3])
    splits = []
    for plan in plans:
        for _ in range(DRAWS):
            chosen = [rng.choice(stratum, size, replace=False) for stratum, size in zip(strata, plan, strict=True)]
            inside = np.isin(cache.groups, np.concatenate(chosen))
            splits.append((np.flatnonzero(inside), np.flatnonzero(~inside)))
    results = zip(score_splits(cache, labels, recipe, splits, workers, "Learning curve"), splits, strict=True)
    draws = np.reshape([_error(scores, labels[held], labels) for (scores, _), (_, held) in results], (-1, DRAWS))
    sizes = np.reshape([len(training) for training, _ in splits], (-1, DRAWS)).mean(axis=1)
    errors = [draws.mean(axis=1), *np.quantile(draws, [0.25, 0.75], axis=1)]
    laws = [fit_power_law(sizes, curve) for curve in errors]
    return LearningCurve(sizes, errors, laws, np.round(len(labels) * np.array(PROJECTIONS)))


def _error(scores: Scores, truth: Ints, labels: Ints) -> float:
    """Each class's error, weighted by its share of the study, which a small test set would distort."""
    return float(np.average(scores.predicted != truth, weights=np.bincount(labels)[truth] / np.bincount(truth)[truth]))


def fit_power_law(sizes: Floats, errors: Floats) -> PowerLaw:
    """Least squares with a, b >= 0. For a given alpha the fit is linear, so a grid finds the best of all."""
    from scipy.optimize import nnls

    fits = []
    for alpha in np.geomspace(3, 0.05, 200):
        (a, b), residual = nnls(np.column_stack([(sizes / sizes[0]) ** -alpha, np.ones(len(sizes))]), errors)
        fits.append((round(residual, 12), PowerLaw(float(a * sizes[0] ** alpha), float(alpha), float(b))))
    return min(fits, key=lambda fit: fit[0])[1]
