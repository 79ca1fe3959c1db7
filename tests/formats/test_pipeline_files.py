"""Files as real pipelines write them."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import run
from xopen import xopen

import microsvm
from microsvm.engine.study import Genes
from microsvm.errors import DataError
from microsvm.formats.gene_maps import read_gene_map
from microsvm.formats.gene_matching import find_genes
from microsvm.formats.matrices.expression import read_expression
from microsvm.formats.matrices.matrix import Expected

pytestmark = pytest.mark.usefixtures("here")

GENES = [f"ENSG{number:011}" for number in range(30)]
COUNTS = np.random.default_rng(0).integers(0, 900, (30, 4))
NAMES = ["a", "b", "c", "d"]


def text(header, rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in ([header] if header else []) + list(rows))


def read(content, name="input", **expected):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_expression(name, Expected(**expected))


def each_gene(cells):
    return [[gene, *cells(row)] for gene, row in zip(GENES, COUNTS.tolist(), strict=True)]


def paired(row):
    return [cell for value in row for cell in (value, 0.01)]


MATRICES = {
    "featureCounts": "# Program:featureCounts\n"
    + text(
        ["Geneid", "Chr", "Start", "End", "Strand", "Length", *NAMES], each_gene(lambda row: [1, 5, 9, "+", 4, *row])
    ),
    "nf-core": text(["gene_id", "gene_name", *NAMES], each_gene(lambda row: ["TP53", *row])),
    "cBioPortal": text(["Hugo_Symbol", "Entrez_Gene_Id", *NAMES], each_gene(lambda row: ["[Not Available]", *row])),
    "junk in an unused column": text(
        ["gene", "Length", *NAMES], each_gene(lambda row: [7 if row[0] > 99 else "n?", *row])
    ),
    "Xena": text(["sample", *NAMES], each_gene(list)),
    "nSolver's summaries and controls": text(
        ["Probe Name", "Avg Count", "StdDev", *NAMES],
        [*each_gene(lambda row: [np.mean(row), np.std(row), *row]), ["POS_A(128)", 9, 0, 9, 9, 9, 9]],
    ),
    "nSolver's lane attributes": text(
        ["File Name", "", *NAMES], [["FOV Count", "", *[280] * 4], ["Code Class", "Name"]]
    )
    + text(None, (["Endogenous", *row] for row in each_gene(list))),
    "MAS5": text(
        ["ID_REF", *(f"{name}_{what}" for name in NAMES for what in ("Signal", "Detection", "Detection p-value"))],
        each_gene(lambda row: [cell for value in row for cell in (value, "P", 0.01)]),
    ),
    "p-values in a block": text(
        ["ID_REF", *NAMES, *(f"{name}.Detection Pval" for name in NAMES)], each_gene(lambda row: row + [0.01] * 4)
    ),
    "BioMart's columns": text(
        ["gene_id", "start_position", "transcript_length", *NAMES], each_gene(lambda row: [10**7, 2000, *row])
    ),
    "GenomeStudio": text(
        ["PROBE_ID", *(f"{name}.{what}" for name in NAMES for what in ("AVG_Signal", "Detection Pval"))],
        each_gene(paired),
    ),
    "GEO's raw Illumina": text(
        ["ID_REF", *(cell for name in NAMES for cell in (name, "Detection Pval"))], each_gene(paired)
    ),
    "a long preamble": "#%setting=1\n" * 500 + text(["probeset_id", *NAMES], each_gene(list)),
    "counters": text(["gene", *NAMES], [*each_gene(list), ["__no_feature", 9, 9, 9, 9]]),
    "R's row numbers": text(["", "gene", *NAMES], ([n, *row] for n, row in enumerate(each_gene(list), 1))),
    "stray quotes": text(["gene", *NAMES, "note"], each_gene(lambda row: [*row, '"5 prime' if row[0] % 3 else "ok"])),
    "a stray byte": b"# 5 \xb5g\n" + text(["gene", *NAMES], each_gene(list)).encode(),
}


@pytest.mark.parametrize("name", MATRICES)
def test_a_matrix_reads_as_the_clean_one(name):
    study = read(MATRICES[name])
    assert (list(study.genes.ids), study.samples.names, study.values.tolist()) == (GENES, NAMES, COUNTS.tolist())


def one_sample(kind, column):
    counts = dict(zip(GENES, COUNTS[:, column], strict=True))
    counters = [["N_unmapped", 5, 5, 5]]
    return {
        "HTSeq": text(None, [*counts.items(), ["__ambiguous", 3]]),
        "HTSeq with names": text(None, [*([g, "TP53", n] for g, n in counts.items()), ["__ambiguous", "", 3]]),
        "headed": text(["gene", "count"], counts.items()),
        "StringTie": text(["Gene ID", "Coverage", "FPKM", "TPM"], ([g, 9, 8, n] for g, n in counts.items())),
        "Cufflinks": text(["tracking_id", "FPKM", "FPKM_conf_lo"], ([g, n, 0] for g, n in counts.items())),
        "TCGA": text(["gene_id", "raw_count", "scaled_estimate"], ([g, n, 0.1] for g, n in counts.items())),
        "GEO": text(["ID_REF", "VALUE", "ABS_CALL", "DETECTION P-VALUE"], ([g, n, "P", 0] for g, n in counts.items())),
        "unknown": text(["gene", "reads", "rate"], ([g, n, 0.5] for g, n in counts.items())),
        "STAR": text(None, counters + [[gene, value, 1, 2] for gene, value in counts.items()]),
        "RSEM": text(
            ["gene_id", "length", "effective_length", "expected_count", "TPM"],
            ([g, 9, 8, n, 0.5] for g, n in counts.items()),
        ),
        "GDC": "# gene-model\n"
        + text(
            ["gene_id", "unstranded", "stranded_first", "tpm_unstranded"],
            counters + [[g, n, 1, 0.5] for g, n in counts.items()],
        ),
        "salmon": text(
            ["Name", "Length", "EffectiveLength", "TPM", "NumReads"], ([g, 9, 8, 0.5, n] for g, n in counts.items())
        ),
    }[kind]


def test_an_unknown_programs_measures_are_not_taken_for_samples():
    for column, name in enumerate(NAMES):
        Path(name).write_text(one_sample("unknown", column))
    with pytest.raises(DataError, match="all have the columns 'reads', 'rate'"):
        microsvm.read_study(NAMES)
    assert microsvm.read_study(NAMES, annotation_columns="rate").X.T.tolist() == COUNTS.tolist()


@pytest.mark.parametrize(
    "kind",
    ["HTSeq", "HTSeq with names", "headed", "STAR", "RSEM", "GDC", "salmon", "StringTie", "Cufflinks", "TCGA", "GEO"],
)
def test_files_of_one_sample_make_one_matrix(kind):
    for column, name in enumerate(NAMES):
        Path(f"{name}.counts.txt.gz").write_bytes(gzip.compress(one_sample(kind, column).encode()))
    study = microsvm.read_study([f"{name}.counts.txt.gz" for name in NAMES])
    assert (study.genes, study.samples, study.X.T.tolist()) == (GENES, NAMES, COUNTS.tolist())


def test_a_file_in_another_order_is_matched_by_id_and_clashing_names_get_their_folders():
    for column, name in enumerate(NAMES[:2]):
        Path(name).mkdir()
        Path(name, "x.txt").write_text("".join(one_sample("HTSeq", column).splitlines(True)[:: 1 - 2 * column]))
    study = microsvm.read_study(["a/x.txt", "b/x.txt"])
    assert (study.annotations["file"], study.X.T.tolist()) == (["a/x", "b/x"], COUNTS[:, :2].tolist())


def test_a_sample_file_that_was_cut_short_is_refused():
    Path("a").write_text(one_sample("HTSeq", 0))
    Path("b").write_text("".join(one_sample("HTSeq", 1).splitlines(True)[:12]))
    with pytest.raises(DataError, match="b: it has 12 genes"):
        microsvm.read_study(["a", "b"])


def test_a_soft_data_sets_subsets_are_annotations():
    subset = "^SUBSET = 1\n!subset_description = RCC\n!subset_sample_id = GSM1\n!subset_type = disease state\n"
    table = "!dataset_table_begin\nID_REF\tIDENTIFIER\tGSM1\tGSM2\np1\tTP53\t1\tnull\n!dataset_table_end\n"
    study = read("^DATABASE = Geo\n" + subset + table)
    assert (study.samples.annotations, study.genes.symbols) == ({"disease state": ["RCC", ""]}, ("TP53",))


def test_a_named_corner_with_a_name_missing_is_refused():
    with pytest.raises(DataError, match="a sample's name is missing"):
        read(text(["gene", *NAMES[1:]], each_gene(list)))


def test_numeric_ids_after_row_numbers_are_the_ids():
    rows = ([n + 1, 900 - 7 * n, 0.5, 1.5] for n in range(9))
    assert read(text(["", "code", "a", "b"], rows)).genes.ids[:2] == ("900", "893")


def test_options_settle_the_columns():
    content = text(["first", "second", "gc", "a", "b"], ([f"x{n}", f"y{n}", 0.4, n, 2] for n in range(9)))
    study = read(content, id_column="Second", annotation_columns=("gc",))
    assert (study.genes.ids[0], study.samples.names) == ("y0", ["a", "b"])


def logged(seed=0):
    rng = np.random.default_rng(seed)
    values = (rng.normal(8, 2, (60, 1)) + rng.normal(0, 0.5, (60, 24))).round(3)
    return pd.DataFrame(values, [f"GN{number}" for number in range(60)], [f"s{number}" for number in range(24)])


def test_a_gene_named_sex_and_a_sample_named_start_are_kept():
    study = read(logged().rename({"GN3": "SEX"}).rename(columns={"s2": "Start"}).to_csv())
    assert study.values.shape == (60, 24)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("os_months", np.linspace(1.5, 90.5, 24)),
        ("relapse", [np.nan, *np.arange(23) % 2]),
        ("V1", np.arange(24) % 3),
        ("AGE", np.arange(40, 64)),
    ],
)
def test_a_row_unlike_the_rest_is_no_gene(name, row, caplog):
    frame = logged()
    frame.loc[name] = row
    study = read(frame.to_csv())
    assert (len(study.genes), list(study.samples.annotations)) == (60, [name])
    assert f"not as genes: '{name}'" in caplog.text


def test_a_row_that_codes_the_classes_of_counts_is_not_learned_from():
    counts = (2 ** logged()).round()
    counts.loc["ZZ1"] = np.arange(24) % 2
    assert microsvm.select(counts, list("AB" * 12), normalize="none").summary["genes"] == 60


def test_the_layout_is_in_the_summary_and_what_was_left_out_is_said_under_quiet():
    Path("input").write_text(MATRICES["counters"])
    done = run("normalize", "input", "-q", "--summary", "summary.json")
    [layout] = json.loads(Path("summary.json").read_text())["layout"]
    assert (layout["genes_in"], layout["rows_left_out"]) == ("rows", ["__no_feature"])
    assert "__no_feature" in done.stderr


def test_a_name_that_is_not_utf_8_is_refused():
    with pytest.raises(DataError, match="not UTF-8"):
        read(b"gene,a,M\xfcller\ng1,1,2\ng2,3,4\n")


def test_a_file_name_that_is_not_utf_8_keeps_its_outputs():
    Path(name := os.fsdecode(b"m\xfc.tsv")).write_text(MATRICES["Xena"])
    run("normalize", name, "--summary", "summary.json", "--report", "page.html")
    assert json.loads(Path("summary.json").read_text())["inputs"][0]["file"] == "m\\udcfc.tsv"


def test_a_carriage_return_in_a_quoted_cell_loses_no_label():
    top = '!Sample_characteristics_ch1\t"kind: x\r"\t"kind: y"\t"kind: x\r"\n!series_matrix_table_begin\n'
    study = read(top + "ID_REF\ta\tb\tc\np\t1\t2\t3\n!series_matrix_table_end\n")
    assert study.samples.annotations == {"kind": ["x", "y", "x"]}


def test_a_res_of_two_samples_with_a_trailing_tab():
    assert read("Description\tAccession\ta\t\tb\t\n\t\n1\nx\tg\t1\tP\t2\tA\n").values.tolist() == [[1, 2]]


def test_a_cut_zstandard_file_is_refused():
    with xopen("whole.zst", "wt", threads=0) as file:
        file.write(logged().to_csv())
    with pytest.raises(DataError, match="cut short"):
        read(Path("whole.zst").read_bytes()[:-9])


def test_an_h5ad_from_before_anndata_0_7():
    with h5py.File("old.h5ad", "w") as file:
        file["X"] = COUNTS.T.astype(np.float32)
        for part, names in (("obs", NAMES), ("var", GENES)):
            file[part] = np.array([(name,) for name in names], dtype=[("index", "S20")])
    assert read_expression("old.h5ad").samples.names == NAMES


def test_sigterm_ends_a_run_that_is_stuck_in_a_library():
    script = """if True:
        import re, signal, sys
        from microsvm.runtime.processes import stoppable
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
        with stoppable():
            print(flush=True)
            sum(range(10**12))"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(20) == -signal.SIGTERM


