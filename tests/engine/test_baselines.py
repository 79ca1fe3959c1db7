import numpy as np
import pytest
from helpers import make_data, predictor_of, recipe_for, study_of, training_of
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from microsvm.engine.classifiers.base import Queries, fit_classifier


def calls(X, y, new, **options):
    return predictor_of(study_of(X, y), recipe_for(X, "none", **options)).predict(new.T)


def test_weighted_voting_gives_golubs_prediction_strength():
    (X, y), new = make_data(), make_data(seed=1)[0]
    A, B = X[y == "A"], X[y == "B"]
    s2n = (B.mean(axis=0) - A.mean(axis=0)) / (A.std(axis=0, ddof=1) + B.std(axis=0, ddof=1))
    votes = s2n * (new - (A.mean(axis=0) + B.mean(axis=0)) / 2)
    result = calls(X, y, new, classifier="wv")
    np.testing.assert_allclose(result.score(1), votes.sum(axis=1) / np.abs(votes).sum(axis=1))
    assert set(result.tiers) == {""}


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


@pytest.mark.parametrize(("classes", "shrinkage"), [(2, 0.5), (2, 2), (4, 1)])
def test_pam_calls_as_the_papers_formula_does(classes, shrinkage):
    (X, y), new = make_data(43, 80, classes), make_data(200, 80, classes, seed=1)[0]
    parts = [X[y == name] for name in np.unique(y)]
    spread = np.sqrt(sum(part.var(axis=0) * len(part) for part in parts) / (len(X) - classes))
    spread += np.median(spread)
    distances = []
    for part in parts:
        error = np.sqrt(1 / len(part) - 1 / len(X)) * spread
        score = (part.mean(axis=0) - X.mean(axis=0)) / error
        centroid = X.mean(axis=0) + error * np.sign(score) * np.maximum(np.abs(score) - shrinkage, 0)
        distances.append((((new - centroid) / spread) ** 2).sum(axis=1) - 2 * np.log(len(part)))
    found = calls(X, y, new, classifier="pam", shrinkage=shrinkage)
    np.testing.assert_array_equal(found.scores.predicted, np.argmin(distances, axis=0))


def test_pam_tunes_itself_to_a_few_genes_among_noise():
    (X, y), (new, truth) = make_data(60, 2000), make_data(300, 2000, seed=1)
    model = predictor_of(study_of(X, y), recipe_for(X, "none", classifier="pam"))
    assert np.count_nonzero(model.importance) < 60
    assert np.mean(model.predict(new.T).scores.predicted == (truth == "B")) > 0.9


def test_a_forests_votes_are_near_scikit_learns():
    (X, y), new = make_data(45, 20, 3), make_data(40, 20, 3, seed=1)[0]
    _, training, recipe = training_of(X, y, classifier="forest", trees=400)
    ours = fit_classifier(training, recipe).score(Queries(lambda: new.T, None)).by_class / 2 + 0.5
    assert np.abs(ours - RandomForestClassifier(400, random_state=0).fit(X, y).predict_proba(new)).mean() < 0.03
