"""Folds as a table, to be kept and used again."""

from typing import Any

import numpy as np

from microsvm.engine.study import Study
from microsvm.engine.validation.folds import Folds
from microsvm.errors import DataError, blame
from microsvm.formats.name_matching import match_samples
from microsvm.formats.names import repeated
from microsvm.formats.sources import display_name
from microsvm.formats.text.sheets import Sheet, read_sheet
from microsvm.wording import some


def fold_table(repeats: list[Folds], study: Study) -> dict[str, list[object]]:
    table: dict[str, list[object]] = {"sample": [], "fold": [], "repeat": [], "unused_in": []}
    for repeat, folds in enumerate(repeats, 1):
        numbers = folds.numbers(study.input_order)
        unused_in: list[list[int]] = [[] for _ in study.samples.names]
        for fold, samples in enumerate(folds.unused):
            for sample in samples:
                unused_in[sample].append(int(numbers[fold]))
        for sample in study.input_order:
            row = (
                study.samples.names[sample],
                numbers[folds.fold_of[sample]],
                repeat,
                " ".join(map(str, sorted(unused_in[sample]))),
            )
            for column, cell in zip(table.values(), row, strict=True):
                column.append(cell)
    return table


def read_folds(path: Any, study: Study) -> list[Folds]:
    sheet = read_sheet(path)
    with blame(display_name(path)):
        if twice := repeated(study.samples.names):
            raise DataError(f"folds go by name, and {study.name} repeats {some(twice)}. Rename those samples.")
        if sheet.find("sample") is None or sheet.find("fold") is None:
            raise DataError("it needs the columns 'sample' and 'fold', as --save-folds writes them.")
        rows = list(zip(*(_column(sheet, name) for name in ("repeat", "sample", "fold", "unused_in")), strict=True))
        repeats = dict.fromkeys(row[0] for row in rows) or {"": None}
        return [_folds([row[1:] for row in rows if row[0] == repeat], study) for repeat in repeats]


def _column(sheet: Sheet, name: str) -> list[str]:
    place = sheet.find(name)
    return [""] * (len(sheet.rows) - 1) if place is None else sheet.column(place)


def _folds(rows: list[tuple[str, ...]], study: Study) -> Folds:
    names = [row[0] for row in rows]
    if twice := repeated(names):
        raise DataError(f"it gives {some(twice)} more than one fold in a repeat. Keep one row for each.")
    places = match_samples(study.samples.names, names)
    ours = [("", "", "") if place is None else rows[place] for place in places]
    if absent := [sample for sample, row in zip(study.samples.names, ours, strict=True) if not row[1]]:
        raise DataError(f"it gives no fold for {some(absent)}. Add a row for every sample in each repeat.")
    numbers = {
        name: fold for fold, name in enumerate(sorted({row[1] for row in ours}, key=lambda name: (len(name), name)))
    }
    fold_of = np.array([numbers[row[1]] for row in ours])
    groups = study.samples.patients
    fold_of_group = np.empty(len(groups), dtype=np.intp)
    fold_of_group[groups] = fold_of
    if len(torn := groups[fold_of_group[groups] != fold_of]):
        together = [study.samples.names[sample] for sample in np.flatnonzero(groups == torn[0])]
        raise DataError(
            f"it splits {some(together)} between folds, but they are one group or copies. Give them one fold "
            "or, if they are different patients, give --groups none."
        )
    unused: list[list[int]] = [[] for _ in numbers]
    for sample, row in enumerate(ours):
        for name in set(row[2].split()) & numbers.keys():
            unused[numbers[name]].append(sample)
    return Folds(fold_of, [np.array(samples, dtype=np.intp) for samples in unused])