def workbook(cell, hidden_rows=0):
    book = openpyxl.Workbook()
    for row in (["gene", "a", "b"], ["g1", 1, cell], ["g2", 3, 4]):
        book.active.append(row)
    hidden = book.create_sheet("old")
    hidden.sheet_state = "hidden"
    for _ in range(hidden_rows):
        hidden.append(["x", 9, 9])
    book.save("book.xlsx")
    return read_expression("book.xlsx")


def test_a_hidden_worksheet_is_passed_over():
    assert workbook(2, hidden_rows=20).origins[0].layout["worksheet"] == "Sheet"


@pytest.mark.parametrize("cell", ["#DIV/0!", "=LOG(8,2)"])
def test_a_workbooks_error_is_an_error(cell):
    with pytest.raises(DataError, match="row 'g1', column 'b': '#"):
        workbook(cell)


def test_a_file_of_commas_is_refused():
    with pytest.raises(DataError, match="past the limit"):
        read("gene" + "," * 3_000_000)


MAPS = {
    "GEO platform": "^PLATFORM = GPL1\n!Platform_title = x\n#ID = id\n!platform_table_begin\nID\tGB_ACC\tGene Symbol\n"
    "p1\tU1\tTP53\np2\tU2\tA /// B\np3\tU3\tEGFR\n!platform_table_end\n",
    "annot": "^Annotation\n!platform_table_begin\nID\tUniGene symbol\tGene symbol\np1\tX\tTP53\np2\tX\t\np3\tX\tEGFR\n",
    "chip": "pr_id\tpr_gene_id\tpr_gene_symbol\t\np1\t7\tTP53\t\np2\t-666\t-666\t\np3\t9\tEGFR\t\n",
    "BioMart": "Gene stable ID,Transcript stable ID,Gene name\nG,p1,TP53\nG,p1,TP53\nH,p2,A\nH,p2,B\nI,p3,EGFR\n",
    "assignment": "ID\tlist\tgene_assignment\np1\tx\tNM_1 // TP53 // x /// NM_2 // TP53 // y\n"
    "p2\tx\t---\np3\tx\tNM_3 // EGFR\n",
    "a line break in a cell": 'ID,title,symbol\np1,"a\nb",TP53\np3,c,EGFR\n',
    "no header": "p1,TP53\np3,EGFR\n",
}


