"""An exact shortcut for elimination, whose rounds solve nearly the same problem again and again.

If it is known which coefficients lie at their bounds, the rest follow from one linear system. The last
round's answer is a good guess at that. A result is used only if it meets the optimality conditions;
otherwise libsvm solves the round.
"""

from collections.abc import Callable

import numpy as np

from microsvm.engine.arrays import Floats, Mask, submatrix
from microsvm.engine.svm.solver import Solution, solve_sphere, solve_svm

MOST_GUESSES = 24
TOLERANCE = 1e-9


class _Program:
    """Minimise c'Kc / 2 - target'c, with low <= c <= high and sum(c) = total."""

    def __init__(self, low: Floats, high: Floats, total: float) -> None:
        self._low, self._high, self._total = low, high, total
        self._last: Floats | None = None
        self.converged = True

    def _solve(self, kernel: Floats, target: Floats, afresh: Callable[[], Solution]) -> Floats:
        solution = None if self._last is None else self._from_guess(kernel, target, self._last)
        if solution is None:
            rough, _, converged = afresh()
            # Elimination amplifies small errors, so libsvm's answer is sharpened too.
            exact = self._from_guess(kernel, target, rough)
            solution = rough if exact is None else exact
            self.converged &= converged or exact is not None
        self._last = solution
        return solution

    def _from_guess(self, kernel: Floats, target: Floats, guess: Floats) -> Floats | None:
        from scipy.linalg.lapack import dposv

        low, high = self._low, self._high
        is_free = (guess > low) & (guess < high)
        most_freed = max(8, len(guess) // 20)
        for _ in range(MOST_GUESSES):
            [free] = is_free.nonzero()
            if not len(free):
                return None
            guess = guess * ~is_free
            block = submatrix(kernel, free, free)
            block += 1  # a centred kernel is singular; under the sum's constraint, a constant moves only the bias
            sides, remainder = np.ones((2, len(free))), self._total - guess.sum()
            sides[0] = (target - kernel @ guess if guess.any() else target)[free]
            _, solved, failed = dposv(block.T, sides.T, lower=True, overwrite_a=True, overwrite_b=True)
            if failed:
                return None
            sums = solved.sum(axis=0)
            shift = (sums[0] - remainder) / sums[1]
            guess[free] = solved[:, 0] - shift * solved[:, 1]
            slope = kernel @ guess - target + (shift + remainder)
            allowed = np.minimum(np.maximum(guess, low), high)
            pull = np.where(guess == low, -slope, slope)
            outside, pulled_in = allowed != guess, ~is_free & (pull > TOLERANCE)
            if not (freed := np.count_nonzero(pulled_in)) and not outside.any():
                is_sound = np.abs(slope[free]).max() < TOLERANCE and abs(guess.sum() - self._total) < TOLERANCE
                return guess if is_sound else None
            if freed > most_freed:  # freeing them all overshoots, often into a singular system
                pulled_in &= pull >= np.sort(pull[pulled_in])[-most_freed]
            is_free, guess = is_free ^ (outside | pulled_in), allowed
        return None


class SvmSequence(_Program):
    """SVMs for one labelling, under a kernel that changes little from call to call."""

    def __init__(self, positive: Mask, costs: tuple[float, float]) -> None:
        super().__init__(np.where(positive, 0, -costs[0]), np.where(positive, costs[1], 0), 0)
        self._positive, self._costs = positive, costs
        self._signs = np.where(positive, 1.0, -1.0)

    def solve(self, kernel: Floats) -> Floats:
        return self._solve(kernel, self._signs, lambda: solve_svm(kernel, self._positive, self._costs))


class SphereSequence(_Program):
    """Likewise for the smallest sphere around the samples."""

    def __init__(self, size: int) -> None:
        super().__init__(np.zeros(size), np.ones(size), 1)

    def solve(self, kernel: Floats) -> Floats:
        return self._solve(kernel, kernel.diagonal() / 2, lambda: solve_sphere(kernel))
