"""The distinct clusters among some samples, found without their classes.

Any cloud can be cut in two. A cut counts here only if samples fall clearly to one side or the other by a rule that
was learned without their patient, so neither noise nor a smooth gradient makes a cluster.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask

MOST_AXES = 16
PATIENTS_PER_AXIS = 5
FEWEST_PATIENTS = 4  # in a cluster
STARTS = 24  # at samples, for each number of axes
ROUNDS = 8
# The log-likelihood that a cut must gain, and the more for each axis that it was sought in.
LEAST_GAIN, GAIN_PER_AXIS = 2.5, 1.25
# At 1, half of an even spread of samples would just count as a cluster.
ENTROPY_COST = 1.03
RIDGE = 0.1
LARGEST_DENSE = 500  # above this many samples, the leading axes are found by iteration


class Clusters(NamedTuple):
    """A sample's cluster is the largest of its squared distances @ weights + offsets."""

    weights: Floats  # samples x clusters
    offsets: Floats
    centres: Floats  # clusters x principal axes
    of_sample: Ints

    def divide(self, among: Ints, labels: Ints) -> tuple[Ints, Ints]:
        """Some of the clusters in two sets, the smaller first, as far apart as can be.

        A part of one class is never split, so no set may be of one class and yet have several clusters.
        """
        counts = np.array([np.bincount(labels[self.of_sample == one], minlength=labels.max() + 1) for one in among])
        sizes = counts.sum(axis=1)
        centres = self.centres[among] - np.average(self.centres[among], axis=0, weights=sizes)
        gaps = np.square(centres[:, None] - centres).sum(axis=2)
        first, second = np.triu_indices(len(among), 1)
        # Each way sets apart those that are nearer to one centre than to another, or a single one.
        ways = np.vstack([gaps[second] < gaps[first], np.eye(len(among), dtype=bool)])
        sides = np.array([ways, ~ways])
        ways = ways[((sides.sum(axis=2) == 1) | (np.count_nonzero(sides @ counts, axis=2) > 1)).all(axis=0)]
        inside = ways @ sizes
        between = np.square(ways * sizes @ centres).sum(axis=1) / (inside * (sizes.sum() - inside))
        best = ways[np.argmax(between >= between.max() * (1 - 1e-9))]
        return (among[best], among[~best]) if best @ sizes <= sizes.sum() / 2 else (among[~best], among[best])


def find_clusters(distances: Floats, groups: Ints) -> Clusters | None:
    """`None` unless there are two or more."""
    if len(np.unique(groups)) < 2 * FEWEST_PATIENTS:
        return None
    means = distances.mean(axis=1)
    variances, axes, noise = _principal_axes((means[:, None] + (means - means.mean()) - distances) / 2)
    points = axes * np.sqrt(variances)
    of_sample, waiting = np.zeros(len(points), dtype=np.intp), [np.arange(len(points))] * bool(len(variances))
    while waiting:
        part = waiting.pop()
        if (second := _best_cut(points[part], groups[part], noise)) is not None:
            of_sample[part[second]] = of_sample.max() + 1
            waiting += part[~second], part[second]
    # A sample helped to set the axes, so it lies further out on them than a new one of its kind will.
    shrinkage = 1 - noise / variances
    to_points = axes / (-2 * np.sqrt(variances))
    while of_sample.any():
        centres, directions, offsets = _discriminants(points, of_sample, shrinkage)
        weights = to_points @ directions
        offsets -= means @ weights
        of_sample = (distances @ weights + offsets).argmax(axis=1)
        patients = np.array([len(np.unique(groups[of_sample == cluster])) for cluster in range(len(centres))])
        if patients.min() > 1:
            return Clusters(weights, offsets, centres, of_sample)
        of_sample = (distances @ weights + offsets)[:, np.arange(len(centres)) != patients.argmin()].argmax(axis=1)
        of_sample = np.unique(of_sample, return_inverse=True)[1]
    return None


