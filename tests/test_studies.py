"""Results on the real studies and files. They need MICROSVM_SHARED; the comparisons with R need Rscript."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SAMPLES, in_r, run, shared_study, table, training_of, validate

import microsvm
from microsvm import SVMClassifier, read_study
from microsvm.engine.permutation.gene_tests import permutation_test
from microsvm.engine.trust.copies import near_copies
from microsvm.engine.validation.folds import FoldPlan
from microsvm.errors import DataError
from microsvm.formats.matrices.expression import read_expression
from microsvm.workflows.common.options import TrainOptions
from microsvm.workflows.common.reading import read_samples
from microsvm.workflows.common.running import Run

pytestmark = pytest.mark.usefixtures("here")


def read(shared, name):
    expression, _, labels = shared_study(shared, name)
    return read_study(expression, labels)


def read_odf(shared):
    lines = (shared / "formats/golub/all_aml_test.comp.marker.odf").read_text().splitlines()
    names = lines[2].removeprefix("COLUMN_NAMES:").split("\t")
    return pd.read_csv(io.StringIO("\n".join(lines[21:])), sep="\t", names=names, quoting=3, index_col=False).set_index(
        "Feature"
    )


@pytest.mark.parametrize(
    ("training", "test", "most"),
    [
        ("golub_train", "golub_test35", 1),
        ("gordon_train", "gordon_test", 2),
        ("vantveer_train", "vantveer_test", 7),
    ],
)
def test_errors_on_a_test_set(shared, training, test, most):
    run("train", *shared_study(shared, training), "-o", "model")
    calls = table(run("predict", "model", *shared_study(shared, test)))
    assert (~calls.correct).sum() <= most
    assert (calls.flag == "outlier").mean() < 0.15
    assert list(calls.index[calls.flag == "in-training"]) == [0] * (test == "golub_test35")


@pytest.mark.parametrize(
    ("name", "options", "least"),
    [
        ("gcm_filtered190", "--folds 10", 0.83),
        ("shipp_dlbcl_fl", "--kernel gaussian", 72 / 77),
        ("shipp_dlbcl_fl", "--select radius-margin --genes 250 --no-rebalance", 73 / 77),
    ],
)
def test_accuracy_by_cross_validation(shared, name, options, least):
    assert table(run("loocv", *shared_study(shared, name), *options.split())).correct.mean() >= least


def test_confident_calls_are_right(shared):
    right = []
    for path in sorted((shared / "data").glob("*.cls")):
        study = read(shared, path.stem)
        outcome = validate(study.X, study.y, FoldPlan(10))[2]
        right += list(outcome.correct[outcome.confidence >= 0.9])
    assert len(right) > 400
    assert np.mean(right) >= 0.9


@pytest.mark.parametrize("brain", ["pomeroy_multiclass", "pomeroy_outcome"])
def test_leukemia_is_an_outlier_to_a_brain_model(shared, brain):
    training = read(shared, brain)
    confidence = SVMClassifier().fit(training.X, training.y).confidence(read(shared, "golub_test").X)
    assert np.mean(confidence == 1 / len(set(training.y))) > 0.9


def test_preprocessing_equals_genepatterns(shared):
    run("normalize", shared / "formats/golub/all_aml_test.gct", "--normalize", "clip,filter", "-o", "ours.gct")
    ours, theirs = (
        read_expression("ours.gct"),
        read_expression(str(shared / "formats/golub/all_aml_test.preprocessed.gct")),
    )
    assert (ours.genes, ours.samples.names) == (theirs.genes, theirs.samples.names)
    np.testing.assert_array_equal(ours.values, theirs.values)


def assert_within_sampling_error(ours, theirs):
    error = np.sqrt(2 * np.maximum(theirs * (1 - theirs), 1e-3) / 10_000)
    assert (np.abs(ours - theirs) < 5 * error).all()


def test_gene_tests_agree_with_genepatterns(shared):
    study = [
        shared / "formats/golub/all_aml_test.res",
        "-l",
        shared / "formats/golub/all_aml_test.cls",
        "--method",
        "t",
        "--normalize",
        "none",
        "--positive",
        "ALL",
    ]
    theirs = read_odf(shared)
    selected, tested = (
        table(run(command, *study)).set_index("gene").loc[theirs.index] for command in ("select", "permtest")
    )
    np.testing.assert_allclose(selected.score, theirs.Score, rtol=1e-8, atol=1e-12)
    # GenePattern doubles the smaller tail where we count |t|, so skewed genes differ beyond sampling error.
    assert np.median(np.abs(tested.p_value - theirs["Feature P"])) < 0.02
    assert np.median(np.abs(tested.fdr - theirs["FDR(BH)"])) < 0.02
    assert_within_sampling_error(tested.maxt, theirs.maxT)


def test_gene_tests_agree_with_multtest_and_r_reads_our_files(shared):
    run("normalize", SAMPLES / "golub_train.gct", "--normalize", "none", "-o", "golub.tsv")
    script = """x <- as.matrix(read.delim("golub.tsv", row.names = 1))
        invisible(capture.output(r <- mt.maxT(x, rep(0:1, c(18, 8)), B = 10000)))
        r$fdr <- p.adjust(r$rawp, "BH"); write.csv(r, "theirs.csv")"""
    in_r("multtest", script)
    theirs = pd.read_csv("theirs.csv", index_col=0)
    ours = (
        table(run("permtest", "golub.tsv", "-l", SAMPLES / "golub_train.cls", "--method", "t"))
        .set_index("gene")
        .loc[theirs.index]
    )
    np.testing.assert_allclose(ours.score, theirs.teststat, rtol=1e-5, atol=1e-7)
    assert_within_sampling_error(ours.p_value, theirs.rawp)
    assert_within_sampling_error(ours.maxt, theirs.adjp)
    assert np.abs(ours.fdr - theirs.fdr).max() < 5 * np.sqrt(2 * 0.25 / 10_000)  # as for p, where that is widest


def test_few_discoveries_are_false_when_genes_are_raised_in_real_samples(shared):
    study, shares = read(shared, "shipp_dlbcl_fl"), []
    for seed in range(8):
        rng, X = np.random.default_rng(seed), study.X[study.y == "DLBCL"]
        half, raised = rng.permutation(58) < 29, rng.random(7129) < 0.1
        X[np.ix_(half, raised)] += 1.2 * X[:, raised].std(axis=0)
        _, training, recipe = training_of(X, half, select="t")
        shares.append(np.mean(~raised[permutation_test(training, recipe, 2000).significant[0]]))
    assert np.mean(shares) < 0.07


def test_the_tree_finds_a_subtype_that_it_was_not_told_of(shared):
    matrix, sheet = (shared / f"cohorts/all_lineage/yeoh{ending}" for ending in (".tsv.gz", "_samples.tsv"))
    leaves = table(run("svmtree", matrix, "-l", sheet, "--resamples", 0)).set_index("sample").leaf
    is_e2a = table(sheet).set_index("sample").subtype[leaves.index] == "E2A-PBX1"
    in_node = leaves == leaves[is_e2a].mode()[0]
    assert (in_node & is_e2a).sum() / (in_node | is_e2a).sum() > 0.8


def test_every_real_file_is_read_or_refused_by_its_formats_name(shared):
    files = [path for path in sorted((shared / "formats").rglob("*.*")) if path.name != "README.md"]
    for path in files:
        if path.suffix == ".odf" or path.name.startswith("GSE99709"):
            with pytest.raises(DataError, match=r"ODF file|GEO keeps the values"):
                microsvm.inspect(path)
            continue
        kind = "gene map" if path.parent.name == "platforms" else "labels" if "cls" in path.name else "expression"
        assert microsvm.inspect(path).table.value[0] == kind, path
    assert len(files) > 45


def test_htseq_files_go_from_a_glob_to_calls(shared):
    Path("sheet.csv").write_text(
        "run,class\n" + "".join(f"SRR10395{n:02},{'dex' if n % 2 else 'none'}\n" for n in range(8, 22))
    )
    assert table(run("loocv", *sorted(shared.glob("formats/rnaseq/htseq/*.txt")), "-l", "sheet.csv")).correct.sum() == 8


def test_no_two_patients_are_taken_for_copies(shared):
    for path in [*shared.glob("data/*.gz"), *shared.glob("cohorts/*/*_samples.tsv")]:
        pair = (path, str(path)[:-6] + "cls") if path.suffix == ".gz" else (str(path)[:-12] + ".tsv.gz", path)
        study = read_samples(*pair, Run("train", TrainOptions, {"groups": "none"}))
        # Su's study has one array twice.
        assert len(study.samples) - len(set(near_copies(study.values, study.labels))) == (
            path.name == "su_samples.tsv"
        ), path


def test_a_geo_series_gives_labels_and_patients(shared):
    path = shared / "formats/geo/GSE68951_series_matrix.txt"
    design = ["--groups", "patient id", "--folds", 5]
    calls = table(run("loocv", path, "--label-column", "timepoint", "--classes", "1,2", *design))
    patients = table(run("inspect", path, "--list", "samples")).set_index("sample")["patient id"]
    assert calls.groupby(calls["sample"].map(patients)).fold.nunique().max() == 1
    # The series gives all its controls one patient id.
    assert "(control)' has only one group" in run("loocv", path, "--label-column", "disease", *design, code=1).stderr
