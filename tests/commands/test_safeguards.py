"""Default options give no wrong or overconfident answer."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import GOLUB, MICROSVM, make_data, run, table, write_study

pytestmark = pytest.mark.usefixtures("here")

QUICK = ["--classifier", "wv"]


def summary():
    return json.loads(Path("summary.json").read_text())


def test_a_rare_class_is_called_and_beats_chance():
    X = np.random.default_rng(0).normal(size=(100, 1000))
    X[:5, :40] += 1.3
    study = write_study(X, np.repeat(["A", "B"], [5, 95]))
    run("loocv", *study, "--folds", 5, "--permutations", 39, "--summary", "summary.json")
    assert summary()["by_class"]["A"]["sensitivity"] >= 0.6
    assert summary()["p_value"] < 0.06


def test_confidence_falls_with_observed_until_there_is_no_call():
    X, y = make_data(40, 300, shift=2)
    run("train", *write_study(X, y), "--genes", 12, "-o", "model")
    genes = table(run("inspect", "model", "--list", "genes")).sort_values("weight", key=abs).gene
    new = np.tile(make_data(2, 300, shift=3, seed=1)[0][0], (4, 1))
    for row, count in zip(new, (0, 5, 8, 12), strict=True):
        row[[int(gene[1:]) for gene in genes[:count]]] = np.nan
    calls = table(run("predict", "model", write_study(new, y[:4], "new")[0]))
    assert (calls.observed[0], calls.observed[3]) == (1, 0)
    assert calls.observed.is_monotonic_decreasing
    assert calls.confidence[0] > calls.confidence[2] > calls.confidence[3]
    assert list(calls.call) == ["A", "A", "A", "no-call"]


@pytest.mark.parametrize(("options", "is_grouped"), [([], True), (["--groups", "none"], False)])
@pytest.mark.parametrize(("jitter", "column"), [(0.05, "note"), (0.9, "case_id")])
def test_a_patients_samples_share_a_fold_by_default(jitter, column, options, is_grouped):
    (X, y), patients = make_data(20, 300, shift=0), np.arange(40) % 20
    X = X[patients] + np.random.default_rng(1).normal(0, jitter, (40, 300))
    done = run("loocv", *write_study(X, y[patients], **{column: patients}), *QUICK, *options)
    assert (table(done).fold.nunique() == 20) == is_grouped
    assert ("kept together" in done.stderr) == is_grouped


def test_predict_headlines_the_samples_that_were_not_in_training():
    X, y = make_data(50, 300, shift=0)
    run("train", *write_study(X[:30], y[:30]), *QUICK, "-o", "model")
    done = run("predict", "model", *write_study((100 * X + 900).round(-1), y), "--summary", "summary.json")
    assert list(table(done).flag == "in-training") == [True] * 30 + [False] * 20
    assert summary()["samples"] == 20


def test_a_models_genes_are_refused_for_its_own_samples():
    run("train", *GOLUB, *QUICK, "--genes", 10, "-o", "model")
    run("inspect", "model", "--list", "genes", "-o", "genes.tsv")
    assert "selected on 26" in run("loocv", *GOLUB, "--gene-list", "genes.tsv", code=1).stderr


def test_stable_genes_are_refused_for_their_own_samples():
    run("loocv", *GOLUB, *QUICK, "--genes", 10, "--gene-stability", "genes.tsv")
    assert "selected on 26" in run("loocv", *GOLUB, "--gene-list", "genes.tsv", code=1).stderr


def test_a_list_of_unknown_origin_gets_the_figure_for_genes_chosen_in_folds():
    study = write_study(*make_data(40, 2000, shift=0))
    table(run("select", *study, "--genes", 30)).gene.to_csv("list.txt", index=False)
    done = run("loocv", *study, *QUICK, "--gene-list", "list.txt", "--summary", "summary.json")
    assert summary()["accuracy"] > 0.9
    assert summary()["selected_in_folds"]["accuracy"] < 0.7
    assert "chosen within the folds" in done.stderr


def test_a_fingerprint_of_thousands_of_samples_fits_a_spreadsheets_cells():
    X, y = make_data(5000, 40)
    done = run("select", *write_study(X, y), "--genes", 2, "-o", "genes.tsv")
    assert max(map(len, Path("genes.tsv").read_text().split())) <= 32_767
    done = run("loocv", *write_study(X[-20:], y[-20:]), *QUICK, "--gene-list", "genes.tsv", code=1)
    assert "selected on 20" in done.stderr


@pytest.mark.parametrize(("factor", "called"), [(1, True), (1.02, True), (0.2, False), (3, False)])
@pytest.mark.parametrize("samples", [1, 20])
def test_a_panel_gives_no_call_on_another_scale(factor, called, samples):
    from microsvm import SVMClassifier

    X, y = make_data(60)
    model = SVMClassifier(select="s2n", genes=10).fit(X[:40] + 8, y[:40])
    assert np.mean((model.confidence((X[40 : 40 + samples] + 8) * factor) != 0.5) == called) > 0.9


@pytest.mark.parametrize("command", [["select", "--method", "rfe", "--genes", 2], ["permtest", "--method", "rfe"]])
def test_a_solver_that_stops_early_is_reported(command):
    study = write_study(*make_data(30, 3, shift=0))
    assert "cap on iterations" in run(*command, *study, "-C", 1e11, *["--permutations", 2] * (len(command) == 3)).stderr


def test_select_records_no_classifier_that_it_did_not_use():
    run("select", *GOLUB, "--method", "rfe", "--genes", 5, "--summary", "summary.json")
    assert summary()["recipe"]["classifier"] is None


def test_labels_that_share_no_class_with_the_model_stop_the_run(golub_model):
    Path("other.cls").write_text("x y " * 13)
    assert "none of the model's" in run("predict", golub_model, GOLUB[0], "-l", "other.cls", code=1).stderr


@pytest.mark.parametrize("closing", ["- <&-", f"{GOLUB[0]} >&-"])
def test_a_closed_stream_is_named(closing):
    done = subprocess.run(f"{MICROSVM} normalize {closing}", shell=True, capture_output=True, text=True)
    assert (done.returncode, "is closed" in done.stderr) == (1, True)


@pytest.mark.parametrize(("options", "tested"), [([], 12), (["--groups", "none"], 20)])
def test_a_test_set_counts_no_patient_of_the_training_set(options, tested):
    run("compare", *split_by_vial(8), *options, "--summary", "summary.json")
    assert summary()["classifiers"]["wv"]["samples"] == tested


def test_a_test_set_of_training_patients_alone_is_refused():
    assert "all its patients are also in the training set" in run("compare", *split_by_vial(20), code=1).stderr


def split_by_vial(shared_patients):
    first, second = (
        write_study(*make_data(20, seed=side), f"side{side}", patient=[f"K{500 + start + n}" for n in range(20)])
        for side, start in enumerate((0, 20 - shared_patients))
    )
    return [*first, "--test", second[0], "--test-labels", second[2], "--classifiers", "wv"]


@pytest.mark.parametrize(("prefix", "code", "said"), [("s", 1, "with these names"), ("t", 0, "too few of the genes")])
def test_a_matrix_that_was_cut_to_the_chosen_genes_does_not_pass_unchecked(prefix, code, said):
    X, y = make_data(30, 2000, shift=0)
    run("select", *write_study(X, y), "--genes", 20, "-o", "chosen.tsv")
    genes, names = list(table("chosen.tsv").gene), [f"{prefix}{number}" for number in range(30)]
    cut = write_study(X[:, [int(gene[1:]) for gene in genes]], y, "cut", names, genes)
    assert said in run("loocv", *cut, *QUICK, "--gene-list", "chosen.tsv", code=code).stderr


def test_selected_genes_that_a_merge_filled_with_zeros_give_no_call():
    X, y = make_data(60, 600)
    X += np.linspace(9, 6, 600)
    run("train", *write_study(X[:40], y[:40]), "--genes", 6, "-o", "model")
    X[50:, [int(gene[1:]) for gene in table(run("inspect", "model", "--list", "genes")).gene]] = 0
    assert list(table(run("predict", "model", write_study(X[40:], y[40:])[0])).flag) == [""] * 10 + ["outlier"] * 10
