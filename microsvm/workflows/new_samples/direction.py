"""Cycles that are taken for expression, or the reverse, would turn every call round."""

import numpy as np

from microsvm.engine.matching import Matching
from microsvm.engine.model import LockedModel
from microsvm.engine.preprocessing.ranks import Rank
from microsvm.engine.study import Study
from microsvm.errors import DataError
from microsvm.formats.matrices.qpcr import LAST_CYCLE, NEVER
from microsvm.remarks import log

MOST_ASSAYS = 400  # on a qPCR plate
# Of the typical sample's ranks with the training profile. A panel on another platform has been seen to reach -0.34.
DOUBTFUL, REVERSED = -0.2, -0.4
FEWEST_TO_BE_SURE = 10  # samples


def check_direction(model: LockedModel, matching: Matching, new: Study, *, is_ct: bool, is_vouched_for: bool) -> None:
    """Raw cycles show by their size. Delta Ct looks like any logarithm, so it takes more to refuse it."""
    usual, some_values = model.predictor.usual_ranks, new.values[:: len(new.values) // 500 + 1]
    cells = some_values[~np.isnan(some_values) & (some_values != NEVER)]
    if usual is None or not len(cells):
        return
    looks_raw = cells.min() > 5 and 15 < np.median(cells) < 40 and cells.max() < 50
    may_be_delta = len(new.genes) <= MOST_ASSAYS and np.abs(cells).max() < LAST_CYCLE and not is_vouched_for
    if not (is_ct or looks_raw or may_be_delta):
        return
    found = matching.ours >= 0
    ranks = np.nan_to_num(Rank().apply(matching.in_our_rows(new.values)[found]))
    usual = usual[found] - usual[found].mean()
    agreement = np.median(usual @ ranks / (np.linalg.norm(usual) * np.linalg.norm(ranks, axis=0) + 1e-300))
    if agreement >= DOUBTFUL:
        return
    against = "its values run against those in training: they are low where those were high."
    if is_ct:
        raise DataError(f"{against} Leave out --ct, unless the model learned from expression and these are cycles.")
    if looks_raw:
        raise DataError(f"{against} If they are qPCR cycles, give --ct.")
    remedy = "If they are delta Ct, give --ct; if they are expression, --transfer sample."
    has_reference = cells.min() <= 0  # as differences from a gene do
    if (agreement < REVERSED or has_reference) and len(new.samples) >= FEWEST_TO_BE_SURE:
        raise DataError(f"{against} {remedy}")
    log.warning("%s: %s %s", new.name, against, remedy)
