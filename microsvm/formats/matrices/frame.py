"""A matrix from a data frame."""

from typing import Any

import numpy as np

from microsvm.engine.study import Study
from microsvm.errors import DataError, UsageError
from microsvm.formats.frames import cells_of
from microsvm.formats.matrices.matrix import Expected, matrix_study


def read_frame(frame: Any, expected: Expected) -> Study:
    import pandas

    if not isinstance(frame, pandas.DataFrame):
        raise UsageError(f"the matrix must be a path or a data frame of genes x samples, not {type(frame).__name__}.")
    rows, columns = cells_of(frame.index), cells_of(frame.columns)
    known = expected.samples | expected.genes
    is_turned = (
        not expected.genes_in and known & set(rows[:50]) <= expected.samples - set(columns) and known & set(rows[:50])
    )
    if expected.genes_in == "columns" or is_turned:
        frame, rows, columns = frame.T, columns, rows
    try:
        values = frame.to_numpy(dtype=float, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise DataError(f"it must hold only numbers ({error}). Put the gene ids in its index.") from error
    return matrix_study("data frame", values, rows, columns)
