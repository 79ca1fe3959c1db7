"""Every answer of the tableau must be that of a plain refit."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.svm import SVC

from microsvm.engine.svm.solver import solve_svm
from microsvm.engine.svm.tableau import Tableau


def problem(seed, genes, copies, size=36):
    rng = np.random.default_rng(seed)
    positive, groups = np.arange(size) % 3 == 0, np.arange(size)
    X = rng.normal(size=(size, genes)) + positive[:, None] / np.sqrt(genes)
    X[:copies], groups[:copies] = X[12 : 12 + copies], groups[12 : 12 + copies]
    X -= X.mean(axis=0)
    return X @ X.T / (X**2).sum(axis=1).mean(), positive, groups


def tableau_of(kernel, positive, cost):
    return Tableau(kernel, positive, (cost, cost), *solve_svm(kernel, positive, (cost, cost))[:2])


def refit(kernel, positive, inside, cost):
    svc = SVC(kernel="precomputed", C=cost, tol=1e-6).fit(kernel[np.ix_(inside, inside)], positive[inside])
    return svc.decision_function(kernel[:, inside])


def is_at_bounds(coefficients, cost, leeway):
    shares = np.abs(coefficients) / cost
    return not ((shares > leeway) & (shares < 1 - leeway)).any()


@example(156, 3, 0.7, 0)
@example(122242, 3, 0.7, 4)
@given(
    st.integers(0, 10**6), st.sampled_from([3, 12, 40, 300]), st.sampled_from([0.7, 10, 50]), st.sampled_from([0, 4])
)
def test_subsets_get_the_scores_of_a_refit_with_bounded_coefficients_and_copies(seed, genes, cost, copies):
    kernel, positive, _ = problem(seed, genes, copies)
    rng = np.random.default_rng(seed)
    inside, costs = rng.random((4, 36)) > [[0.03], [0.03], [0.1], [0.2]], cost * rng.uniform(0.97, 1.03, 4)
    if is_at_bounds(solve_svm(kernel, positive, (cost, cost)).coefficients, cost, 1e-12):
        with pytest.raises(np.linalg.LinAlgError):
            tableau_of(kernel, positive, cost)
        return
    tableau, both = tableau_of(kernel, positive, cost), np.column_stack([costs, costs])
    refits = tableau.refit(inside, both)
    assert refits.solved.any()
    for row in np.flatnonzero(refits.solved):
        errors = refits.decisions[row] - refit(kernel, positive, inside[row], costs[row])
        if is_at_bounds(refits.coefficients[row], costs[row], 1e-6):  # a range of biases is then optimal
            assert not tableau.is_sure(refits, both)[row]
            errors -= errors.mean()
        np.testing.assert_allclose(errors, 0, atol=2e-3)


@pytest.mark.parametrize("together", [1, 2, 3])
def test_the_span_rule_is_exact_where_every_sample_stays_on_the_margin(together):
    kernel, positive, _ = problem(0, 20_000, 0)
    groups, tableau = np.arange(36) // together, tableau_of(kernel, positive, 10)
    inside = np.array([groups >= 0, groups > 0])
    held_out = tableau.held_out(tableau.refit(inside, np.full((2, 2), 10)), groups)
    for row, sample in np.argwhere(inside):
        plain = refit(kernel, positive, inside[row] & (groups != groups[sample]), 10)
        assert held_out[row, sample] == pytest.approx(plain[sample], abs=1e-5)


@pytest.mark.parametrize(("genes", "cost", "copies"), [(300, 10, 0), (300, 0.8, 4), (15, 10, 4), (40, 10, 0)])
@pytest.mark.parametrize("many", [False, True])
def test_a_subsets_held_out_scores_are_those_of_its_own_tableau(genes, cost, copies, many):
    kernel, positive, groups = problem(1, genes, copies)
    inside, tableau = groups != np.arange(10, 20)[:, None], tableau_of(kernel, positive, cost)
    if many:
        tableau.expect_many()
    held_out = tableau.held_out(tableau.refit(inside, np.full((10, 2), cost)), groups)
    for row, chosen in zip(held_out, inside, strict=True):
        own = tableau_of(kernel[np.ix_(chosen, chosen)], positive[chosen], cost)
        exact = own.refit(np.ones((1, chosen.sum()), dtype=bool), np.full((1, 2), cost))
        np.testing.assert_allclose(row[chosen], own.held_out(exact, groups[chosen])[0], atol=1e-5)
