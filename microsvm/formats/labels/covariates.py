"""Clinical variables from a sample table: numbers where a column holds numbers, and else categories."""

import re
from collections.abc import Mapping

import numpy as np

from microsvm.engine.arrays import Floats, Ints, codes_of
from microsvm.errors import DataError
from microsvm.formats.names import one_spelling
from microsvm.formats.text.numbers import parse_number
from microsvm.wording import some

MOST_STAGES = 6  # a column with no more different numbers may mix them with words, as "1, 2, 3a" does


def read_covariates(columns: Mapping[str, list[str]], samples: list[str], labels: Ints) -> dict[str, Floats | Ints]:
    return {heading: _variable(heading, cells, samples, labels) for heading, cells in columns.items()}


def _variable(heading: str, cells: list[str], samples: list[str], labels: Ints) -> Floats | Ints:
    codes, is_known = codes_of(one_spelling(cells)), np.array(cells) != ""
    kinds = len(set(codes[is_known]))
    if (kinds < 2 and is_known.all()) or not kinds:
        raise DataError(f"the column '{heading}' for --covariates is the same for every sample. Leave it out.")
    if kinds == len(set(labels)) == len(set(zip(codes, labels, strict=True))) and is_known.all():
        raise DataError(f"the column '{heading}' for --covariates gives the class itself. Leave it out.")
    commas = [cell for cell in cells if "," in cell]
    if commas and all(re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", cell) for cell in commas):
        raise DataError(
            f"in the column '{heading}' for --covariates, the comma of '{commas[0]}' may mark thousands or decimals. "
            "Write the numbers with no separator, and a point for decimals."
        )
    numbers = [parse_number(cell.replace(",", ".")) for cell in cells]
    words = [place for place, number in enumerate(numbers) if number is None]
    if not words:
        return np.array(numbers, dtype=float)
    if len({number for number in numbers if number is not None and number == number}) > MOST_STAGES:
        raise DataError(
            f"the column '{heading}' for --covariates holds numbers, but '{cells[words[0]]}' for "
            f"{samples[words[0]]}. Give a number there, or leave the cell empty."
        )
    if kinds > max(np.count_nonzero(is_known) / 2, MOST_STAGES):
        raise DataError(
            f"the column '{heading}' for --covariates has {kinds:,} different texts "
            f"({some(sorted(set(cells) - {''}), 3)}), "
            "too many to learn from. Join them into a few categories."
        )
    return codes
