import numpy as np
import pytest
from helpers import frames, make_data
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import microsvm
from microsvm.errors import DataError


def study(shift, seed=0, samples=60, **columns):
    X, y = make_data(samples, 100, shift=shift, seed=seed)
    rng = np.random.default_rng([seed, 1])
    stage = np.where(rng.random(samples) < 0.3 + 0.4 * (y == "B"), "late", "early")
    return frames(X, y, **{"age": 50 + 10 * (rng.normal(size=samples) + (y == "B")), "stage": stage} | columns)


def compare(data, covariates="age,stage", **options):
    return microsvm.compare(*data, label_column="class", covariates=covariates, **options)


def test_the_clinical_model_is_a_ridge_logistic_regression_with_gaps_filled_and_marked():
    (matrix, sheet), (new, truth) = study(1), study(1, seed=1)
    sheet.loc[sheet.index[:5], "age"] = truth.loc[truth.index[:4], "age"] = np.nan
    truth.loc[truth.index[7], "stage"] = "never seen"

    def design(part):
        age = (part.age - sheet.age.mean()) / sheet.age.std(ddof=0)
        return np.column_stack([age.fillna(0), age.isna(), part.stage == "late", part.stage == "early"])

    scores = LogisticRegression(tol=1e-9).fit(design(sheet), sheet["class"]).decision_function(design(truth))
    table = compare((matrix, sheet), test=new, test_labels=truth).table
    assert list(table.classifier) == ["clinical", "genes", "both"]
    assert table.auc[0] == pytest.approx(roc_auc_score(truth["class"], scores), abs=2e-3)


def test_a_category_has_its_own_auc_by_default():
    data = study(0, samples=80)
    plain = roc_auc_score(data[1]["class"], data[1].stage == "late")
    assert compare(data, "stage", classifiers="wv").table.auc[0] == pytest.approx(plain, abs=0.03)


def test_folds_of_one_sample_are_refused():
    with pytest.raises(DataError, match="most folds hold one class"):
        compare(study(0, samples=20), folds=20)


def test_noise_genes_add_nothing_even_when_they_are_selected():
    runs = [compare(study(0, seed), folds=5, genes=10).summary for seed in range(5)]
    assert abs(np.mean([run["auc_gain"] for run in runs])) < 0.03
    assert all(run["auc_gain_interval"][0] <= 0 for run in runs)


@pytest.mark.parametrize("design", [{"folds": 5, "repeats": 2}, {"leave_out": "site"}])
def test_real_genes_add(design):
    assert compare(study(2, site=np.arange(60) // 20), **design).summary["auc_gain_interval"][0] > 0


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{40 * n:,}" for n in range(60)], "may mark thousands or decimals"),
        (["x"] * 60, "the same for every sample"),
        (["no", "yes"] * 30, "gives the class itself"),
        ([*range(59), ">89"], "holds numbers, but '>89' for s59"),
        ([f"note {n}" for n in range(60)], "60 different texts"),
    ],
)
def test_a_column_that_cannot_serve_is_refused(cells, cause):
    with pytest.raises(DataError, match=cause):
        compare(study(1, extra=cells), "extra")
