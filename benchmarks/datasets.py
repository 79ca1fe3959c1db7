"""The text files that the benchmarks read. Each is a TSV with genes in rows, and a sample sheet."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from microsvm import read_study

SHAPES = {
    "medium": (200, 22_283),
    "many": (2000, 20_000),
    "most": (5000, 20_000),
    "large": (1000, 54_675),
    "huge": (5000, 54_675),
    "tall": (5000, 100),
}

REAL = {"small": ("shipp_dlbcl_fl", 77), "outcome": ("pomeroy_outcome", 60)}


@dataclass(frozen=True)
class Files:
    matrix: Path
    labels: Path
    samples: int
    genes: int


def synthetic(samples: int, genes: int) -> tuple[np.ndarray, list[str]]:
    """Log intensities with 20 shared factors, and 2% of the genes shifted in one class."""
    rng = np.random.default_rng(samples)
    values = rng.normal(0, 0.12, (genes, 20)) @ rng.normal(size=(20, samples))
    values += rng.normal(7, 2, (genes, 1))
    for row in values:
        row += rng.normal(0, 0.6, samples)
    tumour = rng.random(samples) < 0.45
    values[: max(5, genes // 50), tumour] += 0.25
    return values.round(4, out=values), ["tumour" if flag else "normal" for flag in tumour]


def files(name: str, folder: Path, studies: Path) -> Files:
    """Those of `REAL` are public studies; the others are synthetic."""
    samples, genes = SHAPES.get(name) or (REAL[name][1], 7129)
    result = Files(folder / f"{name}.tsv", folder / f"{name}_labels.tsv", samples, genes)
    if not result.labels.exists():
        if name in REAL:
            study = read_study(studies / f"{REAL[name][0]}.gct.gz", studies / f"{REAL[name][0]}.cls")
            values, labels = study.X.T, list(study.y)
        else:
            values, labels = synthetic(samples, genes)
        names = [f"s{number}" for number in range(samples)]
        columns = {"gene": [f"g{number:06}" for number in range(genes)]} | dict(zip(names, values.T, strict=True))
        style = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
        with open(result.matrix, "wb") as file:
            file.write(("\t".join(columns) + "\n").encode())
            pyarrow.csv.write_csv(pyarrow.table(columns), file, style)
        pd.DataFrame({"sample": names, "class": labels}).to_csv(result.labels, sep="\t", index=False)
    return result


def with_columns(data: Files) -> Files:
    """With a made-up age, and four parts that stand for batches."""
    sheet, rng = pd.read_csv(data.labels, sep="\t"), np.random.default_rng(0)
    sheet = sheet.assign(age=rng.integers(20, 80, len(sheet)), part=rng.permutation(len(sheet)) % 4)
    sheet.to_csv(path := Path(f"{data.labels}.columns"), sep="\t", index=False)
    return replace(data, labels=path)


def as_counts(data: Files) -> Files:
    if not (path := Path(f"{data.matrix}.counts")).exists():
        frame = pd.read_csv(data.matrix, sep="\t", index_col=0)
        reads = np.random.default_rng(0).poisson(np.exp(1.3 * (frame - 5)))
        pd.DataFrame(reads, frame.index, frame.columns).to_csv(path, sep="\t")
    return replace(data, matrix=path)


def variations(data: Files) -> dict[str, Files]:
    """The same study in other formats, with missing cells and with more classes."""
    import anndata
    import h5py

    frame, rng = pd.read_csv(data.matrix, sep="\t", index_col=0), np.random.default_rng(0)

    def gct(path: Path) -> None:
        path.write_text(f"#1.2\n{data.genes}\t{data.samples}\n")
        described = pd.concat([pd.Series("na", frame.index, name="Description"), frame], axis=1)
        described.to_csv(path, sep="\t", index_label="Name", mode="a")

    def geo(path: Path) -> None:
        table = frame.to_csv(sep="\t", index_label="ID_REF")
        path.write_text(f"!Series_title\tx\n!series_matrix_table_begin\n{table}!series_matrix_table_end\n")

    def gctx(path: Path) -> None:
        with h5py.File(path, "w") as file:
            file["0/DATA/0/matrix"] = frame.to_numpy().T
            file["0/META/ROW/id"], file["0/META/COL/id"] = list(frame.index), list(frame)

    writers = {
        "study.gct": gct,
        "study.csv.gz": frame.to_csv,
        "genes_in_columns.csv": lambda path: frame.T.to_csv(path, index_label="sample"),
        "decimal_commas.csv": lambda path: frame.to_csv(path, sep=";", decimal=","),
        "series_matrix.txt": geo,
        "study.xlsx": frame.to_excel,
        "study.gctx": gctx,
        "study.h5ad": lambda path: anndata.AnnData(frame.T).write_h5ad(path),
        "1%_missing.csv": frame.mask(rng.random(frame.shape) < 0.01).to_csv,
        "10%_missing.csv": frame.mask(rng.random(frame.shape) < 0.1).to_csv,
    }
    result = {name: replace(data, matrix=Path(f"{data.matrix}.{name}")) for name in writers}
    for name, write in writers.items():
        if not result[name].matrix.exists():
            write(result[name].matrix)
    result["10 classes"] = replace(data, labels=Path(f"{data.labels}.10"))
    sheet = pd.DataFrame({"sample": frame.columns, "class": [f"c{number % 10}" for number in range(data.samples)]})
    sheet.to_csv(result["10 classes"].labels, sep="\t", index=False)
    return result
