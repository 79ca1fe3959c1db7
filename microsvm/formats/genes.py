"""Matching genes between files by id, with care where an id is repeated."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.registry import stored
from microsvm.errors import DataError, some
from microsvm.formats.matrix import Expression
from microsvm.formats.names import match_names, r_spelling, repeated


@stored
@dataclass(frozen=True)
class GeneNames:
    ids: tuple[str, ...]
    descriptions: tuple[str, ...]
    # For a repeated id, a digest of where the row stood among the others; else empty.
    anchors: tuple[str, ...]

    @classmethod
    def of(cls, expression: Expression) -> "GeneNames":
        ids = expression.genes
        anchors = [""] * len(ids)
        for rows in _repeats(ids).values():
            neighbours = [ids[max(0, row - 1) : row + 2] for row in rows]
            digest = hashlib.sha256(repr(neighbours).encode()).hexdigest()[:12]
            for number, row in enumerate(rows):
                anchors[row] = f"{digest}:{number}"
        return cls(tuple(ids), tuple(expression.descriptions), tuple(anchors))

    def take(self, rows: Ints) -> "GeneNames":
        places = rows.tolist()
        return GeneNames(
            *(tuple([part[row] for row in places]) for part in (self.ids, self.descriptions, self.anchors))
        )

    def standard_order(self) -> Ints:
        keys: Sequence[object] = self.ids
        if any(self.anchors):
            keys = list(zip(self.ids, self.descriptions, strict=True))
        return np.array(sorted(range(len(keys)), key=keys.__getitem__))  # type: ignore[arg-type]

    def find_in(self, offered: "GeneNames") -> Ints:
        """Each gene's row in `offered`, or -1 where it is absent."""
        rows = match_names(self.ids, offered.ids, r_spelling)
        if any(self.anchors) or any(offered.anchors):
            twins = _repeats(offered.ids)
            ours = _repeats(self.ids)
            for place, row in enumerate(rows):
                if row is not None and (self.anchors[place] or offered.anchors[row]):
                    rivals = ours.get(self.ids[place], [place])
                    rows[place] = self._twin(place, rivals, offered, twins.get(offered.ids[row], [row]))
        return np.array([-1 if row is None else row for row in rows])

    def _twin(self, place: int, rivals: list[int], offered: "GeneNames", candidates: list[int]) -> int:
        description = self.descriptions[place]
        alike = [row for row in candidates if description and offered.descriptions[row] == description]
        if len(alike) == 1 and sum(self.descriptions[row] == description for row in rivals) == 1:
            return alike[0]
        for row in candidates:
            if offered.anchors[row] == self.anchors[place]:
                return row
        raise DataError(
            f"the gene id {some([self.ids[place]])} is repeated here or in the training file, and neither the "
            "descriptions nor the order of the rows tell which is which. Keep the rows in the training file's "
            "order, or give each an id of its own in both files."
        )


def _repeats(ids: Sequence[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    if len(set(ids)) < len(ids):
        twice = set(repeated(ids))
        for row, gene in enumerate(ids):
            if gene in twice:
                rows[gene].append(row)
    return rows
