"""Growing the SVM tree of Pang, Havukkala and Kasabov (2006), for two classes or more.

A part of several classes is split where held-out samples show distinct clusters, or where they are then called
better. One SVM of all the samples, at the root, calls for every end node that cannot clearly beat it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, smallest, submatrix
from microsvm.engine.classifiers.clusters import Clusters, find_clusters
from microsvm.engine.classifiers.ecm import halve
from microsvm.engine.classifiers.svm import Svm, bias_shifts, fit_svm, with_held_out
from microsvm.engine.classifiers.tree_nodes import ROOT, ClusterRouter, Node, Router, SvmTree
from microsvm.engine.multiclass import combine, two_class_problems
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.svm.solver import Solution, class_costs

MOST_BORROWED = 1  # for each of a node's own samples
CLEAR_LEAD = 2.0  # in standard errors
# The root's margin is soft, which suits a rare class. A part's SVM is there to follow a boundary closely, so its
# C is higher by this factor, unless it is firm already.
PART_COST_FACTOR, FIRM_COST = 20, 10.0
BLUR = 0.4  # of the standard deviation across a split


class Tested(NamedTuple):
    """A node, and for each of its own samples the lead of the true class when the patient is held out."""

    node: Node
    leads: Floats
    # The same, had no split below it been undone. Choosing what to undo flatters `leads`, but not these.
    unpruned_leads: Floats


def fit(training: Training, recipe: Recipe) -> SvmTree:
    return SvmTree(Grower(training, recipe).grow(), training.labels, is_cooperative=True)


class Grower:
    def __init__(self, training: Training, recipe: Recipe) -> None:
        self.distances = training.distances
        self.gene_count = len(training.features.genes)
        self.labels = training.labels
        self.groups = training.groups
        self.recipe = recipe
        self.weights = 1 / np.bincount(self.labels)[self.labels]  # classes count alike, or a rare one is given up
        self.ecm_turns = np.random.default_rng(recipe.seed).permutation(len(self.labels))

    def grow(self) -> Node:
        everyone = np.arange(len(self.labels))
        svm, leads, _ = self._fit(everyone, self.recipe.changed(class_weight="balanced"))
        root = Node(ROOT, everyone, everyone, svm=svm)
        if not self._may_split(root):
            return root
        clusters = find_clusters(self.distances, self.groups) if self._is_wide(root) else None
        if clusters:
            root = self._part_clusters(root, clusters, np.arange(len(clusters.centres)))
        elif router := self._partition(root):  # as in the paper, whatever held-out samples say
            root = replace(root, router=replace(router, blur=0.0), children=self._children(root, router))
        else:
            return root
        better = self._better_than_root(root.ends, leads <= 0, are_clusters=bool(clusters))
        if better and not clusters:
            root = replace(root, router=router, support="calls")
        return root.grafted(better)

    def _may_split(self, node: Node) -> bool:
        return not node.is_pure and len(node.own) >= self.recipe["min_node"] and node.depth < self.recipe["max_depth"]

    def _is_wide(self, node: Node) -> bool:
        """A part that ECM leaves whole at the user's scale stays whole."""
        return self.recipe["dthr"] is None or self._partition(node) is not None

    def _children(self, node: Node, router: Router | ClusterRouter) -> tuple[Node, ...]:
        second = router.second_share(self.distances, node.own, node.own) > 0.5
        return tuple(
            Node(f"{node.name}/{number}", own, own, defers=True, is_pure=not np.ptp(self.labels[own]))
            for number, own in enumerate((node.own[~second], node.own[second]), 1)
        )

    def _partition(self, node: Node) -> Router | None:
        order = np.argsort(self.ecm_turns[node.own])
        distances = submatrix(self.distances, node.own[order], node.own[order])
        if not (halves := halve(distances / self.gene_count, self.recipe["dthr"])):
            return None
        blur = BLUR * float((distances @ halves.weights).std())
        router = Router(halves.dthr, halves.weights[np.argsort(order)], halves.offset * self.gene_count, blur)
        # Samples that differ only by rounding may all fall to one side.
        return router if np.ptp((router.second_share(self.distances, node.own, node.own) > 0.5) * 1) else None

    def _part_clusters(self, node: Node, clusters: Clusters, among: Ints) -> Node:
        """Give each of the clusters `among` a branch of its own."""
        if len(among) == 1 or not self._may_split(node) or not self._is_wide(node):
            return node
        sides = clusters.divide(among, self.labels)
        order = np.concatenate(sides)
        router = ClusterRouter(clusters.weights[:, order], clusters.offsets[order], len(sides[0]))
        pairs = zip(self._children(node, router), sides, strict=True)
        children = tuple(self._part_clusters(child, clusters, side) for child, side in pairs)
        return replace(node, router=router, children=children, defers=False, support="clusters")

    def _better_than_root(self, ends: list[Node], root_missed: Mask, *, are_clusters: bool) -> dict[str, Node]:
        """The end nodes that gain by SVMs of their own: clearly by themselves, or clearly when all are pooled."""
        ends = [node for node in ends if not self._is_resolved(node.own, root_missed[node.own])]
        at_best = np.zeros(len(self.labels))
        for node in ends:
            at_best[node.own] = root_missed[node.own]
        if not self._is_clear(at_best):
            return {}
        tested = [self._resolve(node, is_cluster=are_clusters) for node in ends]
        # On noise, held-out calls can be worse than guesses, so beating the root's is not enough.
        rivals = np.array([root_missed, np.full(len(root_missed), 1 - 1 / (self.labels.max() + 1))])
        gains = np.zeros((len(ends), *rivals.shape))
        for gain, (node, _, unpruned_leads) in zip(gains, tested, strict=True):
            gain[:, node.own] = rivals[:, node.own] - (unpruned_leads <= 0)
        all_gain = all(map(self._is_clear, gains.sum(axis=0)))
        return {
            node.name: node
            for gain, (node, leads, _) in zip(gains, tested, strict=True)
            if (all_gain and self.weights[node.own] @ (rivals[0, node.own] - (leads <= 0)) > 0)
            or all(map(self._is_clear, gain))
        }

    def _is_clear(self, gains: Floats) -> bool:
        """A paired test over patients. It charges one more error of the rarest class, which a part may not have met."""
        gains = np.append(np.bincount(self.groups, self.weights * gains), -self.weights.max())
        return bool(gains.sum() > CLEAR_LEAD * np.linalg.norm(gains))

    def _is_resolved(self, own: Ints, missed: Mask) -> bool:
        return bool(np.average(missed, weights=self.weights[own]) <= self.recipe["max_error"])

    def _resolve(self, node: Node, *, is_cluster: bool = False) -> Tested:
        """The paper's recursion, which partitions until SVMs separate the parts. Splits that do no good are undone."""
        whole, separates = self.with_own_svm(node)
        if is_cluster and not node.is_pure and len(whole.node.members) > len(node.own):
            # In another cluster the classes may differ in another way, and then borrowing does harm.
            unaided = self.with_own_svm(node, borrows=False)
            if self._merit(node, unaided[0].leads) > self._merit(node, whole.leads):
                whole, separates = unaided
        is_done = separates or self._is_resolved(node.own, whole.leads <= 0) or not self._may_split(node)
        if is_done or not (router := self._partition(node)):
            return whole
        children, *by_child = zip(*map(self._resolve, self._children(node, router)), strict=True)
        order = np.argsort(np.concatenate([child.own for child in children]))
        leads, unpruned_leads = (np.concatenate(part)[order] for part in by_child)
        if self._merit(node, leads) <= self._merit(node, whole.leads):
            return whole._replace(unpruned_leads=unpruned_leads)
        return Tested(Node(node.name, node.own, node.own, router, children, support="calls"), leads, unpruned_leads)

    def _merit(self, node: Node, leads: Floats) -> float:
        """Errors are too few to choose by in a small part, so a narrow lead counts as part of one."""
        return float(self.weights[node.own] @ leads.clip(-1, 1))

    def with_own_svm(self, node: Node, *, borrows: bool = True) -> tuple[Tested, bool]:
        """Also whether that separates the node's own samples when it is trained on them."""
        members = self._with_overlap(node.own) if borrows else node.own
        cost = self.recipe.number("C")
        cost = max(cost, min(PART_COST_FACTOR * cost, FIRM_COST))
        svm, leads, fitted = self._fit(members, self.recipe.changed(C=cost))
        own = np.searchsorted(members, node.own)
        node = replace(node, members=members, svm=svm, defers=False)
        return Tested(node, leads[own], leads[own]), bool((fitted[own] > 0).all())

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

    def _fit(self, samples: Ints, recipe: Recipe) -> tuple[Svm | None, Floats, Floats]:
        """Their SVM, if they need one; and the true classes' leads with each patient held out, and with none."""
        labels, groups = (np.unique(part[samples], return_inverse=True)[1] for part in (self.labels, self.groups))
        if not labels.any():
            return None, np.ones(len(samples)), np.ones(len(samples))
        is_all = len(samples) == len(self.labels)
        distances = self.distances if is_all else submatrix(self.distances, samples, samples)
        svm = fit_svm(distances, labels, recipe, None)
        fitted, held_out = _decisions(svm, distances, labels, groups, recipe)
        shifts = bias_shifts(held_out[None], np.ones((1, len(labels)), dtype=bool), labels, groups, recipe)[0]
        without, within = (combine(part, svm.class_count, svm.scheme) for part in (held_out + shifts, fitted))
        return replace(svm, biases=svm.biases + shifts), without.true_leads(labels), within.true_leads(labels)


def _decisions(svm: Svm, distances: Floats, labels: Ints, groups: Ints, recipe: Recipe) -> tuple[Floats, Floats]:
    """Its training samples' decision values, and those with each one's patient held out: samples x contrasts."""
    kernel = svm.kernel(distances)
    fitted = kernel @ svm.coefficients + svm.biases
    held_out = fitted.copy()
    for column, (members, positive) in enumerate(two_class_problems(labels, svm.class_count, svm.scheme)):
        block = kernel if len(members) == len(labels) else submatrix(kernel, members, members)
        costs = class_costs(positive, recipe.number("C"), recipe.class_weight)
        solution = Solution(svm.coefficients[members, column], svm.biases[column], svm.converged)
        held_out[members, column] = with_held_out(block, positive, costs, solution, groups[members])[1]
    return fitted, held_out
