"""Lay our results beside the papers' figures, as Markdown: tables.py FOLDER"""

import json
import sys
from pathlib import Path
from statistics import mean

FOLDER = Path(sys.argv[1])

# Study: the paper's name for it, its number of tested samples, and (genes, errors) for wv, knn and svm.
TABLE_9_2 = {
    "golub": ("AML vs ALL", 35, (50, 2), (10, 3), (40, 0)),
    "shipp_dlbcl_fl": ("FSC vs DLCL", 77, (30, 6), (200, 3), (250, 4)),
    "golub_bt27": ("B-cell vs T-cell †", 23, (9, 0), (10, 0), (10, 0)),
    "pomeroy_gl_md20": ("GL vs MD †", 41, (3, 1), (5, 0), (100, 1)),
    "shipp_outcome": ("Lymphoma outcome †", 58, (12, 15), (15, 15), (100, 13)),
    "pomeroy_outcome": ("Medullo outcome †", 50, (6, 13), (5, 10), (50, 7)),
}
# Study: the paper's name for it, and its accuracies for KNN, C4.5, SVM and 2-SVMT.
PANG = {
    "shipp_dlbcl_fl": ("Lymphoma (1)", 75.3, 92.2, 84.4, 77.9),
    "golub": ("Leukemia", 82.4, 58.8, 64.7, 78.3),
    "pomeroy_outcome": ("CNS", 58.3, 63.3, 50.0, 72.0),
    "alon_colon": ("Colon", 79.0, 75.8, 71.3, 80.7),
    "vantveer": ("Breast", 63.2, None, 52.6, 73.7),
    "shipp_outcome": ("Lymphoma (2)", 53.5, 58.6, 51.7, 60.3),
    "gordon": ("Lung", 87.9, None, 64.4, 75.0),
}


def result(name, classifier=None):
    summary = json.loads((FOLDER / f"{name}.json").read_text())
    return summary["classifiers"][classifier] if classifier else summary


def show(title, header, rows):
    print(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def percent(share):
    return "-" if share is None else f"{100 * share:.0f}%"


def chapter_errors():
    rows = []
    for study, (title, size, *methods) in TABLE_9_2.items():
        cells = []
        for name, (genes, errors) in zip(("wv", "knn", "svm"), methods, strict=True):
            ours = result(f"9.2/{study}+{name}+{genes}")
            cells.append(f"{ours['errors']} ({errors}), {genes} genes")
        rows.append([title, f"{ours['samples']} ({size})", *cells])
    show("Table 9.2: errors, ours (paper's)", ["Study", "Samples", "Weighted voting", "kNN", "SVM"], rows)
    for study in ("golub", "shipp_dlbcl_fl"):
        counts = sorted(int(path.stem.split("+")[2]) for path in FOLDER.glob(f"9.2/{study}+svm+*.json"))
        errors = [result(f"9.2/{study}+svm+{genes}")["errors"] for genes in counts]
        show(f"{TABLE_9_2[study][0]}: the SVM at other gene counts", ["Genes", *counts], [["Errors", *errors]])


def chapter_multiclass():
    rows = [
        ["Paper, cross-validation †", 144, "78%", "80%", "90%", "20%", "28%"],
        ["Paper, test set †", 54, "78%", "78%", "83%", "22%", "58%"],
    ]
    for scheme, title in (("ova", "one-versus-all"), ("ap", "all-pairs")):
        ours = result(f"9.4/{scheme}")
        tiers = [ours["tiers"][tier][key] for tier in ("high", "low") for key in ("fraction", "accuracy")]
        rows.append([f"Ours, {title}", ours["samples"], *map(percent, [ours["accuracy"], *tiers])])
    header = ["", "Samples", "Accuracy", "High: fraction", "High: accuracy", "Low: fraction", "Low: accuracy"]
    show("Table 9.4: 14 tumour types", header, rows)


def removal():
    counts = sorted(int(path.stem.split("+")[0]) for path in FOLDER.glob("removed/*+linear.json"))
    rows = [
        [kernel, *(result(f"removed/{count}+{kernel}")["errors"] for count in counts)] for kernel in ("linear", "poly")
    ]
    show("AML vs ALL without the best genes: errors in 34", ["Genes removed", *counts], rows)


def pang():
    ours, theirs = [], []
    for study, (_, *accuracies) in PANG.items():
        runs = [("all", "knn"), ("all", "tree"), ("poly", "svm"), ("all", "svmtree"), ("all", "svm")]
        ours.append([100 * result(f"pang/{study}+{run}", name)["accuracy"] for run, name in runs])
        theirs.append([*accuracies, None])
    ours.append([mean(column) for column in zip(*ours, strict=True)])
    theirs.append([None if None in column else mean(column) for column in zip(*theirs, strict=True)])
    rows = [
        [
            title,
            *(f"{our:.1f}" + (f" ({their:.1f})" if their else "") for our, their in zip(*pair, strict=True)),
        ]
        for title, *pair in zip([*(row[0] for row in PANG.values()), "Mean"], ours, theirs, strict=True)
    ]
    header = ["Study", "kNN", "Decision tree", "Polynomial SVM", "SVM tree", "Default SVM"]
    show("Pang's Table 1: % accuracy, ours (paper's)", header, rows)


chapter_errors()
chapter_multiclass()
removal()
pang()
