"""Save small models in the current format, with their calls. Run it once for each new format version.

Between them they hold every stored type. Models that are already kept are never replaced.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from helpers import make_data, run, write_study  # noqa: E402

from microsvm.formats.models.file import FORMAT_VERSION  # noqa: E402

RECIPES = {
    "linear": "--classes A,B",
    "gaussian": "--kernel gaussian --multiclass ap --normalize quantile --genes 4",
    "svmtree": "--classifier svmtree --normalize clip,filter,log2,gene-z --genes 4",
    "wv": "--classifier wv --normalize log2,sample-z --genes 4",
    "knn": "--classifier knn --normalize log2 --genes 4",
    "tree": "--classifier tree --normalize none --genes 4",
    "panel": "--panel 8",
    "tsp": "--classifier tsp --pairs 3",
    "batch": "--batch plate --genes 6",
    "pam": "--classifier pam --classes A,B --sensitivity 0.8",
    "forest": "--classifier forest --trees 5",
}

folder = HERE / f"v{FORMAT_VERSION}"
folder.mkdir()
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    X, y = make_data(36, 200, 3)
    X = np.exp(X + 5).round()
    X[31, 2] = X[2, 5] = np.nan
    study = write_study(X[:30], y[:30], plate=np.arange(30) % 2)
    if not (HERE / "new.tsv").exists():
        write_study(X[29:], y[29:], "new")
        (HERE / "new.tsv").write_text(Path("new.tsv").read_text())
    for name, options in RECIPES.items():
        run("train", *study, *options.split(), "-o", folder / f"{name}.model")
        run("predict", folder / f"{name}.model", HERE / "new.tsv", "-o", folder / f"{name}.tsv")
