"""Several expression files as one study."""

import os
from collections.abc import Sequence
from typing import Any

from microsvm.engine.study import Study
from microsvm.errors import UsageError
from microsvm.formats.frames import is_path
from microsvm.formats.matrices.expression import read_expression
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.matrices.sample_files import read_sample_files


def read_matrices(paths: Sequence[Any], expected: Expected) -> Study:
    first = read_expression(paths[0], expected)
    if len(paths) == 1:
        return first
    if len(first.samples) == 1 and all(map(is_path, paths)):
        return read_sample_files([os.fspath(path) for path in paths], first, expected)
    raise UsageError("give one matrix, or files of one sample each.")
