import subprocess
import sys

import numpy as np
import pytest
from helpers import CHIARETTI, GOLUB, SAMPLES, plain_ranks, run, table
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from microsvm import GeneSelector, RankNormalizer, SVMClassifier, SVMTreeClassifier, estimators, read_study


@parametrize_with_checks(
    [
        SVMClassifier(),
        SVMTreeClassifier(max_depth=1),
        RankNormalizer(),
        GeneSelector(genes=2),
        GeneSelector(method="rfe", genes=2),
    ]
)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    # These want the likeliest class to be the predicted one, which a threshold for rare classes rules out.
    if check.func.__name__ in ("check_classifiers_train", "check_decision_proba_consistency"):
        monkeypatch.delattr(estimators._Classifier, "predict_proba")
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (SVMClassifier(select="rfe", genes=30), ["--select", "rfe", "--genes", 30]),
        (SVMTreeClassifier(), ["--classifier", "svmtree"]),
    ],
)
def test_classifiers_give_the_command_lines_numbers(estimator, options, here):
    run("train", *GOLUB, *options, "-o", "model")
    calls = table(run("predict", "model", SAMPLES / "golub_test.gct"))
    training, new = read_study(GOLUB[0], GOLUB[2]), read_study(SAMPLES / "golub_test.csv")
    estimator.fit(training.X, training.y)
    assert list(estimator.predict(new.X)) == list(calls.predicted)
    assert new.y is None
    np.testing.assert_allclose(estimator.decision_function(new.X), calls.score, rtol=1e-5)
    np.testing.assert_allclose(estimator.confidence(new.X), calls.confidence, rtol=1e-5)
    np.testing.assert_allclose(estimator.predict_proba(new.X), calls.filter(like="prob_"), rtol=1e-5)


def test_the_selector_picks_the_command_lines_genes():
    study = read_study(CHIARETTI[0], CHIARETTI[2])
    selector = GeneSelector(method="t", genes=6).fit(study.X, study.y)
    genes = table(run("select", *CHIARETTI, "--method", "t", "--genes", 6))
    assert [study.genes[column] for column in np.concatenate(selector.rankings_)] == list(genes.gene)
    assert set(selector.get_feature_names_out(study.genes)) == set(genes.gene)


def test_a_pipeline_can_be_searched():
    study = read_study(GOLUB[0], GOLUB[2])
    np.testing.assert_allclose(RankNormalizer().fit_transform(study.X), plain_ranks(study.X), atol=1e-12)
    pipeline = make_pipeline(RankNormalizer(), GeneSelector(), SVMClassifier(normalize="none"))
    search = GridSearchCV(pipeline, {"geneselector__genes": [10, 50], "svmclassifier__C": [1, 10]}, cv=3)
    assert search.fit(study.X, study.y).best_score_ > 0.85


def test_importing_the_package_is_light():
    code = "import sys, microsvm; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_coef_gives_the_scores_on_normalised_values():
    study = read_study(GOLUB[0], GOLUB[2])
    model = SVMClassifier(genes=40).fit(study.X[:, ::-1], study.y)
    assert np.ptp(plain_ranks(study.X[:, ::-1]) @ model.coef_[0] - model.decision_function(study.X[:, ::-1])) < 1e-9


def test_read_study_has_the_sample_table():
    assert read_study(CHIARETTI[0], CHIARETTI[2]).sample_table.loc["P01005", "age"] == "53"
