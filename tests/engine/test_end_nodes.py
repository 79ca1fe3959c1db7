import numpy as np
from helpers import make_data, recipe_for, study_of
from scipy.spatial.distance import cdist

from microsvm.engine.fitting import fit
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.preprocessing.views import Features
from microsvm.engine.validation import subgroups
from microsvm.engine.validation.subgroups import lone_samples, marker_genes, read_subgroups
from microsvm.runtime.workers import Workers

HALVES = [np.arange(20), np.arange(20, 40)]


def subgroups_of(X, y, groups=None, resamples=10, **options):
    study, recipe = study_of(X, y, groups), recipe_for(X, "none", classifier="svmtree", **options)
    cache = FeatureCache(study, recipe)
    tree = fit(cache, np.arange(len(X)), study.labels, recipe).classifier
    return read_subgroups(tree, cache, recipe, resamples, Workers())


def test_the_two_nodes_of_noise_are_unstable():
    assert subgroups_of(*make_data(60, 500, shift=0)).verdicts == ["unstable"] * 2


def test_genes_that_were_chosen_from_noise_make_no_stable_node():
    assert set(subgroups_of(*make_data(60, 2000, shift=0), genes=50).verdicts) == {"unstable"}


def test_the_halves_of_a_gradient_are_not_called_stable():
    (X, y), rng = make_data(80, 300, shift=0), np.random.default_rng(1)
    assert "stable" not in subgroups_of(X + rng.normal(size=(80, 1)) * rng.normal(size=300), y).verdicts


def test_a_patients_samples_leave_together(monkeypatch):
    seen, patients = [], np.arange(40) // 2

    def spy(cache, samples, labels, recipe):
        seen.append(np.bincount(cache.groups[samples], minlength=20))
        return fit(cache, samples, labels, recipe)

    monkeypatch.setattr(subgroups, "fit", spy)
    subgroups_of(make_data(40)[0], patients % 2, patients)
    assert len(seen) == 10
    assert set(np.ravel(seen)) == {0, 2}


def test_one_end_node_has_no_stability_and_no_markers():
    found = subgroups_of(*make_data(), max_depth=0)
    assert found.verdicts == [""]
    assert not len(found.markers[0].genes)


def test_marker_effects_equal_a_plain_calculation():
    X, classes = make_data(45, 50, 3)
    parts = [np.flatnonzero(classes == name) for name in "ABC"]
    for part, markers in zip(parts, marker_genes(Features(X.T + 1e6, [], np.arange(50)), parts), strict=True):
        inside, outside = X[part], np.delete(X, part, axis=0)
        variance = (len(inside) * inside.var(axis=0) + len(outside) * outside.var(axis=0)) / 43
        effects = (inside.mean(axis=0) - outside.mean(axis=0)) / np.sqrt(0.9 * variance + 0.1 * np.median(variance))
        assert list(markers.genes) == list(np.argsort(-np.abs(effects))[:10])
        np.testing.assert_allclose(markers.effects, effects[markers.genes], rtol=1e-6)


def test_a_constant_gene_marks_nothing():
    values = np.vstack([np.full(40, 0.1), np.arange(40.0)])
    assert [list(part.genes) for part in marker_genes(Features(values, [], np.arange(2)), HALVES)] == [[1], [1]]


def alone(X, parts, labels):
    reasons = lone_samples(cdist(X, X, "sqeuclidean"), parts, labels, np.arange(len(X)))
    return {sample: reason for sample, reason in enumerate(reasons) if reason}


def test_a_sample_unlike_its_node_is_remote():
    X = make_data(40, 300, shift=0)[0]
    X[7] *= 2
    assert alone(X, HALVES, np.arange(40) % 2) == {7: "remote"}


def test_the_samples_of_a_tiny_node_are_alone():
    parts = [np.arange(2), np.arange(2, 40)]
    assert alone(make_data(40, 300, shift=0)[0], parts, np.arange(40) % 2) == {0: "small-node", 1: "small-node"}


def test_a_rare_class_is_not_out_of_place():
    assert alone(make_data(40, 300, shift=0)[0], HALVES, (np.arange(40) % 10 == 0) * 1) == {}
