import numpy as np
import pytest
from helpers import make_data, recipe_for, study_of, validate
from scipy.optimize import minimize
from scipy.special import expit

from microsvm.engine.confidence import calibrate, held_out_confidence
from microsvm.engine.folds import FoldPlan
from microsvm.engine.multiclass import Scores
from microsvm.engine.parallel import Workers
from microsvm.engine.training import train


def two_class(scores):
    return Scores(np.column_stack([-scores, scores]))


@pytest.mark.parametrize(("shift", "unit"), [(1, 1), (4, 1), (-1, 1), (1, 1e-9)])
def test_slope_maximises_platts_likelihood(shift, unit):
    labels = np.repeat([0, 1], [25, 10])
    scores = np.random.default_rng(0).normal(shift * (2 * labels - 1))
    targets = np.where(labels, 11 / 12, 1 / 27)
    reference = minimize(
        lambda a: np.logaddexp(0, a * scores).sum() - targets @ (a * scores),
        [1],
        bounds=[(0, None)],
        tol=1e-12,
    )
    calibration = calibrate(two_class(scores * unit), labels)
    np.testing.assert_allclose(calibration(np.abs(scores) * unit), expit(reference.x * np.abs(scores)), atol=1e-5)


@pytest.mark.parametrize("shift", [0, 1, 9])
def test_with_more_classes_confidence_rises_from_at_most_a_half(shift):
    labels = np.arange(400) % 4
    scores = Scores(np.random.default_rng(0).normal(size=(400, 4)) + shift * np.eye(4)[labels])
    calibration = calibrate(scores, labels)
    assert calibration.slope >= 0 and calibration(np.zeros(1)) <= 0.5
    assert calibration(scores.lead).mean() == pytest.approx((scores.predicted == labels).mean(), abs=0.02)


def test_a_samples_own_label_has_no_say_in_its_confidence():
    labels = np.arange(20) % 2
    scores, groups = two_class(np.random.default_rng(0).normal(2 * labels - 1)), np.arange(20) // 2
    flipped = np.where(groups == 0, 1 - labels, labels)
    before, after = (held_out_confidence(scores, given, groups) for given in (labels, flipped))
    np.testing.assert_allclose(before[:2], after[:2], atol=1e-6)
    assert not np.allclose(before[2:], after[2:])


def test_the_shortcut_in_loocv_is_no_more_optimistic_than_full_nesting():
    shortcut, nested = [], []
    for seed in range(12):
        X, y = make_data(24, 30, shift=seed % 3 * 0.6, seed=seed)
        study, result, outcome = validate(X, y, FoldPlan(), classifier="wv")
        shortcut += list(outcome.confidence[0])
        for sample in range(24):
            inside = result.folds[0].training(sample)
            model = train(
                study_of(study.values.T[inside], study.labels[inside]),
                recipe_for(X, classifier="wv"),
                Workers(),
            ).model
            nested.append(model.predict(study.values[:, [sample]]).confidence[0])
    assert np.mean(shortcut) <= np.mean(nested) + 0.01
