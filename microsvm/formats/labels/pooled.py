"""What is known about the samples of several matrices, from one sheet for all or from one for each."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from microsvm.engine.study import Genes, Samples, Study
from microsvm.errors import UsageError
from microsvm.formats.labels.notes import LabelFile, SampleNotes
from microsvm.formats.names import FILE_COLUMN, heading_key, one_spelling
from microsvm.wording import count


class PooledNotes:
    """Like `SampleNotes`, for the samples of all the matrices in turn."""

    def __init__(self, matrices: Sequence[Study], files: Sequence[LabelFile]) -> None:
        if len(files) not in (0, 1, len(matrices)):
            raise UsageError(
                f"there are {len(files)} files of labels for {count(len(matrices), 'expression file')}. "
                "Give one -l for all, or one for each in the same order."
            )
        self.table = sample_table(matrices)
        self._files = self.table.samples.annotations[FILE_COLUMN] if len(matrices) > 1 else None
        self._places = list(range(len(self.table.samples)))
        parts = list(matrices)
        if len(files) == 1 < len(matrices):
            parts = [self.table]
            if not isinstance(files[0].content, list):  # a sample that is in two files has one row
                _, first, places = np.unique(self.table.samples.names, return_index=True, return_inverse=True)
                parts, self._places = [self.table.with_samples(first)], places.tolist()
        self._notes = [SampleNotes(part, file) for part, file in zip_longest(parts, files)]
        self._sizes = [len(part.samples) for part in parts]

    @property
    def shows_classes(self) -> bool:
        return all(notes.shows_classes for notes in self._notes)

    def all_columns(self) -> dict[str, list[str]]:
        columns = _stacked([notes.all_columns() for notes in self._notes], self._sizes)
        return {heading: self._spread(cells) for heading, cells in columns.items()} | (
            {FILE_COLUMN: self._files} if self._files else {}
        )

    def column(self, name: str, option: str, kept: Collection[str] = ()) -> list[str]:
        if self._files and heading_key(name) == FILE_COLUMN:
            return self._files
        is_anywhere = any(notes.has(name) for notes in self._notes)
        return self._each(lambda notes: notes.column(name, option, kept) if notes.has(name) or not is_anywhere else [])

    def labels(self, name: str | None, kept: Collection[str]) -> list[str]:
        if self._files and name and heading_key(name) == FILE_COLUMN:
            return self._files
        return self._each(lambda notes: notes.labels(name, kept))

    def _each(self, cells_of: Callable[[SampleNotes], list[str]]) -> list[str]:
        parts = [cells_of(notes) or [""] * size for notes, size in zip(self._notes, self._sizes, strict=True)]
        return self._spread([cell for part in parts for cell in part])

    def _spread(self, cells: list[str]) -> list[str]:
        return one_spelling([cells[place] for place in self._places]) if self._files else cells


def sample_table(matrices: Sequence[Study]) -> Study:
    """All the samples, and no genes."""
    names = [name for matrix in matrices for name in matrix.samples.names]
    notes = _stacked([matrix.samples.annotations for matrix in matrices], [len(matrix.samples) for matrix in matrices])
    origins = tuple(origin for matrix in matrices for origin in matrix.origins)
    return replace(
        matrices[0],
        values=np.empty((0, len(names))),
        genes=Genes.of([]),
        samples=Samples.of(names, notes),
        origins=origins,
    )


def _stacked(tables: Sequence[dict[str, list[str]]], sizes: Sequence[int]) -> dict[str, list[str]]:
    if len(tables) == 1:
        return tables[0]
    keyed = [{heading_key(heading): cells for heading, cells in table.items()} for table in tables]
    headings = {heading_key(heading): heading for table in reversed(tables) for heading in table}
    return {
        heading: [cell for table, size in zip(keyed, sizes, strict=True) for cell in table.get(key, [""] * size)]
        for key, heading in headings.items()
    }
