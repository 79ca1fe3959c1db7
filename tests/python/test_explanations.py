import numpy as np
import pytest
from helpers import frames, make_data

import microsvm
from microsvm.errors import DataError


def study(classes=2, seed=0, samples=30):
    X, y = make_data(samples, 240, classes, shift=2.5, seed=seed)
    return frames(X + np.linspace(4, 10, 240), y)


def explained(model, new, **options):
    result = model.predict(new, explain=True, **options)
    return result.table.set_index("sample"), result.tables["explain"]


LINEAR = [{}, {"genes": 8, "positive": "A"}, {"classifier": "pam"}, {"panel": 12}, {"sensitivity": 0.9}]


@pytest.mark.parametrize(
    ("classes", "options"),
    [*((2, options) for options in LINEAR), (3, {"multiclass": "ap"}), (3, {"classifier": "lda", "multiclass": "ap"})],
)
def test_a_linear_models_genes_account_for_every_difference_in_score(classes, options):
    calls, rows = explained(microsvm.train(*study(classes), **options), study(classes, 1)[0], explain_genes="all")
    of_genes = rows[rows["rank"].notna()].groupby("sample").contribution.sum()
    baselines = (calls.score - of_genes).groupby(calls.predicted if classes > 2 else np.zeros(len(calls)))
    assert baselines.std().max() < 1e-9


def test_a_contribution_is_the_weight_times_the_distance_from_the_middle():
    model = microsvm.train(*study())
    rows = explained(model, study(seed=1)[0])[1].merge(model.genes[["gene", "weight"]])
    np.testing.assert_allclose(rows.contribution, rows.weight * (rows.value - (rows.mean_A + rows.mean_B) / 2))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("transfer", ["sample", "cohort"])
def test_under_transfer_the_genes_carry_the_score(classes, transfer):
    new = np.exp(study(classes, 1)[0].iloc[:170])
    calls, rows = explained(microsvm.train(*study(classes)), new, transfer=transfer)
    np.testing.assert_allclose(rows.groupby("sample").contribution.sum()[calls.index], calls.score, atol=1e-9)
    assert rows.query("term == 'baseline'").groupby("predicted").contribution.std().max() < 0.03
    assert rows.query("rank == 1").gene.isin(new.index[: 3 * classes]).mean() > 0.8


@pytest.mark.parametrize("options", [{"kernel": "gaussian"}, {"classifier": "forest", "trees": 20}])
def test_otherwise_a_contribution_is_what_the_score_loses_without_the_gene(options):
    model, new = microsvm.train(*study(), normalize="none", **options), study(seed=1)[0].iloc[:, :1]
    calls, rows = explained(model, new)
    best = rows.iloc[0]
    new.loc[best.gene] = (best.mean_A + best.mean_B) / 2
    assert calls.score.iloc[0] - model.predict(new).table.score[0] == pytest.approx(best.contribution)


def test_weighted_votes_add_up_with_no_baseline():
    rows = explained(microsvm.train(*study(3), classifier="wv", genes=5), study(3, 1)[0])[1]
    assert rows.query("term == 'baseline'").contribution.abs().max() < 1e-9


def test_a_missing_gene_explains_nothing():
    new = study(seed=1)[0]
    new.iloc[0] = np.nan
    assert "g0000" not in set(explained(microsvm.train(*study()), new, explain_genes="all")[1].gene)


def test_the_explanations_genes_cannot_be_validated_on_the_training_samples():
    rows = explained(microsvm.train(*study()), study(seed=1)[0])[1]
    with pytest.raises(DataError, match="selected"):
        microsvm.loocv(*study(), gene_list=rows)
