import numpy as np
import pytest
from helpers import make_data, training_of
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

from microsvm import SVMClassifier, SVMTreeClassifier
from microsvm.engine.classifiers import svmtree
from microsvm.engine.classifiers.ecm import ecm

points = arrays(
    float,
    st.tuples(st.integers(1, 30), st.integers(1, 4)),
    elements=st.integers(-50, 50).map(lambda n: n / 7),
)


def grow(X, y, **options):
    _, training, recipe = training_of(X, y, classifier="svmtree", **options)
    return svmtree.fit(training, recipe)


@given(points, st.floats(0.05, 12))
def test_ecm_invariants(X, threshold):
    clusters = ecm(cdist(X, X, "sqeuclidean"), threshold)
    gaps = cdist(clusters.centres @ X, X)
    assert (clusters.radii <= threshold).all()
    assert (gaps[clusters.taken_by, np.arange(len(X))] <= clusters.radii[clusters.taken_by] + 1e-6).all()
    assert (clusters.centres >= 0).all()
    assert np.allclose(clusters.centres.sum(axis=1), 1)


def test_ecm_equals_a_plain_loop_on_coordinates():
    X, threshold = make_data(80, 3)[0], 1.1
    centres, radii = [X[0]], [0.0]
    for sample in X[1:]:
        gaps = np.linalg.norm(np.array(centres) - sample, axis=1)
        best = np.argmin(gaps + radii)
        if (gaps <= radii).any():
            continue
        if gaps[best] + radii[best] > 2 * threshold:
            centres, radii = [*centres, sample], [*radii, 0.0]
        else:
            radii[best] = (gaps[best] + radii[best]) / 2
            centres[best] = sample + (centres[best] - sample) * radii[best] / gaps[best]
    clusters = ecm(cdist(X, X, "sqeuclidean"), threshold)
    np.testing.assert_allclose(clusters.centres @ X, centres, atol=1e-9)
    np.testing.assert_allclose(clusters.radii, radii)


def test_linear_nodes_learn_a_checkerboard_that_one_svm_cannot():
    X, new = np.random.default_rng(0).uniform(0, 4, (2, 800, 2))
    y, truth = (data.astype(int).sum(axis=1) % 2 for data in (X, new))
    assert SVMTreeClassifier(kernel="linear").fit(X, y).score(new, truth) > 0.9
    assert SVMClassifier().fit(X, y).score(new, truth) < 0.6


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.ones((40, 5)), np.arange(40) % 2),
        (make_data(40)[0], np.arange(40) < 2),
        make_data(1000, 20, shift=0),
        (2.0 ** np.arange(60)[:, None], np.arange(60) % 2),
    ],
    ids=["identical samples", "a class of two", "noise", "one outlier after another"],
)
def test_growth_ends_in_bounded_size(X, y):
    tree = grow(X, y, overlap=5)
    ends = [node for node in tree.root.walk() if not node.children]
    assert sorted(np.concatenate([node.own for node in ends])) == list(range(len(X)))
    assert max(node.depth for node in ends) <= 12
    assert all(len(node.members) <= 9 * len(node.own) + 1 for node in ends)


def test_overlap_shares_samples_and_can_be_turned_off():
    X, y = make_data(60, 30, shift=0.5)
    assert all(len(node.members) == len(node.own) for node in grow(X, y, overlap=0).root.walk())
    assert any(len(node.members) > len(node.own) for node in grow(X, y).root.walk())


def test_far_apart_classes_become_leaves_and_a_wide_dthr_leaves_one_svm():
    X, y = make_data(40, 12, 4, shift=30)
    tree = grow(X, y, max_error=0)
    assert tree.root.kind == "partition"
    assert "leaf" in {node.kind for node in grow(X[y < "C"], y[y < "C"]).root.walk()}
    assert grow(X, y, dthr=1000).root.kind == "svm"
    assert SVMTreeClassifier().fit(X, y).score(*make_data(40, 12, 4, shift=30, seed=1)) == 1


def test_the_order_of_the_samples_does_not_matter():
    (X, y), new = make_data(50, 30, 3, shift=0.7), make_data(seed=1, genes=30)[0]
    first, second = SVMTreeClassifier().fit(X, y), SVMTreeClassifier().fit(X[::-1], y[::-1])
    assert first.paths(new) == second.paths(new)
    assert len(set(first.paths(new))) > 2
    np.testing.assert_array_equal(first.decision_function(new), second.decision_function(new))
