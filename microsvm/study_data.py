"""Reading a study in the shape that scikit-learn expects."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from microsvm.engine.arrays import Floats
from microsvm.formats.frames import to_frame
from microsvm.workflows.common.checks import join_copies
from microsvm.workflows.common.inputs import Labels, Matrices
from microsvm.workflows.common.option_groups import StudyOptions
from microsvm.workflows.common.reading import read_samples
from microsvm.workflows.common.running import Run

if TYPE_CHECKING:
    import pandas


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
    annotations: dict[str, list[str]]

    @property
    def sample_table(self) -> pandas.DataFrame:
        """The sample sheet's and the matrix's own columns, as text, indexed by sample."""
        return to_frame({"sample": self.samples} | self.annotations).set_index("sample")


def read_study(expression: Matrices, labels: Labels | None = None, **options: Unpack[StudyOptions]) -> StudyData:
    """Read an expression file of any format that the commands take. The arguments are their input options.

    Where there are labels, samples without one are left out.
    """
    with Run("read_study", StudyOptions, options, expression=expression, labels=labels) as run:
        study = read_samples(expression, labels, run)
        study = study.with_genes(study.genes.standard_order())
        study = join_copies(study, near=str(run["groups"]).lower() != "none") if study.classes else study
    genes, samples, y = study.genes, study.samples, np.array(study.label_names) if study.classes else None
    return StudyData(
        study.values.T,
        y,
        list(genes.ids),
        list(genes.descriptions),
        samples.names,
        samples.patients,
        samples.annotations,
    )
