import numpy as np
import pytest
from helpers import make_data

from microsvm.engine.study import Genes, Samples, Study
from microsvm.engine.trust.copies import near_copies
from microsvm.engine.trust.fingerprints import Fingerprint
from microsvm.formats.labels.patients import evident_patients, of_known_patients


def sheet(names, **columns):
    return Study(np.empty((0, len(names))), Genes.of([]), Samples.of(list(names), columns))


def jittered(genes, copies, jitter, patients=12):
    rng, of = np.random.default_rng(0), np.repeat(np.arange(patients), copies)
    return (rng.normal(size=(patients, genes))[of] + rng.normal(0, jitter, (len(of), genes))).T, of


@pytest.mark.parametrize(("genes", "copies", "jitter"), [(1000, 2, 0.05), (1000, 5, 0.4), (30, 3, 0.05)])
def test_near_copies_are_found_without_labels(genes, copies, jitter):
    values, patients = jittered(genes, copies, jitter)
    assert list(near_copies(values)) == list(patients)


@pytest.mark.parametrize("genes", [2, 8, 30, 500])
def test_different_samples_are_not_copies(genes):
    assert len(set(near_copies(make_data(300, genes, 2)[0].T))) == 300


def test_a_tight_class_is_not_one_patient():
    values, classes = jittered(500, 4, 0.05, patients=4)
    assert len(set(near_copies(values, classes))) == 16


@pytest.mark.parametrize(("jitter", "patients"), [(0.05, 12), (0.3, 24)])
def test_samples_of_different_classes_must_be_unmistakable(jitter, patients):
    assert len(set(near_copies(jittered(1000, 2, jitter)[0], np.arange(24) % 2))) == patients


@pytest.mark.parametrize(
    ("heading", "is_evident"),
    [
        *((name, True) for name in ("patient", "Donor ID", "bcr_patient_barcode", "case_id", "unique_patient_ID")),
        *((name, True) for name in ("submitter_id", "cases.0.case_id", "Characteristics[individual]", "USUBJID")),
        *((name, True) for name in ("BioSample", "Source Name", "icgc_donor_id", "dbGaP_Subject_ID", "MRN", "pat_id")),
        *((name, False) for name in ("patient age", "case_control", "batch", "donor type", "patient_batch_id")),
    ],
)
def test_patient_columns_are_told_by_their_headings(heading, is_evident):
    assert bool(evident_patients(sheet("abcdef", **{heading: list("112233")}))) == is_evident


@pytest.mark.parametrize(
    ("ours", "theirs", "has_one_sheet", "known"),
    [
        ("K71 K85 K93", "k85 K12 K40", False, [True, False, False]),
        ("P1 P2 P3", "P1 P2 P3", False, [False] * 3),
        ("P1 P2 P3", "P1 P2 P4", True, [True, True, False]),
    ],
)
def test_patients_are_known_across_sheets_unless_each_counts_from_1(ours, theirs, has_one_sheet, known):
    first, second = sheet("abc", patient=ours.split()), sheet("def", case_id=theirs.split())
    assert list(of_known_patients(first, second, has_one_sheet=has_one_sheet)) == known


def test_tcga_barcodes_name_their_patients():
    names = ["TCGA-A1-0001-01A", "TCGA.A1.0001.01B", "TCGA-A1-0002-01A", "TCGA-A1-0003-01A"]
    [patients] = evident_patients(sheet(names)).values()
    assert patients == ["TCGA-A1-0001", "TCGA-A1-0001", "TCGA-A1-0002", "TCGA-A1-0003"]


CHANGES = {
    "rounded": lambda values: values.round(),
    "rescaled": lambda values: values * np.arange(1, 41),
    "logged": np.log2,
    "jittered": lambda values: values * np.random.default_rng(0).normal(1, 0.03, values.shape),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("genes", [50, 3000])
def test_a_fingerprint_recognises_altered_samples_and_no_others(change, genes):
    values, ids = 2 ** (make_data(60, genes)[0].T + 4), [f"g{number:04}" for number in range(genes)]
    fingerprint = Fingerprint.decode(Fingerprint.of(values[:, :30], ids, np.arange(30)).encode())
    seen = fingerprint.recognises(CHANGES[change](values[::-1, 20:]), ids[::-1], [""] * 40)
    assert list(seen) == [True] * 10 + [False] * 30


def test_a_shared_name_is_not_identity():
    ids, names = [f"g{number:04}" for number in range(501)], [f"S{number}" for number in range(40)]
    fingerprint = Fingerprint.of(make_data(40, 500, shift=9)[0].T, ids[:500], np.arange(40), names)
    assert not fingerprint.recognises(make_data(40, 501, shift=9, seed=1)[0].T, ids, names).any()


def test_a_name_counts_where_standardised_genes_bear_it_out():
    values, ids, names = make_data(30, 500)[0].T + 9, [f"g{n:04}" for n in range(500)], [f"S{n}" for n in range(30)]
    fingerprint = Fingerprint.of(values, ids, np.arange(30), names)
    assert fingerprint.recognises(values * np.arange(1, 501)[:, None], ids, names).all()


def test_a_tissue_under_a_specimens_heading_names_no_patients():
    assert not evident_patients(sheet("abcdef", source_name=["liver", "lung", "colon"] * 2))
