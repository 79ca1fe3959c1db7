"""Recognising the samples that a model or a gene list learned from, without holding their values or names.

A sample's sketch says which gene is the higher in each of some pairs, chosen so that patients differ in them.
Rounding only makes ties, and rescaling or logging changes nothing.
"""

import base64
import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.preprocessing.ranks import doubled_ranks
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS
from microsvm.runtime.threads import blocks, in_threads

PAIRS = 256
FEWEST_PAIRS = 64
FEWEST_IF_NAMED = 16
# A sample is recognised within this share of the way to the nearest other patient, who is taken to differ in at
# most WIDEST_REACH of the pairs.
SAME = 1 / 3
WIDEST_REACH = 0.36
SAME_IF_NAMED = 0.75
DIGEST_BYTES = 5


@dataclass(frozen=True)
class Fingerprint:
    """Of a set of samples."""

    pairs: Ints  # 2 x pairs: digests of gene ids
    sketches: Ints  # samples x pairs: 1, -1, or 0 for a tie or a gap
    reach: Floats  # for each sample, the share of pairs in which the nearest other patient differs
    names: Ints  # digests, or none
    exact: Ints  # digests of the samples, where there are too few pairs to go by

    @classmethod
    def of(cls, values: Floats, genes: Sequence[str], groups: Ints, names: Sequence[str] = ()) -> Fingerprint:
        """Genes must be in the standard order."""
        pairs = _telling_pairs(values)
        sketches = _signs(values[pairs[0]], values[pairs[1]])
        reach = np.empty(len(groups))
        for part in blocks(len(groups), 512):
            differing = _discordance(sketches[part], sketches, 1)
            reach[part] = np.where(groups[part, None] == groups, 1, differing).min(axis=1, initial=WIDEST_REACH)
        exact = exact_digests(values) if pairs.shape[1] < 2 * FEWEST_PAIRS else np.arange(0)
        ids = _digests([genes[row] for row in pairs.ravel().tolist()]).reshape(2, -1)
        return cls(ids, sketches, np.floor(reach * 255) / 255, _digests(names), exact)

    def recognises(
        self, values: Floats, genes: Sequence[str], names: Sequence[str], symbols: Sequence[str] = ()
    ) -> Mask:
        """Which samples are in the set. A name counts only where the values bear it out."""
        seen = np.zeros(values.shape[1], dtype=bool)
        if len(self.exact):
            seen |= np.isin(exact_digests(values[np.argsort(np.array(genes, dtype=object), kind="stable")]), self.exact)
        row_of = dict(zip(_digests(genes).tolist(), range(len(genes)), strict=True))
        rows = np.array([row_of.get(digest, -1) for digest in self.pairs.ravel().tolist()], dtype=np.intp)
        sides = np.where(rows[:, None] >= 0, values[rows], np.nan).reshape(2, self.pairs.shape[1], len(seen))
        if symbols and np.mean(rows < 0) > 0.5:  # the set may be from files that were joined on their symbols
            wanted, numbers = np.unique(self.pairs, return_inverse=True)
            highest, digests = np.full((len(wanted), len(seen)), np.nan), _digests(symbols)
            for row in np.flatnonzero(np.isin(digests, wanted)):
                np.fmax(highest[place := np.searchsorted(wanted, digests[row])], values[row], out=highest[place])
            sides = highest[numbers.ravel()].reshape(sides.shape)
        ours = _signs(*sides)
        for part in blocks(len(seen), 512):
            seen[part] |= (_discordance(ours[part], self.sketches, FEWEST_PAIRS) < SAME * self.reach).any(axis=1)
        place_of = {digest: place for place, digest in enumerate(self.names.tolist())}
        namesakes = np.array([place_of.get(digest, -1) for digest in _digests(names).tolist()])
        if (named := np.flatnonzero(namesakes >= 0)).size:
            # Standardising each gene undoes a normalisation that treated genes differently, which moves the pairs.
            ordered = np.sort(sides, axis=2)
            centred = sides - ordered[:, :, [np.count_nonzero(~np.isnan(ordered[0, 0])) // 2]]
            spread = np.nansum(np.abs(centred), axis=2, keepdims=True) + 1e-30
            differing = _discordance(_signs(*(centred / spread))[named], self.sketches, FEWEST_IF_NAMED)
            theirs = namesakes[named]
            agrees = differing[np.arange(len(named)), theirs] < SAME_IF_NAMED * self.reach[theirs]
            if np.mean(agrees & (differing.argmin(axis=1) == theirs)) > 0.5:
                seen[named] = True
        return seen

    def can_judge(self, genes: Sequence[str], *, by_name: bool) -> bool:
        """Whether enough of its pairs are among these genes. A namesake needs fewer."""
        pairs = np.count_nonzero(np.isin(self.pairs, _digests(genes)).all(axis=0))
        return bool(pairs >= min(FEWEST_IF_NAMED if by_name else FEWEST_PAIRS, self.pairs.shape[1]))

    def has_names(self, names: Sequence[str]) -> Mask:
        return np.isin(_digests(names), self.names)

    def encode(self) -> str:
        sizes = [self.pairs.shape[1], len(self.reach), len(self.names), len(self.exact)]
        numbers = np.concatenate([sizes, self.pairs.ravel(), self.names]).astype("<u4")
        parts = (
            numbers,
            self.exact.astype("<u8"),
            np.round(self.reach * 255).astype(np.uint8),
            np.packbits([self.sketches > 0, self.sketches < 0]),
        )
        return base64.b64encode(b"".join(part.tobytes() for part in parts), b"._").decode().rstrip("=")

    @classmethod
    def decode(cls, text: str) -> Fingerprint:
        """Raises `ValueError` for a damaged one."""
        data = base64.b64decode(text + "==", b"._")
        pairs, samples, names, exact = np.frombuffer(data, "<u4", 4).tolist()
        numbers = np.frombuffer(data, "<u4", 2 * pairs + names, 16).astype(np.int64)
        digests = np.frombuffer(data, "<u8", exact, 16 + 4 * len(numbers)).astype(np.int64)
        rest = np.frombuffer(data, np.uint8, offset=16 + 4 * len(numbers) + 8 * exact)
        if len(rest) != samples + -(-samples * pairs // 4) or names not in (0, samples):
            raise ValueError("a fingerprint is cut short")
        above, below = np.unpackbits(rest[samples:], count=2 * samples * pairs).reshape(2, samples, pairs)
        sketches = above.astype(np.int8) - below.astype(np.int8)
        return cls(numbers[: 2 * pairs].reshape(2, -1), sketches, rest[:samples] / 255, numbers[2 * pairs :], digests)


def value_digest(sample: Floats) -> bytes:
    """Of a sample's values at single precision, which outlasts a trip through most file formats."""
    single = np.where(np.isnan(sample), np.inf, sample + 0.0).astype("<f4")  # one form each of NaN and 0
    return hashlib.sha256(single.tobytes()).digest()[:8]


def pattern_digest(sample: Floats) -> bytes:
    """Of the rises from each gene to the next: quick, and the same for samples with the same ranks."""
    return hashlib.sha256(np.packbits(sample[1:] > sample[:-1]).tobytes()).digest()


def value_digests(values: Floats) -> Ints:
    def digests(samples: slice) -> bytes:
        return b"".join(value_digest(sample) for sample in np.ascontiguousarray(values[:, samples].T))

    return np.frombuffer(b"".join(in_threads(digests, blocks(values.shape[1], 16))), dtype="<i8")


def identity(sample: Floats) -> bytes:
    """A digest of the order of a sample's genes, which logarithms leave alone; of its values, if it has few genes."""
    if len(sample) < FEWEST_GENES_FOR_RANKS:
        return value_digest(sample)
    order, doubled = doubled_ranks(sample)
    ranks = np.zeros(len(sample))
    ranks[order] = doubled
    return value_digest(ranks)


def exact_digests(values: Floats) -> Ints:
    return np.array([int.from_bytes(hashlib.sha256(identity(sample)).digest()[:DIGEST_BYTES]) for sample in values.T])


def _telling_pairs(values: Floats) -> Ints:
    """Pairs of genes at nearly one level, whose order differs most between samples."""
    rows = np.arange(0, len(values), len(values) // (8 * PAIRS) + 1)
    ordered = np.sort(values[rows], axis=1)  # NaN sorts last
    medians = ordered[np.arange(len(rows)), np.count_nonzero(~np.isnan(ordered), axis=1) // 2]
    rows = rows[np.argsort(medians, kind="stable")]
    gaps = range(1, min(len(rows), 4 * PAIRS // len(rows) + 2))
    pairs = np.hstack([np.empty((2, 0), dtype=np.intp), *([rows[:-gap], rows[gap:]] for gap in gaps)])
    pairs = np.random.default_rng(0).permutation(pairs, axis=1)
    signs = _signs(values[pairs[0]], values[pairs[1]])
    # No preference among well-mixed pairs: the most even of all would only tell the classes apart.
    balance = np.minimum(np.minimum((signs > 0).sum(axis=0), (signs < 0).sum(axis=0)), -(-len(signs) // 3))
    best = np.argsort(-balance, kind="stable")[:PAIRS]
    return pairs[:, best[balance[best] > 0]]


def _signs(first: Floats, second: Floats) -> Ints:
    return (first > second).T.astype(np.int8) - (first < second).T


def _discordance(ours: Ints, theirs: Ints, fewest: int) -> Floats:
    """The share of pairs in which two sketches differ, of those that both decide; 1 if those are too few."""
    first, second = ours.astype(np.float32), theirs.astype(np.float32)
    decided = np.abs(first) @ np.abs(second).T
    return np.where(decided >= fewest, (decided - first @ second.T) / np.maximum(2 * decided, 1), 1)


def _digests(names: Sequence[str]) -> Ints:
    return np.array([zlib.crc32(name.encode()) for name in names], dtype=np.int64)
