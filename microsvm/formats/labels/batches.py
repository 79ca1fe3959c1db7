"""Telling from a sample table which columns are batches."""

import re
from collections.abc import Mapping

from microsvm.formats.names import heading_key

_BATCH = (
    r"batch|plate|run|lane|flowcell|site|cent(er|re)|lab(oratory)?|institution|study|cohort|dataset|series|platform"
)
_QUALIFIER = (
    r"(id|no|nr|num|number|name|code|array|seq|sequencing|processing|scan|hyb|extraction|library|rna|clinical|ch1)"
)
_HEADING = re.compile(rf"{_QUALIFIER}*({_BATCH}){_QUALIFIER}*|(scan|run|hyb(ridi[sz]ation)?|processing)date|file")


def is_batch_heading(heading: str) -> bool:
    return bool(_HEADING.fullmatch(heading_key(heading)))


def evident_batches(columns: Mapping[str, list[str]]) -> list[str]:
    """The headings of those that are filled in for most samples, with two or more samples to a batch on average."""
    return [
        heading
        for heading, cells in columns.items()
        if is_batch_heading(heading)
        and cells.count("") < len(cells) / 2
        and 2 <= len(set(cells) - {""}) <= (len(cells) - cells.count("")) / 2
    ]
