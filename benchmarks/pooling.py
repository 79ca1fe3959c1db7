"""Several studies, batches, and what qc flags."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.svm import SVC
from travel import INDEX, balanced, gene_map
from trials import SHARED, STUDIES, cohort, each, frames, heading, mean_of, row, study

import microsvm

TASKS = ("all_lineage", "bladder_stage", "colon_tumor", "breast_er")
COMBAT = (
    "x <- as.matrix(read.delim('x.tsv', row.names = 1)); batch <- readLines('batch.txt');"
    "write.table(sva::ComBat(x, batch), 'y.tsv', sep = '\\t')"
)


def _combat_and_svc(names):
    """As it is usually done: one ComBat over all the studies, without labels, on logged values of the shared genes."""
    parts, truth = {}, []
    for name in names:
        matrix, sheet = cohort(name)
        if maps := gene_map(name):
            symbols = pd.read_csv(maps[0], sep="\t", dtype=str).drop_duplicates("probe").set_index("probe").symbol
            matrix.index = matrix.index.map(symbols)
        matrix = np.log2(matrix.clip(lower=0) + 1) if matrix.max().max() > 100 else matrix
        parts[name], truth = matrix.groupby(level=0).max(), [*truth, *sheet["class"]]
    joined = pd.concat(parts, axis=1, join="inner")
    joined = joined.T.groupby(level=0, sort=False).transform(lambda gene: gene.fillna(gene.mean())).T.dropna()
    batch, truth = joined.columns.get_level_values(0), np.array(truth)
    with tempfile.TemporaryDirectory() as folder:
        joined.set_axis(range(len(batch)), axis=1).to_csv(f"{folder}/x.tsv", sep="\t")
        Path(folder, "batch.txt").write_text("\n".join(batch) + "\n")
        subprocess.run(["Rscript", "-e", COMBAT], cwd=folder, check=True, capture_output=True)
        X = pd.read_csv(f"{folder}/y.tsv", sep="\t").to_numpy().T
    calls = {
        name: SVC(kernel="linear").fit(X[batch != name], truth[batch != name]).predict(X[batch == name])
        for name in names
    }
    return np.mean([balanced(calls[name] == truth[batch == name], truth[batch == name]) for name in names])


def _left_out(task):
    names = [name for name in INDEX.index[INDEX.task == task] if name != "breast_er/west"]
    files = [[SHARED / f"cohorts/{name}{ending}" for name in names] for ending in (".tsv.gz", "_samples.tsv")]
    scores = []
    for transfer in ("sample", "cohort"):
        table = microsvm.loocv(*files, gene_map=gene_map(*names), leave_out="file", transfer=transfer, jobs=1).table
        scores.append(np.mean([balanced(part.call == part.truth, part.truth) for _, part in table.groupby("batch")]))
    return [*scores, _combat_and_svc(names)]


def left_out():
    heading("Each study left out: balanced accuracy", "Task", "--transfer sample", "--transfer cohort", "ComBat + SVC")
    results = each(_left_out, TASKS)
    for name, scores in zip([*TASKS, "Mean"], [*results, np.mean(results, axis=0)], strict=True):
        row(name, *scores)


def batched(seed, shares, signal=0.0, size=20, genes=2000, strength=1.0):
    """`shares` are those of the second class in each batch."""
    rng = np.random.default_rng(seed)
    batch = np.repeat(np.arange(len(shares)), size)
    y = np.concatenate([np.arange(size) < share * size for share in shares])
    X = rng.normal(size=(len(y), genes)) + strength * rng.normal(size=(len(shares), genes))[batch]
    X[y, :40] += signal
    matrix, labels = frames(X, np.where(y, "B", "A"))
    return matrix, pd.DataFrame({"class": labels, "batch": batch})


def _batches(case):
    seed, shares, signal = case
    data = batched(seed, shares, signal)
    plain = microsvm.loocv(*data, jobs=1).summary["balanced_accuracy"]
    chosen = microsvm.loocv(*data, batch="batch", genes=50, jobs=1).summary["balanced_accuracy"]
    adjusted = microsvm.loocv(*data, batch="batch", jobs=1).summary["balanced_accuracy"]
    shuffled = microsvm.loocv(*data, batch="batch", folds=5, permutations=39, jobs=1).summary["p_value"]
    genes = microsvm.permtest(*data, batch="batch", method="t", permutations=1000, jobs=1).table
    return plain, adjusted, chosen, shuffled <= 0.05, (genes.p_value[genes.gene >= "g000040"] < 0.05).mean()


def batches():
    heading(
        "Strong batches",
        "Design",
        "No adjustment",
        "--batch",
        "With 50 genes",
        "Runs with p ≤ 0.05",
        "Null genes with p < 0.05",
    )
    designs = {
        "Noise; the classes go with the batches": ((0.1, 0.3, 0.7, 0.9), 0),
        "Noise; two batches of one class": ((0, 0.5, 0.5, 1), 0),
        "Signal; crossed batches": ((0.5,) * 4, 0.7),
    }
    for name, design in designs.items():
        row(name, *mean_of(_batches, [(seed, *design) for seed in range(40)]))


def _flagged(name):
    matrix, labels = cohort(name) if "/" in name else study(name)
    return microsvm.qc(matrix, labels, jobs=1).table.flag.fillna("")


def _planted(case):
    name, other, seed = case
    (matrix, labels), rng = study(name), np.random.default_rng(seed)
    scrambled, foreign, copy, source, swapped = rng.choice(matrix.columns, 5, replace=False)
    matrix[scrambled] = rng.permutation(matrix[scrambled].to_numpy())
    matrix[foreign] = study(other)[0].iloc[:, seed].to_numpy()
    matrix[copy], labels[copy] = matrix[source] * rng.normal(1, 0.05, len(matrix)), labels[source]
    labels[swapped] = min(set(labels) - {labels[swapped]})
    flags = microsvm.qc(matrix, labels, jobs=1).table.set_index("sample").flag.fillna("")
    return flags[[scrambled, foreign, copy, swapped]] != ""


def flags():
    found = each(_flagged, [*STUDIES, *INDEX.index])
    shares = [np.mean(part != "") for part in found]
    heading("qc on the studies as they are", "Samples", "Flagged", "The most in one study", "Studies over 5%")
    row(
        sum(map(len, found)),
        np.mean(np.concatenate(found) != ""),
        max(shares),
        f"{sum(np.array(shares) > 0.05)} of {len(found)}",
    )
    heading(
        "qc on planted faults: share flagged", "Study", "Scrambled", "Another tissue", "Jittered copy", "Swapped label"
    )
    for name, other in (
        ("golub_train", "pomeroy_outcome"),
        ("golub_bt47", "shipp_outcome"),
        ("shipp_dlbcl_fl", "pomeroy_outcome"),
        ("pomeroy_multiclass", "golub_train"),
    ):
        row(name, *mean_of(_planted, [(name, other, seed) for seed in range(20)]))


PARTS = [left_out, batches, flags]
