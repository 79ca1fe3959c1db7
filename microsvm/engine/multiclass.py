"""Splitting several classes into two-class problems, and joining their answers into class scores."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Scores:
    """A classifier's answer for some samples."""

    by_class: Floats  # samples x classes; with two classes, (-f, f)
    margin: Floats | None = None  # what the chapter's tier compares with 1; NaN for a sample that no SVM scored
    paths: list[str] | None = None
    observed: Floats | None = (
        None  # the share of the classifier's weight that each sample has values for; `None` is all
    )

    def take(self, chosen: Ints | Mask) -> Scores:
        margin, observed = (None if part is None else part[chosen] for part in (self.margin, self.observed))
        return Scores(self.by_class[chosen], margin, self.paths and np.array(self.paths)[chosen].tolist(), observed)

    @property
    def predicted(self) -> Ints:
        return self.by_class.argmax(axis=1)

    @property
    def lead(self) -> Floats:
        """Half the gap between the two best classes: |f| when there are two."""
        ordered = np.sort(self.by_class, axis=1)
        return (ordered[:, -1] - ordered[:, -2]) / 2

    def true_leads(self, labels: Ints) -> Floats:
        """Half the gap from each sample's own class to its best rival: y f(x), for two classes."""
        is_own = labels[:, None] == np.arange(self.by_class.shape[1])
        return (self.by_class[is_own] - self.by_class.max(axis=1, where=~is_own, initial=-np.inf)) / 2

    def from_threshold(self, threshold: float, positive: int) -> Scores:
        """Of two classes, measured from this score of the `positive` one, so that the sign still gives the class."""
        if not threshold:
            return self
        by_class = self.by_class - np.where(np.arange(2) == positive, threshold, -threshold)
        return replace(self, by_class=by_class, margin=None if self.margin is None else by_class.max(axis=1))

    def among(self, present: Ints, class_count: int) -> Scores:
        """Widen to all the classes. One that training never saw scores below every other."""
        if len(present) == class_count:
            return self
        lowest = np.minimum(self.by_class.min(axis=1, keepdims=True), -1)
        by_class = np.repeat(lowest, class_count, axis=1)
        by_class[:, present] = self.by_class
        return replace(self, by_class=by_class)

    @classmethod
    def gather(cls, parts: list[tuple[Ints, Scores]], size: int) -> Scores:
        """Join the answers for disjoint sets of places."""
        first = parts[0][1]
        by_class, margin, paths = np.zeros((size, first.by_class.shape[1])), np.full(size, np.nan), [""] * size
        observed = np.ones(size)
        for places, part in parts:
            by_class[places] = part.by_class
            if part.observed is not None:
                observed[places] = part.observed
            if part.margin is not None:
                margin[places] = part.margin
            for place, path in zip(places, part.paths or (), strict=False):
                paths[place] = path
        return cls(
            by_class,
            None if all(part.margin is None for _, part in parts) else margin,
            None if first.paths is None else paths,
            None if all(part.observed is None for _, part in parts) else observed,
        )


def contrasts(class_count: int, scheme: str) -> list[tuple[int, int | None]]:
    """(positive class, negative class) for each two-class problem; `None` stands for all the others."""
    if class_count == 2 or scheme == "ap":
        return [(second, first) for first, second in combinations(range(class_count), 2)]
    return [(label, None) for label in range(class_count)]


def two_class_problems(labels: Ints, class_count: int, scheme: str) -> list[tuple[Ints, Mask]]:
    """For each contrast, the samples that take part and which of them are positive."""
    problems: list[tuple[Ints, Mask]] = []
    for positive, negative in contrasts(class_count, scheme):
        members = np.flatnonzero((labels == positive) | (labels == negative) | (negative is None))
        problems.append((members, labels[members] == positive))
    return problems


def contrast_matrix(class_count: int, scheme: str) -> Floats:
    """Contrasts x classes: what each decision value adds to each class's score (Eq. 9.20 and 9.21)."""
    pairs = contrasts(class_count, scheme)
    matrix = np.zeros((len(pairs), class_count))
    for row, (positive, negative) in zip(matrix, pairs, strict=True):
        row[positive] = 1
        if negative is not None:
            row[negative] = -1
    return matrix


def combine(decisions: Floats, class_count: int, scheme: str) -> Scores:
    """Class scores from a column of decision values for each contrast (Eq. 9.20 and 9.21)."""
    if class_count > 2 and scheme == "ova":
        return Scores(decisions, decisions.max(axis=1))
    by_class = np.zeros((len(decisions), class_count))
    weakest = np.full_like(by_class, np.inf)
    for column, pair in zip(decisions.T, contrasts(class_count, scheme), strict=True):
        for label, signed in zip(pair, (column, -column), strict=True):
            by_class[:, label] += signed
            weakest[:, label] = np.minimum(weakest[:, label], signed)
    return Scores(by_class, weakest[np.arange(len(by_class)), by_class.argmax(axis=1)])
