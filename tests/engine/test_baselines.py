import numpy as np
import pytest
from helpers import make_data, predictor_of, recipe_for, study_of
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier


def calls(X, y, new, **options):
    return predictor_of(study_of(X, y), recipe_for(X, "none", **options)).predict(new.T)


def test_weighted_voting_gives_golubs_prediction_strength():
    (X, y), new = make_data(), make_data(seed=1)[0]
    A, B = X[y == "A"], X[y == "B"]
    s2n = (B.mean(axis=0) - A.mean(axis=0)) / (A.std(axis=0, ddof=1) + B.std(axis=0, ddof=1))
    votes = s2n * (new - (A.mean(axis=0) + B.mean(axis=0)) / 2)
    result = calls(X, y, new, classifier="wv")
    np.testing.assert_allclose(result.score(1), votes.sum(axis=1) / np.abs(votes).sum(axis=1))
    assert result.is_high_tier is None


@pytest.mark.parametrize(("k", "classes"), [(1, 2), (5, 2), (1, 4), (7, 4)])
def test_neighbours_equal_scikit_learns_wherever_the_vote_is_not_tied(k, classes):
    (X, y), new = make_data(40, 15, classes), make_data(80, 15, seed=1)[0]
    shares = KNeighborsClassifier(k).fit(X, y).predict_proba(new)
    predicted = calls(X, y, new, classifier="knn", neighbours=k).scores.predicted
    np.testing.assert_array_equal(shares[np.arange(80), predicted], shares.max(axis=1))


def test_decision_tree_equals_scikit_learns():
    (X, y), new = make_data(60, 15, 3), make_data(80, 15, seed=1)[0]
    reference = DecisionTreeClassifier(criterion="entropy", random_state=0).fit(X, np.unique(y, return_inverse=True)[1])
    np.testing.assert_array_equal(calls(X, y, new, classifier="tree").scores.predicted, reference.predict(new))
