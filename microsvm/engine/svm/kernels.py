"""Kernels, all worked out from one Gram matrix.

The Gram matrix is kept as squared distances between samples. Distances have no origin, so any subset
of samples can be centred on its own mean from its own block.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from microsvm.engine.arrays import Floats, Ints, gene_blocks
from microsvm.engine.recipe import Recipe
from microsvm.engine.stored import stored
from microsvm.runtime.threads import blocks, in_threads

TILE_SAMPLES = 256


def gram_matrix(rows: Callable[[slice], Floats], shape: tuple[int, ...]) -> Floats:
    """Inner products of the samples, in a matrix of this `shape` whose `rows` come a block at a time."""
    gene_count, size = shape
    if size <= TILE_SAMPLES:
        gram = np.zeros((size, size))
        for block in map(rows, blocks(gene_count, (1 << 19) // max(size, 1))):
            gram += block.T @ block
        return gram

    def add(block: Floats, tile: tuple[slice, slice]) -> None:
        gram[tile] += block[:, tile[0]].T @ block[:, tile[1]]

    gram = np.zeros((size, size))
    stripes = blocks(size, TILE_SAMPLES)
    tiles = [(down, across) for place, down in enumerate(stripes) for across in stripes[: place + 1]]
    for genes in blocks(gene_count, 2048):
        in_threads(partial(add, rows(genes)), tiles)
    for down, across in tiles:
        gram[across, down] = gram[down, across].T
    return gram


def distances_from_gram(gram: Floats) -> Floats:
    """Squared distances, in the place of `gram`."""
    norms = gram.diagonal().copy()
    gram *= -2
    gram += norms[:, None]
    gram += norms
    return np.maximum(gram, 0, out=gram)


def squared_distances(values: Floats) -> Floats:
    return distances_from_gram(gram_matrix(lambda genes: values[genes] - values[genes, :1], values.shape))


def distances_between(values: Floats, profiles: Floats) -> Floats:
    """Squared distances: a row for each sample of `values`, a column for each of `profiles`."""
    result = np.zeros((values.shape[1], profiles.shape[1]))
    for genes in blocks(len(values), 2048):
        new, old = values[genes] - profiles[genes, :1], profiles[genes] - profiles[genes, :1]
        result += np.einsum("ij,ij->j", new, new)[:, None] + np.einsum("ij,ij->j", old, old) - 2 * (new.T @ old)
    return np.maximum(result, 0)


@stored("kernel")
@dataclass(frozen=True)
class Kernel:
    """A kernel on samples that are centred on the training mean and scaled to a mean squared norm of 1."""

    name: str
    degree: int
    norms: Floats  # of the centred training samples, squared, before scaling
    scale: float  # their mean
    width: float  # 2 sigma^2, after scaling

    @classmethod
    def fit(cls, distances: Floats, recipe: Recipe) -> Kernel:
        means = distances.mean(axis=1)
        spread = float(means.mean()) / 2
        scale = spread or 1.0
        width = _gaussian_width(distances, scale, recipe["sigma"]) if recipe["kernel"] == "gaussian" else 1.0
        return cls(recipe["kernel"], recipe["degree"], means - spread, scale, width)

    def __call__(self, distances: Floats) -> Floats:
        """Kernel values, from some samples' squared distances to each training sample."""
        if self.name == "gaussian":
            return np.exp(distances * (-1 / (self.scale * self.width)))
        products = self._products(distances)
        return products if self.name == "linear" else (products + 1) ** self.degree

    def _products(self, distances: Floats) -> Floats:
        result = self.norms - distances
        result += (distances.mean(axis=1) - self.norms.mean())[:, None]
        result *= 0.5 / self.scale
        return result

    def gene_form(self, distances: Floats, weights: Floats) -> Floats:
        """The matrix B for which d sum(weights * K) / d s = x'Bx at s = 1, where s scales the gene x.

        `x` holds the gene's values in the training samples. The overall scale and the width stay fixed.
        """
        if self.name == "gaussian":
            pull = weights * self(distances) * (2 / self.width)
            form = pull - np.diag(pull.sum(axis=1))
        else:
            form = weights
            if self.name == "poly":
                form = weights * self.degree * (self._products(distances) + 1) ** (self.degree - 1)
            # Centring the form does the work of centring every gene.
            form = form - form.mean(axis=0) - form.mean(axis=1)[:, None] + form.mean()
        return form * (2 / self.scale)


def gene_weights(values: Floats, samples: Ints, coefficients: Floats) -> Floats:
    """w = sum_i c_i x_i over `samples`. The c_i sum to 0, so the genes need no centring."""
    padded = np.zeros((values.shape[1], *coefficients.shape[1:]), dtype=values.dtype)
    padded[samples] = coefficients
    return values @ padded


def quadratic_forms(values: Floats, form: Floats) -> Floats:
    """x'Bx for each gene x, where the rows of B sum to 0."""
    result = np.empty(len(values))
    for genes in gene_blocks(values):
        block = values[genes] - values[genes, :1]
        result[genes] = np.vecdot(block @ form, block)
    return result


def _gaussian_width(distances: Floats, scale: float, sigma: float | str) -> float:
    if not isinstance(sigma, str):
        return 2 * sigma**2
    size = len(distances)
    mean_distance = float(np.sqrt(distances).sum()) / (size * (size - 1))
    # At the mean distance, K is 1/e by default and 1/size by the chapter's rule.
    return (mean_distance**2 / scale or 1.0) / (float(np.log(size)) if sigma == "chapter" else 1)
