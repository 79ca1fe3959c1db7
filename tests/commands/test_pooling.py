"""Several studies in one command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import run, table, write_study

import microsvm

pytestmark = pytest.mark.usefixtures("here")
SHOWN = ["sample", "predicted", "call", "score", "confidence", "flag", "observed"]


def laboratory(number, size=24, share=0.5):
    """Of 300 genes, on a log scale."""
    rng, y = np.random.default_rng(number), np.where(np.arange(size) < share * size, "tumour", "normal")
    X = np.random.default_rng(9).normal(8, 2, 300) + rng.normal(0, 0.7, 300) + rng.normal(0, 0.6, (size, 300))
    X[y == "tumour", ::8] += np.tile([1, -1], 19)
    return X, y


@pytest.fixture
def studies(here):
    """Symbols on a log scale; raw probes, two to a gene; and symbols again, of which some are lacking."""
    symbols, probes = [f"G{number}" for number in range(300)], [f"{number}_at" for number in range(600)]
    pd.DataFrame({"probe": probes, "symbol": np.repeat(symbols, 2)}).to_csv("map.csv", index=False)
    (a, first), (b, second), (c, third) = map(laboratory, range(3))
    write_study(a, first, "a", genes=symbols)
    write_study(2 ** np.repeat(b, 2, axis=1) * np.tile([1, 0.1], 300), second, "b", genes=probes)
    write_study(c[:, 60:], third, "c", genes=symbols[60:])
    return lambda names: [
        *(f"{name}.tsv" for name in names),
        *(f"-l{name}.csv" for name in names),
        "--gene-map",
        "map.csv",
    ]


@pytest.fixture
def merged(here):
    parts = [laboratory(number, share=share) for number, share in enumerate((0.25, 0.5, 0.75))]
    return write_study(*map(np.concatenate, zip(*parts, strict=True)), site=np.repeat(list("xyz"), 24))


def summary_of(*arguments):
    run(*arguments, "--summary", "s.json")
    return json.loads(Path("s.json").read_text())


def test_files_are_joined_on_their_genes_and_adjusted(studies):
    summary = summary_of("loocv", *studies("abc"), "--folds", 4)
    assert (summary["genes"], summary["samples"], summary["recipe"]["batch"]) == (240, 72, "file")
    assert [layout["rows_lost"] for layout in summary["layout"]] == [60, 120, 0]
    assert summary["accuracy"] > 0.9
    assert summary["batch_accuracy"] == 0.5
    assert "--gene-map" in run("loocv", *studies("ab")[:-2], code=1).stderr


@pytest.mark.parametrize("options", [[], ["--panel", 10]])
@pytest.mark.parametrize("transfer", [[], ["--transfer", "cohort"]])
def test_a_held_out_study_has_the_rows_of_train_and_predict(studies, options, transfer):
    rows = table(run("loocv", *studies("abc"), "--leave-out", "file", *options, *transfer))
    run("train", *studies("ab"), *options, "-o", "m")
    alone = table(run("predict", "m", "c.tsv", *transfer))
    assert rows[rows.batch == "c"][SHOWN].to_numpy().tolist() == alone[SHOWN].to_numpy().tolist()
    assert np.mean(rows.call == rows.truth) > 0.85


def test_one_sheet_may_serve_all_and_a_sample_in_two_files_is_one_patient():
    (a, first), (b, second) = map(laboratory, range(2))
    names = [f"GSM{1000 + number}" for number in range(47)]
    write_study(a, first, "a", names[:24])
    write_study(b[::-1], second[::-1], "b", names[23:])
    pd.concat([pd.read_csv("a.csv"), pd.read_csv("b.csv")]).to_csv("all.csv", index=False)
    each, one = (table(run("loocv", "a.tsv", "b.tsv", *sheets)) for sheets in (["-la.csv", "-lb.csv"], ["-lall.csv"]))
    assert each.equals(one)
    assert each[each["sample"] == "GSM1023"].fold.nunique() == 1
    held_out = summary_of("loocv", "a.tsv", "b.tsv", "-lall.csv", "--leave-out", "file")["by_batch"]
    assert held_out["a"]["training_samples"] == 23


def test_large_groups_are_left_out_as_studies(merged):
    summary = summary_of("loocv", *merged, "--groups", "site", "--transfer", "sample", "--plot", "forest.png")
    assert list(summary["by_batch"]) == list("xyz")
    assert summary["by_batch"]["x"]["training_samples"] == 48
    assert np.ptp(summary["accuracy_interval"]) < 0.25
    repeated = summary_of("loocv", *merged, "--groups", "site", "--repeats", 2, "--permutations", 3)
    assert not repeated["validation"]["rebalanced"]
    assert np.ptp(repeated["accuracy_interval"]) < 0.35


def test_compare_tests_over_the_patients_of_held_out_studies(studies):
    summary = summary_of("compare", *studies("abc"), "--leave-out", "file", "--classifiers", "svm,tree")
    assert "McNemar" in summary["test"]
    assert summary["classifiers"]["tree"]["verdict"] == "worse"


def test_left_out_studies_beat_their_shuffles(studies):
    assert summary_of("loocv", *studies("ac"), "--leave-out", "file", "--permutations", 9)["p_value"] == 0.1


def test_a_model_keeps_the_offsets_of_the_batches_that_it_knows(merged):
    matrix, sheet = pd.read_csv(merged[0], sep="\t", index_col=0), pd.read_csv(merged[2], index_col=0)
    is_new = np.arange(72) % 4 == 0
    pd.DataFrame({"sample": sheet.index, "fold": 1 + is_new}).to_csv("folds.tsv", sep="\t", index=False)
    folded = table(run("loocv", *merged, "--batch", "site", "--load-folds", "folds.tsv"))
    microsvm.train(matrix.loc[:, ~is_new], sheet, batch="site").save("m")
    matrix.loc[:, is_new].to_csv("new.csv")
    sheet.site.to_csv("sites.csv")
    assert list(table(run("predict", "m", "new.csv", "-l", "sites.csv")).score) == pytest.approx(
        list(folded.score[is_new]), abs=2e-3
    )
    assert summary_of("predict", "m", "new.csv")["transfer"] == "sample"


def test_confounding_leads_the_summary():
    X, y = laboratory(0, 40)
    for plates, headline in ((np.arange(40) < 16, "IS CONFOUNDED WITH BATCH"), (y == "tumour", "CANNOT BE TOLD APART")):
        done = run("loocv", *write_study(X, y, **{"Plate ID": plates}), "--folds", 4)
        assert done.stderr.index(headline) < done.stderr.index("Accuracy") < done.stderr.index("Batch alone")


def test_normalize_offers_no_batch_adjustment(merged):
    assert "No such option" in run("normalize", merged[0], "--batch", "site", code=2).stderr


def test_a_sample_of_a_new_batch_gets_the_same_rows_beside_known_ones(merged):
    model = microsvm.train(merged[0], merged[2], batch="site", where=["site=x", "site=y"])
    model.predict(merged[0], merged[2], explain="together.tsv", output="calls.tsv")
    for site in "yz":
        model.predict(merged[0], merged[2], where=[f"site={site}"], explain="alone.tsv", output="own.tsv")
        for part, whole in (("own.tsv", "calls.tsv"), ("alone.tsv", "together.tsv")):
            ours, theirs = (
                table(path).astype(str).drop(columns="selected_on", errors="ignore") for path in (part, whole)
            )
            assert set(map(tuple, ours.to_numpy())) <= set(map(tuple, theirs.to_numpy()))


def test_another_platforms_batch_of_the_same_name_is_not_a_known_one(merged):
    X, y = laboratory(5)
    new = write_study(X[:, :200], y, "new", site=["x"] * 24)
    assert microsvm.train(merged[0], merged[2], batch="site").predict(new[0], new[2]).summary["transfer"] == "sample"


def test_a_classifier_that_can_see_a_batchs_spread_is_not_said_to_allow_for_it():
    X = np.random.default_rng(0).normal(size=(80, 300)) * np.repeat([1, 3], 40)[:, None]
    study = write_study(X + np.arange(300) / 20, list("AAAAB" * 8 + "BBBBA" * 8), site=np.repeat(list("xy"), 40))
    done = run("loocv", *study, "--batch", "site", "--kernel", "gaussian", "--folds", 5, "--summary", "s.json")
    calls = table(done).assign(site=np.repeat(list("xy"), 40))
    within = json.loads(Path("s.json").read_text())["balanced_accuracy_within_batches"]
    assert "CLASS IS CONFOUNDED" in done.stderr
    assert within == pytest.approx(calls.groupby(["site", "truth"]).correct.mean().mean())
    assert within < 0.6 < calls.correct.mean()


def test_plates_within_a_left_out_study_are_no_confounder(merged):
    sheet = pd.read_csv(merged[2])
    sheet.assign(plate=sheet.site + sheet["class"]).to_csv(merged[2], index=False)
    found = [microsvm.loocv(merged[0], merged[2], **how).summary["confounding"] for how in ({}, {"leave_out": "site"})]
    assert [(one["column"], one["verdict"]) for one in found] == [("plate", "inseparable"), ("site", "confounded")]
