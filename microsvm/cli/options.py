"""The options that commands share, grouped as `--help` shows them."""

import math
from collections.abc import Callable
from typing import Any

import click

from microsvm.engine.recipe import CLASS_WEIGHTS, KERNELS, SCHEMES, STEPS, Recipe, parse_steps
from microsvm.engine.registry import CLASSIFIERS, SELECTORS

Decorator = Callable[[Any], Any]
SECTIONS = (
    "Input",
    "Normalisation",
    "Gene selection",
    "Classifier",
    "SVM tree",
    "Validation",
    "Calls",
    "Output",
    "Run",
)
FILE = click.Path(allow_dash=True, readable=False)


class Option(click.Option):
    def __init__(self, *args: Any, section: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.section = section


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section, rows in self.sections(ctx).items():
            with formatter.section(section):
                formatter.write_dl(rows)

    def sections(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        rows: dict[str, list[tuple[str, str]]] = {section: [] for section in SECTIONS}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                rows[getattr(parameter, "section", "Run")].append(record)
        return {section: records for section, records in rows.items() if records}


def option(section: str, *names: str, **settings: Any) -> Decorator:
    settings.setdefault("show_default", settings.get("default") is not None and not settings.get("is_flag"))
    return click.option(*names, cls=Option, section=section, **settings)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def number_or_word(text: str) -> int | float | str:
    """The recipe checks the range, and knows which words it takes."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return text.strip().lower()


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",") if item.strip())


def real(text: str) -> float:
    if math.isnan(value := float(text)):
        raise ValueError(f"{text!r} is not a number.")
    return value


def recipe_option(section: str, *names: str, **settings: Any) -> Decorator:
    """An option named after a field of the recipe, which gives its default."""
    field = names[-1].lstrip("-").replace("-", "_")
    return option(section, *names, default=getattr(Recipe, field), **settings)


genes_in = option(
    "Input",
    "--genes-in",
    type=choice("rows", "columns"),
    help="Which way round a plain table is, where nothing else shows it.",
)
expression = together(click.argument("expression", metavar="EXPR", type=FILE), genes_in)
cls_order = option(
    "Input",
    "--cls-order",
    type=choice("index", "appearance"),
    help="How to read an ambiguous CLS file: as GenePattern or as GSEA does.",
)
labels = together(
    option(
        "Input",
        "-l",
        "--labels",
        type=FILE,
        metavar="FILE",
        help="The samples' classes: a CLS file or a sample sheet.",
    ),
    option(
        "Input",
        "--label-column",
        metavar="NAME",
        help="The column with the classes, in the sample sheet or in EXPR itself.",
    ),
    option("Input", "--classes", type=comma_list, metavar="A,B", help="Use only the samples of these classes."),
    option(
        "Input",
        "--positive",
        metavar="CLASS",
        help="The class that a positive score means.  [default: the last in sorted order]",
    ),
    cls_order,
    option(
        "Input",
        "--groups",
        metavar="COLUMN",
        help="Treat samples that share a value in this column as one patient.",
    ),
)


def normalisation(default: str = "rank; gene-z below 200 genes") -> Decorator:
    return together(
        option(
            "Normalisation",
            "--normalize",
            type=parse_steps,
            metavar="STEPS",
            help=f"Steps in order, from: {', '.join(STEPS)}.  [default: {default}]",
        ),
        recipe_option("Normalisation", "--floor", help="clip raises lower values to this."),
        recipe_option("Normalisation", "--ceiling", help="clip lowers higher values to this."),
        recipe_option("Normalisation", "--min-fold", help="filter keeps genes with max/min of at least this."),
        recipe_option("Normalisation", "--min-delta", help="filter keeps genes with max - min of at least this."),
    )


def gene_count(default: str) -> Decorator:
    return together(
        option(
            "Gene selection",
            "--genes",
            type=number_or_word,
            metavar="N|all|cv|permtest",
            help=f"How many genes for each two-class problem.  [default: {default}]",
        ),
        recipe_option("Gene selection", "--gene-permutations", help="Shuffles for --genes permtest."),
    )


s2n_floor = recipe_option(
    "Gene selection", "--s2n-floor", help="Least deviation in S2N, as a share of |mean|. GSEA uses 0.2."
)
gene_list = option(
    "Gene selection",
    "--gene-list",
    type=FILE,
    metavar="FILE",
    help="Use only these genes: one id a line, or a table from select.",
)
cost = together(
    option(
        "Classifier",
        "-C",
        "C",
        type=number_or_word,
        default="10",
        metavar="N|cv",
        help="The SVM's penalty for errors.",
    ),
    recipe_option(
        "Classifier",
        "--class-weight",
        type=choice(*CLASS_WEIGHTS),
        help="balanced weights each class by the inverse of its size.",
    ),
)
svm = together(
    option(
        "Classifier",
        "--kernel",
        type=choice(*KERNELS),
        help="The SVM's kernel.  [default: linear; poly in an SVM tree]",
    ),
    recipe_option("Classifier", "--degree", help="The degree of the polynomial kernel."),
    recipe_option(
        "Classifier",
        "--sigma",
        type=number_or_word,
        metavar="N|mean|chapter",
        help="Gaussian width; the words give K = 1/e or 1/samples at the mean distance.",
    ),
    cost,
    recipe_option("Classifier", "--multiclass", type=choice(*SCHEMES), help="One-versus-all or all-pairs."),
)
tree = together(
    option("SVM tree", "--dthr", type=float, help="ECM's scale.  [default: chosen at each node]"),
    recipe_option("SVM tree", "--overlap", help="How far past its radius a part borrows samples; 0 for none."),
    recipe_option("SVM tree", "--max-error", help="The held-out error up to which an SVM resolves a part."),
    recipe_option("SVM tree", "--min-node", help="A part with fewer samples is not split."),
    recipe_option("SVM tree", "--max-depth", help="The most levels of partitioning."),
)
classifier = recipe_option(
    "Classifier",
    "--classifier",
    type=choice(*CLASSIFIERS),
    help="wv is weighted voting, and tree a decision tree.",
)
neighbours = recipe_option("Classifier", "-k", "--neighbours", help="How many neighbours knn asks.")
recipe = together(
    normalisation(),
    recipe_option(
        "Gene selection",
        "--select",
        type=choice("none", *SELECTORS),
        help="How to choose genes. --genes alone means s2n.",
    ),
    gene_count("50"),
    s2n_floor,
    gene_list,
    svm,
    tree,
)
folds = together(
    option(
        "Validation",
        "--folds",
        type=click.IntRange(2),
        metavar="K",
        help="Stratified folds.  [default: leave one out]",
    ),
    option(
        "Validation",
        "--repeats",
        type=click.IntRange(1, 1000),
        default=1,
        metavar="R",
        help="How many times to make new folds.",
    ),
    option(
        "Validation",
        "--no-rebalance",
        is_flag=True,
        help="The papers' leave-one-out, which is biased by the held-out class.",
    ),
    option("Validation", "--save-folds", type=FILE, metavar="FILE", help="Write each sample's fold."),
    option("Validation", "--load-folds", type=FILE, metavar="FILE", help="Use the folds in this file."),
)
thresholds = together(
    option(
        "Calls",
        "--min-confidence",
        type=real,
        metavar="P",
        help="Make no call below this confidence (0 to 1).",
    ),
    option(
        "Calls",
        "--reject-between",
        type=real,
        nargs=2,
        metavar="LOW HIGH",
        help="Make no call for a score in this band. The chapter's is -0.2 0.1.",
    ),
)
quiet = option("Output", "-q", "--quiet", is_flag=True, help="Print only warnings and errors on standard error.")
jobs = option(
    "Run",
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Cores to use.  [default: those that the job was given]",
)
run = together(
    recipe_option("Run", "--seed", help="The same seed gives the same bytes."),
    jobs,
    option(
        "Run",
        "--scheduler",
        metavar="ADDRESS|FILE",
        help="Send the work to the dask cluster with this address or scheduler file.",
    ),
)


def output(plot: str, main: str = "The table.  [default: standard output]", **settings: Any) -> Decorator:
    return together(
        option("Output", "-o", "--output", type=FILE, metavar="FILE", help=main, **settings),
        option("Output", "--summary", type=FILE, metavar="FILE.json", help="The summary, as JSON."),
        option("Output", "--plot", type=FILE, metavar="FILE.png|svg|pdf", help=plot),
        option(
            "Output",
            "--report",
            type=FILE,
            metavar="FILE.html",
            help="One self-contained page, with figures and methods.",
        ),
        quiet,
    )
