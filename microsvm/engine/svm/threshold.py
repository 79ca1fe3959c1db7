"""Where to place the threshold between classes of unequal size.

With more genes than samples, an SVM's own threshold lies too near the rarer class, whatever the class weights: new
samples of that class fall short of the margin by more than those of the commoner one do.
"""

from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask


class Placement(NamedTuple):
    # How much of the classes' log odds counts. With 1 the threshold would make the fewest errors; 0 treats them alike.
    prior_share: float
    # The ratio of class sizes from which the threshold is left alone.
    even_from: float

    def moves(self, sizes: Ints) -> bool:
        """For the class sizes of a training set, or of any of several in rows."""
        return bool((sizes.min(axis=-1) < self.even_from * sizes.max(axis=-1)).any())


PLACEMENTS = {"none": Placement(0.25, 2 / 3), "balanced": Placement(0.0, 1.0)}


def class_offsets(held_out: Floats, inside: Mask, labels: Ints, groups: Ints, placement: Placement) -> Floats:
    """What to subtract from each class's score. The offsets sum to 0.

    `held_out` is training sets x samples x classes, and `inside` marks each set's samples. Every pair of classes gets
    a threshold, which moves only in favour of the rarer one; the offsets fit those by least squares.
    """
    class_count = held_out.shape[2]
    members = (labels == np.arange(class_count)[:, None]) * inside[:, None].astype(float)
    sizes = members.sum(axis=2, keepdims=True)
    # From here on, [set, a, b] is about class a's lead over class b.
    leads = np.take_along_axis(held_out, labels[None, :, None], axis=2) - held_out
    mean = members @ leads / sizes
    squares = members @ leads**2 - sizes * mean**2
    other_mean, other_squares, other_sizes = (part.swapaxes(1, 2) for part in (mean, squares, sizes))
    gap = mean + other_mean
    threshold = (mean - other_mean) / 2
    if prior_share := placement.prior_share:
        variance = (squares + other_squares) / np.maximum(sizes + other_sizes - 2, 1)
        threshold += prior_share * variance * np.log(other_sizes / sizes) / np.maximum(gap, 1e-12)
        threshold *= gap > 1e-9
    # Holding a sample out makes its class rarer still, so classes of nearly one size must get nearly no shift.
    threshold = np.minimum(threshold, 0) * np.maximum(1 - sizes / other_sizes / placement.even_from, 0)
    # A class of one patient has no held-out score that says anything.
    first = groups[members.argmax(axis=2)]
    has_two = np.vecdot(members, groups != first[:, :, None]) > 0
    threshold *= has_two[:, :, None] & has_two[:, None]
    return (threshold - threshold.swapaxes(1, 2)).mean(axis=2)
