"""From calls to a paper, and to one patient."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import CHIARETTI, GOLUB, ROOT, SAMPLES, make_data, run, table, write_study
from sklearn.metrics import auc

pytestmark = pytest.mark.usefixtures("here")


def test_probabilities_sum_to_one_and_hold_the_confidence():
    calls = table(run("loocv", *write_study(*make_data(36, 40, 3, shift=1))))
    assert list(calls)[-3:] == ["prob_A", "prob_B", "prob_C"]
    np.testing.assert_allclose(calls.filter(like="prob_").sum(axis=1), 1, atol=1e-5)
    assert [row[f"prob_{row.predicted}"] for _, row in calls.iterrows()] == list(calls.confidence)


def test_too_few_positives_are_said_to_promise_nothing():
    done = run("train", *write_study(*make_data(14)), "--sensitivity", 0.9, "-o", "m.model")
    assert (
        "Too few positives to promise a sensitivity of 0.9: it takes 10 patients of B, and there are 7" in done.stderr
    )


def test_a_sensitivity_is_not_promised_under_transfer():
    study = write_study(*make_data(40, 220))
    run("train", *study, "--sensitivity", 0.8, "-o", "m.model")
    assert "may find far fewer" in run("predict", "m.model", study[0], "--transfer", "sample").stderr


def test_no_calls_count_against_the_sensitivity():
    options = ["--sensitivity", 0.9, "--min-confidence", 0.7, "--folds", 4]
    done = run("loocv", *write_study(*make_data(40, shift=0.8)), *options)
    found = (table(done).query("truth == 'B'").call == "B").mean()
    assert f"With no-calls counted as missed, the sensitivity is {found:.1%}" in done.stderr


def test_a_sensitivity_needs_two_classes():
    assert "--rename-class" in run("loocv", *write_study(*make_data(classes=3)), "--sensitivity", 0.9, code=1).stderr


def test_a_model_records_the_accuracy_of_ten_folds(golub_model):
    run("loocv", *GOLUB, "--folds", 10, "--summary", "s.json")
    facts = table(run("inspect", golub_model)).set_index("property").value
    assert facts["cross-validated accuracy"].startswith(f"{json.loads(Path('s.json').read_text())['accuracy']:.1%}")


def test_one_sample_gets_a_page_with_its_name_as_text(golub_model):
    header, *rows = (line.split(",")[:2] for line in (SAMPLES / "golub_test.csv").read_text().splitlines())
    Path("one.csv").write_text("".join(f"{gene},{value}\n" for gene, value in [[header[0], "<b>../x"], *rows]))
    run("predict", golub_model, "one.csv", "--report", "r.html", "--figures", "figures")
    page = Path("r.html").read_text()
    assert "<h2>&lt;b&gt;../x</h2>" in page
    assert all(
        words in page for words in ("with confidence", "probability", "The model&#39;s accuracy", "Leading genes")
    )
    assert len(table("figures/leading_genes_of_b_x.tsv")) == 10


def test_every_figure_is_written_with_the_numbers_that_it_shows():
    options = "--classes BCR-ABL,NEG --genes 20 --folds 5 --figures out -o out/calls.tsv --summary s.json"
    run("loocv", *CHIARETTI, "--gene-map", SAMPLES / "chiaretti_map.csv", *options.split())
    for name in table("out/captions.tsv").figure:
        assert {path.suffix for path in Path("out").glob(f"{name}.*")} == {".pdf", ".svg", ".png", ".tsv"}
    roc, calls = table("out/roc_curve.tsv"), table("out/calls.tsv")
    assert auc(1 - roc.specificity, roc.sensitivity) == pytest.approx(
        json.loads(Path("s.json").read_text())["auc_pooled"], abs=1e-5
    )
    worst = calls[~calls.correct].sort_values("confidence")["sample"].iloc[-1]
    assert f">{worst}<" in Path("out/scores.svg").read_text()
    assert "ABL1" in Path("out/marker_genes.svg").read_text()
    assert (
        "selected"
        in run("loocv", *CHIARETTI, "--classes", "BCR-ABL,NEG", "--gene-list", "out/marker_genes.tsv", code=1).stderr
    )


def test_figures_never_overwrite_an_input():
    study = write_study(*make_data(), "marker_genes")
    before = Path("marker_genes.tsv").read_bytes()
    assert "would overwrite the input" in run("select", *study, "--figures", ".", code=2).stderr
    assert Path("marker_genes.tsv").read_bytes() == before


def test_a_failed_run_leaves_no_folder():
    run("select", "absent.tsv", "--figures", "out", code=1)
    assert not Path("out").exists()


def test_the_example_writes_a_results_section():
    subprocess.run(
        [sys.executable, ROOT / "examples/paper/results.py", SAMPLES, "out"], check=True, capture_output=True
    )
    text = " ".join(Path("out/results.md").read_text().split())
    assert "ABL1 (log2 fold change +" in text
    assert "Age and sex alone gave an AUC of 0.8" in text
    assert Path("out/genes/volcano.png").exists()
