import numpy as np
import pytest
from helpers import make_data, plain_svc, training_of, validate
from scipy.optimize import minimize
from scipy.stats import ttest_ind

from microsvm.engine.selectors import radius_margin
from microsvm.engine.selectors.radius_margin import BoundSolver
from microsvm.engine.selectors.selection import select_genes
from microsvm.engine.svm.kernels import Kernel, quadratic_forms, squared_distances
from microsvm.engine.svm.solver import solve_svm
from microsvm.engine.svm.warm_start import SphereSequence, SvmSequence

METHODS = ["s2n", "t", "rfe", "radius-margin"]


def ranking(X, y, **options):
    _, training, recipe = training_of(X, y, **options)
    return select_genes(training, recipe).rankings[0]


def plain_s2n(X, positive, floor=0):
    sides = X[positive], X[~positive]
    noise = sum(np.maximum(side.std(axis=0, ddof=1), floor * np.abs(side.mean(axis=0))) for side in sides)
    return (sides[0].mean(axis=0) - sides[1].mean(axis=0)) / noise


def test_scores_equal_the_plain_formulas():
    X, y = make_data(25)
    X += 6
    for options, expected in (
        ({"select": "t"}, ttest_ind(X[y == "B"], X[y == "A"], equal_var=False).statistic),
        ({"select": "s2n"}, plain_s2n(X, y == "B")),
        ({"select": "s2n", "s2n_floor": 0.2}, plain_s2n(X, y == "B", 0.2)),
    ):
        result = ranking(X, y, genes="all", **options)
        assert sorted(result.genes) == list(range(60))
        np.testing.assert_allclose(result.scores, expected[result.genes])


def test_each_fold_takes_half_its_genes_from_each_end_of_its_own_scores():
    X, y = make_data(24, 80)
    X += 1e6
    X[0, 70] = 1e13  # its removal from the totals would cancel everything else
    study, result, _ = validate(X, y, normalize="none", select="s2n", genes=10)
    for fold, record in enumerate(result.fits):
        training = result.folds[0].training(fold)
        order = np.argsort(plain_s2n(study.values.T[training], study.labels[training] == 1))
        assert set(record.genes) == {*order[:5], *order[-5:]}


