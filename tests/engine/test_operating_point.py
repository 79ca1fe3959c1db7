import numpy as np
import pytest
from helpers import make_data, recipe_for, study_of
from scipy.stats import norm

from microsvm.engine.training import train_model
from microsvm.engine.trust.operating_point import fewest_positives, threshold_for
from microsvm.runtime.workers import Workers


@pytest.mark.parametrize("positives", [5, 9, 24, 100])
def test_the_threshold_finds_the_wanted_share_of_new_positives_on_average(positives):
    is_positive, rng = np.arange(positives + 50) < positives, np.random.default_rng(0)
    groups = np.arange(len(is_positive))
    thresholds = [
        threshold_for(0.9, rng.normal(size=len(groups)) + is_positive, is_positive, groups) for _ in range(300)
    ]
    assert 0.885 < norm.sf(np.array(thresholds) - 1).mean() < 0.94


def test_classes_that_lie_apart_keep_the_threshold_between_them():
    scores = np.r_[np.linspace(1, 2, 30), np.linspace(-2, -1, 30)]
    assert abs(threshold_for(0.8, scores, scores > 0, np.arange(60))) < 0.2


def test_tied_scores_count_as_positive():
    scores = np.r_[[1.0] * 15, [-1.0] * 25]
    assert threshold_for(0.9, scores, np.arange(40) < 20, np.arange(40)) < -1


def test_nine_positives_are_the_fewest_for_ninety_percent():
    assert [fewest_positives(share) for share in (0.5, 0.9, 0.95)] == [1, 9, 19]


@pytest.mark.parametrize("positive", [0, 1])
def test_a_model_with_selected_genes_reaches_its_sensitivity_on_new_samples(positive):
    found = []
    for seed in range(6):
        X, y = make_data(1060, 100, shift=0.6, seed=seed)
        recipe = recipe_for(X, "none", genes=10, sensitivity=0.9).changed(positive=positive)
        trained = train_model(study_of(X[:60], y[:60]), recipe, Workers())
        new = X[60:][y[60:] == "AB"[positive]]
        found.append(np.mean(trained.model.predictor.predict(new.T[trained.needed]).scores.predicted == positive))
    assert np.mean(found) > 0.86
