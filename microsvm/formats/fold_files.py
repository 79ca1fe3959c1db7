"""Folds as a table, to be kept and used again."""

import numpy as np

from microsvm.engine.folds import Folds
from microsvm.errors import DataError, blame, some
from microsvm.formats.dataset import Dataset
from microsvm.formats.names import match_names, repeated, sample_key
from microsvm.formats.sheets import Sheet, read_sheet
from microsvm.formats.sources import display_name


def fold_table(repeats: list[Folds], dataset: Dataset) -> dict[str, list[object]]:
    table: dict[str, list[object]] = {"sample": [], "fold": [], "repeat": [], "unused_in": []}
    for repeat, folds in enumerate(repeats, 1):
        numbers = folds.numbers(dataset.study.input_order)
        unused_in: list[list[int]] = [[] for _ in dataset.samples]
        for fold, samples in enumerate(folds.unused):
            for sample in samples:
                unused_in[sample].append(int(numbers[fold]))
        for sample in dataset.study.input_order:
            row = (
                dataset.samples[sample],
                numbers[folds.fold_of[sample]],
                repeat,
                " ".join(map(str, sorted(unused_in[sample]))),
            )
            for column, cell in zip(table.values(), row, strict=True):
                column.append(cell)
    return table


def read_folds(path: str, dataset: Dataset) -> list[Folds]:
    sheet = read_sheet(path)
    with blame(display_name(path)):
        if twice := repeated(dataset.samples):
            raise DataError(f"folds go by name, and {dataset.source} repeats {some(twice)}. Rename those samples.")
        if sheet.find("sample") is None or sheet.find("fold") is None:
            raise DataError("it needs the columns 'sample' and 'fold', as --save-folds writes them.")
        rows = list(zip(*(_column(sheet, name) for name in ("repeat", "sample", "fold", "unused_in")), strict=True))
        repeats = dict.fromkeys(row[0] for row in rows) or {"": None}
        return [_folds([row[1:] for row in rows if row[0] == repeat], dataset) for repeat in repeats]


def _column(sheet: Sheet, name: str) -> list[str]:
    place = sheet.find(name)
    return [""] * (len(sheet.rows) - 1) if place is None else sheet.column(place)


def _folds(rows: list[tuple[str, ...]], dataset: Dataset) -> Folds:
    names = [row[0] for row in rows]
    if twice := repeated(names):
        raise DataError(f"it gives {some(twice)} more than one fold in a repeat. Keep one row for each.")
    places = match_names(dataset.samples, names, sample_key)
    ours = [("", "", "") if place is None else rows[place] for place in places]
    if absent := [sample for sample, row in zip(dataset.samples, ours, strict=True) if not row[1]]:
        raise DataError(f"it gives no fold for {some(absent)}. Add a row for every sample in each repeat.")
    numbers = {
        name: fold for fold, name in enumerate(sorted({row[1] for row in ours}, key=lambda name: (len(name), name)))
    }
    fold_of = np.array([numbers[row[1]] for row in ours])
    groups = dataset.study.groups
    fold_of_group = np.empty(len(groups), dtype=np.intp)
    fold_of_group[groups] = fold_of
    if len(torn := groups[fold_of_group[groups] != fold_of]):
        together = [dataset.samples[sample] for sample in np.flatnonzero(groups == torn[0])]
        raise DataError(
            f"it splits {some(together)} between folds, but they are one group or copies. Give them one fold."
        )
    unused: list[list[int]] = [[] for _ in numbers]
    for sample, row in enumerate(ours):
        for name in set(row[2].split()) & numbers.keys():
            unused[numbers[name]].append(sample)
    return Folds(fold_of, [np.array(samples, dtype=np.intp) for samples in unused])
