"""What every gene selector returns."""

from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints


@dataclass(frozen=True)
class Ranking:
    """Genes of one two-class problem, ordered so that the first N are the selection of N."""

    genes: Ints  # rows of the features
    scores: Floats  # one for each of `genes`; above 0 for a gene that is higher in the positive class
    # Taken in turn from the two ends of one scale, and so best shown in order of size.
    from_both_ends: bool = False
    converged: bool = True

    def top(self, count: int) -> Ranking:
        return replace(self, genes=self.genes[:count], scores=self.scores[:count])

    def for_display(self) -> Ranking:
        if not self.from_both_ends:
            return self
        order = np.lexsort((self.genes, -np.abs(self.scores)))
        return Ranking(self.genes[order], self.scores[order])
