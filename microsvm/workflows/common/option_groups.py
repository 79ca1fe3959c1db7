"""The options that several commands share."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypedDict

from microsvm.engine.option import Option
from microsvm.engine.registry import (
    ClipOptions,
    FilterOptions,
    S2nOptions,
)
from microsvm.workflows.common.inputs import Data, File, Labels

OUTPUT = "Output"
input_option = partial(Option, section="Input")
fold_option = partial(Option, section="Validation")
gene_option = partial(Option, section="Gene selection")


def output_file(text: str, metavar: str = "FILE", *flags: str) -> Option:
    return Option(text, Path, metavar=metavar, flags=flags, section=OUTPUT)


def main_output(text: str) -> Option:
    return output_file(text, "FILE", "-o", "--output")


def plot_file(text: str) -> Option:
    return output_file(text, "FILE.png|svg|pdf")


TABLE = main_output("The table.  [default: standard output]")
_LABELS = input_option(
    "The samples' classes: a CLS file or a sample sheet, for all the matrices or one for each.",
    Path,
    many=True,
    flags=("-l", "--labels"),
)
# Options that are arguments of the functions.
POSITIONAL = {"labels": _LABELS}


class LayoutOptions(TypedDict, total=False):
    id_column: Annotated[str, input_option("The column that names a plain table's rows.", str, metavar="NAME")]
    annotation_columns: Annotated[
        str | Sequence[str], input_option("Columns of a plain table that are not expression.", tuple, metavar="A,B")
    ]
    genes_in: Annotated[
        str,
        input_option("Which way round a plain table is, where nothing else shows it.", str, words=("rows", "columns")),
    ]


class ClsOptions(TypedDict, total=False):
    cls_order: Annotated[
        str,
        input_option(
            "How to read an ambiguous CLS file: as GenePattern or as GSEA does.", str, words=("index", "appearance")
        ),
    ]


class StudyOptions(LayoutOptions, ClsOptions, total=False):
    label_column: Annotated[
        str, input_option("The column with the classes, in the sample sheet or in EXPR.", str, metavar="NAME")
    ]
    classes: Annotated[
        str | Sequence[str], input_option("Use only the samples of these classes.", tuple, metavar="A,B")
    ]
    where: Annotated[
        str | Sequence[str] | Mapping[str, Any],
        input_option(
            "Use only the samples with this value or, with !=, those without. Repeat it for more values or columns.",
            str,
            many=True,
            metavar="COLUMN=VALUE",
        ),
    ]
    rename_class: Annotated[
        str | Sequence[str] | Mapping[str, str],
        input_option("Rename a class. Repeat it to join several.", str, many=True, metavar="OLD=NEW"),
    ]
    gene_map: Annotated[Labels, input_option("A table of probes and their genes. It may be repeated.", Path, many=True)]
    positive: Annotated[
        str,
        input_option(
            "The class that a positive score means.  [default: the last in sorted order]", str, metavar="CLASS"
        ),
    ]
    groups: Annotated[
        str,
        input_option(
            "Treat samples that share a value in this column as one patient.  "
            "[default: those of an evident patient column, and near-copies]",
            str,
            metavar="COLUMN|none",
        ),
    ]


class RunOptions(TypedDict, total=False):
    summary: Annotated[File, output_file("The summary, as JSON.", "FILE.json")]
    report: Annotated[File, output_file("One self-contained page, with figures and methods.", "FILE.html")]
    figures: Annotated[File, output_file("Every figure as PDF, SVG and PNG, with its numbers.", "FOLDER")]
    jobs: Annotated[
        int,
        Option(
            "Cores to use.  [default: those that the job was given]",
            int,
            least=1,
            flags=("-j", "--jobs"),
            section="Run",
        ),
    ]


class LearningOptions(StudyOptions, RunOptions, ClipOptions, FilterOptions, S2nOptions, total=False):
    gene_list: Annotated[Labels, gene_option("Use only these genes: one id a line, or a table from select.", Path)]
    scheduler: Annotated[
        str,
        Option(
            "Send the work to the dask cluster with this address or scheduler file.",
            str,
            metavar="ADDRESS|FILE",
            section="Run",
        ),
    ]


class CallOptions(TypedDict, total=False):
    min_confidence: Annotated[
        float, Option("Make no call below this confidence.", least=0, most=1, metavar="P", section="Calls")
    ]
    reject_between: Annotated[
        tuple[float, float],
        Option(
            "Make no call for a score in this band. The chapter's is -0.2 0.1.",
            pair=True,
            metavar="LOW HIGH",
            section="Calls",
        ),
    ]


class TransferOptions(TypedDict, total=False):
    transfer: Annotated[
        str,
        Option(
            "For another platform or laboratory: score each sample alone, or also learn from the file as a whole.  "
            "[default: sample, where the genes show another platform]",
            str,
            words=("none", "sample", "cohort"),
            section="Calls",
        ),
    ]


class FoldOptions(CallOptions, TransferOptions, total=False):
    leave_out: Annotated[
        str,
        fold_option(
            "Hold out each study or batch of this column in turn, and call it as predict would.", str, metavar="COLUMN"
        ),
    ]
    folds: Annotated[int, fold_option("Stratified folds.  [default: leave one out]", int, least=2, metavar="K")]
    repeats: Annotated[int, fold_option("How many times to make new folds.", int, 1, least=1, most=1000, metavar="R")]
    no_rebalance: Annotated[
        bool, fold_option("The papers' leave-one-out, which is biased by the held-out class.", bool)
    ]
    load_folds: Annotated[Data, fold_option("Use the folds in this file.", Path)]
    save_folds: Annotated[File | bool, output_file("Each sample's fold.")]
