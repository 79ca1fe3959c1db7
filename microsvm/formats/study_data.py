"""Reading a study from Python, in the shape that scikit-learn expects."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microsvm.engine.arrays import Floats
from microsvm.formats.dataset import Labelling, read_samples


@dataclass(frozen=True)
class StudyData:
    X: Floats
    """Samples x genes, with NaN for a missing cell. Genes are in order of id, so two files of one platform line up."""
    y: NDArray[Any] | None
    """Each sample's class, if there were labels."""
    genes: list[str]
    descriptions: list[str]
    samples: list[str]
    groups: NDArray[Any]
    """A number for each sample; those of one patient share it."""


def read_study(
    expression: str | os.PathLike[str],
    labels: str | os.PathLike[str] | None = None,
    *,
    label_column: str | None = None,
    classes: Sequence[str] | str = (),
    groups: str | None = None,
    cls_order: str | None = None,
    genes_in: str | None = None,
) -> StudyData:
    """Read an expression file of any format that the commands take. The arguments are their input options.

    Where there are labels, samples without one are left out.
    """
    labelling = Labelling(
        labels=None if labels is None else os.fspath(labels),
        label_column=label_column,
        classes=tuple(classes.split(",") if isinstance(classes, str) else classes),
        cls_order=cls_order,
        groups=groups,
        genes_in=genes_in,
    )
    read = read_samples(os.fspath(expression), labelling)
    values, genes = read.in_standard_order()
    y = None if read.labels is None else np.array(read.labels)
    return StudyData(values.T, y, list(genes.ids), list(genes.descriptions), read.samples, read.groups)
