"""Data frames in and out. pandas is imported only for a caller who uses it."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from microsvm.formats.names import tidy, tidy_all

if TYPE_CHECKING:
    import pandas

FRAME = "the data frame"


def is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def cells_of(items: Any) -> list[str]:
    """As a file would hold them."""
    import pandas

    series = pandas.Series(items, dtype=object)
    if pandas.api.types.infer_dtype(series, skipna=False) == "string":
        return tidy_all(series.tolist())
    return [
        "" if missing else repr(float(item)).removesuffix(".0") if isinstance(item, float) else tidy(str(item))
        for item, missing in zip(series, series.isna(), strict=True)
    ]


def frame_rows(given: Any) -> list[list[str]]:
    """A data frame, a series, a mapping or a list as rows of text under a header. A bare row counter is left out."""
    import pandas

    table = given if isinstance(given, pandas.DataFrame) else pandas.Series(given).to_frame()
    columns = [["" if name == 0 else tidy(str(name)), *cells_of(cells)] for name, cells in table.items()]
    if not isinstance(table.index, pandas.RangeIndex):
        columns.insert(0, [tidy(str(table.index.name or "id")), *cells_of(table.index)])
    return [list(row) for row in zip(*columns, strict=True)]


def row_counter(given: Any) -> list[str]:
    """The index that `frame_rows` leaves out, which still names the samples if those are numbered."""
    import pandas

    return cells_of(given.index) if isinstance(getattr(given, "index", None), pandas.RangeIndex) else []


def to_frame(table: Mapping[str, Any]) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame(dict(table)).infer_objects()
