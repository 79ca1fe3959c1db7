"""A matrix from a data frame, which is genes x samples unless the other inputs show otherwise."""

from typing import Any

import numpy as np

from microsvm.engine.study import Study
from microsvm.errors import DataError, UsageError
from microsvm.formats.frames import cells_of
from microsvm.formats.matrices.delimited import check_text_columns, oriented
from microsvm.formats.matrices.layout import Labelled
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.matrices.qpcr import NEVER, well_columns, wells_study
from microsvm.formats.names import heading_key
from microsvm.formats.text.numbers import UNDETERMINED, parse_number
from microsvm.formats.text.sheets import find_heading


def read_frame(frame: Any, expected: Expected) -> Study:
    import pandas

    if not isinstance(frame, pandas.DataFrame):
        raise UsageError(f"the matrix must be a path or a data frame of genes x samples, not {type(frame).__name__}.")
    if frame.columns.nlevels > 1:
        raise DataError("its columns have several levels. Keep the one that names the samples, with droplevel.")
    if frame.index.nlevels > 1:  # the first has the ids, and the others say more about them
        frame = frame.reset_index(list(range(1, frame.index.nlevels))).astype(
            dict.fromkeys(filter(None, frame.index.names[1:]), str)
        )
    headings = cells_of(frame.columns)
    if expected.ct:
        frame = frame.map(lambda cell: _cycle(cell) if isinstance(cell, str) else cell)
        if columns := well_columns(headings):
            places = [f"row {number + 1}" for number in range(len(frame))]
            return wells_study(list(zip(places, *(cells_of(frame.iloc[:, n]) for n in columns), strict=True)))
    frame = frame.infer_objects()
    asked = set(map(heading_key, expected.annotations + expected.annotation_columns + (expected.id_column or "",)))
    is_text = [
        kind.kind not in "fiu" or heading_key(name) in asked for name, kind in zip(headings, frame.dtypes, strict=True)
    ]
    texts = {headings[place]: cells_of(frame.iloc[:, place]) for place in np.flatnonzero(is_text).tolist()}
    corner, names = "gene", cells_of(frame.index)
    if expected.id_column or (isinstance(frame.index, pandas.RangeIndex) and any(is_text[:1])):
        if (place := find_heading(list(texts), expected.id_column or headings[0])) is None:
            raise DataError(f"there is no column '{expected.id_column}' for id_column.")
        names = texts.pop(list(texts)[place])
    numbers = frame.iloc[:, ~np.array(is_text, dtype=bool)] if any(is_text) else frame
    if not numbers.size:
        raise DataError("it has no column of numbers.")
    table = Labelled(
        numbers.to_numpy(dtype=float, na_value=np.nan), corner, names, cells_of(numbers.columns), texts, {}
    )
    check_text_columns(table, expected)
    return oriented(table, "data frame", expected, {})


def _cycle(cell: str) -> float | str:
    """pandas reads a whole column as text if one well is undetermined."""
    number = NEVER if UNDETERMINED.fullmatch(cell.strip()) else parse_number(cell) if "." in cell else None
    return cell if number is None else number
