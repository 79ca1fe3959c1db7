"""Reading a tree's end nodes as subgroups: whether they would come again, what marks them, and who is left alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, codes_of, smallest, submatrix
from microsvm.engine.classifiers.tree_nodes import SvmTree
from microsvm.engine.fitting import fit, training_set
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.preprocessing.views import Features
from microsvm.engine.recipe import Recipe
from microsvm.engine.validation.folds import FoldPlan, Split
from microsvm.runtime.workers import Workers

FOLDS = 5
STABLE_FROM = 0.75
MARKERS = 10
FEW_PATIENTS = 3
ODD_SHARE = 0.15  # of its node, up to which a class is the odd one there
REMOTE_DEVIATIONS, REMOTE_RATIO = 4.0, 1.25


class Markers(NamedTuple):
    genes: Ints  # rows of the study, the best first
    effects: Floats  # the node's mean less that of the other samples, in standard deviations


class Regrowth(NamedTuple):
    """What left-out samples did in trees that were grown without them. NaN where there were none."""

    stability: Floats  # for each end node
    stays: Floats  # for each sample, how often it joined its node
    missed: Floats  # and how often it was called as another class
    trees: int


@dataclass(frozen=True)
class Subgroups:
    """End nodes are in the order of `Node.ends`."""

    of_sample: Ints
    regrowth: Regrowth
    verdicts: list[str]  # stable, unstable or indistinct; empty if there is nothing to judge by
    markers: list[Markers]
    alone: list[str]  # for each sample: odd-class, small-node, remote, or empty


def read_subgroups(tree: SvmTree, cache: FeatureCache, recipe: Recipe, resamples: int, workers: Workers) -> Subgroups:
    """The `tree` was grown by `recipe` on all the samples of `cache`."""
    ends, of_sample = tree.root.ends, np.zeros(cache.size, dtype=np.intp)
    for number, node in enumerate(ends):
        of_sample[node.own] = number
    regrowth = regrow(cache, tree.labels, of_sample, recipe, resamples, workers)
    firm = "stable" if tree.root.support else "indistinct"
    verdicts = ["" if np.isnan(share) else firm if share >= STABLE_FROM else "unstable" for share in regrowth.stability]
    features = training_set(cache, np.arange(cache.size), tree.labels)[1].features
    parts = [node.own for node in ends]
    alone = lone_samples(features.distances, parts, tree.labels, cache.groups)
    return Subgroups(of_sample, regrowth, verdicts, marker_genes(features, parts), alone)


def regrow(
    cache: FeatureCache, labels: Ints, of_sample: Ints, recipe: Recipe, resamples: int, workers: Workers
) -> Regrowth:
    """Each tree leaves out a fifth of the patients, and chooses its genes anew.

    An end node is paired with the regrown one that shares most of its training samples. Its stability is Jaccard's
    index between the two, over the left-out samples alone: the others would agree even on genes chosen from noise.
    """
    repeats = FoldPlan(FOLDS, -(-resamples // FOLDS), rebalance=False).make(labels, cache.groups, recipe.seed)
    splits = [
        split for folds in repeats for split in folds.splits() if np.ptp(labels[split[0]] if len(split[0]) else 0)
    ]
    splits, nodes = splits[:resamples], np.arange(of_sample.max() + 1)
    cache.prepare(recipe, labels)
    run = partial(_regrown, labels=labels, recipe=recipe)
    results = workers.map(run, cache, list(enumerate(splits)), "Resamples", heavy=cache.is_large)
    in_both, in_either = np.zeros((2, len(nodes)))
    times, stays, missed = np.zeros((3, len(labels)))
    for (regrown, predicted), (inside, outside) in zip(results, splits, strict=True):
        shared = np.zeros((len(nodes), regrown.max() + 1))
        np.add.at(shared, (of_sample[inside], regrown[inside]), 1)
        overlap = shared / np.maximum(shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared, 1)
        paired = np.where(shared.any(axis=1), overlap.argmax(axis=1), -1)
        was, now = of_sample[outside, None] == nodes, regrown[outside, None] == paired
        in_both += (was & now).sum(axis=0)
        in_either += (was | now).sum(axis=0)
        times[outside] += 1
        stays[outside] += (was & now).any(axis=1)
        missed[outside] += predicted[outside] != labels[outside]
    with np.errstate(invalid="ignore"):
        unjudged = np.nan if len(nodes) == 1 else 0  # a lone end node holds everyone, whatever the data
        return Regrowth(in_both / in_either + unjudged, stays / times + unjudged, missed / times, len(splits))


def _regrown(cache: FeatureCache, item: tuple[int, Split], labels: Ints, recipe: Recipe) -> tuple[Ints, Ints]:
    """Every sample's end node and call. The seed changes too, or ECM would start from the same samples each time."""
    number, (inside, _) = item
    fitted = fit(cache, inside, labels[inside], replace(recipe, seed=recipe.seed + 1 + number))
    scores = fitted.score(np.arange(cache.size), int(labels.max()) + 1)
    return codes_of(scores.paths or []), scores.predicted


def marker_genes(features: Features, parts: Sequence[Ints]) -> list[Markers]:
    """For each part, the genes that differ most from all the other samples."""
    if len(parts) == 1:
        return [Markers(np.arange(0), np.zeros(0))]
    moments, size = [features.moments(part) for part in parts], sum(map(len, parts))
    origin = moments[0].mean  # keeps a constant gene's sums at exactly 0
    centre = sum(len(part) * (each.mean - origin) for part, each in zip(parts, moments, strict=True)) / size
    squares = sum(
        m.squares + len(part) * (m.mean - origin - centre) ** 2 for part, m in zip(parts, moments, strict=True)
    )
    result = []
    for part, each in zip(parts, moments, strict=True):
        others = size - len(part)
        difference = (each.mean - origin - centre) * size / others
        variance = np.maximum(squares - difference**2 * len(part) * others / size, 0) / max(1, size - 2)
        # A little of the typical variance keeps out genes that barely vary.
        effects = difference / np.sqrt(0.9 * variance + 0.1 * np.median(variance) + 1e-12 * squares + 1e-300)
        best = smallest(-np.abs(effects), MARKERS)
        best = best[effects[best] != 0]
        result.append(Markers(features.genes[best], effects[best]))
    return result


def lone_samples(distances: Floats, parts: Sequence[Ints], labels: Ints, groups: Ints) -> list[str]:
    """Why each sample is nearly alone, if it is."""
    reasons, remoteness = np.full(len(labels), "", dtype=object), np.full(len(labels), np.nan)
    for part in parts:
        if len(np.unique(groups[part])) <= FEW_PATIENTS:
            reasons[part] = "small-node" if len(np.unique(groups)) > 4 * FEW_PATIENTS else ""
            continue
        to_others = np.where(groups[part, None] == groups[part], np.nan, submatrix(distances, part, part))
        if (usual := np.nanmedian(to_others, axis=1)).all():
            remoteness[part] = np.log(usual / np.median(usual))
        for label in np.unique(labels[part]):
            kin = part[labels[part] == label]
            # A class that is small everywhere is rare, and not out of place.
            is_odd = len(kin) <= ODD_SHARE * len(part) and len(kin) <= np.count_nonzero(labels == label) / 4
            if is_odd and len(np.unique(groups[kin])) <= FEW_PATIENTS:
                reasons[kin] = "odd-class"
    if len(known := remoteness[~np.isnan(remoteness)]):
        deviation = 1.4826 * np.median(np.abs(known))
        reasons[remoteness > max(REMOTE_DEVIATIONS * deviation, np.log(REMOTE_RATIO))] = "remote"
    return reasons.tolist()
