"""An ordinary file gives the same result as a clean one; a broken one gets a message that names the place."""

import bz2
import contextlib
import gzip
import io
import lzma
from pathlib import Path

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from microsvm.errors import DataError
from microsvm.formats.gene_maps import collapse, read_gene_map
from microsvm.formats.matrices.expression import read_expression
from microsvm.formats.matrices.matrix import Expected, matrix_study
from microsvm.formats.names import tidy
from microsvm.formats.tables import write_matrix

pytestmark = pytest.mark.usefixtures("here")
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

GENES, SAMPLES = ["NA", "007", "nan", "g4"], ["s 1", "s2", "s3"]
VALUES = np.array([[1.5, -666, 3], [4, 5.25, np.nan], [0.125, 8, 9], [10, 11, 12]])
ROWS = ["NA\t1.5\t-666\t3", "007\t4\t5.25\t", "nan\t0.125\t8\t9", "g4\t10\t11\t12"]
HEADER = "gene\ts 1\ts2\ts3"
TSV = "\n".join([HEADER, *ROWS, ""])


def with_column(cell, rows=ROWS):
    return "".join(row.replace("\t", f"\t{cell}\t", 1) + "\n" for row in rows)


GCT = "#1.2\n4\t3\nName\tDescription\ts 1\ts2\ts3\n" + with_column("na")
GEO = (
    '!Series_title\t"x"\n!Sample_characteristics_ch1\t"sex: F"\t"disease: b"\t"sex: M"\n'
    '!Sample_characteristics_ch1\t"disease: a"\t""\t"disease: a: late"\n!series_matrix_table_begin\n'
    '"ID_REF"\t"s 1"\t"s2"\t"s3"\n' + "\n".join(ROWS) + "\n!series_matrix_table_end\n"
)
RES = "Description\tAccession\ts 1\t\ts2\t\ts3\t\n\t\n4\n" + "".join(
    "text\t{}\t{}\tA\t{}\tP\t{}\tM\n".format(*row.split("\t")) for row in ROWS
)
ORDINARY = {
    "tsv": TSV,
    "csv": TSV.replace("\t", ","),
    "bom and crlf": "\ufeff" + TSV.replace("\n", "\r\n"),
    "cr": TSV.replace("\n", "\r"),
    "no last newline": TSV.rstrip("\n"),
    "blank lines": "\n" + TSV.replace("\n", "\n \n\t\t\t\n"),
    "title": "My study, 2024\n\n" + TSV,
    "padded title": "My study,,,\nExported:,today,,\n" + TSV.replace("\t", ","),
    "comments": "# made by a tool\n# version\t2\n" + TSV,
    "commented header": "#" + TSV,
    "trailing separators": TSV.replace("\n", "\t\t\n"),
    "decimal commas": TSV.replace("\t", ";").replace(".", ","),
    "quoted decimal commas": '"' + TSV.replace(".", ",").replace("\t", '","').replace("\n", '"\n"')[:-1],
    "spaces after commas": TSV.replace("\t", ", "),
    "short header": TSV.removeprefix("gene\t"),
    "empty corner": TSV.removeprefix("gene"),
    "write.table": '"s 1" "s2" "s3"\n' + "\n".join(ROWS).replace("5.25\t", "5.25\tNA").replace("\t", " "),
    "row numbers": "\t" + HEADER + "\n" + "".join(f"{number}\t{row}\n" for number, row in enumerate(ROWS)),
    "annotation column": with_column("symbol", [HEADER]) + with_column('"a, ""b"""'),
    "numeric annotation": with_column("Entrez ID", [HEADER]) + with_column("7157"),
    "annotation last": HEADER + "\tnote\n" + "".join(row + "\ttext\n" for row in ROWS),
    "row of classes": TSV.replace("\n", "\nclass\ta\tb\ta\n", 1),
    "numeric row of classes": TSV + "Class\t0\t1\t0\n",
    "total row": TSV + "Total\t15\t3\t24\n",
    "genes in columns": "sample,NA,007,nan,g4,class\ns 1,1.5,4,0.125,10,0\ns2,-666,5.25,8,11,1\ns3,3,,9,12,0\n",
    "minus sign": TSV.replace("-", "\N{MINUS SIGN}"),
    **{f"missing as {word}": TSV.replace("5.25\t", f"5.25\t{word}") for word in ("NA", "null", "#N/A", "NaN", " na ")},
    "gct": GCT,
    "gct as csv": "\ufeff"
    + GCT.replace("#1.2", "#1.2\t\t\t\t").replace("4\t3\n", "4\t3\t\t\t\n", 1).replace("\t", ","),
    "gct with stray quotes": GCT.replace("\tna\t", '\t"B subunit\t', 1).replace("\tna\t", '\tB" subunit\t', 1),
    "gct 1.3": "#1.3\n4\t3\t1\t1\nid\tsymbol\ts 1\ts2\ts3\nbatch\t-666\t1\t-666\t2\n" + with_column("-666"),
    "res": RES,
    "geo": GEO,
}


