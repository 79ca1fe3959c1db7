"""Putting the ranks of several batches on one footing, for a rule that will only meet new batches."""

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.moments import observed_moments
from microsvm.engine.preprocessing.batches import mean_weights

FEWEST_IN_CLASS = 3


def on_one_footing(ranks: Floats, batches: Ints, labels: Ints) -> Floats:
    """Each batch is centred between its classes and scaled alike. A gene that it lacks gets no say from it.

    The mean profile that is put back comes mostly from the batches that have one, which two-colour arrays do not.
    """
    members = [np.flatnonzero(batches == batch) for batch in range(int(batches.max()) + 1)]
    moments = [observed_moments(ranks, own) for own in members]
    means = np.column_stack([part.mean for part in moments])
    result = np.where(np.isnan(ranks), np.nan_to_num(means)[:, batches], ranks)
    centres, is_measured = (
        result @ mean_weights(batches, np.arange(len(labels)), labels, lambda *_: 1),
        ~np.isnan(means),
    )
    spreads = np.array(
        [np.median(part.variance[seen]) ** 0.5 for part, seen in zip(moments, is_measured.T, strict=True)]
    )
    for batch, own in enumerate(members):
        sizes = np.bincount(labels[own], minlength=int(labels.max()) + 1)
        block, gain = result[:, own], 1.0
        if sizes.min() >= FEWEST_IN_CLASS:
            centres[:, batch] = block @ (1 / (len(sizes) * sizes[labels[own]]))
            gain = np.median(spreads[batches]) / spreads[batch] if spreads[batch] else 1
        result[:, own] = (block - centres[:, [batch]]) * is_measured[:, [batch]] * gain
    say = is_measured * (np.nanvar(means, axis=0) + 1e-12)
    result += (np.vecdot(centres, say) / (say.sum(axis=1) + 1e-300))[:, None]
    return result
