"""Sequencing depth must not pass for biology."""

import numpy as np
import pandas as pd
import pytest
from helpers import frames, in_r, make_data, plain_ranks

import microsvm
from microsvm.engine.preprocessing.scale import scale_of
from microsvm.errors import DataError

FORMS = {
    "counts": lambda counts: counts,
    "abundances": lambda counts: (rates := counts / np.linspace(0.4, 3, len(counts))[:, None]) / rates.sum() * 1e6,
    "logged counts": lambda counts: np.log2(counts / counts.sum() * 1e6 + 1),
    "low values missing": lambda counts: np.log2(counts.where(counts > 0)),
}


def thinned(seed, fold=1.0):
    """The first class has a quarter of the reads, and its first 40 genes are raised by `fold`."""
    rng, first = np.random.default_rng(seed), np.arange(40) < 20
    means = np.exp(rng.normal(2.5, 2, (1500, 1))) * np.where(first, 0.25, 1)
    means[:40, first] *= fold
    counts = rng.poisson(rng.gamma(8, means / 8))
    counts[-5:] = 0
    return pd.DataFrame(counts, [f"g{n:04}" for n in range(1500)], [f"s{n}" for n in range(40)]), list(
        np.where(first, "A", "B")
    )


@pytest.mark.parametrize("form", FORMS)
def test_the_kind_of_values_is_recognised(form):
    scale = scale_of(FORMS[form](thinned(0)[0]).to_numpy(dtype=float))
    assert (scale.kind, scale.gaps_are_low) == (("logged counts", True) if "missing" in form else (form, False))


@pytest.mark.parametrize("added", [0.001, 0.25, 1])
@pytest.mark.parametrize("form", ["counts", "abundances"])
def test_a_pseudocount_changes_no_score(form, added):
    counts, labels = thinned(0)
    plain = FORMS[form](counts)
    assert scale_of(np.log2(plain + added).to_numpy()).kind == "logged counts"
    scores = [microsvm.loocv(values, labels, folds=5).table.score for values in (plain, plain + added)]
    np.testing.assert_allclose(*scores)


def test_shallow_counts_are_not_taken_for_logarithms():
    counts, labels = thinned(0)
    assert len(microsvm.train(counts, labels, normalize="logcpm").predict(counts // 40).table) == 40


@pytest.mark.parametrize(
    "change",
    [
        np.round,
        lambda X: plain_ranks(np.maximum(X, -1).T).T,
        lambda X: np.maximum(np.round(2 ** (X + 5)), 20),
        lambda X: np.clip(X, -1.5, 1.5),
        lambda X: np.where(X[::-1] > 1.3, np.nan, X),
    ],
)
def test_arrays_are_not_taken_for_sequencing(change):
    assert not scale_of(change(make_data(30, 1000)[0].T)).depends_on_depth


@pytest.mark.parametrize("genes", [None, 30])
@pytest.mark.parametrize("form", FORMS)
def test_depth_gives_no_accuracy(form, genes):
    studies = [(FORMS[form](counts), labels) for counts, labels in map(thinned, range(10))]
    assert np.mean([microsvm.loocv(*study, folds=5, genes=genes).summary["accuracy"] for study in studies]) < 0.6


@pytest.mark.parametrize("form", FORMS)
def test_raised_genes_are_discovered_and_the_others_keep_their_rate(form):
    shares = []
    for counts, labels in (thinned(seed, fold=3) for seed in range(8)):
        genes = microsvm.permtest(FORMS[form](counts), labels, permutations=1000).table
        assert genes.significant.sum() >= 4
        shares.append((genes.p_value[genes.gene >= "g0040"] < 0.01).mean())
    assert np.mean(shares) < 0.017


def test_genes_that_are_always_zero_are_not_ranked():
    assert "g1499" not in set(microsvm.select(*thinned(0)).table.gene)


@pytest.mark.parametrize("steps", [None, "expressed,logcpm"])
def test_a_sample_alone_gets_the_row_that_it_gets_in_a_batch(steps):
    model, new = microsvm.train(*thinned(0, 3), normalize=steps), thinned(1, 3)[0]
    pd.testing.assert_frame_equal(model.predict(new[["s0"]]).table, model.predict(new).table[:1])


def test_a_held_out_sample_has_no_say_in_the_floor():
    counts, labels = thinned(0, 3)
    counts["s0"] //= 3
    folds = pd.DataFrame({"sample": counts.columns, "fold": np.arange(40) % 2})
    held_out = microsvm.loocv(counts, labels, load_folds=folds).table.score[::2]
    refit = microsvm.train(counts.iloc[:, 1::2], labels[1::2]).predict(counts.iloc[:, ::2]).table.score
    np.testing.assert_allclose(held_out, refit, atol=1e-3)


def test_no_message_sends_counts_to_clip():
    with pytest.raises(DataError, match="logcpm") as error:
        microsvm.normalize(thinned(0)[0], normalize="log2")
    assert "clip" not in str(error.value)


def test_logcpm_equals_edgers(here):
    thinned(0, 3)[0].to_csv("counts.csv")
    in_r(
        "edgeR",
        'write.csv(cpm(calcNormFactors(DGEList(read.csv("counts.csv", row.names = 1))), log = TRUE), "theirs.csv")',
    )
    np.testing.assert_allclose(
        microsvm.normalize("counts.csv", normalize="logcpm").table, pd.read_csv("theirs.csv", index_col=0), atol=1e-9
    )


def test_depth_gives_no_accuracy_on_a_small_panel():
    studies = [(counts[:180] // 3, labels) for counts, labels in map(thinned, range(10))]
    assert np.mean([microsvm.loocv(*study, folds=5).summary["accuracy"] for study in studies]) < 0.6


def test_qc_flags_a_library_with_few_reads():
    counts = thinned(0)[0]
    counts["s30"] = np.random.default_rng(0).binomial(counts["s30"], 0.005)
    assert microsvm.qc(counts).summary["flagged"]["failed"] == ["s30"]


def test_bright_genes_that_one_class_lacks_do_not_move_the_others_ranks():
    accuracies = []
    for seed in range(6):
        X, y = make_data(40, 1000, shift=0, seed=seed)
        X += np.linspace(15, 5, 1000)
        X[y == "B", :20] = np.nan
        accuracies.append(microsvm.loocv(*frames(X, y), folds=5).summary["accuracy"])
    assert np.mean(accuracies) < 0.6


def test_ratios_to_a_control_are_not_taken_for_logarithms():
    assert not scale_of(2 ** (make_data(30, 1000)[0].T / 2)).is_logged
