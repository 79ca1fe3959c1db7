"""Each command's options, for the command line and for Python. It loads no numerical library."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypedDict

from microsvm.engine.option import Option, declared
from microsvm.engine.recipe import (
    PANEL_CLASSIFIER,
    BatchChoice,
    ModelFields,
    RankingFields,
    RecipeFields,
    SelectingFields,
    ShuffleFields,
    StepChoice,
)
from microsvm.engine.registry import (
    CLASSIFIERS,
    SELECTORS,
    STEPS,
    CentroidOptions,
    ClipOptions,
    CostOptions,
    FilterOptions,
    ForestOptions,
    NeighbourOptions,
    PairOptions,
    S2nOptions,
    SvmOptions,
    TreeOptions,
)
from microsvm.workflows.common.inputs import Data, File, Labels

OUTPUT = "Output"
_input = partial(Option, section="Input")
_folds = partial(Option, section="Validation")
_genes = partial(Option, section="Gene selection")


def _output(text: str, metavar: str = "FILE", *flags: str) -> Option:
    return Option(text, Path, metavar=metavar, flags=flags, section=OUTPUT)


def _main(text: str) -> Option:
    return _output(text, "FILE", "-o", "--output")


def _plot(text: str) -> Option:
    return _output(text, "FILE.png|svg|pdf")


_TABLE = _main("The table.  [default: standard output]")
_LABELS = _input(
    "The samples' classes: a CLS file or a sample sheet, for all the matrices or one for each.",
    Path,
    many=True,
    flags=("-l", "--labels"),
)
# Options that are arguments of the functions.
POSITIONAL = {"labels": _LABELS}


class LayoutOptions(TypedDict, total=False):
    id_column: Annotated[str, _input("The column that names a plain table's rows.", str, metavar="NAME")]
    annotation_columns: Annotated[
        str | Sequence[str], _input("Columns of a plain table that are not expression.", tuple, metavar="A,B")
    ]
    genes_in: Annotated[
        str, _input("Which way round a plain table is, where nothing else shows it.", str, words=("rows", "columns"))
    ]


class ClsOptions(TypedDict, total=False):
    cls_order: Annotated[
        str,
        _input(
            "How to read an ambiguous CLS file: as GenePattern or as GSEA does.", str, words=("index", "appearance")
        ),
    ]


class StudyOptions(LayoutOptions, ClsOptions, total=False):
    label_column: Annotated[
        str, _input("The column with the classes, in the sample sheet or in EXPR.", str, metavar="NAME")
    ]
    classes: Annotated[str | Sequence[str], _input("Use only the samples of these classes.", tuple, metavar="A,B")]
    where: Annotated[
        str | Sequence[str] | Mapping[str, Any],
        _input(
            "Use only the samples with this value. Repeat it for more values or columns.",
            str,
            many=True,
            metavar="COLUMN=VALUE",
        ),
    ]
    rename_class: Annotated[
        str | Sequence[str] | Mapping[str, str],
        _input("Rename a class. Repeat it to join several.", str, many=True, metavar="OLD=NEW"),
    ]
    gene_map: Annotated[Labels, _input("A table of probes and their genes. It may be repeated.", Path, many=True)]
    positive: Annotated[
        str, _input("The class that a positive score means.  [default: the last in sorted order]", str, metavar="CLASS")
    ]
    groups: Annotated[
        str,
        _input(
            "Treat samples that share a value in this column as one patient.  "
            "[default: those of an evident patient column, and near-copies]",
            str,
            metavar="COLUMN|none",
        ),
    ]


class RunOptions(TypedDict, total=False):
    summary: Annotated[File, _output("The summary, as JSON.", "FILE.json")]
    report: Annotated[File, _output("One self-contained page, with figures and methods.", "FILE.html")]
    figures: Annotated[File, _output("Every figure as PDF, SVG and PNG, with its numbers.", "FOLDER")]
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
    gene_list: Annotated[Labels, _genes("Use only these genes: one id a line, or a table from select.", Path)]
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
        _folds(
            "Hold out each study or batch of this column in turn, and call it as predict would.", str, metavar="COLUMN"
        ),
    ]
    folds: Annotated[int, _folds("Stratified folds.  [default: leave one out]", int, least=2, metavar="K")]
    repeats: Annotated[int, _folds("How many times to make new folds.", int, 1, least=1, most=1000, metavar="R")]
    no_rebalance: Annotated[bool, _folds("The papers' leave-one-out, which is biased by the held-out class.", bool)]
    load_folds: Annotated[Data, _folds("Use the folds in this file.", Path)]
    save_folds: Annotated[File | bool, _output("Each sample's fold.")]


class NormalizeOptions(LayoutOptions, StepChoice, ClipOptions, FilterOptions, RunOptions, total=False):
    collapse: Annotated[Labels, _input("Then collapse probes to genes, by a table of both.", Path, metavar="MAP")]
    collapse_by: Annotated[str, _input("How to join a gene's probes.", str, "mean", words=("mean", "median", "max"))]
    output: Annotated[
        File, _main("The matrix; its name may end in .gz, .bz2, .xz or .zst.  [default: standard output]")
    ]
    format: Annotated[
        str,
        Option(
            "The format to write.  [default: by the name's ending, else tsv]",
            str,
            words=("gct", "tsv", "csv"),
            section=OUTPUT,
        ),
    ]
    plot: Annotated[File, _plot("The samples' distributions, before and after.")]


class SelectOptions(LearningOptions, RankingFields, SvmOptions, total=False):
    method: Annotated[str, _genes("How to rank the genes.", str, "s2n", words=tuple(SELECTORS))]
    output: Annotated[File, _TABLE]
    plot: Annotated[File, _plot("A heatmap of the top genes.")]


class PermtestOptions(LearningOptions, StepChoice, BatchChoice, ShuffleFields, CostOptions, total=False):
    blocks: Annotated[
        str, _input("Shuffle labels only within each value of this column (batch or patient).", str, metavar="COLUMN")
    ]
    method: Annotated[
        str,
        _genes(
            "The statistic; for rfe, the weights of a linear SVM.",
            str,
            "s2n",
            words=tuple(name for name, method in SELECTORS.items() if method.statistic),
        ),
    ]
    permutations: Annotated[
        int,
        _genes(
            "How many shuffles; if there are fewer labellings, all are tried.",
            int,
            10_000,
            least=1,
            most=10**7,
            metavar="B",
        ),
    ]
    output: Annotated[File, _TABLE]
    plot: Annotated[File, _plot("The observed and shuffled curves.")]


class ModelOptions(
    LearningOptions,
    ModelFields,
    PairOptions,
    TreeOptions,
    NeighbourOptions,
    CentroidOptions,
    ForestOptions,
    total=False,
):
    pass


class TrainOptions(ModelOptions, RecipeFields, total=False):
    output: Annotated[File, _main("The model.  [required]")]
    plot: Annotated[File, _plot("A heatmap of the model's best genes.")]


class PredictOptions(StudyOptions, CallOptions, TransferOptions, RunOptions, total=False):
    batch: Annotated[
        str,
        _input(
            "The column with the samples' batches.  [default: the one that the model was adjusted by]",
            str,
            metavar="COLUMN|none",
        ),
    ]
    ct: Annotated[bool, _input("The values are qPCR cycles, where lower is more and Undetermined is least.", bool)]
    output: Annotated[File, _TABLE]
    explain: Annotated[File | bool, _output("Each sample's leading genes, and what they add to its score.")]
    explain_genes: Annotated[
        int | str, Option("How many genes explain a sample.", int, 10, least=1, words=("all",), section=OUTPUT)
    ]
    plot: Annotated[File, _plot("Each sample's score, with the reject band.")]


class LoocvOptions(ModelOptions, RecipeFields, FoldOptions, total=False):
    permutations: Annotated[
        int,
        _folds("Rerun it all on B shuffles of the labels, for a p-value.", int, 0, least=0, most=10**6, metavar="B"),
    ]
    output: Annotated[File, _TABLE]
    plot: Annotated[File, _plot("Each sample's held-out score, with the reject band.")]
    gene_stability: Annotated[File | bool, _output("How often each gene was selected.")]
    sample_stability: Annotated[File | bool, _output("How often each sample was missed.")]
    panel_curve: Annotated[File | bool, _output("Accuracy against the size of a panel.")]
    learning_curve: Annotated[File | bool, _output("Error against training size, and its projection.")]


class SvmtreeOptions(LearningOptions, SelectingFields, TreeOptions, total=False):
    output: Annotated[File, _main("Save the tree as a model for predict.")]
    table: Annotated[File, _output("Each sample's leaves.  [default: standard output]")]
    plot: Annotated[File, _plot("The tree.")]
    markers: Annotated[File | bool, _output("The genes that mark each end node.")]
    resamples: Annotated[
        int, Option("Trees to regrow, for the end nodes' stability.", int, 50, least=0, most=10_000, section="SVM tree")
    ]


class CompareOptions(ModelOptions, FoldOptions, total=False):
    classifiers: Annotated[
        str | Sequence[str],
        Option(
            f"The classifiers to run, from: {', '.join(CLASSIFIERS)}. --panel adds {PANEL_CLASSIFIER} to the default.",
            tuple,
            "svm,svmtree,wv,knn,tree",
            words=tuple(CLASSIFIERS),
            metavar="A,B,...",
        ),
    ]
    covariates: Annotated[
        str | Sequence[str],
        _input(
            "Clinical columns of the sample sheet: compare them, the genes and both. The defaults are then svm alone, "
            "and 5 x 10 folds.",
            tuple,
            metavar="A,B",
        ),
    ]
    test: Annotated[Data, _folds("Test on these samples instead of cross-validating.", Path, metavar="EXPR")]
    test_labels: Annotated[Labels, _folds("The classes of the test samples.", Path, metavar="LABELS")]
    output: Annotated[File, _TABLE]
    plot: Annotated[File, _plot("Each classifier's accuracy, with its interval.")]


class QcOptions(StudyOptions, RunOptions, total=False):
    color_by: Annotated[
        str | Sequence[str],
        Option(
            "More columns to colour the components by.",
            tuple,
            metavar="A,B",
            flags=("--colour-by", "--color-by"),
            section=OUTPUT,
        ),
    ]
    output: Annotated[File, _TABLE]
    plot: Annotated[File, _plot("The principal components, with flagged samples named.")]


class InspectOptions(LayoutOptions, ClsOptions, total=False):
    list: Annotated[
        str,
        Option(
            "List a model's or a matrix's genes, or a matrix's samples and their annotations.",
            str,
            words=("genes", "samples"),
            section=OUTPUT,
        ),
    ]
    output: Annotated[File, _TABLE]


def options_of(kind: type) -> dict[str, Option]:
    """With the settings of every method that the command can use, so that a new one needs no entry here."""
    own = declared(kind)
    methods = [*STEPS.values()] * ("normalize" in own) + [*SELECTORS.values()] * ("genes" in own)
    methods += [*CLASSIFIERS.values()] * bool(own.keys() & {"classifier", "classifiers"})
    labels = POSITIONAL if "label_column" in own else {}
    return labels | own | {name: option for method in methods for name, option in method.options.items()}