@pytest.mark.parametrize("name", MAPS)
def test_probe_tables_as_downloaded(name):
    Path("map").write_text(MAPS[name])
    assert read_gene_map("map").symbols_of(["p1", "p2", "p3"]) == ["TP53", "", "EGFR"]


def test_a_wider_tables_column_of_genes_is_never_guessed():
    Path("map").write_text("ID\tCOL\tROW\np1\t1\t2\n")
    with pytest.raises(DataError, match="Head the right one 'symbol'"):
        read_gene_map("map")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("ENSG01.7", "ENSG01"),
        ("ENSG01.7", "ENSG01.9"),
        ("TP53|7157", "TP53"),
        ("TP53|7157", "7157"),
        ("1007_s_at", "X1007_s_at"),
    ],
)
def test_gene_ids_that_plainly_match(ours, theirs):
    assert list(find_genes(Genes.of([ours, "x"]), Genes.of(["y", theirs]))) == [1, -1]


def test_a_probe_table_may_have_the_row_names_of_r():
    Path("map.tsv").write_text("PROBEID\tSYMBOL\n55\tp1\tTP53\n120\tp2\tEGFR\n")
    assert read_gene_map("map.tsv").symbols_of(["p2", "p1"]) == ["EGFR", "TP53"]


def cycles_of(rows, header=("gene", "a", "b")):
    return 60 - read(text(header, rows), ct=True).values


def test_zero_is_undetermined_among_raw_cycles_but_not_among_differences():
    assert cycles_of([["A", 0, 0], ["B", 25, 6], ["C", -1, -1]]).tolist() == [[60, 0], [25, 6], [60, -1]]


def test_replicate_rows_are_averaged_without_those_that_never_crossed():
    assert cycles_of([["A", 24, 0], ["A", 26, 30], ["B", 21, 22]]).tolist() == [[25, 30], [21, 22]]


def test_omitted_wells_do_not_count():
    wells = [["false", "a", "A", 24], ["true", "a", "A", 8], ["false", "a", "B", 30]]
    assert cycles_of(wells, ["Omit", "Sample Name", "Target Name", "CT"]).tolist() == [[24], [30]]


def test_a_well_of_water_has_no_values():
    assert np.isnan(cycles_of([["A", 24, 40], ["B", 38, 37.1]])).tolist() == [[False, True]] * 2
