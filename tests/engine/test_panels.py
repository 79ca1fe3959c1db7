"""Panels, the discriminant and top-scoring pairs."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from helpers import make_data, plain_ranks, recipe_for, study_of, training_of, validate
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from microsvm.engine.classifiers import discriminant
from microsvm.engine.classifiers.base import Queries
from microsvm.engine.preprocessing.ranks import PlacedRank, Rank
from microsvm.engine.registry import CLASSIFIERS
from microsvm.engine.training import train_model
from microsvm.runtime.workers import Workers


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_panel_needs_its_genes_only_and_on_no_particular_scale(classifier, classes):
    X, y = make_data(samples=36, classes=classes, shift=3)
    trained = train_model(study_of(X, y), recipe_for(X, panel=8, classifier=classifier), Workers())
    new = make_data(classes=classes, shift=3, seed=1)[0].T[trained.needed]
    new[0, 0] = np.nan
    plain, bent = (trained.model.predictor.predict(values) for values in (new, np.exp(new * np.arange(1, 31) / 9)))
    assert len(trained.needed) == 8
    assert np.array_equal(plain.scores.by_class, bent.scores.by_class)
    assert np.array_equal(plain.confidence, bent.confidence)


@pytest.mark.parametrize("classifier", ["lda", "tsp"])
def test_a_gene_gives_one_probe(classifier):
    X, y = make_data(shift=4)
    study = study_of(X, y)
    study = replace(study, genes=replace(study.genes, symbols=tuple(f"G{number // 3}" for number in range(60))))
    model = train_model(study, recipe_for(X, panel=10, classifier=classifier), Workers()).model
    assert len(set(model.genes.symbols)) == 10


@pytest.mark.parametrize("options", [{"panel": 10}, {"classifier": "tsp"}])
def test_a_panel_of_noise_is_at_chance(options):
    runs = [validate(*make_data(genes=400, shift=0, seed=seed), **options)[2].correct.mean() for seed in range(6)]
    assert np.mean(runs) < 0.6


@pytest.mark.parametrize("genes", [12, 90])
def test_the_discriminant_is_that_of_scikit_learn(genes):
    class Shrunk:
        def fit(self, members):
            self.covariance_ = 0.2 * pooled + 0.8 * np.trace(pooled) / genes * np.eye(genes)

    X, y = make_data(genes=genes, classes=3)
    pooled = np.mean([np.cov(X[y == name].T) for name in "ABC"], axis=0)
    theirs = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=Shrunk()).fit(X, y).decision_function(X)
    _, training, recipe = training_of(X, y, classifier="lda")
    ours = discriminant.fit(training, recipe).score(Queries(lambda: X.T, None)).by_class
    ratios = np.diff(ours) / np.diff(theirs)
    assert np.ptp(ratios) < 1e-3 * ratios.min()


def test_pairs_are_the_top_scoring_ones_and_vote():
    X, y = make_data(samples=60, genes=14, shift=1)
    ranks, pairs = plain_ranks(X), []

    def merit(pair):
        gap, higher = ranks[:, pair[0]] - ranks[:, pair[1]], X[:, pair[0]] > X[:, pair[1]]
        return round(higher[y == "B"].mean() - higher[y == "A"].mean(), 9), gap[y == "B"].mean() - gap[y == "A"].mean()

    for pair in sorted(permutations(range(14), 2), key=merit, reverse=True):
        pairs += [pair] * (len(pairs) < 3 and not set(pair) & set(np.ravel(pairs)))
    trained = train_model(study_of(X, y), recipe_for(X, classifier="tsp", pairs=3), Workers())
    votes = np.mean([np.sign(X[:, first] - X[:, second]) for first, second in pairs], axis=0)
    assert trained.needed[trained.model.predictor.classifier.genes].tolist() == list(map(list, pairs))
    assert trained.model.predictor.predict(X.T[trained.needed]).score(1) == pytest.approx(votes, abs=0.02)


def test_ranks_of_a_few_genes_share_ties_and_keep_a_missing_genes_place():
    X = np.random.default_rng(0).integers(0, 6, (9, 12)).astype(float)
    X[0, :3] = np.nan
    np.testing.assert_allclose(Rank().apply(X.T).T, plain_ranks(X), atol=1e-12)
    rising = np.array([[1.0], [2], [np.nan], [4], [5]])
    expected = plain_ranks(np.arange(5.0)[None]).T + 0 * rising
    assert PlacedRank(np.arange(5.0)).apply(rising) == pytest.approx(expected, nan_ok=True)
