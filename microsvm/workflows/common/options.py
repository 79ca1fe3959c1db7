"""Each command's options, for the command line and for Python. It loads no numerical library."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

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
    SvmOptions,
    TreeOptions,
)
from microsvm.workflows.common.inputs import Data, File, Labels
from microsvm.workflows.common.option_groups import (
    OUTPUT,
    POSITIONAL,
    TABLE,
    CallOptions,
    ClsOptions,
    FoldOptions,
    LayoutOptions,
    LearningOptions,
    RunOptions,
    StudyOptions,
    TransferOptions,
    fold_option,
    gene_option,
    input_option,
    main_output,
    output_file,
    plot_file,
)


class NormalizeOptions(LayoutOptions, StepChoice, ClipOptions, FilterOptions, RunOptions, total=False):
    collapse: Annotated[Labels, input_option("Then collapse probes to genes, by a table of both.", Path, metavar="MAP")]
    collapse_by: Annotated[
        str, input_option("How to join a gene's probes.", str, "mean", words=("mean", "median", "max"))
    ]
    output: Annotated[
        File, main_output("The matrix; its name may end in .gz, .bz2, .xz or .zst.  [default: standard output]")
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
    plot: Annotated[File, plot_file("The samples' distributions, before and after.")]


class SelectOptions(LearningOptions, RankingFields, SvmOptions, total=False):
    method: Annotated[str, gene_option("How to rank the genes.", str, "s2n", words=tuple(SELECTORS))]
    output: Annotated[File, TABLE]
    plot: Annotated[File, plot_file("A heatmap of the top genes.")]


class PermtestOptions(LearningOptions, StepChoice, BatchChoice, ShuffleFields, CostOptions, total=False):
    blocks: Annotated[
        str,
        input_option("Shuffle labels only within each value of this column (batch or patient).", str, metavar="COLUMN"),
    ]
    method: Annotated[
        str,
        gene_option(
            "The statistic; for rfe, the weights of a linear SVM.",
            str,
            "s2n",
            words=tuple(name for name, method in SELECTORS.items() if method.statistic),
        ),
    ]
    permutations: Annotated[
        int,
        gene_option(
            "How many shuffles; if there are fewer labellings, all are tried.",
            int,
            10_000,
            least=1,
            most=10**7,
            metavar="B",
        ),
    ]
    output: Annotated[File, TABLE]
    plot: Annotated[File, plot_file("The observed and shuffled curves.")]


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
    output: Annotated[File, main_output("The model.  [required]")]
    plot: Annotated[File, plot_file("A heatmap of the model's best genes.")]


class PredictOptions(StudyOptions, CallOptions, TransferOptions, RunOptions, total=False):
    batch: Annotated[
        str,
        input_option(
            "The column with the samples' batches.  [default: the one that the model was adjusted by]",
            str,
            metavar="COLUMN|none",
        ),
    ]
    ct: Annotated[
        bool, input_option("The values are qPCR cycles, where lower is more and Undetermined is least.", bool)
    ]
    output: Annotated[File, TABLE]
    explain: Annotated[File | bool, output_file("Each sample's leading genes, and what they add to its score.")]
    explain_genes: Annotated[
        int | str, Option("How many genes explain a sample.", int, 10, least=1, words=("all",), section=OUTPUT)
    ]
    plot: Annotated[File, plot_file("Each sample's score, with the reject band.")]


class LoocvOptions(ModelOptions, RecipeFields, FoldOptions, total=False):
    permutations: Annotated[
        int,
        fold_option(
            "Rerun it all on B shuffles of the labels, for a p-value.", int, 0, least=0, most=10**6, metavar="B"
        ),
    ]
    output: Annotated[File, TABLE]
    plot: Annotated[File, plot_file("Each sample's held-out score, with the reject band.")]
    gene_stability: Annotated[File | bool, output_file("How often each gene was selected.")]
    sample_stability: Annotated[File | bool, output_file("How often each sample was missed.")]
    panel_curve: Annotated[File | bool, output_file("Accuracy against the size of a panel.")]
    learning_curve: Annotated[File | bool, output_file("Error against training size, and its projection.")]


class SvmtreeOptions(LearningOptions, SelectingFields, TreeOptions, total=False):
    output: Annotated[File, main_output("Save the tree as a model for predict.")]
    table: Annotated[File, output_file("Each sample's leaves.  [default: standard output]")]
    plot: Annotated[File, plot_file("The tree.")]
    markers: Annotated[File | bool, output_file("The genes that mark each end node.")]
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
        input_option(
            "Clinical columns of the sample sheet: compare them, the genes and both. The defaults are then svm alone, "
            "and 5 x 10 folds.",
            tuple,
            metavar="A,B",
        ),
    ]
    test: Annotated[Data, fold_option("Test on these samples instead of cross-validating.", Path, metavar="EXPR")]
    test_labels: Annotated[Labels, fold_option("The classes of the test samples.", Path, metavar="LABELS")]
    output: Annotated[File, TABLE]
    plot: Annotated[File, plot_file("Each classifier's accuracy, with its interval.")]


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
    output: Annotated[File, TABLE]
    plot: Annotated[File, plot_file("The principal components, with flagged samples named.")]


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
    output: Annotated[File, TABLE]


def options_of(kind: type) -> dict[str, Option]:
    """With the settings of every method that the command can use, so that a new one needs no entry here."""
    own = declared(kind)
    methods = [*STEPS.values()] * ("normalize" in own) + [*SELECTORS.values()] * ("genes" in own)
    methods += [*CLASSIFIERS.values()] * bool(own.keys() & {"classifier", "classifiers"})
    labels = POSITIONAL if "label_column" in own else {}
    return labels | own | {name: option for method in methods for name, option in method.options.items()}
