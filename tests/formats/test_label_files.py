import contextlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from microsvm import read_study
from microsvm.errors import DataError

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
