"""How the features of many training sets differ from one another, without making any set's own matrix."""

from typing import Protocol

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, gene_blocks
from microsvm.engine.moments import CANCELLED_BELOW, observed_moments
from microsvm.engine.preprocessing.gaps import Gaps
from microsvm.engine.preprocessing.views import Features


class Drift(Protocol):
    """Arrays have a row for each of the `sets` that are asked about, and a column for each of the study's samples."""

    def products(self, sets: Ints, coefficients: Floats) -> Floats:
        """Inner products with the sum of samples that the coefficients make, up to a constant for each set.

        The coefficients sum to 0, and each set's training samples are scaled to a mean squared norm of 1.
        """

    def observed(self, coefficients: Floats) -> Floats | None:
        """For contrasts x sets x samples, the share of the squared weights that each sample has values for."""


class MomentDrift:
    """Each set in `inside` fills the `gaps`, or standardises the genes, or both, by its own moments."""

    def __init__(self, plain: Features, gaps: Gaps | None, standardises: bool, inside: Mask) -> None:
        self._plain, self._gaps, self._blocks = plain, gaps, gene_blocks(plain.values, 1 << 17)
        others = np.flatnonzero(~inside.all(axis=0))
        outside, totals = (~inside[:, others]).T.astype(float), plain.totals
        self._shifts, self._weights = np.zeros((2, len(plain.genes), len(inside)))
        spreads = np.zeros(len(inside))
        for genes in self._blocks:
            block = plain.values[genes].take(others, axis=1) - totals.mean[genes, None]
            removed = ~np.isnan(block) if gaps else np.ones(len(others))
            sizes = np.asarray(totals.size)[genes, None] - removed @ outside
            sums = np.nan_to_num(block, copy=False) @ outside
            shifts = sums / -np.maximum(sizes, 1)
            squares = totals.squares[genes, None] - np.square(block) @ outside + sums * shifts
            cancelled = squares < CANCELLED_BELOW * totals.squares[genes, None]
            for column in np.flatnonzero(cancelled.any(axis=0)):
                rows, training = np.flatnonzero(cancelled[:, column]), np.flatnonzero(inside[column])
                squares[rows, column] = observed_moments(plain.values[genes][rows], training).squares
            weights = (squares > 0) * ((sizes - 1) / (squares + 1e-300) if standardises else 1.0)
            # Such a gene lies so far from the origin that its products would be rounding.
            spreads[((squares > 0) & (squares < 1e-9 * totals.squares[genes, None])).any(axis=0)] = np.nan
            spreads += np.einsum("gs,gs->s", weights, squares)
            self._weights[genes] = weights
            if gaps:
                self._shifts[genes] = shifts
        self._scales = np.count_nonzero(inside, axis=1) / np.where(spreads > 0, spreads, np.nan)

    def products(self, sets: Ints, coefficients: Floats) -> Floats:
        result = np.zeros(coefficients.shape)
        chosen = slice(None) if len(sets) == len(self._scales) else sets
        for genes in self._blocks:
            centred, missing = self._block(genes)
            sums = self._sums(centred, missing, self._shifts[genes, chosen], coefficients)
            sums *= self._weights[genes, chosen]
            result += sums.T @ centred
            if missing is not None:
                result += (sums * self._shifts[genes, chosen]).T @ missing
        return result * self._scales[sets, None]

    def observed(self, coefficients: Floats) -> Floats | None:
        if self._gaps is None:
            return None
        lost, whole = np.zeros(coefficients.shape[1:]), np.full((coefficients.shape[1], 1), 1e-300)
        for genes in self._blocks:
            centred, missing = self._block(genes)
            squares = (self._sums(centred, missing, self._shifts[genes], part) ** 2 for part in coefficients)
            importance = (self._weights[genes] * sum(squares)).T
            lost += importance @ np.asarray(missing)
            whole += importance.sum(axis=1, keepdims=True)
        return np.clip(1 - lost / whole, 0, 1).round(12)

    def _block(self, genes: slice) -> tuple[Floats, Floats | None]:
        if self._gaps:
            return self._gaps.centred[genes], self._gaps.missing[genes].astype(float)
        return self._plain.values[genes] - self._plain.totals.mean[genes, None], None

    @staticmethod
    def _sums(centred: Floats, missing: Floats | None, shifts: Floats, coefficients: Floats) -> Floats:
        sums = centred @ coefficients.T
        return sums if missing is None else sums + shifts * (missing @ coefficients.T)


class QuantileDrift:
    """Each set in `inside` has a table of its own, which gives the value for each of the doubled `ranks`."""

    def __init__(self, ranks: Ints, tables: list[Floats], inside: Mask) -> None:
        self._ranks, self._inside = ranks, inside.astype(float)
        self._tables = [table - table[len(table) // 2] for table in tables]  # so that a large level does not cancel
        self._spreads = np.zeros(len(inside))

    def products(self, sets: Ints, coefficients: Floats) -> Floats:
        result, is_new = np.zeros(coefficients.shape), self._spreads[sets] == 0
        for genes in gene_blocks(self._ranks):
            ranks = self._ranks[genes].astype(np.intp)
            block = np.empty(ranks.shape)
            for row, number in enumerate(sets):
                self._tables[number].take(ranks, out=block, mode="wrap")
                result[row] += (block @ coefficients[row]) @ block
                if is_new[row]:
                    self._spreads[number] += _spread(block, self._inside[number])
        return result / np.where(self._spreads[sets] > 0, self._spreads[sets], np.nan)[:, None]

    def observed(self, coefficients: Floats) -> None:
        return None


def _spread(block: Floats, inside: Floats) -> float:
    means, others = block @ inside / inside.sum(), block[:, inside == 0]
    return float((np.vdot(block, block) - np.vdot(others, others)) / inside.sum() - means @ means)
