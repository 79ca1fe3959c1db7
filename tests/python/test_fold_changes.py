import numpy as np
import pandas as pd
import pytest
from helpers import CHIARETTI, SAMPLES, frames, in_r, make_data

import microsvm


def by_gene(*arguments, **options):
    return microsvm.select(*arguments, method="t", **options).table.set_index("gene").sort_index()


@pytest.mark.parametrize("batch", [None, "sex"])
def test_logged_arrays_have_limmas_fold_changes(here, batch):
    sheet = pd.read_csv(CHIARETTI[2], index_col=0).dropna(subset="sex").query("`class` in ['BCR-ABL', 'NEG']")
    matrix = pd.read_csv(CHIARETTI[0], index_col=0).filter(sheet.index).sort_index()
    matrix.to_csv("x.csv")
    sheet.loc[list(matrix)].to_csv("s.csv")
    in_r(
        "limma",
        f'design <- model.matrix(~ class + {batch or 1}, read.csv("s.csv"));'
        'write(coef(lmFit(read.csv("x.csv", row.names=1), design))[, 2], "r.txt", 1)',
    )
    found = by_gene("x.csv", "s.csv", label_column="class", batch=batch, normalize="none")
    np.testing.assert_allclose(found.log2fc, np.loadtxt("r.txt"), atol=1e-5)


def test_counts_have_nearly_edgers_fold_changes(here):
    counts, sheet = SAMPLES / "geuvadis_counts.csv", SAMPLES / "geuvadis_samples.csv"
    in_r(
        "edgeR",
        f'x <- read.csv("{counts}", row.names=1); s <- read.csv("{sheet}", row.names=1)[names(x), 1];'
        "d <- calcNormFactors(DGEList(x, group=s)); write.csv(exactTest(d, dispersion=0.1)$table, 'r.csv')",
    )
    found = by_gene(counts, sheet)
    gaps = (found.log2fc - pd.read_csv("r.csv", index_col=0).logFC).dropna().abs()
    assert len(gaps) == len(found)
    assert gaps.median() < 0.02
    assert gaps.quantile(0.99) < 0.15


def test_raw_intensities_give_the_log_ratio_of_their_means():
    X, y = make_data()
    X = np.exp2(X + 9)
    found = by_gene(*frames(X, y))
    np.testing.assert_allclose(found.mean_A, X[y == "A"].mean(axis=0))
    np.testing.assert_allclose(found.log2fc, np.log2(found.mean_B / found.mean_A))


def test_a_mean_below_zero_still_has_a_fold_change_of_the_right_sign():
    found = by_gene(SAMPLES / "golub_train.gct", SAMPLES / "golub_train.cls", normalize="none")
    assert (found.mean_ALL < 0).any()
    assert np.isfinite(found.log2fc).all()
    assert (found.log2fc * found.score >= 0).all()


@pytest.mark.parametrize("options", [{"positive": "A", "classes": "A,B"}, {}, {"multiclass": "ap"}])
def test_a_fold_change_has_the_sign_of_its_score(options):
    found = microsvm.select(*frames(*make_data(classes=3)), **options).table
    assert (found.log2fc * found.score > 0).all()


def test_logarithms_as_high_as_those_of_proteins_are_logarithms():
    X, y = make_data()
    found = by_gene(*frames(X + np.linspace(18, 32, 60), y))
    np.testing.assert_allclose(found.log2fc, found.mean_B - found.mean_A)


def test_many_classes_have_fold_changes_but_no_column_each():
    X = np.random.default_rng(0).normal(size=(63, 10))
    assert list(microsvm.select(*frames(X, [f"c{n % 21}" for n in range(63)])).table)[-2:] == ["selected_on", "log2fc"]


def test_brightness_is_no_fold_change():
    X, y = make_data(30, 400, shift=0)
    X = X / 3 + np.linspace(4, 12, 400) + (y == "B")[:, None]
    assert abs(by_gene(*frames(X, y)).log2fc.median()) < 0.05


@pytest.mark.parametrize("logged", [False, True])
def test_depth_is_no_fold_change(logged):
    rng, y = np.random.default_rng(0), np.array(list("AB") * 10)
    X = rng.poisson(np.exp(rng.normal(3, 2.5, 1500)) * np.where(y == "B", 3, 1)[:, None])
    assert abs(by_gene(*frames(np.log2(X + 1) if logged else X, y)).log2fc.median()) < 0.05
