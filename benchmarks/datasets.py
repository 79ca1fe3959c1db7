"""The text files that the benchmarks read. Each is a TSV with genes in rows, and a sample sheet."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from microsvm import read_study

SHAPES = {"medium": (200, 22_283), "large": (1000, 54_675), "huge": (5000, 54_675), "tall": (5000, 100)}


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
    """`small` is the real study shipp_dlbcl_fl; the others are synthetic."""
    samples, genes = SHAPES.get(name, (77, 7129))
    result = Files(folder / f"{name}.tsv", folder / f"{name}_labels.tsv", samples, genes)
    if not result.labels.exists():
        if name == "small":
            study = read_study(studies / "shipp_dlbcl_fl.gct.gz", studies / "shipp_dlbcl_fl.cls")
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
