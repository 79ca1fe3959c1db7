from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import CHIARETTI, GOLUB, plain_ranks, run, table, write_study
from sklearn.decomposition import PCA

import microsvm

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def golub():
    return microsvm.read_study(GOLUB[0], GOLUB[2])


def test_a_sound_study_has_few_flags_and_the_usual_components(golub):
    rows = table(run("qc", *GOLUB))
    expected = PCA(2, svd_solver="full").fit_transform(plain_ranks(golub.X))
    assert list(rows["sample"]) == golub.samples
    assert np.abs(rows[["pc1", "pc2"]].to_numpy()) == pytest.approx(np.abs(expected), rel=1e-3, abs=1e-3)
    assert list(rows.brightness) == pytest.approx(list(np.median(golub.X, axis=1)), rel=1e-4)
    assert np.mean(table(run("qc", *CHIARETTI)).flag != "") <= 0.05


def test_planted_faults_are_flagged_and_training_mentions_the_failed_array(golub):
    X, y, rng = golub.X.copy(), golub.y.copy(), np.random.default_rng(0)
    X[0] = rng.permutation(X[0])
    X[1, np.argsort(X.mean(axis=0))[:1000:25]] = X.max()
    X[2], y[2] = X[3] + rng.normal(0, 0.05 * X.std(), X.shape[1]), y[3]
    y[-1] = "ALL" if y[-1] == "AML" else "AML"
    study = write_study(X, y, batch=np.arange(len(y)) % 2, age=rng.normal(50, 9, len(y)))
    rows = table(run("qc", *study, "--color-by", "AGE", "--report", "qc.html"))
    assert list(rows.flag.iloc[[0, 1, 2, 3, -1]]) == ["failed", "outlier", "near-copy", "near-copy", "wrong-label"]
    assert rows.nearest[2] == "s3"
    for title in ("Components by class", "Components by age", "Sample correlation", "Class by batch"):
        assert title in Path("qc.html").read_text()
    assert "may have failed: 's0'" in run("train", *study, "-o", "m").stderr


def test_counts_have_a_depth_and_need_no_labels():
    counts = np.random.default_rng(0).poisson(np.random.default_rng(1).lognormal(1, 2.5, 500), (8, 500))
    rows = table(run("qc", write_study(counts, ["x"] * 8)[0], "--plot", "pca.png"))
    assert list(rows.depth) == list(counts.sum(axis=1))
    assert list(rows.zeros) == pytest.approx(list((counts == 0).mean(axis=1)))


def test_the_column_that_goes_with_a_component_is_found():
    X, plate = np.random.default_rng(0).normal(size=(30, 300)), np.arange(30) % 3
    X[plate == 0, :60] += 2
    matrix = pd.DataFrame(X.T).rename(index="g{}".format, columns="s{}".format)
    found = microsvm.qc(matrix, pd.DataFrame({"day": plate, "sex": np.arange(30) % 2}, matrix.columns)).summary[
        "associations"
    ]
    assert found["day"]["explained"][0] > 0.9 > 0.2 > found["sex"]["explained"][0]
