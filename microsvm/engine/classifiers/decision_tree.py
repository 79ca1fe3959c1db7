"""scikit-learn's entropy tree, standing in for C4.5. It is kept as arrays, so predicting needs only NumPy."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.classifiers.base import Classifier, Queries
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored


@stored("decision-tree")
@dataclass(frozen=True)
class DecisionTree(Classifier):
    gene: Ints
    threshold: Floats
    below: Ints  # the node to go to; -1 at a leaf
    above: Ints
    shares: Floats  # nodes x classes

    def importance(self, training: Training) -> Floats:
        """A gene counts once for each training sample whose path reads it."""
        paths = self._steps(training.values)
        return np.bincount(np.concatenate([np.arange(0), *paths[0]]), minlength=len(training.features.genes)) * 1.0

    def score(self, queries: Queries) -> Scores:
        return Scores(2 * self.shares[self._steps(queries.values)[1]] - 1)

    def _steps(self, values: Floats) -> tuple[list[Ints], Ints]:
        """The genes that are read at each depth, and each sample's leaf."""
        nodes, read = np.zeros(values.shape[1], dtype=np.intp), []
        for _ in self.gene:  # a bound on the depth, whatever a model file says
            moving = np.flatnonzero(self.below[nodes] >= 0)
            if not len(moving):
                break
            at = nodes[moving]
            read.append(self.gene[at])
            single = values[self.gene[at], moving].astype(np.float32)  # as scikit-learn compares
            nodes[moving] = np.where(single <= self.threshold[at], self.below[at], self.above[at])
        return read, nodes


def fit(training: Training, recipe: Recipe) -> DecisionTree:
    from sklearn.tree import DecisionTreeClassifier

    weights = "balanced" if recipe.class_weight == "balanced" else None
    learner = DecisionTreeClassifier(criterion="entropy", class_weight=weights, random_state=recipe.seed)
    tree = learner.fit(training.values.T, training.labels).tree_
    # Laplace's correction, so that a large pure leaf counts for more than a small one.
    counts = tree.value[:, 0] * tree.n_node_samples[:, None] + 1
    shares = counts / counts.sum(axis=1, keepdims=True)
    arrays = (tree.feature, tree.threshold, tree.children_left, tree.children_right)
    gene, threshold, below, above = (array.copy() for array in arrays)
    return DecisionTree(gene, threshold, below, above, shares)
