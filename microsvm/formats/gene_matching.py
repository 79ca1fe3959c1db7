"""Matching genes between files by id, with care where an id is repeated."""

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.study import Genes, repeated_rows
from microsvm.errors import DataError
from microsvm.formats.name_matching import GENE_KEYS, match_names
from microsvm.wording import some


def find_genes(wanted: Genes, offered: Genes) -> Ints:
    """Each wanted gene's row among those offered, or -1 where it is absent."""
    rows = match_names(wanted.ids, offered.ids, *GENE_KEYS, strict=False)
    if any(wanted.anchors) or any(offered.anchors):
        ours, theirs = repeated_rows(wanted.ids), repeated_rows(offered.ids)
        for place, row in enumerate(rows):
            if row is not None and (wanted.anchors[place] or offered.anchors[row]):
                rivals = ours.get(wanted.ids[place], [place])
                rows[place] = _twin(wanted, place, rivals, offered, theirs.get(offered.ids[row], [row]))
    return np.array([-1 if row is None else row for row in rows])


def _twin(wanted: Genes, place: int, rivals: list[int], offered: Genes, candidates: list[int]) -> int:
    description = wanted.descriptions[place]
    alike = [row for row in candidates if description and offered.descriptions[row] == description]
    if len(alike) == 1 and sum(wanted.descriptions[row] == description for row in rivals) == 1:
        return alike[0]
    for row in candidates:
        if offered.anchors[row] == wanted.anchors[place]:
            return row
    raise DataError(
        f"the gene id {some([wanted.ids[place]])} is repeated here or in the training file, and neither the "
        "descriptions nor the order of the rows tell which is which. Keep the rows in the training file's "
        "order, or give each an id of its own in both files."
    )
