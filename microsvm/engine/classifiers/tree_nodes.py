"""An SVM tree once it is grown: its nodes, and how a sample finds its way down and gets a score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, submatrix
from microsvm.engine.classifiers.base import Classifier, Queries
from microsvm.engine.classifiers.svm import Svm
from microsvm.engine.multiclass import Scores
from microsvm.engine.stored import stored

# A node is named by its path: root/2/1 is the first child of the root's second child.
ROOT = "root"


@stored("router")
@dataclass(frozen=True)
class Router:
    """Sends a sample to the nearer of two of ECM's centres."""

    dthr: float
    # The difference between the two squared distances is linear in those to the node's own samples.
    weights: Floats
    offset: float
    blur: float = 0.0  # within this of the offset, both sides have a say in the score

    def second_share(self, distances: Floats, places: Ints, own: Ints) -> Floats:
        """For the rows `places` of squared distances to all the training samples. Above a half, they go second."""
        beyond = submatrix(distances, places, own) @ self.weights - self.offset
        return np.clip(0.5 + beyond / (2 * self.blur), 0, 1) if self.blur else (beyond > 0) * 1.0


@stored("cluster-router")
@dataclass(frozen=True)
class ClusterRouter:
    """Sends a sample to the side that has its likeliest cluster."""

    weights: Floats  # all the training samples x the node's clusters, with those of the first side first
    offsets: Floats
    first_count: int

    def second_share(self, distances: Floats, places: Ints, own: Ints) -> Floats:
        return ((distances @ self.weights + self.offsets)[places].argmax(axis=1) >= self.first_count) * 1.0


@stored("node")
@dataclass(frozen=True)
class Node:
    """A partition has a router and two children. An end node that has no SVM and does not defer calls its class."""

    name: str
    own: Ints  # the samples that are routed here
    members: Ints  # those and the ones that it borrowed: the overlap
    router: Router | ClusterRouter | None = None
    children: tuple[Node, ...] = ()
    svm: Svm | None = None
    defers: bool = False  # to the root's SVM
    is_pure: bool = False  # its own samples are of one class
    support: str | None = None  # what held-out samples show for its split: "clusters", better "calls", or nothing

    @property
    def kind(self) -> str:
        return "partition" if self.router else "leaf" if self.is_pure else "svm"

    @property
    def depth(self) -> int:
        return self.name.count("/")

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def ends(self) -> list[Node]:
        return [node for node in self.walk() if not node.children]

    def grafted(self, branches: dict[str, Node]) -> Node:
        """With these in the place of the nodes of their names."""
        children = tuple(child.grafted(branches) for child in self.children)
        return branches.get(self.name) or replace(self, children=children)


@stored("svm-tree")
@dataclass(frozen=True)
class SvmTree(Classifier):
    reads_distances = True
    root: Node
    labels: Ints
    is_cooperative: bool = False  # the parts' scores are brought to one scale; not so in model format 1

    def has_converged(self) -> bool:
        return all(node.svm.converged for node in self.root.walk() if node.svm)

    def class_counts(self, samples: Ints) -> Ints:
        return np.bincount(self.labels[samples], minlength=int(self.labels.max()) + 1)

    def score(self, queries: Queries) -> Scores:
        distances, size = queries.distances, len(queries.distances)
        everyone = np.arange(size)
        overall = self._score_at(self.root, distances, everyone) if self.root.svm else None
        by_class, margin = np.zeros((size, int(self.labels.max()) + 1)), np.zeros(size)
        paths, answers = np.empty(size, dtype=object), []
        for node, places, shares, arrives in _descend(self.root, distances, everyone, np.ones(size), everyone >= 0):
            is_overall = node.defers or node is self.root
            scores = overall.take(places) if overall and is_overall else self._score_at(node, distances, places)
            # A small part's SVM can give any score. Squashed, none outdoes the 1 of a part with one class all around.
            is_squashed = self.is_cooperative and node.svm and not is_overall
            by_class[places] += shares[:, None] * (np.tanh(scores.by_class) if is_squashed else scores.by_class)
            answers.append((places, shares * np.asarray(scores.margin), scores.predicted))
            paths[places[arrives]] = node.name
        called = by_class.argmax(axis=1)
        for places, margins, predicted in answers:  # a node that is outvoted takes from the margin
            margin[places] += np.where(predicted == called[places], margins, -np.abs(margins))
        return Scores(by_class, margin, paths.tolist())

    def _score_at(self, node: Node, distances: Floats, places: Ints) -> Scores:
        if node.svm:
            scores = node.svm.score_distances(submatrix(distances, places, node.members))
        else:
            scores = Scores(np.ones((len(places), 1)), np.ones(len(places)))
        counts = self.class_counts(node.members)
        return scores.among(np.flatnonzero(counts), len(counts))


def _descend(
    node: Node, distances: Floats, places: Ints, shares: Floats, arrives: Mask
) -> Iterator[tuple[Node, Ints, Floats, Mask]]:
    """Each end node, the samples in whose scores it has a share, those shares, and which samples are routed to it."""
    if not node.router:
        yield node, places, shares, arrives
        return
    second = node.router.second_share(distances, places, node.own)
    for child, share, goes in zip(node.children, (1 - second, second), (second <= 0.5, second > 0.5), strict=True):
        if (near := share > 0).any():
            yield from _descend(child, distances, places[near], (shares * share)[near], (arrives & goes)[near])
