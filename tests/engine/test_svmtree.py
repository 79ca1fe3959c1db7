import numpy as np
import pytest
from helpers import make_data, plain_scores, study_of, training_of
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

from microsvm import SVMClassifier, SVMTreeClassifier
from microsvm.engine.classifiers import svmtree
from microsvm.engine.classifiers.base import Queries
from microsvm.engine.classifiers.clusters import find_clusters
from microsvm.engine.classifiers.ecm import ecm

points = arrays(
    float,
    st.tuples(st.integers(1, 30), st.integers(1, 4)),
    elements=st.integers(-50, 50).map(lambda n: n / 7),
)


def grow(X, y, **options):
    _, training, recipe = training_of(X, y, classifier="svmtree", **options)
    return svmtree.fit(training, recipe)


def in_standard_order(X, y):
    """As the engine numbers the samples."""
    order = study_of(X, y).samples.positions
    return X[order], y[order]


def scores_of(tree, X, new):
    """`X` must be in the standard order."""
    return tree.score(Queries(lambda: new.T, lambda: cdist(new, X, "sqeuclidean")))


def checkerboard(size, seed):
    X = np.random.default_rng(seed).uniform(0, 4, (size, 2))
    return X, X.astype(int).sum(axis=1) % 2


@pytest.fixture(scope="module")
def board():
    X, y = in_standard_order(*checkerboard(800, 0))
    return X, y, grow(X, y, kernel="linear")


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


def test_linear_nodes_learn_a_checkerboard_that_one_svm_cannot(board):
    (X, y, tree), (new, truth) = board, checkerboard(800, 1)
    assert np.mean(scores_of(tree, X, new).predicted == truth) > 0.9
    assert SVMClassifier().fit(X, y).score(new, truth) < 0.6


def test_linear_nodes_learn_a_ring():
    X, new = np.random.default_rng(0).uniform(-2, 2, (2, 300, 2))
    y, truth = (np.hypot(*data.T) < 1.4 for data in (X, new))
    assert SVMTreeClassifier(kernel="linear").fit(X, y).score(new, truth) > 0.9


def test_scores_of_different_nodes_rank_samples_together(board):
    (X, _, tree), (new, truth) = board, checkerboard(800, 1)
    assert roc_auc_score(truth, scores_of(tree, X, new).by_class[:, 1]) > 0.97


def test_training_samples_reach_the_node_that_owns_them(board):
    X, _, tree = board
    paths = np.array(scores_of(tree, X, X).paths)
    assert all((paths[node.own] == node.name).all() for node in tree.root.ends)


def test_a_part_of_one_class_is_never_split(board):
    tree = board[2]
    assert all(np.ptp(tree.labels[node.own]) for node in tree.root.walk() if node.kind != "leaf")
    assert not any(np.ptp(tree.labels[node.own]) or node.children for node in tree.root.walk() if node.kind == "leaf")


def test_overlap_shares_samples_and_can_be_turned_off(board):
    assert any(len(node.members) > len(node.own) for node in board[2].root.ends)
    without = grow(*checkerboard(300, 0), kernel="linear", overlap=0)
    assert len(without.root.ends) > 2
    assert all(len(node.members) == len(node.own) for node in without.root.walk())


@pytest.mark.parametrize(("samples", "genes"), [(60, 1000), (100, 20), (200, 3)])
def test_noise_is_split_only_at_the_root(samples, genes):
    trees = [grow(*make_data(samples, genes, shift=0, seed=seed)) for seed in range(8)]
    assert sum(len(tree.root.ends) == 2 and not tree.root.support for tree in trees) >= 7


def test_a_smooth_gradient_is_no_cluster():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 300)) + rng.normal(size=(120, 1)) * rng.normal(size=300)
    assert find_clusters(cdist(X, X, "sqeuclidean"), np.arange(120)) is None


def test_the_copies_of_a_patient_are_no_cluster():
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(12), 6)
    X = rng.normal(size=(12, 300))[patients] + rng.normal(0, 0.1, (72, 300))
    distances = cdist(X, X, "sqeuclidean")
    assert find_clusters(distances, patients) is None
    assert find_clusters(distances, np.arange(72)) is not None


@pytest.mark.parametrize("samples", [60, 520])
def test_each_subgroup_of_a_class_gets_a_leaf_though_one_class_is_never_split(samples):
    X, subgroups = make_data(samples, 100, 4, shift=6)
    study, training, recipe = training_of(X, subgroups == "A", classifier="svmtree")
    root = svmtree.fit(training, recipe).root
    assert [len(set(subgroups[study.samples.positions[node.own]])) for node in root.ends] == [1] * 4
    assert all(np.ptp(study.labels[node.own]) for node in root.walk() if node.children)


def test_a_leaf_has_the_graded_scores_of_an_svm_with_balanced_classes():
    (X, y), new = in_standard_order(*make_data(40, 60, shift=6)), make_data(20, 60, shift=3, seed=1)[0]
    tree = grow(X, y)
    assert [node.kind for node in tree.root.ends] == ["leaf", "leaf"]
    expected = plain_scores(X, y, new, kernel="poly", C=0.5, class_weight="balanced")
    np.testing.assert_allclose(scores_of(tree, X, new).by_class, expected, atol=2e-3)


def test_clusters_in_which_the_classes_differ_in_opposite_ways_get_svms_of_their_own():
    def draw(seed):
        X, cluster, y = np.random.default_rng(seed).normal(size=(120, 600)), np.arange(120) // 60, np.arange(120) % 2
        X[:, :50] += 2 * cluster[:, None]
        X[:, 50:100] += 0.7 * (cluster == y)[:, None]
        return X, y

    assert SVMTreeClassifier(kernel="linear").fit(*draw(0)).score(*draw(1)) > 0.85


def test_a_rare_class_is_found_with_no_option_given():
    def draw(rare, common, seed):
        X = np.random.default_rng(seed).normal(size=(rare + common, 500))
        X[:rare, :40] += 1
        return X, np.arange(len(X)) < rare

    new, is_rare = draw(100, 100, 1)
    called = SVMTreeClassifier().fit(*draw(6, 90, 0)).predict(new)
    assert called[is_rare].mean() > 0.8
    assert called[~is_rare].mean() < 0.2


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
    ends = tree.root.ends
    assert sorted(np.concatenate([node.own for node in ends])) == list(range(len(X)))
    assert max(node.depth for node in ends) <= 12
    assert all(len(node.members) <= 2 * len(node.own) + 1 for node in ends)


def test_far_apart_classes_become_leaves_and_a_wide_dthr_leaves_one_svm():
    X, y = make_data(40, 12, 4, shift=30)
    tree = grow(X, y, max_error=0)
    assert tree.root.kind == "partition"
    assert "leaf" in {node.kind for node in grow(X[y < "C"], y[y < "C"]).root.walk()}
    assert grow(X, y, dthr=1000).root.kind == "svm"
    assert SVMTreeClassifier().fit(X, y).score(*make_data(40, 12, 4, shift=30, seed=1)) == 1


def test_the_order_of_the_samples_does_not_matter():
    (X, y), new = make_data(50, 30, 3, shift=5), make_data(30, 30, 3, shift=5, seed=1)[0]
    first, second = SVMTreeClassifier().fit(X, y), SVMTreeClassifier().fit(X[::-1], y[::-1])
    assert first.paths(new) == second.paths(new)
    assert len(set(first.paths(new))) > 2
    np.testing.assert_array_equal(first.decision_function(new), second.decision_function(new))
