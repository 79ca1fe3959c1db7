"""One solved SVM gives the SVM of nearly the same samples, exactly, and each one's held-out scores.

A coefficient is free, when its sample lies on the margin, or fixed at a bound. Given which are free, the solution is
linear: a matrix Q takes each sample's input (its slack if free, else its coefficient) to its output (its coefficient
if free, else minus its slack). Leaving samples out changes a few roles, so it takes one small system in Q. An answer
counts only if it meets the optimality conditions.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, gene_blocks, submatrix
from microsvm.runtime.threads import blocks

# Makes the solution unique where samples are copies. It moves scores far less than SVC's tolerance does.
RIDGE = 1e-8
TOLERANCE = 1e-7
LARGEST_RIDGE_TERM = 1e-5
SPARSE_FROM = 400  # samples
# Where fewer hold up the margin, several sets of them often do so equally well.
FEWEST_FREE = 10
SNUG_BELOW, TIGHT_BELOW = 0.1, 0.02
MOST_LEAPS = 32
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
        if not len(free) or self._ridge * np.abs(solution).max() > LARGEST_RIDGE_TERM:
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
            del self._w

    @cached_property
    def _span(self) -> float:
        """The share of a typical fixed sample's squared norm that the free ones leave unexplained."""
        spans = -self._blocks(np.flatnonzero(~self._free)[:, None]).ravel()
        return float(np.median(spans) / (self._kernel.diagonal().mean() or 1)) if len(spans) else 1.0

    @property
    def is_tight(self) -> bool:
        """Whether the free samples span all the others, as they do with few genes."""
        return self._span < TIGHT_BELOW

    def refit(self, inside: Mask, costs: Floats, offsets: Floats | None = None) -> Refits:
        """The SVM of each row of `inside`, with that row's negative and positive `costs`.

        `offsets` are a part of each decision value that the coefficients have no hold on.
        """
        result = self._pivot(inside, costs, offsets, stepwise=self.is_tight)
        if not self.is_tight and len(left := np.flatnonzero(~result.solved)):
            again = self._pivot(inside[left], costs[left], None if offsets is None else offsets[left], stepwise=True)
            for whole, part in zip(result, again, strict=True):
                whole[left] = part
        return result

    def is_sure(self, refits: Refits, costs: Floats, offsets: Floats | None = None) -> Mask:
        """Which rows any solver would agree with: their bias is unique, and the kernel itself bears them out."""
        sizes = np.abs(refits.coefficients)
        shares = sizes / np.where(self._signs > 0, costs[:, 1:], costs[:, :1])
        holds_bias = (sizes > 1e-6 * sizes.max(axis=1, keepdims=True)) & (shares < 1 - 1e-6)
        probes, images = self._probes
        errors = (refits.decisions if offsets is None else refits.decisions - offsets) @ probes
        errors -= refits.coefficients @ images
        is_precise = (np.abs(errors).max(axis=1) < 1e-5) & (self._ridge * sizes.max(axis=1) < LARGEST_RIDGE_TERM / 2)
        return refits.solved & holds_bias.any(axis=1) & is_precise

    def has_clear_roles(self, refits: Refits, inside: Mask, costs: Floats) -> Mask:
        """The span rule goes by the roles, and those are arbitrary for samples on the margin and at a bound at once."""
        shares = np.abs(refits.coefficients) / np.where(self._signs > 0, costs[:, 1:], costs[:, :1])
        is_at_bound = (shares <= 1e-7 * shares.max(axis=1, keepdims=True)) | (shares > 1 - 1e-7)
        ties = inside & is_at_bound & (np.abs(refits.decisions - self._signs) < 10 * TOLERANCE)
        is_spread = np.count_nonzero(refits.free, axis=1) >= FEWEST_FREE
        return is_spread & (np.count_nonzero(ties, axis=1) <= len(self._signs) // 500)

    @cached_property
    def _probes(self) -> tuple[Floats, Floats]:
        """A few mixtures of the decision values, blind to the bias, and what each coefficient adds to them."""
        probes = np.random.default_rng(0).normal(size=(len(self._kernel), 3))
        probes -= probes.mean(axis=0)
        return probes, self._kernel @ probes + self._ridge * probes

    @cached_property
    def _cost_response(self) -> Floats:
        """Of the outputs: to the negative cost, to the positive one, and to the bounded coefficients as they were."""
        inputs = np.array([np.minimum(self._signs, 0), np.maximum(self._signs, 0), self._start])
        return self._response(inputs * self._bounded)

    def _pivot(self, inside: Mask, costs: Floats, offsets: Floats | None, *, stepwise: bool) -> Refits:
        """Change the role of every sample that breaks the conditions or, `stepwise`, of the first that would.

        Leaps are quick, but where the free samples span the others, only single steps are sure to arrive.
        """
        limit = costs @ np.array([np.minimum(self._signs, 0), np.maximum(self._signs, 0)])
        output, applied = np.tile(self._output, (len(limit), 1)), (limit - self._start) * self._bounded
        if self._bounded.any():
            output += costs @ self._cost_response[:2] - self._cost_response[2]
        if offsets is not None:
            output -= self._response(offsets * self._free) + offsets * ~self._free
        limit *= inside
        low, high = np.minimum(limit, 0), np.maximum(limit, 0)
        free, leeway = self._free & inside, TOLERANCE * min(1, float(costs.min()))
        now = np.clip(np.where(self._bounded, 2 * self._signs * costs.max(), self._start), low, high)
        slack = np.tile(self._slack, (len(limit), 1))
        result = Refits(now.copy(), slack + self._signs, free.copy(), np.zeros(len(limit), dtype=bool))
        open_rows = np.arange(len(limit))
        most_swapped = 2 * int((~inside).sum(axis=1).max()) + 64 + limit.shape[1] // 10
        for _ in range(MOST_STEPS if stepwise else MOST_LEAPS):
            moves = (now - self._start) * ~(self._free | free)
            if (moves != applied).any():
                output += self._response(moves - applied)
                applied = moves
            target, target_slack, is_sound = self._solve(free, now, output)
            allowed = np.clip(target, low, high)
            broken = np.abs(target - allowed) > leeway
            broken |= (target_slack > TOLERANCE) & (now > low) | (target_slack < -TOLERANCE) & (now < high)
            done = is_sound & ~broken.any(axis=1)
            if done.any():
                parts = target[done], target_slack[done] + self._signs, free[done], done[done]
                for whole, part in zip(result, parts, strict=True):
                    whole[open_rows[done]] = part
            if stepwise:
                rows, places = np.nonzero(broken)
                is_free, before, after = free[rows, places], slack[rows, places], target_slack[rows, places]
                start, end, bound = now[rows, places], target[rows, places], allowed[rows, places]
                room = np.where(is_free, np.abs(bound - start), np.maximum(before * -np.sign(after), 0))
                shares = np.minimum(room / (np.abs(np.where(is_free, end - start, after - before)) + 1e-300), 1)
                order = np.lexsort((shares, rows))
                first = order[np.diff(rows[order], prepend=-1) > 0]
                share, changing = np.ones((len(now), 1)), (rows[first], places[first])
                share[rows[first], 0], broken[:], broken[changing] = shares[first], False, True
                allowed = np.clip(now + share * (target - now), low, high)
                allowed[changing] = bound[first]
                slack += share * (target_slack - slack)
            elif self._span < SNUG_BELOW:  # freeing them all overshoots
                pulls = np.abs(target_slack) * broken
                broken &= free | (pulls >= pulls.max(axis=1, keepdims=True) / 2)
            now, free = allowed, free ^ broken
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
        places, real, block = self._swapped(free)
        each = np.arange(len(free))[:, None]
        wanted = np.where(self._free[places], fixed_at[each, places], 0)
        inputs = np.linalg.solve(block, ((wanted - output[each, places]) * real)[:, :, None])[:, :, 0]
        swapped, changes = (np.nonzero(real)[0], places[real]), np.zeros(output.shape)
        changes[swapped] = inputs[real]
        output = output + self._response(changes)
        is_sound = (np.abs(output[each, places] - wanted) * real).max(axis=1, initial=0) < TOLERANCE
        coefficients, slack = np.where(self._free, output, fixed_at), output * (self._free - 1.0)
        was_free = self._free[swapped[1]]
        coefficients[swapped] = np.where(was_free, wanted[real], self._start[swapped[1]] + inputs[real])
        slack[swapped] = inputs[real] * was_free
        return coefficients, slack, is_sound

    def _swapped(self, free: Mask) -> tuple[Ints, Mask, Floats]:
        """The samples whose role has changed, padded to one length, and the block of Q on them."""
        rows, samples = np.divmod(np.flatnonzero(free != self._free), free.shape[1])
        sizes = np.bincount(rows, minlength=len(free))
        real = np.arange(sizes.max()) < sizes[:, None]
        places = np.zeros(real.shape, dtype=np.intp)
        places[real] = samples
        block = self._blocks(places)
        block *= real[:, None] & real[:, :, None]
        diagonal = np.arange(real.shape[1])
        block[:, diagonal, diagonal] += np.where(real, 1e-14, 1)  # never exactly singular
        return places, real, block

    def _response(self, inputs: Floats) -> Floats:
        """inputs @ Q"""
        if self._whole is None:
            fixed = np.flatnonzero(~self._free & inputs.any(axis=0))
            among_fixed = inputs[:, fixed] @ self._kernel[fixed] + inputs[:, fixed].sum(axis=1, keepdims=True)
            among_fixed = (among_fixed + self._ridge * inputs) * ~self._free
            return (inputs @ self._w) @ self._w.T - np.outer(inputs @ self._e, self._e) - among_fixed
        if len(self._whole) < SPARSE_FROM or len(cells := np.flatnonzero(inputs != 0)) > inputs.size // 16:
            return inputs @ self._whole
        from scipy.sparse import csr_array

        starts = np.searchsorted(cells, np.arange(len(inputs) + 1) * inputs.shape[1])
        return csr_array((inputs.take(cells), cells % inputs.shape[1], starts), shape=inputs.shape) @ self._whole

    def held_out(self, refits: Refits, groups: Ints) -> Floats:
        """Each sample's decision value without its group, were the other roles to stay: the span rule."""
        by_size, count = _by_size(groups), len(refits.free)
        # With many samples, padding the subsets to one length would cost more than taking each alone.
        parts = blocks(count, count if len(groups) < SPARSE_FROM else 1)
        falls = [self._falls(refits.free[part], refits.coefficients[part], by_size) for part in parts]
        return refits.decisions - np.clip(np.concatenate(falls), -LARGEST_FALL, LARGEST_FALL)

    def _falls(self, roles: Mask, coefficients: Floats, by_size: list[Ints]) -> Floats:
        places, real, block = self._swapped(roles)
        rows = self._rows(places.ravel()).reshape(*places.shape, len(self._free))
        unchanged = roles == self._free
        rows *= real[:, :, None] & unchanged[:, None]
        subsets, slots = np.nonzero(real)
        rows[subsets, slots, places[real]] = np.where(self._free[places[real]], -1, 1)
        solved = np.linalg.inv(block) @ rows
        falls = np.zeros(roles.shape)
        for members in by_size:
            kept, free, sizes = unchanged[:, members], roles[:, members], coefficients[:, members]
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
        return falls

    def _rows(self, samples: Ints) -> Floats:
        if self._whole is not None:
            return self._whole.take(samples, axis=0)
        is_all = len(samples) == len(self._w) and bool((np.diff(samples) == 1).all())
        rows = (self._w if is_all else self._w[samples]) @ self._w.T
        for part in gene_blocks(rows):
            rows[part] -= np.outer(self._e[samples[part]], self._e)
            fixed = part.start + np.flatnonzero(~self._free[samples[part]])
            rows[fixed] -= (self._kernel[samples[fixed]] + 1) * ~self._free
            rows[fixed, samples[fixed]] -= self._ridge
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
