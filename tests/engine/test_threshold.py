import numpy as np
import pytest
from helpers import plain_scores

from microsvm import SVMClassifier
from microsvm.engine.svm.threshold import PLACEMENTS, class_offsets


def draw(sizes, seed, genes=1000):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(labels), genes))
    for label in range(1, len(sizes)):
        X[labels == label, 40 * label : 40 * label + 40] += 1.1
    return X, labels


def offsets(scores, labels, weight, groups=None):
    groups = np.arange(len(labels)) if groups is None else groups
    held_out = np.column_stack([-scores, scores])[None]
    return class_offsets(held_out, np.ones((1, len(labels)), dtype=bool), labels, groups, PLACEMENTS[weight])[0]


@pytest.mark.parametrize(("weight", "prior", "share"), [("none", 0.25, 1 - 1.5 / 8), ("balanced", 0, 1 - 1 / 8)])
def test_the_threshold_follows_the_documented_formula(weight, prior, share):
    labels = np.repeat([0, 1], [40, 5])
    scores = np.random.default_rng(0).normal(np.where(labels, -0.3, -0.9), 0.2)
    common, rare = scores[:40], scores[40:]
    variance = (40 * common.var() + 5 * rare.var()) / 43
    threshold = (common.mean() + rare.mean()) / 2 + prior * variance * np.log(8) / (rare.mean() - common.mean())
    np.testing.assert_allclose(offsets(scores, labels, weight), [-share * threshold, share * threshold])


def test_the_threshold_never_moves_against_the_rare_class():
    labels = np.repeat([0, 1], [40, 5])
    assert not offsets(np.where(labels, 1.5, 0.5), labels, "balanced").any()


def test_a_class_of_one_patient_moves_no_threshold():
    labels = np.repeat([0, 1], [40, 3])
    assert not offsets(np.where(labels, -0.5, -1), labels, "balanced", np.minimum(np.arange(43), 40)).any()


def test_nearly_equal_classes_keep_the_svms_own_threshold():
    X, y = draw((24, 18), 0, 100)
    new = draw((5, 5), 1, 100)[0]
    ours = SVMClassifier(normalize="none").fit(X, y).decision_function(new)
    np.testing.assert_allclose(ours, plain_scores(X, y, new)[:, 1], atol=1e-3)


@pytest.mark.parametrize(("sizes", "scheme"), [((60, 6), "ova"), ((40, 30, 6), "ova"), ((40, 30, 6), "ap")])
def test_a_rare_class_is_found_where_the_svms_own_threshold_misses_it(sizes, scheme):
    (X, y), (new, truth) = draw(sizes, 0), draw([100] * len(sizes), 1)
    predicted = SVMClassifier(normalize="none", multiclass=scheme).fit(X, y).predict(new)
    own = plain_scores(X, y, new, scheme).argmax(axis=1)
    assert np.mean(predicted[-100:] == truth[-1]) > np.mean(own[-100:] == truth[-1]) + 0.35
    assert np.mean(predicted[:-100] == truth[:-100]) > 0.8


def test_balanced_moves_the_threshold_further_on_separable_data():
    X, y = draw((60, 12), 0)
    plain, balanced = (SVMClassifier(balanced=flag).fit(X, y).decision_function(X) for flag in (False, True))
    assert (balanced > plain + 0.01).all()
