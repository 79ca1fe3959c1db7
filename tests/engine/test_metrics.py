import numpy as np
import pytest
from helpers import make_data, validate
from scipy import stats
from sklearn import metrics

from microsvm.engine.validation.comparison import corrected_t_test, pairwise_p_values, sign_test
from microsvm.engine.validation.folds import FoldPlan
from microsvm.engine.validation.metrics import accuracy_interval, auc, estimates


@pytest.mark.parametrize("classes", [2, 4])
def test_estimates_equal_scikit_learns(classes):
    _, _, outcome = validate(*make_data(41, 30, classes, shift=0.9))
    figures, truth, predicted = estimates(outcome), outcome.truth, outcome.predicted[0]
    rows = list(figures["by_class"].values())
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert figures["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    assert figures["confusion"]["counts"] == metrics.confusion_matrix(truth, predicted).tolist()
    assert figures["brier"] == pytest.approx(metrics.brier_score_loss(truth == predicted, outcome.confidence[0]))
    assert figures["binomial_interval"] == pytest.approx(
        tuple(stats.binomtest(int((truth == predicted).sum()), 41).proportion_ci())
    )
    by_class = outcome.repeats[0].scores.by_class
    assert figures["auc"] == pytest.approx(
        np.mean([metrics.roc_auc_score(truth == c, by_class[:, c]) for c in range(classes)])
    )
    for label, row in enumerate(rows):
        precision, recall, _, _ = metrics.precision_recall_fscore_support(
            truth == label, predicted == label, average=None
        )
        assert [row[key] for key in ("npv", "ppv", "specificity", "sensitivity")] == pytest.approx(
            [*precision, *recall]
        )


def test_auc_in_k_folds_is_the_mean_over_folds():
    _, result, outcome = validate(*make_data(41, 30, shift=0.7), FoldPlan(5))
    inside = [result.folds[0].held_out(fold) for fold in range(5)]
    areas = [metrics.roc_auc_score(outcome.truth[rows], outcome.score[0, rows]) for rows in inside]
    assert estimates(outcome)["auc"] == pytest.approx(np.mean(areas))


def test_auc_counts_ties_as_half():
    scores, positive = np.random.default_rng(0).integers(4, size=50).astype(float), np.arange(50) % 3 == 0
    assert auc(scores, positive) == pytest.approx(metrics.roc_auc_score(positive, scores))


def test_neither_repeats_nor_a_patients_other_samples_shrink_the_interval():
    figures = estimates(validate(*make_data(30, 30, shift=0.8), FoldPlan(5, 8))[2])
    assert figures["accuracy_interval"] == pytest.approx(
        accuracy_interval(figures["accuracy"], np.arange(20))
    )  # 30 / 1.5
    assert accuracy_interval(0.8, np.repeat(np.arange(10), 4)) == accuracy_interval(0.8, np.arange(10))


@pytest.mark.parametrize(("size", "accuracy"), [(20, 0.7), (60, 0.9), (200, 0.55)])
def test_the_interval_covers_at_its_rate(size, accuracy):
    intervals = np.array([accuracy_interval(right / size, np.arange(size)) for right in range(size + 1)])
    covers = (intervals[:, 0] <= accuracy) & (accuracy <= intervals[:, 1])
    assert 0.95 <= stats.binom.pmf(np.arange(size + 1), size, accuracy)[covers].sum() <= 0.985


def test_paired_tests_equal_scipys():
    gain = np.array([[1.0] * 9 + [-1] * 2 + [0] * 19])
    assert sign_test(gain, np.arange(30)) == pytest.approx(stats.binomtest(2, 11).pvalue)
    assert sign_test(0 * gain, np.arange(30)) == 1
    repeats = FoldPlan(5, 3).make(np.arange(30) % 2, np.arange(30), 0)
    by_fold = [gain[0, folds.held_out(fold)].mean() for folds in repeats for fold in range(5)]
    t = stats.ttest_1samp(by_fold, 0).statistic * np.sqrt((1 / 15) / (1 / 15 + 1 / 4))
    assert corrected_t_test(gain.repeat(3, axis=0), repeats) == pytest.approx(2 * stats.t.sf(t, 14))


def test_holm_counts_every_pair():
    perfect, poor = np.ones((1, 20), dtype=bool), np.arange(20)[None] >= 8
    p_values = pairwise_p_values([perfect, perfect, poor], [], np.arange(20))
    assert p_values[0].tolist() == pytest.approx([1, 1, 3 * 2 * 0.5**8])
