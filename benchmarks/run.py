"""Time microsvm beside its peers, as whole processes on the same files and cores. Prints Markdown tables.

run.py STUDIES WORK [GROUP[:SIZE] ...]
"""

import importlib.util
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import Files, as_counts, files, variations, with_columns
from measure import peak_megabytes, wall_time

HERE = Path(__file__).parent
STUDIES, WORK = Path(sys.argv[1]), Path(sys.argv[2])
OURS, THEIRS = WORK / "ours.tsv", WORK / "theirs.tsv"
MICROSVM = Path(sys.executable).with_name("microsvm")
SIZES = ("small", "medium", "large")


def microsvm(command: str, data: Files, *options: object) -> list:
    labels = [] if command == "normalize" else ["-l", data.labels]
    return [MICROSVM, command, data.matrix, *labels, "-o", OURS, *options]


def peer(task: str, data: Files, pieces: int = 0, total: int = 0, second: Path | None = None) -> tuple[float, str]:
    """Its time, and a note where that was scaled up from `pieces` of `total`."""
    script = (
        ["Rscript", HERE / "peers.R"]
        if task in ("e1071", "maxT", "limma", "edgeR")
        else [sys.executable, HERE / "peers.py"]
    )
    pieces = min(pieces, total)
    seconds = wall_time(
        [*script, task, data.matrix, second or data.labels, THEIRS, pieces], total / pieces if total else 1
    )
    return seconds, f", scaled from {pieces:,} of {total:,}" * (pieces < total)


def same_calls() -> str:
    ours, theirs = (pd.read_csv(path, sep="\t")["predicted"] for path in (OURS, THEIRS))
    return f"{(ours[: len(theirs)] == theirs).sum():,} of {len(theirs):,} calls"


def row(work: str, data: Files | None, ours: float, name: str, theirs: tuple[float, str], agreement: str) -> None:
    size = f"{data.samples:,} x {data.genes:,}" if data else ""
    cells = (
        work,
        size,
        f"{ours:.2f}",
        name + theirs[1],
        f"{theirs[0]:,.2f}",
        f"{theirs[0] / ours:.1f}x",
        agreement,
    )
    print("|", " | ".join(cells), "|", flush=True)


def loocv(data: Files, size: str) -> None:
    ours = wall_time(microsvm("loocv", data, "--no-rebalance"))
    pieces = {"small": 77, "medium": 20, "large": 2}[size]
    peers = {
        "svc": "SVC",
        "liblinear": "LinearSVC",
        "e1071": "e1071",
        "intelex": "intelex SVC",
        "floor": "the floor",
    }
    for task, name in peers.items():
        if task != "intelex" or importlib.util.find_spec("sklearnex"):
            theirs = peer(task, data, data.samples if task == "floor" else pieces, data.samples)
            row("`loocv`", data, ours, name, theirs, same_calls())


def s2n(data: Files, size: str) -> None:
    ours = wall_time(microsvm("loocv", data, "--no-rebalance", "--select", "s2n", "--genes", 50))
    theirs = peer("kbest", data, 40 if size == "large" else 200, data.samples)
    row("`loocv`, S2N", data, ours, "SelectKBest", theirs, same_calls() + " (other genes)")


def rfe(data: Files, size: str) -> None:
    ours = wall_time(microsvm("loocv", data, "--no-rebalance", "--select", "rfe", "--genes", 50))
    theirs = peer("rfe", data, {"small": 77, "medium": 6, "large": 2}[size], data.samples)
    row("`loocv`, RFE", data, ours, "SVC loop", theirs, same_calls())
    bound = wall_time(microsvm("loocv", data, "--no-rebalance", "--select", "radius-margin", "--genes", 50))
    row("`loocv`, radius-margin", data, bound, "SVC loop for RFE", theirs, "another method")


def permtest(data: Files, size: str) -> None:
    ours = wall_time(microsvm("permtest", data, "--method", "t", "--permutations", 10_000))
    theirs = peer("maxT", data, {"medium": 400, "large": 40}.get(size, 10_000), 10_000)
    first, second = (
        pd.read_csv(path, sep="\t", index_col="gene", usecols=["gene", "score"]).score for path in (OURS, THEIRS)
    )
    row("`permtest`, t", data, ours, "mt.maxT", theirs, f"t within {(first - second).abs().max():.0e}")


