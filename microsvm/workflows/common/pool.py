"""Matrices as they were read, and one table of their samples. Any choice of the samples makes a study."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from microsvm.engine.arrays import Mask
from microsvm.engine.study import Study
from microsvm.formats.matrices.joining import join_matrices


@dataclass(frozen=True)
class Pool:
    matrices: list[Study]
    table: Study  # without genes. A sample's position is its place among the samples of all the matrices.
    has_large_groups: bool = False  # those of `--groups` are too large to be patients

    def take(self, chosen: Mask) -> Pool:
        table = self.table.with_samples(np.flatnonzero(chosen))
        return Pool(self.matrices, table.labelled(table.label_names))

    @cached_property
    def parts(self) -> list[Study]:
        """The matrices that still have samples, with only those. The others then cost no genes."""
        positions, start, parts = self.table.samples.positions, 0, []
        for matrix in self.matrices:
            own = positions[(positions >= start) & (positions < start + len(matrix.samples))]
            parts += [matrix.with_samples(own - start)] * bool(len(own))
            start += len(matrix.samples)
        return parts

    def study(self) -> Study:
        parts = self.parts
        joined = parts[0] if len(parts) == 1 else join_matrices(parts)
        used = {origin.name for origin in joined.origins}
        origins = (*joined.origins, *(origin for origin in self.table.origins if origin.name not in used))
        return replace(self.table, values=joined.values, genes=joined.genes, origins=origins, scale=joined.scale)
