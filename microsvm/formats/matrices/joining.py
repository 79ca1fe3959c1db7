"""Several expression files: those of one sample each make one matrix, and matrices are joined on their genes."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.engine.matching import highest_of_each
from microsvm.engine.preprocessing.ranks import Rank
from microsvm.engine.preprocessing.scale import common_scale, scale_of
from microsvm.engine.study import Genes, Samples, Study
from microsvm.errors import PlacedError
from microsvm.formats.frames import is_path
from microsvm.formats.gene_matching import find_genes, gene_keys, keys_across, shares_ids
from microsvm.formats.matrices.expression import read_expression
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.matrices.sample_files import file_labels, read_sample_files
from microsvm.formats.names import FILE_COLUMN
from microsvm.remarks import log
from microsvm.runtime.memory import require_memory
from microsvm.wording import count, some

# Files that share less than this of the smallest, and fewer genes than an array has, share only controls.
LEAST_SHARED = 0.05
AN_ARRAY = 200


def read_matrices(paths: Sequence[Any], expected: Sequence[Expected]) -> list[Study]:
    """`expected` is for each path. Every sample gets the annotation `file`."""
    first = read_expression(paths[0], expected[0])
    if len(paths) > 1 and len(first.samples) == 1 and all(map(is_path, paths)):
        return [read_sample_files([os.fspath(path) for path in paths], first, expected[0])]
    matrices = [first, *map(read_expression, paths[1:], expected[1:], strict=True)]
    names = first.samples.names
    if len(paths) > len(names) and all(matrix.samples.names == names for matrix in matrices):
        raise PlacedError(
            f"{first.name}: it and the other files all have the columns {some(names, 8)}. If those are measures of one "
            "sample, keep one, and name the others in --annotation-columns. If they are samples, name them apart."
        )
    labelled = []
    for matrix, label in zip(matrices, file_labels([matrix.name for matrix in matrices]), strict=True):
        own, file = matrix.samples.annotations, {FILE_COLUMN: [label] * len(matrix.samples)}
        annotations = own | file | (own if len(matrices) == 1 else {})
        labelled.append(replace(matrix, samples=replace(matrix.samples, annotations=annotations)))
    return labelled


def join_matrices(matrices: Sequence[Study]) -> Study:
    """On the genes that all have: by id if they are of one platform, and else by symbol. The samples have no notes."""
    require_memory(8 * min(len(m.genes) for m in matrices) * sum(len(m.samples) for m in matrices), "joining the files")
    genes, parts, kept = (_by_id if _is_one_platform(matrices) else _by_symbol)(matrices)
    if len(genes) < min(AN_ARRAY, LEAST_SHARED * min(len(matrix.genes) for matrix in matrices)):
        examples = "; ".join(
            f"{matrix.name} has {some(list(filter(None, matrix.genes.symbols)) or matrix.genes.ids, 2)}"
            for matrix in matrices[:6]
        )
        raise PlacedError(
            f"the files share {count(len(genes), 'gene')} ({examples}). Give --gene-map for each file whose ids are "
            "not gene symbols."
        )
    log.info("Joined %s on the %s that they share.", count(len(matrices), "file"), count(len(genes), "gene"))
    origins = []
    for matrix, rows in zip(matrices, kept, strict=True):
        if lost := len(matrix.genes) - rows:
            log.warning("%s lost %s of its %s in the join.", matrix.name, f"{lost:,}", count(len(matrix.genes), "row"))
        origins.append(matrix.with_layout(rows_joined=rows, rows_lost=lost).origins[0])
    scale = common_scale([scale_of(matrix.values) for matrix in matrices], len(genes))
    names = [name for matrix in matrices for name in matrix.samples.names]
    return Study(np.hstack(parts), genes, Samples.of(names), tuple(origins), scale=scale)


def ranks_in_own_genes(matrices: Sequence[Study]) -> Study | None:
    """On all the genes that any file has, with NaN for those that it lacks. `None` if all have the same."""
    is_one = _is_one_platform(matrices)
    names = [m.genes.ids if is_one else m.genes.symbols or m.genes.ids for m in matrices]
    keys = [gene_keys(Genes(own, (), ())) for own in names]
    if len(set(map(frozenset, keys))) == 1:
        return None
    every = sorted(set().union(*keys) - {""})
    require_memory(24 * len(every) * sum(len(matrix.samples) for matrix in matrices), "pooling the files")
    number_of, parts = {key: number for number, key in enumerate(every)}, []
    for matrix, own in zip(matrices, keys, strict=True):
        rows, numbers = np.unique([-1, *(number_of.get(key, -1) for key in own)], return_inverse=True)
        parts.append(np.full((len(every), len(matrix.samples)), np.nan))
        parts[-1][rows[1:]] = Rank().apply(highest_of_each(matrix.values, numbers[1:] - 1))
    spelled = {
        key: name for own, spellings in zip(keys, names, strict=True) for key, name in zip(own, spellings, strict=True)
    }
    symbol_of = {
        gene: symbol for m in matrices for gene, symbol in zip(m.genes.ids, m.genes.symbols, strict=False) if symbol
    }
    ids = [spelled[key] for key in every]
    genes = replace(
        Genes.of(ids), symbols=tuple(symbol_of.get(gene, "") for gene in ids) if is_one and symbol_of else ()
    )
    return Study(np.hstack(parts), genes, Samples.of([name for matrix in matrices for name in matrix.samples.names]))


def _is_one_platform(matrices: Sequence[Study]) -> bool:
    return all(shares_ids(matrices[0].genes.ids, matrix.genes.ids) for matrix in matrices[1:])


def _by_id(matrices: Sequence[Study]) -> tuple[Genes, list[Floats], list[int]]:
    first = max(matrices, key=lambda matrix: bool(matrix.genes.symbols)).genes
    rows = np.array([find_genes(first, matrix.genes) for matrix in matrices])
    shared = np.flatnonzero((rows >= 0).all(axis=0))
    parts = [matrix.values[own[shared]] for matrix, own in zip(matrices, rows, strict=True)]
    return first.take(shared), parts, [len(shared)] * len(matrices)


def _by_symbol(matrices: Sequence[Study]) -> tuple[Genes, list[Floats], list[int]]:
    keys = keys_across([matrix.genes for matrix in matrices])
    shared = sorted(set(keys[0]).intersection(*keys[1:]))
    number_of = {key: number for number, key in enumerate(shared)}
    numbers = [np.array([number_of.get(key, -1) for key in own]) for own in keys]
    spelled = {
        name.upper(): name for m in matrices for name in sorted(m.genes.symbols or m.genes.ids) if not name.isupper()
    }
    ids = [spelled.get(key, key) for key in shared]
    parts = [highest_of_each(matrix.values, own) for matrix, own in zip(matrices, numbers, strict=True)]
    return replace(Genes.of(ids), symbols=tuple(ids)), parts, [int(np.count_nonzero(own >= 0)) for own in numbers]
