"""One solved SVM gives the SVM of nearly the same samples, exactly, and each one's held-out scores.

A coefficient is free, when its sample lies on the margin, or fixed at a bound. Given which are free, the solution is
linear: a matrix Q takes each sample's input (its slack if free, else its coefficient) to its output (its coefficient
if free, else minus its slack). Leaving samples out changes a few roles, so it takes one small system in Q. An answer
counts only if it meets the optimality conditions.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, submatrix

# Makes the solution unique where samples are copies. It moves scores far less than SVC's tolerance does.
RIDGE = 1e-8
TOLERANCE = 1e-7
MOST_LEAPS = 12
MOST_STEPS = 300
# The span rule has no bound where one sample alone holds up the margin.
LARGEST_FALL = 3.0


class Refits(NamedTuple):
    """A row for each subset of the samples, and a column for every sample."""

    coefficients: Floats
    decisions: Floats
    free: Mask
    solved: Mask  # for each row; the others are only a start


class Tableau:
    """Raises `LinAlgError` where the solution has no free coefficient, or the kernel is too ill-conditioned."""

    def __init__(self, kernel: Floats, positive: Mask, costs: tuple[float, float], solution: Floats, bias: float):
        from scipy.linalg.lapack import dpotrf, dtrtri

        self._kernel, self._signs = kernel, np.where(positive, 1.0, -1.0)
        self._ridge = RIDGE * float(kernel.diagonal().mean())
        share = np.abs(solution) / np.where(positive, costs[1], costs[0])
        self._free, self._bounded = (share > 0) & (share < 1 - 1e-12), share >= 1 - 1e-12
        free, fixed = np.flatnonzero(self._free), np.flatnonzero(~self._free)
        if not len(free) or self._ridge * np.abs(solution).max() > 1e-5:
            raise np.linalg.LinAlgError
        # Under the constraint that the coefficients sum to 0, a constant changes nothing but makes K definite.
        block = submatrix(kernel, free, free) + 1
        block.flat[:: len(free) + 1] += self._ridge
        factor, failed = dpotrf(block.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError
        inverse = dtrtri(factor, lower=True, overwrite_c=True)[0]
        # Q = W W' - e e' - K, where the last is over the fixed samples only.
        self._w = np.empty((len(kernel), len(free)))
        self._w[free] = inverse.T
        self._w[fixed] = (-1 - submatrix(kernel, fixed, free)) @ inverse.T
        ones = inverse.sum(axis=1)
        self._e = (self._w @ ones + ~self._free) / np.sqrt(ones @ ones)
        self._whole: Floats | None = None

        self._start = solution
        self._slack = kernel @ solution + self._ridge * solution + bias - self._signs
        onto_margin = np.where(self._free, -self._slack, 0)
        self._output = np.where(self._free, solution, -self._slack)
        self._output += self._w @ (onto_margin @ self._w) - self._e * (self._e @ onto_margin)

    def expect_many(self) -> None:
        """Work out all of Q at once, which pays when many subsets follow."""
        if self._whole is None:
            self._whole = self._rows(np.arange(len(self._kernel)))

    @cached_property
    def is_tight(self) -> bool:
        """Whether the free samples span all the others, as they do with few genes."""
        spans = -self._blocks(np.flatnonzero(~self._free)[:, None]).ravel()
        return bool(len(spans) and np.median(spans) < 0.02 * self._kernel.diagonal().mean())

    def refit(self, inside: Mask, costs: Floats) -> Refits:
        """The SVM of each row of `inside`, with that row's negative and positive `costs`."""
        limit = np.where(self._signs > 0, costs[:, 1:], -costs[:, :1]) * inside
        result = self._pivot(limit, stepwise=self.is_tight)
        if not self.is_tight and len(left := np.flatnonzero(~result.solved)):
            for whole, part in zip(result, self._pivot(limit[left], stepwise=True), strict=True):
                whole[left] = part
        return result

    def _pivot(self, limit: Floats, *, stepwise: bool) -> Refits:
        """Change the role of every sample that breaks the conditions or, `stepwise`, of the first that would.

        Leaps are quick, but where the free samples span the others, only single steps are sure to arrive.
        """
        low, high = np.minimum(limit, 0), np.maximum(limit, 0)
        free = self._free & (limit != 0)
        now = np.where(self._bounded, limit, np.clip(self._start, low, high))
        slack = np.tile(self._slack, (len(limit), 1))
        result = Refits(now.copy(), slack + self._signs, free.copy(), np.zeros(len(limit), dtype=bool))
        output, applied = np.tile(self._output, (len(limit), 1)), np.zeros(limit.shape)
        open_rows = np.arange(len(limit))
        most_swapped = 2 * int((limit == 0).sum(axis=1).max()) + 64 + limit.shape[1] // 10
        for _ in range(MOST_STEPS if stepwise else MOST_LEAPS):
            if self._bounded.any() or applied.any() or (now[~free] != 0).any():
                moves = np.where(self._free | free, 0, now - self._start)
                moved = np.flatnonzero((moves != applied).any(axis=0))
                output += (moves - applied)[:, moved] @ self._rows(moved)
                applied = moves
            target, target_slack, is_sound = self._solve(free, now, output)
            pull = np.where(now == low, -target_slack, target_slack)
            broken = np.where(free, (target < low - TOLERANCE) | (target > high + TOLERANCE), pull > TOLERANCE)
            broken &= low != high
            done = is_sound & ~broken.any(axis=1)
            for whole, part in zip(result, (target, target_slack + self._signs, free, done), strict=True):
                whole[open_rows[done]] = part[done]
            if stepwise:
                room = np.where(free, np.where(target < low, now - low, high - now), slack * -np.sign(target_slack))
                way = np.abs(np.where(free, target - now, target_slack - slack))
                shares = np.where(broken, np.maximum(room, 0) / (way + 1e-300), 2)
                share = np.minimum(shares.min(axis=1, keepdims=True), 1)
                broken &= np.arange(limit.shape[1]) == shares.argmin(axis=1)[:, None]
                target = np.where(broken, target, now + share * (target - now))
                slack += share * (target_slack - slack)
            now, free = np.clip(np.where(free, target, now), low, high), free ^ broken
            going = is_sound & ~done & free.any(axis=1) & ((free != self._free).sum(axis=1) <= most_swapped)
            if not going.any():
                break
            if not going.all():
                open_rows, low, high, free, now, slack, output, applied = (
                    part[going] for part in (open_rows, low, high, free, now, slack, output, applied)
                )
        return result

    def _solve(self, free: Mask, fixed_at: Floats, output: Floats) -> tuple[Floats, Floats, Mask]:
        """Coefficients and slacks under these roles, and whether rounding spared them."""
        places, real, rows, block = self._swapped(free)
        each = np.arange(len(free))[:, None]
        wanted = np.where(self._free[places], fixed_at[each, places], 0)
        inputs = np.linalg.solve(block, ((wanted - output[each, places]) * real)[:, :, None])[:, :, 0]
        output = output + (inputs[:, None] @ rows)[:, 0]
        is_sound = (np.abs(output[each, places] - wanted) * real).max(axis=1, initial=0) < TOLERANCE
        changes = np.zeros(output.shape)
        changes[np.nonzero(real)[0], places[real]] = inputs[real]
        coefficients = np.where(free, np.where(self._free, output, self._start + changes), fixed_at)
        return coefficients, np.where(free, 0, np.where(self._free, changes, -output)), is_sound

    def _swapped(self, free: Mask) -> tuple[Ints, Mask, Floats, Floats]:
        """The samples whose role has changed, padded to one length; their rows of Q; and its block on them."""
        swapped = free != self._free
        sizes = swapped.sum(axis=1)
        real = np.arange(sizes.max()) < sizes[:, None]
        places = np.zeros(real.shape, dtype=np.intp)
        places[real] = np.nonzero(swapped)[1]
        rows = self._rows(places.ravel()).reshape(*places.shape, free.shape[1])
        block = np.take_along_axis(rows, places[:, None], axis=2)
        block *= real[:, None] & real[:, :, None]
        diagonal = np.arange(real.shape[1])
        block[:, diagonal, diagonal] += np.where(real, 1e-14, 1)  # never exactly singular
        return places, real, rows, block

    def held_out(self, refits: Refits, groups: Ints) -> Floats:
        """Each sample's decision value without its group, were the other roles to stay: the span rule."""
        places, real, rows, block = self._swapped(refits.free)
        unchanged = refits.free == self._free
        rows *= real[:, :, None] & unchanged[:, None]
        subsets, slots = np.nonzero(real)
        rows[subsets, slots, places[real]] = np.where(self._free[places[real]], -1, 1)
        solved = np.linalg.inv(block) @ rows
        falls = np.zeros(refits.decisions.shape)
        for members in _by_size(groups):
            kept, free, sizes = unchanged[:, members], refits.free[:, members], refits.coefficients[:, members]
            if members.shape[1] == 1:
                own = np.einsum("fkn,fkn->fn", rows, solved)[:, members]
                response = self._blocks(members)[:, 0] * kept - own
                falls[:, members] = sizes * np.where(free, 1 / np.maximum(response, 1e-12), -response)
                continue
            response = self._blocks(members) * (kept[..., None] & kept[:, :, None])
            response -= rows[:, :, members].transpose(0, 2, 3, 1) @ solved[:, :, members].transpose(0, 2, 1, 3)
            identity = np.eye(members.shape[1])
            inputs = np.linalg.solve(np.where(free[..., None], response + 1e-12 * identity, identity), sizes[..., None])
            falls[:, members] = np.where(free, inputs[..., 0], -(response @ inputs)[..., 0])
        return refits.decisions - np.clip(falls, -LARGEST_FALL, LARGEST_FALL)

    def _rows(self, samples: Ints) -> Floats:
        if self._whole is not None:
            return self._whole.take(samples, axis=0)
        is_all = len(samples) == len(self._w) and bool((np.diff(samples) == 1).all())
        rows = (self._w if is_all else self._w[samples]) @ self._w.T
        for row, sample in zip(rows, samples, strict=True):
            row -= self._e[sample] * self._e
            if not self._free[sample]:
                row -= (self._kernel[sample] + 1) * ~self._free
                row[sample] -= self._ridge
        return rows

    def _blocks(self, members: Ints) -> Floats:
        """Q among the samples in each row of `members`."""
        down, across = members[:, :, None], members[:, None]
        if self._whole is not None:
            return self._whole[down, across]
        w = self._w[members]
        among_fixed = (self._kernel[down, across] + 1 + self._ridge * (down == across)) * ~(
            self._free[down] | self._free[across]
        )
        return w @ w.transpose(0, 2, 1) - self._e[down] * self._e[across] - among_fixed


def _by_size(groups: Ints) -> list[Ints]:
    """For each size of group, its samples: a row for each group."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
