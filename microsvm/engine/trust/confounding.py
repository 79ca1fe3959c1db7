"""How far the classes go with the batches."""

from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Ints

INSEPARABLE = 0.9


@dataclass(frozen=True)
class Confounding:
    column: str
    batches: list[str]
    counts: Ints  # batches x classes

    @classmethod
    def of(cls, column: str, cells: list[str], labels: Ints) -> Confounding:
        """The samples with no batch count as one, so that the figures are of the whole study."""
        is_known = labels >= 0
        names, codes = np.unique(np.array([cell or "(not given)" for cell in cells])[is_known], return_inverse=True)
        counts = np.zeros((len(names), int(labels.max()) + 1), dtype=np.intp)
        np.add.at(counts, (codes, labels[is_known]), 1)
        return cls(column, names.tolist(), counts)

    @property
    def accuracy(self) -> float:
        """Of calling each sample by the others of its batch, or by the largest class if that does better."""
        totals = self.counts.sum(axis=0)
        votes = self.counts + totals / (totals.sum() + 1)  # which breaks ties
        ordered = np.sort(votes, axis=1)
        right = self.counts[np.arange(len(votes)), votes.argmax(axis=1)] @ (ordered[:, -1] - 1 > ordered[:, -2])
        return max(int(right), int(totals.max())) / int(totals.sum())

    @property
    def _squared_correlations(self) -> np.ndarray:
        counts = self.counts[:, self.counts.any(axis=0)]
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0))
        return np.linalg.svd((counts - expected / counts.sum()) / np.sqrt(expected), compute_uv=False) ** 2

    @property
    def overlap(self) -> float:
        """The share of a difference between classes that is also one between batches, at worst."""
        return float(self._squared_correlations[0])

    @property
    def p_value(self) -> float:
        """Pearson's chi-squared test."""
        from scipy.special import chdtrc

        freedom = (len(self.counts) - 1) * (np.count_nonzero(self.counts.any(axis=0)) - 1)
        return float(chdtrc(freedom, self.counts.sum() * self._squared_correlations.sum())) if freedom else 1.0

    @property
    def verdict(self) -> str:
        if self.p_value >= 0.01 and self.overlap < 0.999:
            return "none"
        return "inseparable" if self.overlap >= INSEPARABLE else "confounded" if self.overlap >= 0.1 else "none"
