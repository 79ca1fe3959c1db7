"""A locked model meets other people's files."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import GOLUB, ROOT, SAMPLES, run, table

import microsvm

pytestmark = pytest.mark.usefixtures("here")
TEST = pd.read_csv(SAMPLES / "golub_test.csv", index_col=0).select_dtypes("number")
TRUTH = pd.read_csv(SAMPLES / "golub_samples.csv", index_col=0)["class"][list(TEST)]
SYMBOLS = pd.Series([f"GENE{number // 2}" for number in range(len(TEST))], TEST.index, name="symbol")


@pytest.fixture
def other_platform(here):
    """Other ids, two thirds of the genes, other levels and another scale."""
    rng = np.random.default_rng(0)
    matrix = TEST.rank().add(rng.normal(0, 500, len(TEST)), axis=0).iloc[np.arange(len(TEST)) % 6 < 4]
    probes = pd.Series(SYMBOLS[matrix.index].to_numpy(), [f"P{number}" for number in range(len(matrix))], name="symbol")
    matrix.set_axis(probes.index).rename_axis("probe").to_csv("other.csv")
    probes.rename_axis("probe").to_csv("theirs.csv")
    SYMBOLS.rename_axis("probe").to_csv("ours.csv")
    TRUTH.to_csv("truth.csv")
    return ["other.csv", "--gene-map", "theirs.csv"]


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    path = tmp_path_factory.mktemp("panel") / "panel.model"
    model = microsvm.train(GOLUB[0], GOLUB[2], panel=12, gene_map=SYMBOLS.rename_axis("probe").reset_index())
    model.save(path)
    return path, TEST.loc[model.genes.gene].set_axis(model.genes.symbol), model.predict(TEST).table


def test_maps_may_be_given_on_either_side_and_transfer_is_then_the_default(golub_model, other_platform):
    late = run("predict", golub_model, *other_platform, "--gene-map", "ours.csv", "--summary", "s.json")
    run("train", *GOLUB, "--gene-map", "ours.csv", "-o", "mapped.model")
    summary = json.loads(Path("s.json").read_text())
    assert run("predict", "mapped.model", *other_platform).stdout == late.stdout
    assert np.mean(table(late).call.to_numpy() == TRUTH) > 0.9
    assert (summary["transfer"], summary["genes_matched"]) == ("sample", 2035)
    assert "Matched 2,035 of the model's 3,051 genes" in late.stderr


def test_without_a_map_the_message_asks_for_one(golub_model, other_platform):
    assert "--gene-map" in run("predict", golub_model, "other.csv", code=1).stderr


@pytest.mark.parametrize("transfer", ["none", "sample", "cohort"])
def test_labels_never_touch_a_call(golub_model, other_platform, transfer):
    command = ["predict", golub_model, *other_platform, "--gene-map", "ours.csv", "--transfer", transfer]
    blind = table(run(*command)).set_index("sample")
    for labels in (["-l", "truth.csv"], ["-l", "truth.csv", "--classes", "AML"]):
        seen = table(run(*command, *labels)).set_index("sample")
        pd.testing.assert_frame_equal(seen[blind.columns], blind.loc[seen.index])


def test_a_file_of_outliers_is_told_of_transfer(golub_model):
    TEST.rank().add(np.random.default_rng(0).normal(0, 5000, len(TEST)), axis=0).to_csv("lab.csv")
    assert (
        "--transfer sample scores each sample alone, and --transfer cohort"
        in run("predict", golub_model, "lab.csv").stderr
    )


def test_models_that_cannot_transfer_say_what_to_do(other_platform):
    run("train", *GOLUB, "--classifier", "knn", "--gene-map", "ours.csv", "-o", "knn.model")
    assert "cannot transfer. Train a linear one" in run("predict", "knn.model", *other_platform, code=1).stderr
    old = ROOT / "tests/models"
    refused = run("predict", old / "v1/linear.model", old / "new.tsv", "--transfer", "cohort", code=1)
    assert "Train it again" in refused.stderr


def test_transfer_loads_no_scikit_learn(golub_model, other_platform):
    arguments = ["predict", golub_model, *other_platform, "--gene-map", "ours.csv", "--transfer", "cohort"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "microsvm", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert "sklearn" not in done.stderr


def assert_same_calls(done, expected):
    got = table(done).set_index("sample")
    expected = expected.set_index("sample").loc[got.index]
    assert list(got.call) == list(expected.call)
    assert list(got.score) == pytest.approx(list(expected.score), rel=1e-5)


def as_cycles(values):
    """The lowest gene of each sample is undetermined."""
    ranks = values.rank()
    return (38 - 1.5 * ranks).astype(object).mask(ranks == ranks.min(), "Undetermined")


def test_a_panel_reads_counts_and_cycles_in_the_shapes_that_instruments_write(panel):
    model, values, expected = panel
    counts = (values.rank() ** 3 * 8).astype(int).rename_axis("Name").reset_index()
    counts.insert(0, "Code Class", "Endogenous")
    counts.insert(2, "Accession", [f"NM_{number:06}.1" for number in range(12)])
    counts.to_csv("nsolver.csv", index=False)
    assert_same_calls(run("predict", model, "nsolver.csv"), expected)
    for sample in values.columns[:2]:
        body = counts.iloc[:, :3].assign(Count=counts[sample]).to_csv(index=False).replace("Code Class", "CodeClass")
        Path(f"{sample}.RCC").write_text(
            f"<Header>\nFileVersion,1.7\n</Header>\n\n<Code_Summary>\n{body}</Code_Summary>\n"
        )
    assert_same_calls(run("predict", model, *sorted(Path().glob("*.RCC"))), expected)

    cycles = as_cycles(values)
    cycles.to_csv("ct.csv")
    assert_same_calls(run("predict", model, "ct.csv", "--ct"), expected)
    wells = cycles.rename_axis(index="Target Name", columns="Sample Name").stack().rename("CT").reset_index()
    Path("wells.txt").write_text("* Block Type = 96-Well\n\n" + pd.concat([wells, wells]).to_csv(sep="\t"))
    assert_same_calls(run("predict", model, "wells.txt", "--ct"), expected)
    for frame in (pd.read_csv("ct.csv", index_col=0), wells):
        assert list(microsvm.predict(model, frame, ct=True).table.call) == list(expected.call)


def test_cycles_are_never_taken_for_expression_nor_the_reverse(panel):
    model, values, _ = panel
    as_cycles(values).to_csv("ct.csv")
    as_cycles(values).replace("Undetermined", "40").to_csv("forty.csv")
    (values.rank() * 100).to_csv("counts.csv")
    for arguments in (["ct.csv"], ["forty.csv"], ["counts.csv", "--ct"]):
        assert "--ct" in run("predict", model, *arguments, code=1).stderr


def test_a_list_of_symbols_limits_a_panels_candidates(other_platform):
    Path("list.txt").write_text("\n".join([*(f"gene{number}" for number in range(300)), "ELSEWHERE"]))
    run("train", *GOLUB, "--gene-map", "ours.csv", "--gene-list", "list.txt", "--panel", 10, "-o", "m")
    symbols = table(run("inspect", "m", "--list", "genes")).symbol
    assert len(set(symbols) & {f"GENE{number}" for number in range(300)}) == 10


def test_the_panel_curve_has_the_accuracy_of_each_size():
    common = ["loocv", *GOLUB, "--folds", 5]
    run(*common, "--panel-curve", "curve.tsv", "--report", "r.html")
    accuracy = table(run(*common, "--panel", 4)).correct.mean()
    assert table("curve.tsv").set_index("genes").accuracy[4] == pytest.approx(accuracy, abs=1e-5)
    assert "Panel size" in Path("r.html").read_text()


def test_a_models_symbols_do_not_hide_the_ids_that_a_filtered_file_shares(here):
    train, symbols = pd.read_csv(GOLUB[0], sep="\t", skiprows=2, index_col=0).iloc[:, 1:], SYMBOLS.to_frame()
    symbols["symbol"] = [f"GENE{number}" for number in range(len(symbols))]
    symbols.rename_axis("probe").to_csv("map.csv")
    for gene_map in ({}, {"gene_map": "map.csv"}):
        model = microsvm.train(train.loc[TEST.index[:1500]], GOLUB[2], **gene_map)
        assert model.predict(TEST.iloc[1200:]).summary["genes_matched"] == 300


def test_a_file_with_none_of_the_genes_that_the_classifier_reads_gets_no_calls():
    model = microsvm.train(GOLUB[0], GOLUB[2], select="s2n", genes=10)
    assert set(model.predict(TEST.drop(model.genes.gene).iloc[:1000]).table.call) == {"no-call"}


def test_delta_ct_is_not_taken_for_expression(panel):
    model, values, expected = panel
    (values.iloc[0] - values).to_csv("delta.csv")
    assert "delta Ct, give --ct" in run("predict", model, "delta.csv", code=1).stderr
    assert_same_calls(run("predict", model, "delta.csv", "--ct"), expected)
