"""k nearest neighbours, by Euclidean distance."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.classifiers.base import Classifier, Queries
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored


@stored("neighbours")
@dataclass(frozen=True)
class Neighbours(Classifier):
    reads_distances = True
    labels: Ints
    count: int

    def score(self, queries: Queries) -> Scores:
        """If the winner has v votes, a class is scored by how near its v-th member is.

        That picks the class with most votes, breaks ties by distance, and gives k = 1 a graded score.
        """
        distances = np.sqrt(queries.distances)
        members = [self.labels == label for label in range(int(self.labels.max()) + 1)]
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.count]
        votes = np.max([inside[nearest].sum(axis=1) for inside in members], axis=0)
        rows = np.arange(len(distances))
        # Stands for a member that the class does not have.
        far = 2 * distances.max(axis=1, keepdims=True) + 1e-150
        reach = np.column_stack(
            [
                np.sort(np.hstack([distances[:, inside], far]), axis=1)[rows, np.minimum(votes - 1, inside.sum())]
                for inside in members
            ]
        )
        best, second = np.sort(reach, axis=1)[:, :2].T
        rival = np.where(reach == best[:, None], second[:, None], best[:, None])
        return Scores((rival - reach) / (rival + reach + 1e-150))


def fit(training: Training, recipe: Recipe) -> Neighbours:
    return Neighbours(training.labels, recipe["neighbours"])
