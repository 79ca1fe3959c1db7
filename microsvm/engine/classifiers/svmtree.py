"""The SVM tree of Pang, Havukkala and Kasabov (2006), for two classes or more.

A node owns the samples that are routed to it, and borrows some of their neighbours: that is the overlap.
Only owned samples are split, so the tree has fewer end nodes than samples, however large the overlap.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, smallest, submatrix
from microsvm.engine.classifiers.base import Classifier, Queries
from microsvm.engine.classifiers.ecm import ecm
from microsvm.engine.classifiers.svm import Svm, fit_svm
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored
from microsvm.engine.validation.folds import make_folds

# A node is named by its path: root/2/1 is the first child of the root's second child.
ROOT = "root"
INNER_FOLDS = 4
# The values of Dthr to try, as shares of the radius of one ECM cluster around all the node's samples.
SCALES = (0.9, 0.8, 0.7, 0.55, 0.4)
EVEN_ENOUGH = 0.25
MOST_BORROWED = 8  # for each of a node's own samples


@stored("router")
@dataclass(frozen=True)
class Router:
    """Sends a sample to the nearer of two centres."""

    dthr: float
    # The difference between the two squared distances is linear in those to the node's own samples.
    weights: Floats
    offset: float

    def goes_second(self, distances: Floats) -> Mask:
        return distances @ self.weights > self.offset


@stored("node")
@dataclass(frozen=True)
class Node:
    """A partition node has a router and two children, an SVM node has an SVM, and a leaf has neither."""

    name: str
    own: Ints
    members: Ints  # own and borrowed
    router: Router | None = None
    children: tuple["Node", ...] = ()
    svm: Svm | None = None

    @property
    def kind(self) -> str:
        return "partition" if self.router else "svm" if self.svm else "leaf"

    @property
    def depth(self) -> int:
        return self.name.count("/")

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


@stored("svm-tree")
@dataclass(frozen=True)
class SvmTree(Classifier):
    reads_distances = True
    root: Node
    labels: Ints

    def has_converged(self) -> bool:
        return all(node.svm.converged for node in self.root.walk() if node.svm)

    def class_counts(self, samples: Ints) -> Ints:
        return np.bincount(self.labels[samples], minlength=int(self.labels.max()) + 1)

    def score(self, queries: Queries) -> Scores:
        distances = queries.distances
        return Scores.gather(list(self._descend(self.root, distances, np.arange(len(distances)))), len(distances))

    def _descend(self, node: Node, distances: Floats, places: Ints) -> Iterator[tuple[Ints, Scores]]:
        if node.router:
            second = node.router.goes_second(submatrix(distances, places, node.own))
            for child, going in zip(node.children, (places[~second], places[second]), strict=True):
                if len(going):
                    yield from self._descend(child, distances, going)
            return
        if node.svm:
            scores = node.svm.score_distances(submatrix(distances, places, node.members))
        else:
            scores = Scores(np.ones((len(places), 1)), np.ones(len(places)))
        counts = self.class_counts(node.members)
        yield (
            places,
            replace(scores.among(np.flatnonzero(counts), len(counts)), paths=[node.name] * len(places)),
        )


def fit(training: Training, recipe: Recipe) -> SvmTree:
    everyone = np.arange(len(training.labels))
    return SvmTree(_Grower(training, recipe).grow(ROOT, everyone), training.labels)


class _Grower:
    def __init__(self, training: Training, recipe: Recipe) -> None:
        self.distances = training.distances
        self.gene_count = len(training.features.genes)
        self.labels = training.labels
        self.groups = training.groups
        self.recipe = recipe

    def grow(self, name: str, own: Ints) -> Node:
        members = self._with_overlap(own)
        if len(np.unique(self.labels[members])) == 1:
            return Node(name, own, members)
        may_split = len(own) >= self.recipe["min_node"] and name.count("/") < self.recipe["max_depth"]
        # As in the paper, the root is partitioned before any SVM is tried.
        if may_split and (name == ROOT or not self._is_resolved(members)) and (router := self._partition(own)):
            second = router.goes_second(submatrix(self.distances, own, own))
            children = self.grow(f"{name}/1", own[~second]), self.grow(f"{name}/2", own[second])
            return Node(name, own, members, router, children)
        return Node(name, own, members, svm=self._fit(members, self.groups[members])[1])

    def _with_overlap(self, own: Ints) -> Ints:
        """The node's samples, and the others that lie in their ball once it is widened by the overlap."""
        if not self.recipe["overlap"]:
            return own
        reach = self.distances[own].mean(axis=0)
        reach -= reach[own].mean() / 2  # squared distances to the mean of `own`
        # A sample pulls the mean toward itself; the radius is as if each had been left out.
        widening = (1 + self.recipe["overlap"]) * len(own) / max(1, len(own) - 1)
        inside = reach <= widening**2 * reach[own].max()
        inside[own] = False
        present = np.unique(self.labels[inside])
        # Distances concentrate, so the ball may hold nearly everyone. Equal shares favour a rare class.
        share = math.ceil(MOST_BORROWED * len(own) / max(1, len(present)))
        by_class = [np.flatnonzero(inside & (self.labels == label)) for label in present]
        return np.sort(np.concatenate([own, *(near[smallest(reach[near], share)] for near in by_class)]))

    def _fit(self, samples: Ints, groups: Ints | None = None) -> tuple[Ints, Svm]:
        present, labels = np.unique(self.labels[samples], return_inverse=True)
        return present, fit_svm(submatrix(self.distances, samples, samples), labels, self.recipe, groups)

    def _is_resolved(self, members: Ints) -> bool:
        """Judged on held-out samples, since with more genes than samples any part is separable."""
        labels = self.labels[members]
        folds = make_folds(labels, self.groups[members], INNER_FOLDS, np.random.default_rng(self.recipe.seed))
        sizes = np.bincount(labels)
        error = 0.0  # averaged over classes, or a rare class could be given up
        for fold, (training, held_out) in enumerate(folds.splits()):
            if not folds.can_train(fold, labels):
                return False
            inside, outside = members[training], members[held_out]
            present, svm = self._fit(inside)
            scores = svm.score_distances(submatrix(self.distances, outside, inside))
            missed = self.labels[outside][present[scores.predicted] != self.labels[outside]]
            error += float((1 / sizes[missed]).sum()) / np.count_nonzero(sizes)
            if error > self.recipe["max_error"]:
                return False
        return True

    def _partition(self, own: Ints) -> Router | None:
        """Split at the largest scale at which ECM's two main clusters share the samples evenly enough."""
        distances = submatrix(self.distances, own, own)
        per_gene = distances / self.gene_count  # ECM's unit
        if self.recipe["dthr"] is None:
            radius = float(ecm(per_gene, np.inf).radii[0])
            thresholds = [scale * radius for scale in SCALES]
        else:
            thresholds = [self.recipe["dthr"]]
        best, best_size = None, 0
        for threshold in thresholds:
            taken_by = ecm(per_gene, threshold).taken_by
            if taken_by.max() == 0:
                continue
            main = np.argsort(-np.bincount(taken_by), kind="stable")[:2]
            first, second = ((taken_by == cluster) / np.count_nonzero(taken_by == cluster) for cluster in main)
            offset = (first @ distances @ first - second @ distances @ second) / 2
            router = Router(threshold, first - second, float(offset))
            going = int(np.count_nonzero(router.goes_second(distances)))
            if (size := min(going, len(own) - going)) > best_size:
                best, best_size = router, size
            if best_size >= EVEN_ENOUGH * len(own):
                break
        return best
