"""The quadratic programs, solved by scikit-learn's libsvm. It is imported on first use: that takes a second."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Mask

TOLERANCE = 1e-4

# Seeding a new generator for each fit is slow, and libsvm draws nothing for these problems.
_UNUSED_RANDOMNESS = np.random.RandomState(0)


class Solution(NamedTuple):
    """Of an SVM, f(x) = sum_i c_i K(x_i, x) + b."""

    coefficients: Floats
    bias: float
    converged: bool  # false where the solver stopped at its cap on iterations


def preload() -> None:
    import sklearn.svm  # noqa: F401


def class_costs(positive: Mask, cost: float, class_weight: str) -> tuple[float, float]:
    """C for the negative class and for the positive one."""
    if class_weight == "none":
        return cost, cost
    size, positives = len(positive), int(np.count_nonzero(positive))
    return cost * size / (2 * (size - positives)), cost * size / (2 * positives)


def solve_svm(kernel: Floats, positive: Mask, costs: tuple[float, float]) -> Solution:
    from sklearn.svm import SVC

    weights = None if costs[0] == costs[1] else {0: 1.0, 1: costs[1] / costs[0]}
    svc = SVC(C=costs[0], class_weight=weights, random_state=_UNUSED_RANDOMNESS, **_settings(kernel))
    return _solve(svc, kernel, positive.astype(np.int64))


def solve_sphere(kernel: Floats) -> Solution:
    """The multipliers, which sum to 1, of the smallest sphere around the samples in the kernel's space."""
    from sklearn.svm import OneClassSVM

    # Given minus the squared distances, the one-class SVM's dual is the sphere's.
    norms = kernel.diagonal()
    return _solve(OneClassSVM(nu=1 / len(kernel), **_settings(kernel)), 2 * kernel - norms - norms[:, None], None)


def _settings(kernel: Floats) -> dict[str, Any]:
    return {"kernel": "precomputed", "tol": TOLERANCE, "max_iter": max(200_000, 500 * len(kernel))}


def _solve(machine: Any, kernel: Floats, labels: Any) -> Solution:
    from sklearn import config_context

    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solver terminated early")  # the result says so
        machine.fit(kernel, labels)
    coefficients = np.zeros(len(kernel))
    coefficients[machine.support_] = machine.dual_coef_[0]
    return Solution(coefficients, float(machine.intercept_[0]), bool(machine.fit_status_ == 0))
