"""`train` and `predict`, through the real command."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import CHIARETTI, GOLUB, SAMPLES, make_data, run, table, write_study

pytestmark = pytest.mark.usefixtures("here")

TEST = [SAMPLES / "golub_test.gct", "-l", SAMPLES / "golub_test.cls"]


@pytest.fixture
def frame():
    return pd.read_csv(SAMPLES / "golub_test.csv", index_col=0)


def predict(model, frame, *options, **settings):
    return run("predict", model, "-", *options, input=frame.to_csv(), **settings)


def test_calls_and_summary(golub_model):
    done = run("predict", golub_model, *TEST, "--summary", "summary.json")
    calls, summary = table(done), json.loads(Path("summary.json").read_text())
    assert list(calls)[:8] == [
        "sample",
        "predicted",
        "call",
        "score",
        "confidence",
        "tier",
        "truth",
        "correct",
    ]
    assert ((calls.score > 0) == (calls.predicted == "AML")).all()
    assert calls.correct.sum() >= 11
    assert (((calls.score.abs() >= 1) & (calls.flag == "")) == (calls.tier == "high")).all()
    assert summary["accuracy"] == calls.correct.mean()
    assert summary["tiers"]["high"]["fraction"] == (calls.tier == "high").mean()
    assert "Normalisation: rank" in done.stderr
    assert "95% interval" in done.stderr


def test_a_sample_gets_the_same_row_however_it_comes(golub_model, frame):
    rows = predict(golub_model, frame).stdout.splitlines()
    extra = pd.concat([frame, frame.iloc[:50].rename(lambda gene: f"extra {gene}") + 9]).sample(frac=1, random_state=0)
    assert predict(golub_model, frame.iloc[:, [4]]).stdout.splitlines()[1] == rows[5]
    for changed in (extra, 2**frame, frame.T.rename_axis(None, axis=1)):
        assert predict(golub_model, changed).stdout.splitlines() == rows


def test_absent_genes_are_counted_and_named(golub_model, frame):
    done = predict(golub_model, frame.drop(["M27891_at", "X95735_at"]))
    assert "Matched 3,049 of the model's 3,051 genes" in done.stderr
    assert "'M27891_at', 'X95735_at'" in done.stderr
    assert list(table(done).call) == list(table(predict(golub_model, frame)).call)


def test_thresholds_withhold_calls_but_not_predictions(golub_model):
    calls = table(run("predict", golub_model, TEST[0], "--reject-between", -0.9, 0.1, "--min-confidence", 0.93))
    withheld = calls.score.between(-0.9, 0.1) | (calls.confidence < 0.93)
    assert 0 < withheld.sum() < len(calls)
    assert (calls.call == calls.predicted.where(~withheld, "no-call")).all()


def test_positive_turns_the_sign_and_nothing_else(golub_model):
    run("train", *GOLUB, "--positive", "all", "-o", "model")
    turned, plain = (table(run("predict", model, TEST[0])) for model in ("model", golub_model))
    assert turned.assign(score=-turned.score).equals(plain)


def test_true_classes_go_by_name_and_an_unknown_one_is_an_error(golub_model):
    Path("truth.cls").write_text("12 3 1\n# aml CML all\n" + "all " * 8 + "CML " + "aml " * 3)
    done = run("predict", golub_model, TEST[0], "-l", "truth.cls")
    assert list(table(done).correct) == [True] * 8 + [False] + [True] * 3
    assert "no class 'CML'" in done.stderr


def test_training_samples_and_outliers_are_marked(golub_model, frame):
    frame["seen"] = pd.read_csv(SAMPLES / "golub_train.csv", index_col=0).iloc[:, 0]
    frame["scrambled"] = np.random.default_rng(0).permutation(frame.iloc[:, 0])
    frame["flat"], frame["holes"] = 1.0, frame.iloc[:, 0].where(np.arange(len(frame)) % 3 == 0)
    calls = table(predict(golub_model, frame))
    assert list(calls.flag[12:]) == ["in-training"] + ["outlier"] * 3
    assert (calls.flag[:12] == "").sum() >= 11
    assert set(calls.call[13:]) == {"no-call"}
    assert set(calls.confidence[13:]) == {0.5}


def test_a_panel_predicts_from_its_own_genes(frame):
    run("select", *GOLUB, "--genes", 20, "-o", "panel.tsv")
    assert "whole array" in run("train", *GOLUB, "--gene-list", "panel.tsv", "-o", "whole").stderr
    run("train", *GOLUB, "--gene-list", "panel.tsv", "--normalize", "gene-z", "-o", "panel")
    genes = table(run("inspect", "panel", "--list", "genes")).gene
    assert set(genes) == set(table("panel.tsv").gene)
    assert predict("panel", frame.loc[genes]).stdout == predict("panel", frame).stdout
    assert "look like raw intensities" in predict("panel", 2 ** (frame + 10), code=1).stderr


def test_a_list_selected_on_the_training_samples_does_not_inflate_confidence():
    study, new = (write_study(*make_data(60, 1500, shift=0, seed=seed), f"set{seed}") for seed in (0, 1))
    run("select", *study, "--genes", 30, "-o", "list.tsv")
    run("train", *study, "--gene-list", "list.tsv", "-o", "model")
    assert table(run("predict", "model", new[0])).confidence.mean() < 0.65


def test_repeated_gene_ids_are_matched_safely():
    X, y = make_data(20, 8)
    study = write_study(X, y, genes=["twin", "b", "c", "twin", "e", "f", "g", "h"])
    run("train", *study, "--classifier", "wv", "-o", "model")
    assert table(run("predict", "model", *study)).correct.mean() > 0.9
    reordered = pd.read_csv(study[0], sep="\t", index_col=0).iloc[::-1]
    assert "'twin' is repeated" in predict("model", reordered, code=1).stderr


def test_several_classes_get_a_score_each():
    run("train", *CHIARETTI, "--multiclass", "ap", "-o", "model")
    calls = table(run("predict", "model", SAMPLES / "chiaretti_test.gct", "-l", SAMPLES / "chiaretti_test.cls"))
    scores = calls.filter(like="score_")
    assert list(scores.idxmax(axis=1)) == list("score_" + calls.predicted)
    assert (scores.max(axis=1) == calls.score).all()
    assert calls.correct.mean() > 0.75


def test_two_nearly_equal_samples_with_a_polynomial_kernel_end_promptly():
    study = write_study(np.array([[1, 99999], [2, 99999]]), ["A", "B"])
    run("train", *study, "--kernel", "poly", "--normalize", "none", "-o", "model")
    assert table(run("predict", "model", *study)).correct.all()


@pytest.mark.parametrize("command", ["help", "predict", "select", "normalize"])
def test_light_commands_do_not_import_heavy_libraries(command, golub_model):
    arguments = {
        "help": ["loocv", "--help"],
        "predict": ["predict", golub_model, *TEST],
        "select": ["select", *GOLUB],
        "normalize": ["normalize", GOLUB[0]],
    }
    log = run(*arguments[command], env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines() if line.startswith("import time")}
    assert "click" in imported
    assert not imported & {
        "sklearn",
        "pandas",
        "matplotlib",
        *["numpy"] * (command == "help"),
    }
