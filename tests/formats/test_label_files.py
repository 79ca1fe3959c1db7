import contextlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from microsvm import read_study
from microsvm.errors import DataError, UsageError

pytestmark = pytest.mark.usefixtures("here")

CLASSES = ["AML", "AML", "ALL", "ALL"]
SHEET = "sample,class\n1001-A,AML\n1002-B,AML\n03,ALL\ns 4,ALL\n"


def read(labels, samples=("1001-A", "1002-B", "03", "s 4"), **options):
    Path("matrix").write_text("\t".join(["gene", *samples]) + "\ng1\t1\t2\t3\t4\ng2\t5\t6\t7\t8\n")
    Path("labels").write_text(labels)
    return read_study("matrix", "labels", **options)


ORDINARY = [
    "4 2 1\n# AML ALL\n0 0 1 1\n",
    "4  2\t1 \r\n#AML   ALL\r\n\r\n0\t0  1 1 \r\n",
    "4 2 1\n# ALL AML\nAML AML ALL ALL",
    "4 2 1\n# ALL AML\naml AML\nALL all",
    "4 2 1\nAML AML ALL ALL\n",
    "4 2 1\n# AML ALL\n1 1 2 2\n",
    "4,2,1,\n#,AML,ALL,\n0,0,1,1\n",
    "AML AML ALL ALL\n",
    SHEET,
    "Details,,Values\n" + SHEET.replace("\n", ",7\n").replace("class,7", "class,age"),
    SHEET.replace(",", "\t"),
    SHEET.removeprefix("sample,class\n"),
    "\ufeffMy study;\n\n" + SHEET.replace(",", " ; "),
    "Class,age,Sample ID\nALL,3,s 4\nAML,4,other\n all ,5,03\nAML,6,1002-B\nAML,7,1001-A\nALL,3,s 4\n".replace(
        " all ", " ALL "
    ),
    "sample,class\nX1001.A,AML\nX1002.B,AML\n3,ALL\nS.4,all\n",
    '"class"\n"1001-A" "AML"\n"1002-B" "AML"\n"03" "ALL"\n"s 4" "ALL"\n',
    ",name,kind\n0,1001-A,AML\n1,1002-B,AML\n2,03,ALL\n3,s 4,ALL\n",
]


@pytest.mark.parametrize("labels", ORDINARY)
def test_ordinary_label_files(labels):
    assert list(read(labels).y) == CLASSES


def test_an_ambiguous_cls_shows_both_readings():
    text = "4 2 1\n# ALL AML\n1 1 0 0\n"
    with pytest.raises(
        DataError, match=r"(?s)--cls-order index +1 = AML, 0 = ALL.*--cls-order appearance +1 = ALL, 0 = AML"
    ):
        read(text)
    assert list(read(text, cls_order="index").y) == CLASSES
    assert list(read(text, cls_order="appearance").y) == CLASSES[::-1]


def test_classes_named_by_numbers_are_taken_literally():
    assert list(read("4 2 1\n#1 2\n2 2 1 1\n").y) == ["2", "2", "1", "1"]
    assert list(read("4 2 1\n# 0 1\n1 1 0 0\n").y) == ["1", "1", "0", "0"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("3 2 1\n# A B\n0 0 1\n", "3 labels, but matrix has 4 samples"),
        ("5 2 1\n# A B\n0 0 1 1\n", "promises 5 labels"),
        ("4 2 1\n# A B\n0 0 1 2\n", "promises 2 classes"),
        ("4 2 1\n# A B C\n0 0 1 1\n", "line 2 should name 2"),
        ("#numeric\n#age\n1 2 3 4\n", "continuous"),
        (SHEET + "03,AML\n", "lines 4 and 6 differ"),
        ("sample,class\nw,A\nx,B\n", r"none of its names \('w', 'x'\).*'1001-A'"),
        ("sample,sex,site\n03,F,a\ns 4,M,b\n", "--label-column.*'sex', 'site'"),
        (
            SHEET.replace("1001-A", "1001.A") + "1001 A,ALL\n",
            "'1001 A' and '1001.A' cannot be paired.*'1001-A'",
        ),
    ],
)
def test_broken_label_files_are_refused_by_name(labels, message):
    with pytest.raises(DataError, match=f"^labels: .*{message}"):
        read(labels)


def test_a_partner_or_a_row_counter_is_not_taken_for_the_names():
    assert list(read("id,class,paired_sample\na,AML,c\nb,AML,d\nc,ALL,a\nd,ALL,b\n", samples="abcd").y) == CLASSES
    assert list(read("X,id,class\n1,4,ALL\n2,3,ALL\n3,2,AML\n4,1,AML\n", samples="1234").y) == CLASSES
    with pytest.raises(DataError, match="'array', 'partner' could hold the sample names"):
        read("array,class,partner\na,AML,c\nb,AML,d\nc,ALL,a\nd,ALL,b\n", samples="abcd")


def test_a_declared_class_may_be_called_null():
    assert list(read("4 2 1\n# WT null\n0 0 1 1\n").y) == ["WT", "WT", "null", "null"]


def test_repeated_sample_names_suit_a_cls_but_not_a_sheet():
    assert list(read(ORDINARY[0], samples="aabb").y) == CLASSES
    with pytest.raises(DataError, match="repeats 'a', 'b'"):
        read("sample,class\na,AML\nb,ALL\n", samples="aabb")


