"""`svmtree` on three planted subgroups of one class, beside another class with one sample wrongly labelled."""

import json

import numpy as np
import pytest
from helpers import run, table, write_study

SUBGROUP = np.arange(72) % 4
MISLABELLED = 5


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subgroups")
    X = np.random.default_rng(0).normal(size=(72, 300)) + 2.5 * (np.arange(300) // 20 == SUBGROUP[:, None])
    labels = np.where((SUBGROUP == 3) | (np.arange(72) == MISLABELLED), "normal", "tumour")
    study = write_study(X, labels, folder / "study")
    done = run("svmtree", *study, "--markers", "markers.tsv", "--summary", "summary.json", "-j", 1, cwd=folder)
    return folder, study, done


def test_new_columns_follow_the_first_four(grown):
    assert " ".join(table(grown[2])) == "sample class leaf leaves stability verdict stays missed alone"


def test_planted_subgroups_are_the_end_nodes(grown):
    leaves = table(grown[2]).leaf
    assert len(set(zip(leaves, SUBGROUP, strict=True))) == leaves.nunique() == 4


def test_planted_subgroups_are_stable(grown):
    assert set(table(grown[2]).verdict) == {"stable"}
    assert grown[2].stderr.count("(stable ") == 4


def test_each_node_is_marked_by_its_planted_genes(grown):
    markers, subgroup_of = table(grown[0] / "markers.tsv"), dict(zip(table(grown[2]).leaf, SUBGROUP, strict=True))
    assert len(markers) == 40
    assert list(markers.gene.str[1:].astype(int) // 20) == list(markers.leaf.map(subgroup_of))


def test_the_summary_has_the_same_markers(grown):
    nodes = json.loads((grown[0] / "summary.json").read_text())["nodes"]
    genes = [marker["gene"] for node in nodes for marker in node.get("markers", [])]
    assert genes == list(table(grown[0] / "markers.tsv").gene)


def test_a_mislabelled_sample_is_pointed_out(grown):
    lone = table(grown[2]).query("alone != ''")
    assert lone[["sample", "alone", "missed"]].to_numpy().tolist() == [[f"s{MISLABELLED}", "odd-class", 1]]
    assert f"s{MISLABELLED} " in grown[2].stderr.partition("Nearly alone")[2]


def test_marker_genes_cannot_be_tested_on_the_samples_that_chose_them(grown):
    folder, study, _ = grown
    assert "were selected on 72" in run("loocv", *study, "--gene-list", folder / "markers.tsv", code=1).stderr