def read(content, **expected):
    Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_expression("input", Expected(**expected))


def names_of(study):
    return list(study.genes.ids), study.samples.names


def assert_clean(expression):
    assert names_of(expression) == (GENES, SAMPLES)
    np.testing.assert_array_equal(expression.values, VALUES)


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_text_reads_as_the_clean_file(name):
    assert_clean(read(ORDINARY[name]))


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_is_told_by_content_and_a_cut_file_is_refused(module):
    packed = module.compress(TSV.encode())
    assert_clean(read(packed))
    with pytest.raises(DataError, match=r"input: .*cut short"):
        read(packed[:-6])


def test_xlsx():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [
        ["A title"],
        [],
        ["gene", *SAMPLES],
        *([gene, *(None if v != v else v for v in row)] for gene, row in zip(GENES, VALUES, strict=True)),
    ]:
        sheet.append(row)
    book.save("book.xlsx")
    assert_clean(read_expression("book.xlsx"))


def test_gctx_and_h5ad():
    with h5py.File("data.gctx", "w") as file:
        file["0/DATA/0/matrix"] = VALUES.T.astype(np.float32)
        file["0/META/ROW/id"], file["0/META/COL/id"], file["0/META/COL/kind"] = (
            np.array(names, "S") for names in (GENES, SAMPLES, list("aba"))
        )
    notes = pd.DataFrame({"kind": pd.Categorical(list("aba"))}, index=pd.Index(SAMPLES, dtype=object))
    anndata.AnnData(VALUES.T, notes, pd.DataFrame(index=pd.Index(GENES, dtype=object))).write_h5ad("data.h5ad")
    for path in ("data.gctx", "data.h5ad"):
        assert_clean(expression := read_expression(path))
        assert expression.samples.annotations == {"kind": list("aba")}
        with pytest.raises(DataError, match="damaged"):
            read(Path(path).read_bytes()[:900])


def test_sample_annotations():
    assert read(GEO).samples.annotations == {"sex": ["F", "", "M"], "disease": ["a", "b", "a: late"]}
    assert read(ORDINARY["gct 1.3"]).samples.annotations == {"batch": ["1", "", "2"]}
    assert read(ORDINARY["genes in columns"]).samples.annotations == {"class": ["0", "1", "0"]}


@pytest.mark.parametrize(
    "expected",
    [
        {"genes_in": "columns"},
        {"genes": frozenset(SAMPLES)},
        {"samples": frozenset(GENES)},
        {"sample_count": 4},
    ],
)
def test_other_inputs_tell_which_way_round_a_table_is(expected):
    assert read(ORDINARY["empty corner"], **expected).samples.names == GENES


def test_samples_may_be_named_like_numbers():
    assert read("gene,1.1,1.2\na,1,2\nb,3,4\nc,5,6\n").samples.names == ["1.1", "1.2"]