def test_unlabelled_samples_and_other_classes_are_left_out_and_counted(caplog):
    assert read(SHEET.replace("B,AML", "B,NA").replace("03,ALL\n", "")).samples == ["1001-A", "s 4"]
    assert "2 samples with no class" in caplog.text
    assert read(SHEET, classes=["all"]).X.tolist() == [[3, 7], [4, 8]]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=400)
@given(st.sampled_from(ORDINARY), st.integers(0, 80), st.integers(0, 30), st.text('\t\n,;" #012A', max_size=3))
def test_a_mutated_file_gives_labels_or_a_clean_error(text, place, cut, insert):
    place %= len(text)
    with contextlib.suppress(DataError):
        study = read(text[:place] + insert + text[place + cut :])
        assert len(study.y) == len(study.X)
        assert all(study.y)


@pytest.mark.parametrize(
    "samples",
    [
        ["S1.CEL.gz", "S2.CEL.gz", "S3.CEL.gz", "S4.CEL.gz"],
        [f"/data/run 1/S{number}.Aligned.sortedByCoord.out.bam" for number in range(1, 5)],
        [f"S{number}Aligned.sortedByCoord.out.bam" for number in range(1, 5)],
        [f"out/S{number}/accepted_hits.bam" for number in range(1, 5)],
        ["S1_all_counts", "S2_all_counts", "S3_all_counts", "S4_all_counts"],
    ],
)
def test_sample_names_with_folders_and_endings(samples):
    assert list(read("sample,class\nS4,ALL\nS10,ALL\nS1,AML\nS2,AML\nS3,ALL\n", samples).y) == CLASSES


def test_a_patients_row_labels_each_vial_of_the_tumour_and_not_the_normal_tissue():
    samples = ["TCGA-A1-0001-01A", "TCGA-A1-0001-01B", "TCGA-A1-0001-11A", "TCGA.A1.0002.01A"]
    study = read("bcr_patient_barcode,class\nTCGA-A1-0001,AML\nTCGA-A1-0002,ALL\n", samples)
    assert study.samples == [samples[0], samples[1], samples[3]]


def test_two_samples_that_start_with_one_name_are_not_guessed():
    with pytest.raises(DataError, match="one-to-one"):
        read("sample,class\nS1,AML\nS2,ALL\n", ["S1_a", "S1_b", "S2_a", "S2_b"])


def test_a_sheet_with_a_row_for_each_lane():
    rows = [f"{name},L{lane},{label}\n" for name, label in zip("abcd", CLASSES, strict=True) for lane in (1, 2)]
    assert list(read("sample,lane,class\n" + "".join(rows), "abcd").y) == CLASSES


def test_cbioportals_rows_of_comments_are_no_header():
    top = "#Sample Identifier\tKind\n#STRING\tSTRING\n#1\t1\nSAMPLE_ID\tER_STATUS\n"
    assert list(read(top + "a\tAML\nb\tAML\nc\tALL\nd\tALL\n", "abcd", label_column="ER_STATUS").y) == CLASSES


@pytest.mark.parametrize(
    "placeholder",
    [
        *("[Not Available]", "[Not Evaluated]", "--", "'--", "not reported", "Unknown", "-", "Not Allowed To Collect"),
        *("missing: not provided", "not-reported", "NotAvailable", "#VALUE!", "-999", "\N{EM DASH}", "unspecified"),
    ],
)
def test_a_placeholder_is_no_class(placeholder):
    assert list(read(SHEET.replace("03,ALL", f"03,{placeholder}")).y) == ["AML", "AML", "ALL"]


def test_a_dash_beside_a_plus_is_a_class():
    assert list(read(SHEET.replace("AML", "+").replace("ALL", "-")).y) == ["+", "+", "-", "-"]


def test_a_cls_is_read_where_both_readings_agree():
    assert list(read("4 2 1\n# 1 0\n0 0 1 1\n").y) == ["1", "1", "0", "0"]


WIDE = "sample,class,site,sex\na,LumA,x,F\nb,LumB,y,F\nc,Basal,z,F\nd,unknown,x,M\n"


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        *(("SEX=f", "abc"), (["site=x", "site=y", "sex=F"], "ab"), ({"site": ["y", "z"]}, "bc")),
        *(("sex==F", "abc"), (["site != y", "site!=z"], "a")),
    ],
)
def test_where_chooses_samples(where, kept):
    assert read(WIDE, "abcd", where=where).samples == list(kept)


def test_rename_class_joins_classes_and_can_keep_a_placeholder():
    renames = ["luma=Luminal", "LumB=Luminal", "unknown=Basal"]
    assert list(read(WIDE, "abcd", rename_class=renames).y) == ["Luminal", "Luminal", "Basal", "Basal"]


@pytest.mark.parametrize("options", [{"where": "site=q"}, {"rename_class": "LumC=Basal"}])
def test_a_value_that_no_sample_has_is_refused(options):
    with pytest.raises(DataError, match=r"'q'|'LumC'"):
        read(WIDE, "abcd", **options)


def test_where_refuses_a_range():
    with pytest.raises(UsageError, match="takes = or !="):
        read(WIDE, "abcd", where="site>=y")
