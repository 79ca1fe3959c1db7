import numpy as np
import pytest
from helpers import make_data, predictor_of, recipe_for, study_of, validate
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from microsvm.engine.multiclass import Scores
from microsvm.engine.trust.confidence import calibrate, held_out_probabilities
from microsvm.engine.validation.folds import FoldPlan


def two_class(scores):
    return Scores(np.column_stack([-scores, scores]))


@pytest.mark.parametrize(("shift", "unit"), [(1, 1), (4, 1), (-1, 1), (1, 1e-9)])
def test_the_calibration_maximises_its_penalised_likelihood(shift, unit):
    labels = np.repeat([0, 1], [25, 10])
    scores = two_class(np.random.default_rng(0).normal(shift * (2 * labels - 1)))
    targets = np.where(np.eye(2)[labels], 36 / 37, 1 / 37)

    def logits(weights):
        return weights[0] * scores.by_class + np.log([25.5, 10.5]) + weights[1:]

    def loss(weights):
        return 0.15 * weights[1:] @ weights[1:] - (targets * log_softmax(logits(weights), axis=1)).sum()

    best = minimize(loss, [1, 0, 0], bounds=[(0, None), (None, None), (None, None)], tol=1e-13).x
    gain = 2 * (targets * (log_softmax(logits(best), axis=1) - log_softmax(logits(0 * best), axis=1))).sum()
    best *= 1 - (2 / gain) ** 2 if best[0] > 0 and gain > 2 else 0
    scaled = Scores(scores.by_class * unit)
    np.testing.assert_allclose(calibrate(scaled, labels)(scaled), softmax(logits(best), axis=1), atol=1e-5)


@pytest.mark.parametrize("shift", [0, 1, 2])
@pytest.mark.parametrize("sizes", [(700, 200), (500, 250, 100, 50)])
def test_confidence_holds_for_each_predicted_class(sizes, shift):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    scores = Scores(np.random.default_rng(0).normal(shift * np.eye(len(sizes))[labels]))
    confidence = calibrate(scores, labels)(scores)[np.arange(len(labels)), scores.predicted]
    for label in range(len(sizes)):
        called = scores.predicted == label
        # With several classes, some is held back for the chance that a sample is of none.
        assert -(0.06 if len(sizes) == 2 else 0.1) < confidence[called].mean() - np.mean(labels[called] == label) < 0.06


def test_calls_of_a_rare_class_on_noise_claim_no_more_than_their_accuracy():
    gaps = []
    for seed in range(12):
        X = np.random.default_rng(seed).normal(size=(90, 60))
        outcome = validate(X, np.repeat(["A", "B"], [70, 20]), FoldPlan(10))[2]
        gaps += list((outcome.confidence - outcome.correct)[outcome.predicted == 1])
    assert len(gaps) > 100
    assert abs(np.mean(gaps)) < 0.1


def test_a_samples_own_label_has_no_say_in_its_confidence():
    labels = np.arange(20) % 2
    scores, groups = two_class(np.random.default_rng(0).normal(2 * labels - 1)), np.arange(20) // 2
    flipped = np.where(groups == 0, 1 - labels, labels)
    before, after = (held_out_probabilities(scores, given, groups) for given in (labels, flipped))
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
            model = predictor_of(study_of(study.values.T[inside], study.labels[inside]), recipe_for(X, classifier="wv"))
            nested.append(model.predict(study.values[:, [sample]]).confidence[0])
    assert np.mean(shortcut) <= np.mean(nested) + 0.015


def test_a_sample_that_suits_no_class_is_not_sure_of_the_least_bad():
    labels = np.arange(120) % 4
    held_out = np.where(labels[:, None] == np.arange(4), 0.7, -0.9) + np.random.default_rng(0).normal(0, 0.3, (120, 4))
    member, stranger = calibrate(Scores(held_out), labels)(
        Scores(np.array([[0.7, -0.9, -0.9, -0.9], [-0.3, -1.9, -1.9, -1.9]]))
    )
    assert member[0] > 0.95 > 0.9 > stranger[0] > 0.7
    assert stranger.sum() == pytest.approx(1)
