"""Nearest shrunken centroids, or PAM (Tibshirani, Hastie, Narasimhan and Chu 2002)."""

from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, gene_blocks
from microsvm.engine.classifiers.discriminant import Discriminant
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.recipe import Recipe
from microsvm.engine.validation.folds import make_folds

INNER_FOLDS = 5
CANDIDATES = 20  # amounts of shrinkage, from none to nearly that which leaves no gene


class _Centroids(NamedTuple):
    centre: Floats
    scale: Floats  # each gene's deviation within the classes, plus the median of those
    scores: Floats  # classes x genes: the centroids, in standard errors from the centre
    errors: Floats  # classes x 1
    log_priors: Floats

    @classmethod
    def of(cls, sizes: Floats, sums: Floats, squares: Floats, recipe: Recipe) -> _Centroids:
        total, counts = sizes.sum(), sizes[:, None]
        centre, means = sums.sum(axis=0) / total, sums / counts
        spread = np.sqrt(np.maximum(squares - (sums * means).sum(axis=0), 0) / max(total - len(sizes), 1))
        scale, errors = spread + (np.median(spread) or spread.mean() or 1), np.sqrt(1 / counts - 1 / total)
        log_priors = np.log(sizes) * (recipe.class_weight != "balanced")
        return cls(centre, scale, (means - centre) / (errors * scale), errors, log_priors)

    def shrunk(self, amount: float, genes: Ints | slice = slice(None)) -> Floats:
        scores = self.scores[:, genes]
        return (scores - np.clip(scores, -amount, amount)) * self.errors

    def misses(self, amounts: Floats, values: Floats, labels: Ints) -> Ints:
        """Amounts x samples."""
        genes, strongest, missed = np.arange(len(self.scale)), np.abs(self.scores).max(axis=0), []
        standard = (values - self.centre[:, None]) / self.scale[:, None]
        for amount in amounts:
            kept = np.flatnonzero(strongest[genes] > amount)
            genes, standard = genes[kept], standard[kept]
            offsets = self.shrunk(amount, genes)
            odds = offsets @ standard + (self.log_priors - np.vecdot(offsets, offsets) / 2)[:, None]
            missed.append(odds.argmax(axis=0) != labels)
        return np.array(missed)


def fit(training: Training, recipe: Recipe) -> Discriminant:
    labels, count, values = training.labels, training.class_count, training.features.values
    folds = make_folds(labels, training.groups, INNER_FOLDS, np.random.default_rng(recipe.seed))
    splits = [(inside, outside) for inside, outside in folds.splits() if len(np.unique(labels[inside])) == count]
    splits *= recipe["shrinkage"] is None
    # One pass over the matrix gives the sums of every class in every training set.
    members = np.zeros((1 + len(splits), count, values.shape[1]))
    for one, inside in zip(members, [np.arange(len(labels)), *(inside for inside, _ in splits)], strict=True):
        one[labels[inside], training.samples[inside]] = 1
    origin = values[:, training.samples[0]]
    sums, squares = np.empty((len(members), count, len(values))), np.empty((len(members), len(values)))
    for genes in gene_blocks(values):
        block = (values[genes] - origin[genes, None]).T
        sums[:, :, genes] = (members.reshape(-1, len(block)) @ block).reshape(len(members), count, -1)
        squares[:, genes] = members.sum(axis=1) @ np.square(block, out=block)
    whole, *inner = (_Centroids.of(*parts, recipe) for parts in zip(members.sum(axis=2), sums, squares, strict=True))

    amount = recipe["shrinkage"] or 0
    if inner:
        amounts = np.linspace(0, np.abs(whole.scores).max(), CANDIDATES, endpoint=False)
        costs = (1 / np.bincount(labels) if recipe.class_weight == "balanced" else np.ones(count))[labels]
        errors = sum(
            fold.misses(amounts, values[:, training.samples[outside]] - origin[:, None], labels[outside])
            @ costs[outside]
            for fold, (_, outside) in zip(inner, splits, strict=True)
        )
        amount = amounts[::-1][np.atleast_1d(errors).round(9)[::-1].argmin()]  # of equals, that with the fewest genes
    offsets = whole.shrunk(amount)
    # Scores of different folds are pooled, so the classes' own means set the unit, and not the shrunken ones.
    reach = offsets @ (whole.scores * whole.errors).T
    unit = np.sort(reach.diagonal()[:, None] + reach.diagonal() - reach - reach.T, axis=1)[:, 1].mean() / 4
    biases = whole.log_priors - np.vecdot(offsets, offsets) / 2
    return Discriminant.in_units(whole.centre + origin, offsets / whole.scale, biases, max(unit, 0) + 1)
