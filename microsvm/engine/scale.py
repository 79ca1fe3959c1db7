"""Catching values on the wrong scale, before they turn into plausible numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.moments import observed_moments
from microsvm.engine.normalisation import WHOLE_ARRAY_STEPS
from microsvm.engine.outliers import FEWEST_SAMPLES
from microsvm.engine.recipe import Recipe
from microsvm.engine.registry import stored
from microsvm.errors import DataError

# Logarithms of intensities stay below the first; the bright end of raw intensities lies above the second.
LOGGED_BELOW = 25
RAW_ABOVE = 100
LEEWAY = 1.25  # how far past the training range a file may lie


@stored
@dataclass(frozen=True)
class Brightness:
    """The range, over the training samples, of the size of a sample's larger values."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> "Brightness":
        sizes = _large_values(values)
        return cls(float(sizes.min()), float(sizes.max()))

    def mismatch(self, values: Floats, recipe: Recipe) -> float | None:
        """How many times the training size a file's values are, if that lies well outside the training range."""
        if set(WHOLE_ARRAY_STEPS) & set(recipe.steps) or not self.low:
            return None
        size = float(np.median(_large_values(values)))
        return None if self.low / LEEWAY <= size <= self.high * LEEWAY else size / (self.low * self.high) ** 0.5

    def check(self, values: Floats, recipe: Recipe) -> None:
        if recipe.steps[:1] in (("rank",), ("quantile",)):
            return
        size = float(np.median(_large_values(values)))
        if self.high < LOGGED_BELOW and size > max(RAW_ABOVE, 8 * self.high):
            now, then = "raw intensities", "a log scale"
        elif self.low > RAW_ABOVE and 0 < size < min(LOGGED_BELOW, self.low / 8):
            now, then = "logarithms", "a raw scale"
        else:
            return
        raise DataError(
            f"the values look like {now} (large ones are about {size:.3g}), but the model was trained on {then} "
            f"({self.low:.3g} to {self.high:.3g}). Convert them to the training scale, or train with "
            "--normalize rank, which suits both."
        )


@stored
@dataclass(frozen=True)
class Level:
    """The overall size of a sample's values, for a model whose steps do not correct it."""

    # Classes x genes, on square roots of sizes, so that one gene that is switched on cannot pass for a brighter array.
    typical: Floats
    weights: Floats
    low: float  # limits on the logarithm of a sample's factor over its class
    high: float

    @classmethod
    def fit(cls, values: Floats, labels: Ints) -> "Level | None":
        if len(labels) < FEWEST_SAMPLES:
            return None
        roots = np.sqrt(np.abs(values))
        classes = [observed_moments(roots, np.flatnonzero(labels == label)) for label in np.unique(labels)]
        typical = np.nan_to_num([part.mean for part in classes])
        variance = np.nansum([part.squares for part in classes], axis=0) / len(labels)
        weights = typical / (variance + 0.1 * variance.mean() + 1e-30)
        levels = cls(typical, weights, 0, 0).of(values, labels)
        # A factor that moves the genes by under half their spread is harmless, however rare it was in training.
        harmless = min(0.2, float(np.sqrt(variance.sum() / ((typical**2).mean(axis=0).sum() + 1e-30))))
        reach, middle = max(3.5 * float(levels.std()) * (1 + 6 / len(levels)), harmless), float(levels.mean())
        return cls(typical, weights, min(middle - reach, float(levels.min())), max(middle + reach, float(levels.max())))

    def of(self, values: Floats, classes: Ints) -> Floats:
        each = classes, np.arange(len(classes))
        measured = (self.weights @ np.sqrt(np.nan_to_num(np.abs(values))))[each]
        expected = ((self.weights * self.typical) @ ~np.isnan(values))[each]
        return 2 * np.log((measured + 1e-30) / (expected + 1e-30) + 1e-6)

    def excludes(self, values: Floats, classes: Ints) -> Mask:
        """A file whose typical sample is on another scale is so as a whole, though a few samples may look in range."""
        levels = self.of(values, classes)
        middle, reach = (self.low + self.high) / 2, (self.high - self.low) / 2
        is_whole_file = len(levels) >= 5 and abs(np.median(levels) - middle) > 0.7 * reach
        return (np.abs(levels - middle) > reach + 1e-9) | is_whole_file


def check_clipping(values: Floats, recipe: Recipe) -> None:
    """Refuse a clip that would flatten nearly every value."""
    if "clip" not in recipe.steps:
        return
    before = set(recipe.steps[: recipe.steps.index("clip")])
    size = float(np.median(_large_values(values))) if before <= {"filter", "quantile"} else 0
    if size <= recipe.floor and (size or recipe.floor == Recipe.floor):
        raise DataError(
            f"clip would raise nearly every value to its floor of {recipe.floor:g}: the values that reach it "
            "look like a log scale, and its defaults suit raw intensities. Leave out clip and filter, or give "
            "--floor, --ceiling, --min-fold and --min-delta for this scale."
        )


def check_logarithms(values: Floats, recipe: Recipe, genes: Sequence[str], samples: Sequence[str]) -> None:
    """Name the first cell that log2 could not take."""
    before = set(takewhile(lambda step: step != "log2", recipe.steps))
    if "log2" in recipe.steps and not before and (bad := values <= 0).any():
        gene, sample = divmod(int(bad.argmax()), bad.shape[1])
        raise DataError(
            f"log2 needs a raw scale with values above 0, but {np.count_nonzero(bad):,} are not; the first is "
            f"{values[gene, sample]:g} (gene '{genes[gene]}', sample '{samples[sample]}'). Put clip before "
            "log2 or, if these are logarithms already, leave log2 out."
        )


def _large_values(values: Floats) -> Floats:
    """For each sample, about the 95th percentile of its absolute values."""
    sizes = np.sort(np.abs(values[:: len(values) // 2000 + 1].T), axis=1)  # NaN sorts last
    observed = np.count_nonzero(~np.isnan(sizes), axis=1)
    return np.nan_to_num(sizes[np.arange(len(sizes)), (0.95 * observed).astype(int)])
