"""The small inputs that once went wrong. They need MICROSVM_SHARED."""

from pathlib import Path

import pytest

import microsvm
from microsvm.errors import DataError


@pytest.fixture
def cases(shared, monkeypatch):
    monkeypatch.chdir(shared / "cases")


pytestmark = pytest.mark.usefixtures("cases")


@pytest.mark.parametrize(
    ("file", "twin"),
    [
        ("row-numbers/train.csv", "train_clean.tsv"),
        ("xena-corner/HiSeqV2", "clean.tsv"),
        ("samples-in-rows/study.csv", "clean.csv"),
        ("paired-columns/probe_profile.txt", "clean.tsv"),
        ("counters/htseq.tsv", "clean.tsv"),
        ("long-preamble/rma.summary.txt", "clean.tsv"),
        ("bam-names/counts.txt", "clean.tsv"),
        ("stray-byte/series_matrix.txt", "clean_series_matrix.txt"),
        ("no-header/one_no_header.txt", "one.tsv"),
    ],
)
def test_a_file_reads_as_its_clean_twin(file, twin):
    ours, clean = microsvm.read_study(file), microsvm.read_study(Path(file).with_name(twin))
    assert (ours.genes, ours.X.tolist()) == (clean.genes, clean.X.tolist())


@pytest.mark.parametrize(
    ("file", "gene"),
    [
        ("row-numbers/train.csv", "479"),
        ("long-preamble/rma.summary.txt", "900010_at"),
        ("bam-names/counts.txt", "ENSG90000000187"),
    ],
)
def test_the_top_gene(file, gene):
    assert microsvm.select(file, Path(file).with_name("sheet.tsv")).table.gene[0] == gene


@pytest.mark.parametrize("file", ["data_mrna.txt", "data_mrna_gaps.txt"])
def test_placeholders(file):
    study = microsvm.read_study(f"placeholders/{file}", "placeholders/clinical.txt", label_column="ER_STATUS")
    assert (len(study.y), len(set(study.y))) == (22, 2)


@pytest.mark.parametrize("new", ["new_bare", "new_clean", "new_one_gene_short"])
def test_id_versions(new):
    model = microsvm.train("id-versions/train.tsv", "id-versions/sheet.tsv")
    assert list(model.predict(f"id-versions/{new}.tsv").table.call) == list("AABB")


def statistics(name):
    return f"statistics/{name}.tsv.gz", f"statistics/{name}.csv"


def test_most_of_a_rare_class_is_called():
    assert microsvm.loocv(*statistics("rare")).summary["by_class"]["A"]["sensitivity"] > 0.5


@pytest.mark.parametrize("name", ["reps", "hidden", "depth"])
def test_noise_is_within_reach_of_chance(name):
    assert microsvm.loocv(*statistics(name)).summary["accuracy_interval"][0] < 0.5


def test_rounded_training_samples_are_recognised():
    with pytest.raises(DataError, match="all training samples"):
        microsvm.compare(
            *statistics("seen"),
            classifiers="svm",
            test="statistics/seen_rounded.tsv.gz",
            test_labels="statistics/seen.csv",
        )


@pytest.mark.parametrize(("name", "significant"), [("spread", 0), ("few", 5), ("depth", 0)])
def test_significant_genes(name, significant):
    assert microsvm.permtest(*statistics(name)).summary["significant"] == significant