@pytest.mark.parametrize("seed", range(3))
def test_linear_rfe_picks_the_genes_of_a_plain_loop(seed):
    X, y = make_data(30, 400, seed=seed)
    genes = np.arange(400)
    while len(genes) > 12:
        weights = plain_svc(X[:, genes])[0](slice(None), y == "B").coef_[0]
        genes = np.sort(genes[np.argsort(np.abs(weights))[min(max(1, len(genes) // 10), len(genes) - 12) :]])
    result = ranking(X, y, select="rfe", genes=12)
    assert sorted(result.genes) == list(genes)
    weights = plain_svc(X[:, genes])[0](slice(None), y == "B").coef_[0]
    np.testing.assert_allclose(result.scores[np.argsort(result.genes)], weights, atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_the_top_of_the_full_ranking_is_the_selection(method):
    X, y = make_data(30, 150)
    assert set(ranking(X, y, select=method, genes="all").genes[:17]) == set(
        ranking(X, y, select=method, genes=17).genes
    )


@pytest.mark.parametrize("kernel", ["linear", "poly", "gaussian"])
def test_only_nonlinear_rfe_finds_genes_that_matter_through_their_product(kernel):
    X = np.random.default_rng(0).normal(size=(200, 50))
    found = set(ranking(X, X[:, 7] * X[:, 31] > 0, select="rfe", genes=2, kernel=kernel).genes)
    assert (found == {7, 31}) == (kernel != "linear")


def scaled_kernel(X, fixed, scales):
    """The kernel after scaling genes, with the overall scale and the width held."""
    distances = squared_distances((X * scales).T)
    norms = distances.mean(axis=1) - distances.mean() / 2
    return distances, Kernel(fixed.name, fixed.degree, norms, fixed.scale, fixed.width)


@pytest.mark.parametrize("kernel", ["linear", "poly", "gaussian"])
def test_gradients_agree_with_finite_differences(kernel):
    X, y = make_data(20, 6)
    recipe = training_of(X, y, kernel=kernel)[2]
    fixed = Kernel.fit(squared_distances(X.T), recipe)
    weights = np.outer(*[np.random.default_rng(0).normal(size=20)] * 2)

    def at(scales):
        distances, moved = scaled_kernel(X, fixed, scales)
        bound = BoundSolver(y == "B", recipe).bound((X * scales).T, distances, moved)
        return np.array([bound.radius, bound.weight, (weights * moved(distances)).sum()]), bound

    bound, step = at(np.ones(6))[1], 1e-5
    numeric = np.array([(at(1 + change)[0] - at(1 - change)[0]) / (2 * step) for change in step * np.eye(6)])
    margin_slope = quadratic_forms(X.T, fixed.gene_form(squared_distances(X.T), weights))
    np.testing.assert_allclose(
        np.column_stack([bound.radius_slope, bound.weight_slope, margin_slope]), numeric, rtol=1e-4, atol=1e-7
    )


@pytest.mark.parametrize("genes", [3, 15, 100])
@pytest.mark.parametrize("costs", [(10, 10), (0.3, 2)])
def test_warm_starts_reach_libsvms_optimum(genes, costs):
    X, y = make_data(40, genes + 6)
    svms, signs = SvmSequence(y == "B", costs), np.where(y == "B", 1, -1)
    for dropped in range(6):
        kernel = X[:, dropped:] @ X[:, dropped:].T / genes
        ours, theirs = svms.solve(kernel), solve_svm(kernel, y == "B", costs)[0]
        assert abs(ours.sum()) < 1e-8
        assert (ours * signs >= 0).all()
        assert (ours * signs <= np.take(costs, y == "B")).all()
        objectives = [c @ kernel @ c / 2 - signs @ c for c in (ours, theirs)]
        assert objectives[0] <= objectives[1] + 1e-9
        assert objectives[0] == pytest.approx(objectives[1], rel=1e-5)


def test_the_sphere_is_the_smallest():
    X = make_data(15, 4)[0]
    centre = SphereSequence(15).solve(X @ X.T) @ X
    inside = {"type": "ineq", "fun": lambda point: point[-1] - ((X - point[:-1]) ** 2).sum(axis=1)}
    reference = minimize(lambda point: point[-1], [0, 0, 0, 0, 99], constraints=inside, tol=1e-12).x
    np.testing.assert_allclose(centre, reference[:-1], atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scheme", ["ova", "ap"])
def test_each_two_class_problem_selects_its_own_genes(method, scheme):
    _, training, recipe = training_of(*make_data(48, 40, 4, shift=4), select=method, genes=6, multiclass=scheme)
    selection = select_genes(training, recipe)
    assert [len(part.genes) for part in selection.rankings] == [6] * {"ova": 4, "ap": 6}[scheme]
    assert {gene // 3 for gene in selection.genes} >= {0, 1, 2, 3}


@pytest.mark.parametrize("method", METHODS)
def test_constant_and_tied_genes_give_finite_results_in_any_order_of_samples(method):
    X, y = make_data(20, 30)
    X[:, 10], X[:, 11], X[:, 12], X[:, 13] = 0.1, (y == "A") * 0.3, X[:, 0], np.arange(20) == 3
    X[y == "A", 14] = 5
    order = np.random.default_rng(0).permutation(20)
    first, second = (ranking(X[rows], y[rows], select=method, genes="all") for rows in (np.arange(20), order))
    assert np.isfinite(first.scores).all()
    assert first.genes.tolist() == second.genes.tolist()
    assert first.scores.tolist() == second.scores.tolist()
    assert np.isfinite(validate(X, y, select=method, genes=25)[2].score).all()


def test_inner_cross_validation_prefers_few_genes_when_few_matter():
    _, result, outcome = validate(*make_data(40, 600, shift=3), select="s2n", genes="cv", C="cv")
    assert np.median([len(fit.genes) for fit in result.fits]) <= 20
    assert outcome.correct.mean() > 0.9


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_radius_margin_ranks_alike_where_the_genes_are_too_many_to_copy(monkeypatch, kernel):
    _, training, recipe = training_of(*make_data(24, 80), select="radius-margin", kernel=kernel)
    copied = radius_margin.rank(training, recipe, 5, 80)
    monkeypatch.setattr(radius_margin, "MOST_CELLS_COPIED", 500)
    assert radius_margin.rank(training, recipe, 5, 80).genes.tolist() == copied.genes.tolist()
