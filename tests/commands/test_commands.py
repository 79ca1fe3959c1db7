"""The commands other than `train` and `predict`, through the real executable."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import CHIARETTI, GOLUB, SAMPLES, make_data, plain_ranks, run, table, write_study

from microsvm.cli.main import cli

pytestmark = pytest.mark.usefixtures("here")

# Weighted voting needs no solver, which saves a second's import where the classifier does not matter.
QUICK = ["--classifier", "wv"]


def summary():
    return json.loads(Path("summary.json").read_text())


@pytest.mark.parametrize("name", cli.commands)
def test_help_has_an_example(name):
    assert re.search(rf"Example:\n\s+microsvm {name} ", run(name, "--help").stdout)


def test_version_module_and_completion():
    assert (
        subprocess.check_output([sys.executable, "-m", "microsvm", "--version"], text=True) == run("--version").stdout
    )
    environment = {
        "_MICROSVM_COMPLETE": "bash_complete",
        "COMP_WORDS": "microsvm loocv --ker",
        "COMP_CWORD": "2",
    }
    assert run(env=environment).stdout == "plain,--kernel\n"


def test_normalize_writes_what_pandas_reads():
    X, y = make_data(5, 200)
    X[0, 0] = np.nan
    matrix = write_study(X, y)[0]
    run("normalize", matrix, "-o", "out.gct.gz")
    written = pd.read_csv("out.gct.gz", sep="\t", skiprows=2, index_col=[0, 1])
    np.testing.assert_allclose(written.to_numpy().T, plain_ranks(X), atol=1e-12)
    first = Path("out.gct.gz").read_bytes()
    run("normalize", matrix, "-o", "out.gct.gz")
    assert Path("out.gct.gz").read_bytes() == first


def test_loocv_table_and_its_extra_outputs():
    extras = [
        "--gene-stability",
        "genes.tsv",
        "--sample-stability",
        "samples.tsv",
        "--learning-curve",
        "curve.tsv",
    ]
    design = ["--folds", 4, "--repeats", 2]
    done = run(
        "loocv",
        *GOLUB,
        *QUICK,
        "--genes",
        10,
        *design,
        "--permutations",
        19,
        "--save-folds",
        "folds.tsv",
        "--summary",
        "summary.json",
        *extras,
    )
    calls = table(done)
    assert list(calls)[6:] == ["truth", "correct", "fold", "repeat", "observed", "prob_ALL", "prob_AML"]
    assert len(calls) == 52
    assert set(calls.tier) == {""}
    assert summary()["p_value"] == 0.05
    assert summary()["errors"] == (~calls.correct).sum() == table("samples.tsv").missed.sum()
    assert table("genes.tsv").selected.sum() == 80
    assert table("curve.tsv").samples.iloc[-1] == 104
    assert run("loocv", *GOLUB, *QUICK, "--genes", 10, "--load-folds", "folds.tsv").stdout == done.stdout


def test_saved_leave_one_out_folds_keep_their_rebalancing():
    done = run("loocv", *GOLUB, *QUICK, "--save-folds", "folds.tsv", "-q")
    assert done.stderr == ""
    assert list(table(done).fold) == list(range(1, 27))
    assert run("loocv", *GOLUB, *QUICK, "--load-folds", "folds.tsv").stdout == done.stdout
    assert run("loocv", *GOLUB, *QUICK, "--no-rebalance").stdout != done.stdout


@pytest.mark.parametrize(
    "command",
    [["loocv", "--folds", 3, "--genes", 9, *QUICK], ["permtest", "--permutations", 200]],
    ids=lambda command: command[0],
)
def test_results_depend_on_neither_the_order_of_rows_and_columns_nor_the_names(command):
    X, y = make_data(24, 40)
    X = X.round()  # for ties
    rows, columns = np.random.default_rng(0).permutation(24), np.arange(40)[::-1]
    first = table(run(*command, *write_study(X, y)))
    second = table(run(*command, *write_study(X[rows][:, columns], y[rows], genes=[f"g{n:04}" for n in columns])))
    if "sample" in first:
        first, second = (calls.drop(columns="sample").reset_index(drop=True) for calls in (first.iloc[rows], second))
    assert first.filter(regex="^(?!selected_on)").equals(second.filter(regex="^(?!selected_on)"))


def test_groups_and_copies_stay_in_one_fold():
    X, y = make_data(24)
    X[2] = X[0]
    study = write_study(X, y, patient=np.arange(24) % 12)
    done = run("loocv", *study, *QUICK, "--folds", 4, "--groups", "Patient", "--save-folds", "folds.tsv")
    folds = table(done).fold
    assert list(folds[:12]) == list(folds[12:])
    assert folds[0] == folds[2]
    assert "copies" in done.stderr
    table("folds.tsv").assign(fold=np.arange(24) % 5).to_csv("torn.csv", index=False)
    assert "splits" in run("loocv", *study, *QUICK, "--load-folds", "torn.csv", code=1).stderr


def test_a_gene_list_is_refused_for_the_samples_that_it_was_selected_on():
    X, y = make_data(40, 250)
    genes = table(run("select", *write_study(np.exp(X[:20]), y[:20]), "--genes", 10))
    assert list(genes) == ["rank", "gene", "description", "score", "class", "selected_on", "mean_A", "mean_B", "log2fc"]
    assert (genes["class"] == np.where(genes.score > 0, "B", "A")).all()
    genes.to_csv("list.tsv", sep="\t", index=False)
    genes[1:].to_csv("headless.tsv", sep="\t", index=False)

    def loocv(rows, columns=slice(None), listed="list.tsv", code=1, names=None):
        study = write_study(X[rows, columns], y[rows], samples=names)
        return run("loocv", *study, *QUICK, "--gene-list", listed, code=code).stderr

    renamed = [f"other{number}" for number in range(21)]
    assert re.search("selected on 1 of the samples.*'other0'.*--select s2n", loocv(slice(19, 40), names=renamed))
    assert "top row is gone" in loocv(slice(20), listed="headless.tsv")
    assert "selected on 20" in loocv(slice(20), slice(1 + int(genes.gene.max()[1:])))
    X[:20] = (X[:20] * np.arange(1, 251)).round(1)  # as after another normalisation
    assert "selected on 20" in loocv(slice(20))
    assert "top row is gone" in loocv(slice(20, 40), listed="headless.tsv")
    assert "10 listed genes" in loocv(slice(20, 40), code=0)


def test_a_test_set_does_not_count_samples_that_took_part_in_training():
    X, y = make_data(40, 250)
    training = write_study(X[:20], y[:20], "training", patient=range(20))
    test = write_study(X[15:], y[15:], "test", samples=[f"t{number}" for number in range(25)], patient=range(15, 40))
    compare = ["compare", *training, "--classifiers", "wv,knn", "--test", test[0], "--test-labels", test[2]]
    run(*compare, "--summary", "summary.json")
    assert summary()["classifiers"]["wv"]["samples"] == 20
    assert "5 groups" in run(*compare, "--groups", "patient", code=1).stderr
    run("select", *write_study(X[:30], y[:30]), "--genes", 10, "-o", "list.tsv")
    run("train", *training, *QUICK, "--gene-list", "list.tsv", "-o", "model")
    assert list(table(run("predict", "model", *test)).flag == "in-training") == [True] * 15 + [False] * 10


def test_permtest_columns_blocks_and_positive():
    study = write_study(*make_data(12, 30, shift=4), pair=np.arange(12) // 2)
    done = run(
        "permtest",
        *study,
        "--method",
        "t",
        "--blocks",
        "pair",
        "--positive",
        "A",
        "--summary",
        "summary.json",
    )
    genes = table(done)
    assert " ".join(list(genes)[5:13]) == "perm_1 perm_5 perm_50 above_curve p_value fdr maxt significant"
    assert summary()["permutations"] == 64
    assert genes.p_value.min() == 2 / 64
    assert "all 64 labellings" in done.stderr
    assert (genes["class"] == np.where(genes.score > 0, "A", "B")).all()
    assert (genes.score * genes.perm_1 > 0)[:6].all()
    assert "each block holds one class" in run("permtest", *study, "--blocks", "class", code=1).stderr


def test_genes_permtest_takes_the_crossing_point_or_says_that_none_passes():
    options = ["--genes", "permtest", "--gene-permutations", 500]
    done = run("select", *GOLUB, *options)
    tested = table(run("permtest", *GOLUB, "--permutations", 500))
    assert list(table(done).gene) == list(tested.gene[tested.above_curve])
    assert "Significant at FDR 5%" in done.stderr
    X = np.tile(make_data(10)[0], (2, 1)) + make_data(20, seed=1)[0] * 1e-3
    study = [*write_study(X, np.repeat(["A", "B"], 10)), "--groups", "none"]
    done = run("select", *study, *options)
    assert table(done).empty
    assert "No gene passes" in done.stderr
    assert "No gene passes" in run("train", *study, *QUICK, *options, "-o", "model").stderr


def test_svmtree_draws_lists_and_saves():
    done = run("svmtree", *CHIARETTI, "-o", "model", "--summary", "summary.json")
    leaves, calls = table(done), table(run("predict", "model", CHIARETTI[0]))
    assert "root partition: ALL1-AF4 7, BCR-ABL 25, NEG 28, T-cell 22" in done.stderr
    assert "└─ root/2" in done.stderr
    assert list(calls.path) == list(leaves.leaf)
    assert all(row.leaf in row.leaves.split(",") for row in leaves.itertuples())
    assert set(leaves.leaf) == {node["name"] for node in summary()["nodes"] if node["kind"] != "partition"}


def test_compare_uses_the_folds_of_loocv_or_a_test_set():
    design = ["--folds", 5, "--repeats", 2]
    done = run("compare", *CHIARETTI, "--classifiers", "svm,knn,wv", *design)
    rows = table(done).set_index("classifier")
    assert list(rows)[:3] == ["errors", "accuracy", "balanced_accuracy"]
    assert "corrected resampled t-test" in done.stderr
    assert rows.errors["wv"] == (~table(run("loocv", *CHIARETTI, *QUICK, *design)).correct).sum()
    assert rows.verdict[rows.accuracy.idxmax()] == "best"
    done = run(
        "compare",
        *GOLUB,
        "--test",
        SAMPLES / "golub_test.csv",
        "--test-labels",
        SAMPLES / "golub_samples.csv",
    )
    assert list(table(done).classifier) == ["svm", "svmtree", "wv", "knn", "tree"]
    assert "McNemar" in done.stderr


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("golub_train.gct", {"kind": "expression", "genes": "3051", "samples": "26"}),
        ("chiaretti_test.csv", {"kind": "expression", "samples": "40"}),
        ("golub_test.cls", {"kind": "labels", "classes": "ALL (9), AML (3)"}),
        ("chiaretti_samples.csv", {"kind": "labels", "column: lineage": "B (89), T (33)"}),
        (None, {"kind": "model", "needs whole array": "true", "holds sample profiles": "false"}),
    ],
)
def test_inspect(name, facts, golub_model):
    assert dict(table(run("inspect", SAMPLES / name if name else golub_model)).to_numpy()).items() >= facts.items()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["loocv", GOLUB[0]], 2, "need classes"),
        (["loocv", *GOLUB, "--genes", "many"], 2, "--genes cannot be 'many'"),
        (["loocv", *GOLUB, "-C", "nan"], 2, "-C cannot be"),
        (["loocv", *GOLUB, "--normalize", "log"], 2, "choose from none, rank"),
        (["loocv", *GOLUB, "--min-confidence", 90], 2, "number from 0 to 1"),
        (["loocv", *GOLUB, "--reject-between", 1, -1], 2, "lower score first"),
        (["loocv", *GOLUB, "--plot", "figure.jpg"], 2, ".png, .svg or .pdf"),
        (["loocv", "-", "-l", "-"], 2, "only one input"),
        (["compare", *GOLUB, "--classifiers", "svm,boost"], 2, "'boost'"),
        (["select", "absent.gct", *GOLUB[1:]], 1, "absent.gct: cannot be read"),
        (["select", *GOLUB, "--classes", "ALL"], 1, "only one class"),
        (["select", *GOLUB, "--positive", "CML"], 1, "the classes are 'ALL', 'AML'"),
        (["select", *CHIARETTI, "--groups", "age"], 1, "is empty for"),
        (["select", GOLUB[2], "-l", GOLUB[0]], 1, "order of the arguments"),
        (["predict", GOLUB[0], GOLUB[0]], 1, "not a microsvm model"),
        (["normalize", CHIARETTI[0], "--normalize", "clip,filter"], 1, "look like a log scale"),
        (["normalize", GOLUB[0], "--normalize", "log2"], 1, "sample 'G01'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_are_short_and_have_the_documented_code(arguments, code, message):
    done = run(*arguments, code=code)
    assert message in done.stderr
    assert done.stdout == ""


def test_awkward_studies_are_handled_and_said():
    X, y = make_data(9, 25)
    X[0], X[1, 5:], y[8] = 3, np.nan, "C"
    X[:, 0] = np.unique(y, return_inverse=True)[1] * -1 + 3
    done = run("loocv", *write_study(X, y), "--genes", 99, "--folds", 50, "--degree", 3)
    for words in (
        "same value in 's0'",
        "missing for 's1'",
        "20 missing cells",
        "one sample has the class 'C'",
        "only 25 genes",
        "only 9 samples",
        "--degree has no effect",
    ):
        assert words in done.stderr
    assert np.isfinite(table(done).confidence).all()
    assert not table(done).correct[8]