def test_a_table_with_no_names_keeps_its_first_gene():
    expression = read("x,y,label\n0.5,1.5,a\n2.5,3,b\n1,1,a\n")
    assert names_of(expression) == (["x", "y"], ["1", "2", "3"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TSV.replace("8", "high"), "line 4, row 'nan', column 's2': 'high' is not a finite number"),
        (TSV.replace("8", "Inf"), "row 'nan', column 's2': 'Inf'"),
        (TSV.replace("11", "1,100"), "thousands"),
        ("gene\ta\tb\ng1\t1,200\t3\ng2\t4\t12,500\ng3\t1\t2\n", "thousands"),
        (TSV.replace("\t11\t12", "\t11"), "line 5 .*has 3 cells"),
        (TSV.replace("\t11", "\t11\t11"), "line 5 .*has 5 cells"),
        (GCT.replace("4\t3", "5\t3", 1), "promises 5 genes, but the table has 4"),
        (GCT.replace("4\t3", "4\t2", 1), "promises 2 samples"),
        (GCT.replace("4\t3", "1000000\t1000000", 1), "past the limit"),
        (RES.replace("\n4\n", "\n3\n"), "promises 3 genes"),
        (GEO.removesuffix("!series_matrix_table_end\n"), "ends before !series_matrix_table_end"),
        (HEADER + "\n", "no rows"),
        ("\n".join(ROWS), "where the header should be"),
        ("a,b\n1.5,2\n3.5,4\n5.5,6\n", "no gene ids"),
        ("p1_at\t279\t234\np2_at\t5\t6\np3_at\t7\t8\n", "where the header should be"),
        ("gene,a,b\n" + "g,1,ND\n" * 70 + "h,1,2\n" * 200, "row 'g', column 'b': 'ND'"),
        ("", "empty"),
        (TSV.encode("utf-16"), "not UTF-8"),
        ("4 2 1\n# A B\n0 0 1 1\n", "CLS"),
        (gzip.compress(b"0" * 200_000_000, 1), "past the limit|longer than the limit"),
        ("\t" + "\t".join(f"c{n}" for n in range(300)) + ("\nr" + "\t1" * 300) * 250, "--genes-in"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_broken_files_are_refused_by_name(content, message):
    with pytest.raises(DataError, match=f"^input: .*({message})"):
        read(content)


def test_repeated_ids_and_dates_are_kept_and_pointed_out(caplog):
    assert read(TSV.replace("007", "2-Sep").replace("nan", "g4")).genes.ids == ("NA", "2-Sep", "g4", "g4")
    assert "repeated ('g4')" in caplog.text
    assert "look like dates ('2-Sep')" in caplog.text


names = st.text("ab1 ,;\"'=+-@#.é\t\x1b", min_size=1, max_size=6).map(tidy).filter(bool)


@in_one_folder
@given(
    arrays(float, (4, 3), elements=st.floats(-1e29, 1e29) | st.just(np.nan)),
    st.lists(names, min_size=4, max_size=4),
    st.lists(names.map(lambda name: name + "x"), min_size=3, max_size=3),
    st.sampled_from(["gct", "tsv", "csv"]),
)
def test_writing_and_reading_back_is_lossless(values, genes, samples, kind):
    stream = io.BytesIO()
    write_matrix(matrix_study("", values, genes, samples, {"description": genes}), stream, kind)
    back = read(stream.getvalue())
    assert names_of(back) == (genes, samples)
    assert b"\x1b" not in stream.getvalue()
    np.testing.assert_array_equal(back.values, values)


@settings(in_one_folder, max_examples=600)
@given(
    st.sampled_from(sorted(ORDINARY)),
    st.lists(
        st.tuples(st.integers(0, 300), st.integers(0, 40), st.text('\t\n,;" #.-09ae', max_size=3)),
        min_size=1,
        max_size=3,
    ),
)
def test_a_mutated_file_gives_a_whole_matrix_or_a_clean_error(name, edits):
    text = ORDINARY[name]
    for place, cut, insert in edits:
        place %= len(text) + 1
        text = text[:place] + insert + text[place + cut :]
    with contextlib.suppress(DataError):
        expression = read(text)
        assert expression.values.shape == (len(expression.genes), len(expression.samples))
        assert len(expression.genes.descriptions) == len(expression.genes)
        assert not np.isinf(expression.values).any()


@pytest.mark.parametrize("method", ["mean", "median", "max"])
def test_collapsing_probes_equals_pandas(method):
    Path("map").write_text("probe\ttitle\tGene Symbol\nNA\tx\tTP53\n007\tx\tTP53\nnan\tx\tTP53\ng4\tx\tA /// B\n")
    collapsed = collapse(read(TSV), read_gene_map("map"), method)
    assert (collapsed.genes.ids, collapsed.genes.descriptions) == (("TP53",), ("NA 007 nan",))
    np.testing.assert_allclose(collapsed.values[0], pd.DataFrame(VALUES[:3]).agg(method))
