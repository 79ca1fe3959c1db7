"""Catching values on another scale than a model's, before they turn into plausible calls."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.moments import observed_moments
from microsvm.engine.preprocessing.scale import LOGGED_BELOW, RAW_ABOVE, large_values
from microsvm.engine.stored import stored
from microsvm.engine.trust.outliers import FEWEST_SAMPLES
from microsvm.errors import DataError

LEEWAY = 1.25  # how far past the training range a file may lie


@stored("size-range")
@dataclass(frozen=True)
class SizeRange:
    """The range, over the training samples, of the size of a sample's larger values."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> SizeRange:
        sizes = large_values(values)
        return cls(float(sizes.min()), float(sizes.max()))

    def excludes(self, values: Floats) -> bool:
        """Whether a file as a whole lies well outside the range."""
        return self.low > 0 and not self.low / LEEWAY <= np.median(large_values(values)) <= self.high * LEEWAY

    def check(self, values: Floats) -> None:
        size = float(np.median(large_values(values)))
        if self.high < LOGGED_BELOW and size > max(RAW_ABOVE, 8 * self.high):
            now, then = "raw intensities", "a log scale"
        elif self.low > RAW_ABOVE and 0 < size < min(LOGGED_BELOW, self.low / 8) and (values % 1 > 0).any():
            now, then = "logarithms", "a raw scale"
        else:
            return
        raise DataError(
            f"the values look like {now} (large ones are about {size:.3g}), but the model was trained on {then} "
            f"({self.low:.3g} to {self.high:.3g}). Convert them to the training scale, or train with "
            "--normalize rank (for counts, floored-rank), which suits both."
        )


@stored("level")
@dataclass(frozen=True)
class Level:
    """The overall size of a sample's values, for a model whose steps do not correct it."""

    # Classes x genes, on square roots of sizes, so that one gene that is switched on cannot pass for a brighter array.
    typical: Floats
    weights: Floats
    low: float  # limits on the logarithm of a sample's factor over its class
    high: float

    @classmethod
    def fit(cls, values: Floats, labels: Ints) -> Level | None:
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
