"""Matching genes between files by id, with care where an id is repeated."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.matching import Matching
from microsvm.engine.study import Genes, repeated_rows
from microsvm.errors import DataError
from microsvm.formats.name_matching import GENE_KEYS, match_names, may_be_spellings
from microsvm.wording import some


def match_genes(ours: Genes, theirs: Genes) -> Matching:
    """By id where the two are mostly of one platform, and else by symbol. An id with no symbol stands for itself."""
    rows = np.full(len(ours), -1)
    if shares_ids(ours.ids, theirs.ids):
        rows = find_genes(ours, theirs)
    by_id = Matching.of_rows(rows, len(theirs))
    if by_id.by_id == len(ours):
        return by_id
    our_keys, their_keys = (
        [key if number < 0 else "" for key, number in zip(keys, numbers.tolist(), strict=True)]
        for keys, numbers in zip(keys_across([ours, theirs]), (by_id.ours, by_id.theirs), strict=True)
    )
    shared = set(their_keys).intersection(our_keys) - {""}
    number_of = {key: number for number, key in enumerate(sorted(shared), by_id.size)}
    our_numbers, their_numbers = (np.array([number_of.get(key, -1) for key in keys]) for keys in (our_keys, their_keys))
    found = by_id.by_id or len(set(ours.ids).intersection(theirs.ids))
    return Matching(np.maximum(by_id.ours, our_numbers), np.maximum(by_id.theirs, their_numbers), found)


def keys_across(sides: Sequence[Genes]) -> list[list[str]]:
    """One side's symbol for an id serves the others too, unless the id is a number, as any platform's may be."""
    known = {gene: symbol for side in sides for gene, symbol in zip(side.ids, side.symbols, strict=False) if symbol}

    def symbols(side: Genes) -> tuple[str, ...]:
        pairs = zip_longest(side.ids, side.symbols)
        return tuple([symbol or ("" if gene.isdigit() else known.get(gene, "")) for gene, symbol in pairs])

    return [gene_keys(replace(side, symbols=symbols(side)) if known else side) for side in sides]


def gene_keys(genes: Genes) -> list[str]:
    """What each row is called on any platform."""
    names = (
        [symbol or gene for symbol, gene in zip(genes.symbols, genes.ids, strict=True)] if genes.symbols else genes.ids
    )
    return [(GENE_KEYS[1](name) if "|" in name or "." in name else name).upper() for name in names]


def shares_ids(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether most of the shorter list is in the longer, judged on some of it."""
    fewer, more = sorted((ours, theirs), key=len)
    tried = fewer[:: len(fewer) // 200 + 1]
    if len(set(tried).intersection(more)) > len(set(tried)) / 2:
        return True
    return (
        may_be_spellings(tried, more)
        and match_names(tried, more, *GENE_KEYS, strict=False).count(None) < len(tried) / 2
    )


def find_genes(wanted: Genes, offered: Genes) -> Ints:
    """Each wanted gene's row among those offered, or -1 where it is absent."""
    rows = match_names(wanted.ids, offered.ids, *GENE_KEYS, strict=False)
    if any(wanted.anchors) or any(offered.anchors):
        ours, theirs = repeated_rows(wanted.ids), repeated_rows(offered.ids)
        for place, row in enumerate(rows):
            if row is not None and (wanted.anchors[place] or offered.anchors[row]):
                rivals = ours.get(wanted.ids[place], [place])
                rows[place] = _twin(wanted, place, rivals, offered, theirs.get(offered.ids[row], [row]))
    return np.array([-1 if row is None else row for row in rows])


def _twin(wanted: Genes, place: int, rivals: list[int], offered: Genes, candidates: list[int]) -> int:
    description = wanted.descriptions[place]
    alike = [row for row in candidates if description and offered.descriptions[row] == description]
    if len(alike) == 1 and sum(wanted.descriptions[row] == description for row in rivals) == 1:
        return alike[0]
    for row in candidates:
        if offered.anchors[row] == wanted.anchors[place]:
            return row
    raise DataError(
        f"the gene id {some([wanted.ids[place]])} is repeated here or in the training file, and neither the "
        "descriptions nor the order of the rows tell which is which. Keep the rows in the training file's "
        "order, or give each an id of its own in both files."
    )
