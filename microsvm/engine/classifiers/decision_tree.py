"""scikit-learn's entropy tree, standing in for C4.5, and its random forest. As arrays, they need only NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.classifiers.base import Classifier, Queries
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored


@stored("decision-tree")
@dataclass(frozen=True)
class DecisionTrees(Classifier):
    gene: Ints
    threshold: Floats
    below: Ints  # the node to go to; -1 at a leaf
    above: Ints
    shares: Floats  # nodes x classes
    roots: Ints | None = None  # by default, the first node alone

    @classmethod
    def of(cls, trees: Sequence[Any], shares: Sequence[Floats]) -> DecisionTrees:
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        gene, threshold, below, above = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "children_left", "children_right")
        )
        starts = np.repeat(roots, list(map(len, shares))) * (below >= 0)
        return cls(gene, threshold, below + starts, above + starts, np.concatenate(shares), roots)

    def importance(self, training: Training) -> Floats:
        """A gene counts once for each training sample whose path reads it."""
        paths = self._steps(training.values)
        return np.bincount(np.concatenate([np.arange(0), *paths[0]]), minlength=len(training.features.genes)) * 1.0

    def score(self, queries: Queries) -> Scores:
        leaves = self._steps(queries.values)[1]
        return Scores(2 * reduce(np.add, (self.shares[row] for row in leaves)) / len(leaves) - 1)

    def _steps(self, values: Floats) -> tuple[list[Ints], Ints]:
        """The genes that are read at each depth, and the leaves, as trees x samples."""
        size, read = values.shape[1], []
        nodes = np.repeat([0] if self.roots is None else self.roots, size)
        for _ in self.gene:  # a bound on the depth, whatever a model file says
            moving = np.flatnonzero(self.below[nodes] >= 0)
            if not len(moving):
                break
            at = nodes[moving]
            read.append(self.gene[at])
            single = values[self.gene[at], moving % size].astype(np.float32)  # as scikit-learn compares
            nodes[moving] = np.where(single <= self.threshold[at], self.below[at], self.above[at])
        return read, nodes.reshape(-1, size)


def fit(training: Training, recipe: Recipe) -> DecisionTrees:
    from sklearn.tree import DecisionTreeClassifier

    weights = "balanced" if recipe.class_weight == "balanced" else None
    learner = DecisionTreeClassifier(criterion="entropy", class_weight=weights, random_state=recipe.seed)
    tree = learner.fit(training.values.T, training.labels).tree_
    # Laplace's correction, so that a large pure leaf counts for more than a small one.
    counts = tree.value[:, 0] * tree.n_node_samples[:, None] + 1
    return DecisionTrees.of([tree], [counts / counts.sum(axis=1, keepdims=True)])


def fit_forest(training: Training, recipe: Recipe) -> DecisionTrees:
    """Breiman's. `RandomForestClassifier` spends most of its time on checks and copies, so its trees are grown here."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    values, labels, trees = np.asfortranarray(training.values.T, dtype=np.float32), training.labels, []
    rng = np.random.RandomState(recipe.seed)
    # Trees grow until their leaves are pure, so classes are balanced by the draw and not by weights.
    chances = 1 / np.bincount(labels)[labels] if recipe.class_weight == "balanced" else np.ones(len(labels))
    learner = DecisionTreeClassifier(max_features="sqrt", random_state=rng)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for draws in rng.multinomial(len(labels), chances / chances.sum(), recipe["trees"]).astype(float):
            trees.append(learner.fit(values, labels, draws, check_input=False).tree_)
    return DecisionTrees.of(trees, [tree.value[:, 0] for tree in trees])
