"""Uses that are allowed, but likely to mislead."""

import json
from pathlib import Path

import pytest
from helpers import GOLUB, make_data, run, write_study

pytestmark = pytest.mark.usefixtures("here")


def test_warnings_reach_the_summary_and_the_report():
    study = write_study(*make_data(), genes=[f"g{number}" for number in range(60)])
    Path("list.txt").write_text("g1\ng2\ng3\n")
    options = ["--classifier", "wv", "--gene-list", "list.txt", "--summary", "summary.json", "--report", "page.html"]
    run("loocv", *study, *options, "-q")
    [warning] = json.loads(Path("summary.json").read_text())["warnings"]
    page = Path("page.html").read_text()
    assert "optimistic" in warning
    assert warning in page
    assert "fixed beforehand" not in page


def test_a_panel_points_out_a_file_on_another_scale():
    X, y = make_data()
    run("train", *write_study(X + 8, y), "--classifier", "wv", "-o", "model")
    assert "not on the scale" not in run("predict", "model", *write_study(X + 8.2, y)).stderr
    assert "not on the scale" in run("predict", "model", *write_study((X + 8) * 0.3, y)).stderr


def test_a_table_with_insignificant_genes_is_used_whole():
    run("permtest", *GOLUB, "--permutations", 100, "-o", "genes.tsv")
    said = run("train", *GOLUB, "--classifier", "wv", "--gene-list", "genes.tsv", "-o", "model.tsv").stderr
    assert "significant or not" in said
    assert "model.tsv will not be a table" in said


def test_a_comparison_on_few_folds_says_that_it_is_weak():
    said = run("compare", *GOLUB, "--classifiers", "wv,knn", "--folds", 2, "-o", "table.csv").stderr
    assert "With 2 folds in all" in said
    assert "table.csv is tab-separated" in said
