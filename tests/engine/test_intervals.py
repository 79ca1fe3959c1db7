import numpy as np
import pytest
from helpers import in_r
from scipy.stats import binomtest, norm

from microsvm.engine.multiclass import Scores
from microsvm.engine.study import Samples
from microsvm.engine.trust.calls import Calls, Outcome, Thresholds
from microsvm.engine.trust.confidence import softmax
from microsvm.engine.validation.metrics import auc_gain, estimates


def outcome_of(scores, truth, patients=None):
    by_class, each = np.outer(scores, [-1, 1]), np.arange(len(truth))
    samples = Samples(list(map(str, each)), {}, truth, each if patients is None else patients, each)
    return Outcome([Calls(Scores(by_class), softmax(by_class))], ["A", "B"], 1, Thresholds(), truth, samples)


def draw(sizes, gap, seed):
    truth = np.repeat([0, 1], sizes)
    return np.random.default_rng(seed).normal(size=len(truth)) + gap * (truth - 0.5), truth


def test_auc_and_its_gain_have_the_intervals_of_proc(here):
    (first, truth), (second, _) = draw((40, 25), 1.2, 0), draw((40, 25), 0.5, 1)
    first, second = first.round(1), (first + second).round(1)  # with ties
    np.savetxt("scores.txt", np.column_stack([truth, first, second]))
    in_r(
        "pROC",
        'x <- read.table("scores.txt"); a <- roc(x$V1, x$V2, direction="<"); b <- roc(x$V1, x$V3, direction="<");'
        'write(c(ci.auc(a)[c(1, 3)], roc.test(b, a)$conf.int), "r.txt")',
    )
    one, other = outcome_of(first, truth), outcome_of(second, truth)
    ours = [*estimates(one)["auc_interval"], *auc_gain(other, one)["auc_gain_interval"]]
    np.testing.assert_allclose(ours, np.loadtxt("r.txt"), atol=1e-6)


def test_a_perfect_auc_on_few_samples_is_not_certain():
    figures = estimates(outcome_of(*draw((10, 10), 50, 0)))
    assert figures["auc_delong_interval"] == (1, 1)
    assert 0.7 < figures["auc_interval"][0] < 0.9


def test_classifiers_that_rank_alike_on_few_samples_may_still_differ():
    outcome = outcome_of(*draw((10, 10), 1, 0))
    assert auc_gain(outcome, outcome)["auc_gain_interval"] == pytest.approx((-0.15, 0.15))


def test_a_class_s_rates_have_exact_binomial_intervals():
    scores, truth = draw((30, 20), 1.5, 0)
    found, called = estimates(outcome_of(scores, truth))["by_class"]["B"], scores > 0
    for rate, among in {"sensitivity": truth == 1, "specificity": truth == 0, "ppv": called, "npv": ~called}.items():
        exact = binomtest(int((called == truth)[among].sum()), int(among.sum())).proportion_ci()
        assert found[f"{rate}_interval"] == pytest.approx(exact)


def test_copies_of_a_patient_narrow_no_interval():
    scores, truth = draw((20, 15), 1, 0)
    once = estimates(outcome_of(scores, truth))
    thrice = estimates(outcome_of(scores.repeat(3), truth.repeat(3), np.arange(35).repeat(3)))
    for key in ("auc_delong_interval", "balanced_accuracy_interval"):
        assert thrice[key] == pytest.approx(once[key])
    assert thrice["by_class"]["A"]["ppv_interval"] == pytest.approx(once["by_class"]["A"]["ppv_interval"])


@pytest.mark.parametrize(("sizes", "gap"), [((30, 30), 1), ((50, 12), 2.5)])
def test_intervals_cover_at_about_their_rate(sizes, gap):
    runs = [estimates(outcome_of(*draw(sizes, gap, seed))) for seed in range(250)]
    for key, true in (("auc_interval", norm.cdf(gap / 2**0.5)), ("balanced_accuracy_interval", norm.cdf(gap / 2))):
        assert 0.9 <= np.mean([run[key][0] <= true <= run[key][1] for run in runs]) <= 0.995
