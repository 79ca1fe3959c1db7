"""What the functions take in the place of the command line's files."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

File: TypeAlias = str | os.PathLike[str]
if TYPE_CHECKING:
    from pandas import DataFrame, Series
else:
    DataFrame = Series = Any
Data: TypeAlias = File | DataFrame
Labels: TypeAlias = Data | Series | Sequence[Any]


def several(given: Any) -> list[Any]:
    """A list of files or tables as it is, and anything else, such as a list of labels, as one."""
    first = given[0] if isinstance(given, list | tuple) and given else None
    is_file = isinstance(first, str | os.PathLike) and os.path.exists(first)
    return list(given) if is_file or hasattr(first, "iloc") else [given]
