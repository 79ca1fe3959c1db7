"""What the parts of evidence.py share: the real studies, made-up ones, and Markdown tables."""

import logging
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import microsvm

SHARED = Path(os.environ.setdefault("MICROSVM_SHARED", sys.argv[1] if len(sys.argv) > 1 else "."))
STUDIES = sorted(path.stem for path in (SHARED / "data").glob("*.cls"))
logging.getLogger("microsvm").setLevel(logging.ERROR)


def frames(X, y):
    """Samples x genes and their classes, as the functions take them."""
    names = [f"s{number}" for number in range(len(X))]
    return pd.DataFrame(X.T, [f"g{number:06}" for number in range(X.shape[1])], names), pd.Series(y, names)


def study(*names):
    """One study, or its training and test sets together."""
    parts = [microsvm.read_study(SHARED / f"data/{name}.gct.gz", SHARED / f"data/{name}.cls") for name in names]
    return frames(np.vstack([part.X for part in parts]), np.concatenate([part.y for part in parts]))


def cohort(name):
    """The matrix and the sample table of TASK/COHORT."""
    matrix = pd.read_csv(SHARED / f"cohorts/{name}.tsv.gz", sep="\t", index_col=0, dtype={"id": str})
    return matrix, pd.read_csv(SHARED / f"cohorts/{name}_samples.tsv", sep="\t", index_col=0, dtype=str).loc[
        list(matrix)
    ]


def noise(sizes, genes, seed, shift=0.0, shifted=0):
    """With `shifted` genes raised in the first class."""
    X = np.random.default_rng(seed).normal(size=(sum(sizes), genes))
    X[: sizes[0], :shifted] += shift
    return frames(X, np.repeat(list("ABCDEFGH")[: len(sizes)], sizes))


def _quietly(function, item):
    logging.getLogger("microsvm").setLevel(logging.ERROR)
    return function(item)


def each(function, items):
    """Each call should use `jobs=1`, since the calls run side by side."""
    return Parallel(n_jobs=-1)(delayed(_quietly)(function, item) for item in items)


def mean_of(function, items):
    return np.nanmean(np.array(each(function, items), dtype=float), axis=0)


def heading(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells):
    texts = ("-" if cell != cell else f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)