def tree(data: Files, size: str) -> None:
    folds = ["--folds", 10, "--repeats", 10, "--save-folds", f"{data.matrix}.folds"]
    ours = wall_time(microsvm("loocv", data, "--classifier", "svmtree", *folds))
    row(
        "SVM tree, 10 x 10 folds",
        data,
        ours,
        "one polynomial SVC",
        peer("poly", data, 100, 100),
        same_calls() + " (another method)",
    )


def shuffles(data: Files, size: str) -> None:
    summary = WORK / "summary.json"
    ours = wall_time(microsvm("loocv", data, "--folds", 10, "--permutations", 1000, "--summary", summary))
    theirs = peer("shuffles", data, 101, 1001)
    scores = json.loads(summary.read_text())["balanced_accuracy"], pd.read_csv(THEIRS)["predicted"][0]
    row(
        "10 folds, 1,000 permutations",
        data,
        ours,
        "permutation_test_score",
        theirs,
        "balanced accuracy {:.2f}, {:.2f}".format(*scores),
    )


def normalize(data: Files, size: str) -> None:
    ours, theirs = wall_time(microsvm("normalize", data)), peer("normalize", data)
    first, second = (pd.read_csv(path, sep="\t", index_col=0, nrows=2000).to_numpy() for path in (OURS, THEIRS))
    row("`normalize`", data, ours, "pandas and SciPy", theirs, f"within {np.abs(first - second).max():.0e}")


def predict(data: Files, size: str) -> None:
    model, pipeline = WORK / "ours.model", WORK / "theirs.joblib"
    ours = wall_time([*microsvm("train", data), "-o", model])
    theirs = peer("train", data)
    THEIRS.replace(pipeline)
    row("`train`, with calibration", data, ours, "SVC, without", theirs, "see `predict`")
    ours = wall_time([MICROSVM, "predict", model, data.matrix, "-o", OURS])
    row("`predict`", data, ours, "saved pipeline", peer("predict", data, second=pipeline), same_calls())
    for options, task in (("--transfer cohort", "predict"), (f"--explain {WORK / 'why.tsv'}", "explain")):
        ours = wall_time([MICROSVM, "predict", model, data.matrix, "-o", OURS, *options.split()])
        row(f"`predict {options.split()[0]}`", data, ours, "saved pipeline", peer(task, data, second=pipeline), "")


FEATURES = [
    ("loocv --sensitivity 0.9", "sensitivity", "nested SVC", 2),
    ("compare --covariates age", "covariates", "nested SVC and logistic", 2),
    ("loocv --classifier pam", "pam", "NearestCentroid, grid search", 2),
    ("loocv --panel 20", "panel", "SelectKBest and LDA", 40),
    ("loocv --batch part", "batch", "centring and SVC", 10),
    ("loocv --leave-out part", "leave_out", "calibrated SVC", 0),
    ("qc", "qc", "PCA and correlations", 0),
    ("select --method t", "limma", "limma", 0),
]


def features(data: Files, size: str) -> None:
    data = with_columns(data)
    for line, task, name, pieces in FEATURES:
        total = 50 if task == "covariates" else data.samples  # its default is 5 x 10 folds
        ours = wall_time(microsvm(line.split()[0], data, "--label-column", "class", *line.split()[1:]))
        row(f"`{line}`", data, ours, name, peer(task, data, pieces, total * bool(pieces)), "")
    ours = wall_time(microsvm("loocv", data, "--label-column", "class", "--classifier", "forest", "--folds", 10))
    row("`loocv --classifier forest --folds 10`", data, ours, "RandomForestClassifier", peer("forest", data, 2, 10), "")
    if size != "small":
        ours = wall_time(microsvm("normalize", counts := as_counts(data), "--normalize", "logcpm"))
        row("`normalize --normalize logcpm`", data, ours, "edgeR", peer("edgeR", counts), "")


def folds(data: Files, size: str) -> None:
    ten = wall_time(microsvm("loocv", data, "--folds", 10))
    row("`loocv`", data, wall_time(microsvm("loocv", data)), "`--folds 10`", (ten, ""), "")


