"""Dealing samples into cross-validation folds. A group of samples always goes to one fold."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from microsvm.engine.arrays import Ints, Mask

SMALLEST_STUDY = 10
Split = tuple[Ints, Ints]  # training samples, held-out samples


@dataclass(frozen=True)
class Folds:
    """One division of the samples."""

    fold_of: Ints
    # For each fold, the samples of other folds that it leaves out of training to keep the classes level.
    unused: list[Ints]

    def __len__(self) -> int:
        return len(self.unused)

    def held_out(self, fold: int) -> Ints:
        return np.flatnonzero(self.fold_of == fold)

    def training(self, fold: int) -> Ints:
        inside = self.fold_of != fold
        inside[self.unused[fold]] = False
        return np.flatnonzero(inside)

    def splits(self) -> list[Split]:
        inside = self._inside()
        samples = np.broadcast_to(np.arange(len(self.fold_of)), inside.shape)
        training = _pieces(samples[inside], np.count_nonzero(inside, axis=1))
        held_out = _pieces(np.argsort(self.fold_of, kind="stable"), np.bincount(self.fold_of, minlength=len(self)))
        return list(zip(training, held_out, strict=True))

    def _inside(self) -> Mask:
        inside = self.fold_of != np.arange(len(self))[:, None]
        inside[np.repeat(np.arange(len(self)), list(map(len, self.unused))), np.concatenate(self.unused)] = False
        return inside

    def numbers(self, input_order: Ints) -> Ints:
        """Each fold's number as users see it. With one sample to a fold, that is the sample's place in the file."""
        numbers = np.arange(1, len(self) + 1)
        if len(self) == len(input_order):
            numbers[self.fold_of[input_order]] = numbers.copy()
        return numbers

    def can_train(self, fold: int, labels: Ints) -> bool:
        present = labels[self.training(fold)]
        return bool((present != present[:1]).any())

    def can_train_all(self, labels: Ints) -> bool:
        return all(self.can_train(fold, labels) for fold in range(len(self)))

    @property
    def is_level(self) -> bool:
        """Whether the folds' training sets were made alike, so that their scores can be compared."""
        return any(len(samples) for samples in self.unused)


@dataclass(frozen=True)
class FoldPlan:
    """How to make folds for any labelling. Without a `count`, each group is held out in turn."""

    count: int | None = None
    repeats: int = 1
    rebalance: bool = True

    def make(self, labels: Ints, groups: Ints, *seed: int) -> list[Folds]:
        return [
            make_folds(labels, groups, self.count, np.random.default_rng([*seed, repeat]), self.rebalance)
            for repeat in range(self.repeats)
        ]


def group_classes(labels: Ints, groups: Ints) -> Ints:
    """For groups numbered from 0, each one's class, or -1 where its samples differ."""
    classes = np.empty(int(groups.max()) + 1, dtype=np.intp)
    classes[groups] = labels
    classes[groups[classes[groups] != labels]] = -1
    return classes


def are_studies(labels: Ints, groups: Ints) -> bool:
    """Whether the groups are too large to be patients, and mostly mix the classes, as studies and sites do."""
    sizes = np.bincount(groups)
    is_study = (sizes >= SMALLEST_STUDY) & (group_classes(labels, groups) < 0)
    return bool(np.count_nonzero(sizes) > 1 and sizes[is_study].sum() > len(groups) / 2)


def make_folds(
    labels: Ints, groups: Ints, count: int | None, rng: np.random.Generator, rebalance: bool = True
) -> Folds:
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    classes = group_classes(labels, groups)
    count = min(count or len(sizes), len(sizes))
    shuffled = rng.permutation(len(sizes))
    shuffled = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    strata = [shuffled[classes[shuffled] == label] for label in np.unique(classes)]
    pure = [stratum for stratum in strata if classes[stratum[0]] >= 0]
    # With fewer groups than folds in all classes but one, some fold holds one class, as in leave-one-out.
    is_sparse = len(pure) > 1 and sorted(map(len, pure))[-2] < count

    fold_of = np.empty(len(sizes), dtype=np.intp)
    if count == len(sizes):
        fold_of = np.arange(count)
    elif len(strata) == len(pure) == 2 and not is_sparse:
        # Both classes put their odd samples in the same folds, which keeps the training ratio steadiest.
        for stratum in strata:
            fold_of[stratum] = np.arange(len(stratum)) % count
    else:
        fold_of[np.concatenate(strata)] = np.arange(len(sizes)) % count

    rebalance = rebalance and not are_studies(labels, groups)
    if rebalance and len(pure) < len(strata):
        return Folds(fold_of[groups], _level_samples(labels, fold_of[groups], count, rng))
    unused: Mask = np.zeros((count, len(sizes)), dtype=bool)
    if rebalance and is_sparse:
        for stratum in pure:
            _set_aside(unused, stratum, fold_of, rng)
    folds, samples = np.divmod(np.flatnonzero(unused.take(groups, axis=1)), len(groups))
    return Folds(fold_of[groups], _pieces(samples, np.bincount(folds, minlength=count)))


def _pieces(joined: Ints, sizes: Ints) -> list[Ints]:
    return [joined[start:end] for start, end in pairwise([0, *np.cumsum(sizes).tolist()])]


def _set_aside(unused: Mask, stratum: Ints, fold_of: Ints, rng: np.random.Generator) -> None:
    """Make every fold train on the same number of this class's groups.

    Otherwise the held-out class is the one that is short in training, and the count gives it away.
    """
    if len(stratum) < 2:
        return
    held = np.bincount(fold_of[stratum], minlength=len(unused))
    folds = np.flatnonzero(held < held.max())
    draws = rng.integers(len(stratum) - held[folds])
    for place in np.flatnonzero(held[folds]):  # a draw counts only the groups that the fold trains on
        draws[place] = np.flatnonzero(fold_of[stratum] != folds[place])[draws[place]]
    unused[folds, stratum[draws]] = True


def _level_samples(labels: Ints, fold_of: Ints, count: int, rng: np.random.Generator) -> list[Ints]:
    """The same where groups mix classes, so that single samples must be set aside. A class keeps at least half."""
    unused: list[list[int]] = [[] for _ in range(count)]
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        held = np.bincount(fold_of[members], minlength=count)
        for fold, spare in enumerate(min(int(held.max()), len(members) // 2) - held):
            if spare > 0:
                unused[fold] += rng.choice(members[fold_of[members] != fold], spare, replace=False).tolist()
    return [np.array(sorted(samples), dtype=np.intp) for samples in unused]