def _principal_axes(gram: Floats) -> tuple[Floats, Floats, float]:
    """The eigenvalues that stand clear of the rest, largest first; their vectors; and the mean of the rest."""
    size, total = len(gram), float(gram.trace())
    count = min(MOST_AXES, size // 3)
    if total <= 0:
        return np.zeros(0), np.zeros((size, 0)), 0.0
    if size <= LARGEST_DENSE:
        from scipy.linalg import eigh

        values, vectors = eigh(gram, subset_by_index=(size - count, size - 1), check_finite=False)
    else:
        from sklearn.utils.extmath import randomized_svd

        vectors, values, _ = randomized_svd(gram, count, n_iter=7, random_state=0)
    leading = np.argsort(-values, kind="stable")
    values, vectors, others = values[leading], vectors[:, leading], size - 2 - np.arange(count)
    tiny = 1e-9 * total
    mean = np.maximum((total - values.cumsum()) / others, tiny)
    variance = np.maximum((np.vdot(gram, gram) - np.cumsum(values**2)) / others - mean**2, 0)
    # Marchenko and Pastur's upper edge, for noise with the mean and variance of the smaller eigenvalues.
    stands_clear = (values > mean + 2 * np.sqrt(variance) + variance / mean) & (values > 2 * tiny)
    kept = int(np.flatnonzero(stands_clear).max(initial=-1)) + 1
    return values[:kept], _signed(vectors[:, :kept]), float(mean[kept - 1])


def _signed(axes: Floats) -> Floats:
    """Each with its longer tail upward, since an eigenvector's sign is up to rounding."""
    return axes * np.where((axes * axes * axes).sum(axis=0) < 0, -1, 1)


@cache
def _searches(axis_count: int) -> tuple[Floats, Floats]:
    """Axes x searches: which axes each may use, and the one that it starts along, if it does not start at a sample."""
    widths = sorted({min(axis_count, 2**power) for power in range(MOST_AXES.bit_length())})
    starts = [
        np.eye(axis_count, width + STARTS * (width > 1)) * (np.arange(axis_count) < width)[:, None] for width in widths
    ]
    usable = np.arange(axis_count)[:, None] < np.repeat(widths, [part.shape[1] for part in starts])
    return usable.astype(float), np.hstack(starts)


def _best_cut(points: Floats, groups: Ints, noise: float) -> Mask | None:
    """Many searches at once, a column each. Each puts every sample on the side that the other patients give it."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    size, patients = len(points), len(sizes)
    if patients < 2 * FEWEST_PATIENTS:
        return None
    points = points - points.mean(axis=0)
    variances, turns = (part[..., ::-1] for part in np.linalg.eigh(points.T @ points))
    count = min(
        max(2, patients // PATIENTS_PER_AXIS), int(np.count_nonzero(variances > max(noise, 1e-9 * variances[0])))
    )
    if not count:
        return None
    # On whitened axes, the difference of two sides' means is also their least-squares discriminant.
    axes = _signed(points @ turns[:, :count] / np.sqrt(variances[:count]))
    usable, along = _searches(count)
    at_sample = ~along.any(axis=0)
    chosen = np.arange(along.shape[1]) * 7919 % size  # a prime stride spreads them over the samples
    start = axes @ (along + axes[chosen].T * usable * at_sample)
    sides = start > 0.8 * at_sample * start.std(axis=0)
    # A patient's pull on its own samples, taking them to be on one side.
    by_patient = np.zeros((patients, count))
    np.add.at(by_patient, groups, axes)
    leverage = np.minimum((axes * by_patient[groups]) @ usable + (sizes[groups] / size)[:, None], 0.99)
    for step in range(ROUNDS + 1):
        share = np.clip(sides.mean(axis=0), 0.5 / size, 1 - 0.5 / size)
        targets = sides - share
        held_out = (axes @ (axes.T @ targets * usable) - leverage * targets) / (1 - leverage)
        held_out -= held_out.mean(axis=0)
        balance = share * (1 - share)
        gap = np.maximum(np.einsum("ij,ij->j", held_out, targets) / (size * balance), 1e-9)
        spread = np.einsum("ij,ij->j", held_out, held_out) / size + 1e-12
        within = np.maximum(1 - gap**2 * balance / spread, 1e-6)  # as a share of the spread
        if step < ROUNDS:
            sides = held_out > gap * (0.5 - share) + 0.5 * spread * within / gap * np.log(1 / share - 1)
    # A few scattered samples beside a tight crowd are no cluster, so each side's scatter counts alike.
    scatter = np.square(held_out - gap * targets) / np.where(sides, share, 1 - share)
    within = np.maximum(within, scatter.mean(axis=0) / (2 * spread))
    # The log-likelihood of two normal clusters over one, with the cost of saying which side each patient is on.
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    gain = patients * (-np.log(within) / 2 - ENTROPY_COST * entropy)
    gain -= GAIN_PER_AXIS * usable.sum(axis=0)
    on_second = (1 / sizes[groups]) @ sides
    gain[np.minimum(on_second, patients - on_second) < FEWEST_PATIENTS - 1e-9] = 0
    return sides[:, gain.argmax()] if gain.max() > LEAST_GAIN else None


def _discriminants(points: Floats, of_sample: Ints, shrinkage: Floats) -> tuple[Floats, Floats, Floats]:
    """The clusters' centres, and each one's linear discriminant for new samples: a direction and an offset."""
    sizes = np.bincount(of_sample)
    centres = (of_sample == np.arange(len(sizes))[:, None]) @ points / sizes[:, None]
    residuals = points - centres[of_sample]
    scatter = residuals.T @ residuals / len(points)
    scatter += np.eye(len(scatter)) * (RIDGE * scatter.diagonal().mean() + 1e-9 * points.var())
    expected = centres * shrinkage
    directions = np.linalg.solve(scatter, expected.T)
    return centres, directions, -np.vecdot(expected, directions.T) / 2