def start(data: Files, size: str) -> None:
    row(
        "`--help`",
        None,
        wall_time([MICROSVM, "--help"]),
        "import click",
        (wall_time([sys.executable, "-c", "import click"]), ""),
        "",
    )


def workers(data: Files, size: str) -> None:
    one, two = (
        wall_time(microsvm("loocv", data, "--folds", 10, "--permutations", 4000, "-j", jobs)) for jobs in (1, 2)
    )
    row("10 folds, 4,000 permutations, `-j 2`", data, two, "`-j 1`", (one, ""), "")


OTHER_WORK = [
    *(
        f"normalize --normalize {steps}"
        for steps in (
            "clip,filter,log2 --floor 1 --min-fold 1.2 --min-delta 1",
            "quantile",
            "sample-z",
            "gene-z",
        )
    ),
    *(f"loocv --normalize {steps}" for steps in ("gene-z", "quantile")),
    *(f"loocv --kernel {kernel}" for kernel in ("poly", "gaussian")),
    *(f"loocv --classifier {name}" for name in ("wv", "knn")),
    "loocv --classifier tree --folds 10",
    "loocv --select s2n --genes cv",
    "loocv -C cv",
    "loocv --permutations 100",
    "loocv --folds 10 --select rfe --genes cv",
    "loocv --folds 10 --select rfe --kernel gaussian",
    "loocv --folds 10 --genes permtest",
    f"loocv --report {WORK / 'report.html'}",
    "select --method rfe",
    "permtest --method rfe --permutations 1000",
]


def alone(data: Files, lines: list[str], note: str = "") -> None:
    """Work with no peer: its time, and its memory beside the allowance of 3 matrices and 400 MB."""
    for line in lines:
        name, *options = line.split()
        command = microsvm(name, data, *options)
        allowance = 3 * 8 * data.samples * data.genes / 1e6 + 400
        shown = line.replace(f"{WORK}/", "")
        cells = (
            f"`{shown}`{note}",
            f"{data.samples:,} x {data.genes:,}",
            f"{wall_time(command):.1f}",
            f"{peak_megabytes(command):,.0f}",
            f"{allowance:,.0f}",
        )
        print("|", " | ".join(cells), "|", flush=True)


def memory(data: Files, size: str) -> None:
    lines = ["loocv --folds 10", "loocv --folds 10 --select s2n", "train", "normalize", "permtest --method t"]
    if size == "small":
        lines = [f"permtest --method t --permutations {count}" for count in (10_000, 100_000)]
    elif size in ("medium", "large"):
        lines += [
            f"loocv --folds 10 {options}"
            for options in ("--select rfe", "--select radius-margin", "--normalize gene-z")
        ]
    alone(data, lines[:1] if size in ("huge", "tall") else lines)


def others(data: Files, size: str) -> None:
    alone(data, ["loocv", *OTHER_WORK])


def inputs(data: Files, size: str) -> None:
    for name, variation in variations(data).items():
        alone(variation, ["loocv"], f", {name}")


RACES = {
    loocv: SIZES,
    s2n: SIZES,
    rfe: SIZES[:2],
    permtest: ("outcome", *SIZES[1:]),
    folds: ("many", "most"),
    features: SIZES[:2],
    tree: ("medium",),
    shuffles: ("small",),
    normalize: SIZES,
    predict: SIZES,
    start: ("small",),
    workers: ("small",),
}
SOLOS = {memory: (*SIZES, "huge", "tall"), others: ("medium",), inputs: ("medium",)}

if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    wanted = sys.argv[3:]
    for groups, header in (
        (RACES, "Work | Samples x genes | microsvm, s | Peer | Peer, s | Ratio | Agreement"),
        (SOLOS, "Work | Samples x genes | Seconds | Peak MB | Allowed MB"),
    ):
        runs = [
            (group, size) for group, sizes in groups.items() for size in sizes if not wanted or group.__name__ in wanted
        ]
        runs += [
            (group, name.split(":")[1]) for group in groups for name in wanted if name.startswith(f"{group.__name__}:")
        ]
        if runs:
            print(f"\n| {header} |\n{'|---' * (header.count('|') + 1)}|")
        for group, size in runs:
            group(files(size, WORK, STUDIES), size)
