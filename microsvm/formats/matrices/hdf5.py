"""The HDF5 matrices: GCTX and AnnData's h5ad."""

import io
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from microsvm.engine.study import Study
from microsvm.errors import DataError
from microsvm.formats.limits import check_shape
from microsvm.formats.matrices.matrix import matrix_study
from microsvm.formats.names import tidy
from microsvm.runtime.extras import import_extra
from microsvm.runtime.memory import require_memory
from microsvm.runtime.processes import stoppable

HDF5_MAGIC = b"\x89HDF"


def read_hdf5(data: bytes) -> Study:
    h5py = import_extra("h5py", "hdf5", "reading GCTX or h5ad")
    try:
        with stoppable(), h5py.File(io.BytesIO(data)) as file:
            if "0/DATA/0/matrix" in file:
                expression = _read_gctx(file)
            elif "X" in file and "obs" in file:
                expression = _read_h5ad(file, data)
            else:
                raise DataError("it is HDF5, but neither GCTX nor an h5ad with a matrix X. Convert it to one of those.")
    except DataError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"it is a damaged HDF5 file ({error}). Copy or save it again.") from error
    if expression.values.shape != (len(expression.genes), len(expression.samples)):
        raise DataError("its matrix and its lists of genes and samples differ in size. Save it again.")
    return expression


def _check_size(shape: Iterable[int]) -> None:
    samples, genes = map(int, shape)
    check_shape(genes, samples)
    require_memory(16 * genes * samples, f"reading {genes:,} genes x {samples:,} samples")


def _read_gctx(file: Any) -> Study:
    matrix = file["0/DATA/0/matrix"]
    _check_size(matrix.shape)
    rows, columns = (
        {tidy(name): _texts(cells) for name, cells in file[f"0/META/{axis}"].items() if cells.shape == (size,)}
        for axis, size in zip(("ROW", "COL"), matrix.shape[::-1], strict=True)
    )
    genes, samples = rows.pop("id"), columns.pop("id")
    notes = {name: ["" if cell in ("-666", "-666.0") else cell for cell in cells] for name, cells in columns.items()}
    return matrix_study("GCTX", matrix.astype(float)[:].T, genes, samples, rows, notes)


def _read_h5ad(file: Any, data: bytes) -> Study:
    anndata = import_extra("anndata", "hdf5", "reading h5ad")
    shape = file["X"].attrs.get("shape", file["X"].attrs.get("h5sparse_shape"))
    _check_size(file["X"].shape if shape is None else shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about old formats and repeated names, which are read all the same
        # Only the whole file's reader knows the layout from before anndata 0.7, but it also reads every layer.
        if "encoding-type" in file["obs"].attrs:
            matrix, genes, samples = (anndata.io.read_elem(file[part]) for part in ("X", "var", "obs"))
        else:
            whole = anndata.read_h5ad(io.BytesIO(data))
            matrix, genes, samples = whole.X, whole.var, whole.obs
    values = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=float).T
    rows, columns = ({tidy(name): _texts(frame[name]) for name in frame} for frame in (genes, samples))
    return matrix_study("h5ad", values, _texts(genes.index), _texts(samples.index), rows, columns)


def _texts(cells: Any) -> list[str]:
    return [tidy(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)) for cell in np.asarray(cells)]
