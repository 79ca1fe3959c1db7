"""Taking each batch's offset from its samples, as measured on training samples alone.

An offset is the batch's mean, less what its mix of classes explains. Taken at face value, the classes' differences
would bring their noise into it, and a held-out sample would then be called by its batch's majority. So they are first
shrunk by the share of them that noise accounts for (James and Stein), which on pure noise leaves the batch's own mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.stored import stored

# A smaller batch's offset would be too nearly a patient's profile to keep in a model.
FEWEST_PATIENTS = 3


@stored("batch-offsets")
@dataclass(frozen=True)
class BatchOffsets:
    column: str
    names: tuple[str, ...]
    offsets: Floats  # normalised genes x batches

    def places(self, cells: Sequence[str]) -> Ints:
        """-1 for a batch that is not known."""
        place_of = {name.casefold(): place for place, name in enumerate(self.names)}
        return np.array([place_of.get(cell.casefold(), -1) for cell in cells])

    def apply(self, values: Floats, places: Ints) -> Floats:
        return values - np.pad(self.offsets, ((0, 0), (0, 1)))[:, places]


def offset_weights(batches: Ints, training: Ints, labels: Ints, distances: Floats | None) -> Floats:
    """Samples x batches: each offset as a sum of samples. Without `distances` between them, labels are not used."""
    sizes = np.bincount(batches[training], minlength=int(batches.max()) + 1)

    def real_share(means: Floats, within: Floats, to_effects: Floats) -> float:
        effects = round(float(np.vdot(to_effects.T, within)))
        freedom = len(training) - np.count_nonzero(sizes) - effects
        if distances is None or not effects or not freedom:
            return 0
        explained = -np.vdot(to_effects.T, distances @ within) / 2
        residual = np.vdot(means > 0, distances @ means) / 2 - explained
        # Not cut off at 0, which would leave a bias on noise.
        return float(max(1 - effects * residual / freedom / explained, -1)) if explained > 0 else 0

    weights = mean_weights(batches, training, labels, real_share)
    return (weights - (weights @ sizes / len(training))[:, None]) * (sizes > 0)


def mean_weights(
    batches: Ints, training: Ints, labels: Ints, share: Callable[[Floats, Floats, Floats], float]
) -> Floats:
    """Samples x batches: each one's mean, less a `share` of what its classes add to it by least squares."""
    members, classes = np.zeros((len(batches), int(batches.max()) + 1)), np.zeros((len(batches), int(labels.max()) + 1))
    members[training, batches[training]] = classes[training, labels] = 1
    means = members / np.maximum(members.sum(axis=0), 1)
    mix = means.T @ classes
    within = classes - members @ mix
    to_effects = np.linalg.pinv(within, rcond=1e-8) if np.abs(within).max() > 1e-8 else 0 * within.T
    return means - share(means, within, to_effects) * (mix @ to_effects).T


def adjusted_distances(distances: Floats, weights: Floats, batches: Ints) -> Floats:
    """Between samples that have lost their offsets. The weights of each sum to 0, so no origin is needed."""
    along = distances @ weights / -2
    between = weights.T @ along
    own = between.diagonal()[batches] - 2 * along[np.arange(len(batches)), batches]
    half = (2 * along - between[batches])[:, batches] + own[:, None]
    return np.maximum(distances + half + half.T, 0)
