"""What the functions take in the place of the command line's files."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

type File = str | os.PathLike[str]
if TYPE_CHECKING:
    from pandas import DataFrame, Series
else:
    DataFrame = Series = Any
type Data = File | DataFrame
type Matrices = Data | Sequence[Data]
type Labels = Data | Series | Sequence[Any]


def several(given: Any) -> list[Any]:
    """The items of a list of files or tables. Anything else, such as a list of labels or of genes, is one."""
    items = given if isinstance(given, list | tuple) else ()
    # The command line gives tuples, whose files need not exist.
    are_paths = all(isinstance(item, str | os.PathLike) for item in items)
    if items and (
        any(isinstance(item, os.PathLike) or hasattr(item, "keys") for item in items)
        or (are_paths and (isinstance(given, Paths) or os.path.isfile(items[0])))
    ):
        return list(items)
    return [given]


class Paths(tuple[str, ...]):
    """Names that are known to be files'."""
