"""The steps, gene selectors and classifiers on offer. Each is declared here, and nothing else tests for one by name.

Loaders are names, not imports, so that `--help` loads no numerical library.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from microsvm.engine.option import Option, declared

if TYPE_CHECKING:
    from microsvm.engine.recipe import Recipe


class Needs(Flag):
    NOTHING = 0
    TRAINING = auto()  # a step that learns, and so is fitted in every fold
    WHOLE_ARRAY = auto()  # a gene's result depends on the sample's other genes
    ONLY_ORDER = auto()  # of a sample's genes, so that any scale will do
    MOMENTS = auto()  # each class's means and variances
    DISTANCES = auto()  # between all the samples
    SOLVER = auto()  # scikit-learn, which is imported before workers start
    TWO_CLASSES = auto()  # more are split into two-class problems
    LOGS = auto()  # a step whose result is the log2 of what it was given
    LINEAR = auto()  # classes that a plane divides (unless it has a kernel), which is what can be transferred


@dataclass(frozen=True)
class Method:
    loader: str  # module:name, below microsvm.engine
    description: str | Callable[[Recipe], str]  # text may name options in braces
    needs: Needs = Needs.NOTHING
    options: Mapping[str, Option] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)  # where they differ from the options' own
    copies: float = 0  # of the matrix, that each worker holds
    statistic: str | None = None  # a selector's loader for `permtest`
    chooser: str | None = None  # the loader by which a classifier makes a panel of its own

    def load(self) -> Any:
        return load(self.loader)

    def describe(self, recipe: Recipe) -> str:
        return self.description(recipe) if callable(self.description) else self.description.format(**recipe.as_dict())


def load(loader: str) -> Any:
    module, name = loader.split(":")
    return getattr(import_module(f"microsvm.engine.{module}"), name)


_step = partial(Option, section="Normalisation")
_tree = partial(Option, section="SVM tree")


class ClipOptions(TypedDict, total=False):
    floor: Annotated[float, _step("clip raises lower values to this.", float, 20.0, least=-1e30, most=1e30)]
    ceiling: Annotated[float, _step("clip lowers higher values to this.", float, 20000.0, least=-1e30, most=1e30)]


class FilterOptions(TypedDict, total=False):
    min_fold: Annotated[float, _step("filter keeps genes with max/min of at least this.", float, 3.0, least=0)]
    min_delta: Annotated[float, _step("filter keeps genes with max - min of at least this.", float, 100.0, least=0)]


class S2nOptions(TypedDict, total=False):
    s2n_floor: Annotated[
        float,
        Option(
            "Least deviation in S2N, as a share of |mean|. GSEA uses 0.2.",
            float,
            0.0,
            least=0,
            most=1e6,
            section="Gene selection",
        ),
    ]


class CostOptions(TypedDict, total=False):
    C: Annotated[
        float | str,
        Option(
            "The SVM's penalty for errors; in an SVM tree, 0.5 by default.",
            float,
            10.0,
            least=1e-12,
            most=1e12,
            grid=(0.1, 1.0, 10.0, 100.0, 1000.0),
            flags=("-C",),
        ),
    ]


class SvmOptions(CostOptions, total=False):
    kernel: Annotated[
        str,
        Option(
            "The SVM's kernel; in an SVM tree, poly by default.", str, "linear", words=("linear", "poly", "gaussian")
        ),
    ]
    degree: Annotated[
        int, Option("The polynomial kernel's degree.", int, 2, least=1, most=10, only_with=("kernel", "poly"))
    ]
    sigma: Annotated[
        float | str,
        Option(
            "Gaussian width; the words give K = 1/e or 1/samples at the mean distance.",
            float,
            "mean",
            least=1e-12,
            most=1e12,
            words=("mean", "chapter"),
            only_with=("kernel", "gaussian"),
        ),
    ]


class TreeOptions(SvmOptions, total=False):
    dthr: Annotated[float, _tree("ECM's scale.  [default: chosen at each node]", least=0)]
    overlap: Annotated[
        float, _tree("How far past its radius a part borrows; 0 for none.", float, 0.25, least=0, most=10)
    ]
    max_error: Annotated[
        float, _tree("The held-out error up to which an SVM resolves a part.", float, 0.05, least=0, most=1)
    ]
    min_node: Annotated[int, _tree("A part with fewer samples is not split.", int, 10, least=2)]
    max_depth: Annotated[int, _tree("The most levels of partitioning.", int, 12, least=0, most=40)]


class NeighbourOptions(TypedDict, total=False):
    neighbours: Annotated[int, Option("How many neighbours knn asks.", int, 1, least=1, flags=("-k", "--neighbours"))]


class PairOptions(TypedDict, total=False):
    pairs: Annotated[int, Option("How many pairs tsp has for each two-class problem.", int, 25, least=1, most=1000)]


class CentroidOptions(TypedDict, total=False):
    shrinkage: Annotated[
        float, Option("pam's threshold, in standard errors.  [default: by inner cross-validation]", least=0, most=1e6)
    ]


class ForestOptions(TypedDict, total=False):
    trees: Annotated[int, Option("How many trees a forest has.", int, 500, least=1, most=10_000)]


def _centroids_in_words(recipe: Recipe) -> str:
    amount = recipe["shrinkage"]
    return f"nearest shrunken centroids (threshold {'by inner cross-validation' if amount is None else f'{amount:g}'})"


def _svm_in_words(template: str, recipe: Recipe) -> str:
    kernel = {"poly": f"degree-{recipe['degree']} polynomial", "gaussian": "Gaussian"}.get(recipe["kernel"], "linear")
    settings = "C by inner cross-validation" if recipe["C"] == "cv" else f"C = {recipe['C']:g}"
    settings += ", balanced class weights" * (recipe.class_weight == "balanced")
    settings += f", sigma = {recipe['sigma']}" * (recipe["kernel"] == "gaussian" and recipe["sigma"] != "mean")
    return template.format(kernel, settings, **recipe.as_dict())


_RANKS = Needs.WHOLE_ARRAY | Needs.ONLY_ORDER
_SVM = Needs.SOLVER | Needs.DISTANCES | Needs.TWO_CLASSES
WEIGHTS = "permutation.gene_statistics:WeightStatistic"

# A subclass of `Step`.
STEPS = {
    "rank": Method("preprocessing.ranks:Rank", "converted to normal scores of their ranks within each sample", _RANKS),
    "floored-rank": Method(
        "preprocessing.sequencing:FlooredRank",
        "converted to normal scores of their ranks within each sample, with the genes that the shallowest training "
        "sample could not measure tied at the bottom",
        _RANKS | Needs.TRAINING,
    ),
    "placed-rank": Method(
        "preprocessing.ranks:PlacedRank",
        "converted to normal scores of their ranks within each sample, with a missing gene keeping its usual place",
        _RANKS | Needs.TRAINING,
        copies=2,
    ),
    "expressed": Method(
        "preprocessing.sequencing:Expressed",
        "filtered to genes with 10 reads at the shallowest sample's depth",
        Needs.TRAINING | Needs.WHOLE_ARRAY,
        copies=1,
    ),
    "logcpm": Method(
        "preprocessing.sequencing:LogCpm",
        "converted to log2 counts per million after TMM normalisation",
        Needs.TRAINING | Needs.WHOLE_ARRAY | Needs.LOGS,
        copies=2,
    ),
    "clip": Method(
        "preprocessing.arithmetic:Clip", "clipped to the range {floor:g} to {ceiling:g}", options=declared(ClipOptions)
    ),
    "filter": Method(
        "preprocessing.arithmetic:Filter",
        "filtered to genes that vary at least {min_fold:g}-fold and by {min_delta:g}",
        Needs.TRAINING,
        declared(FilterOptions),
        copies=1,
    ),
    "log2": Method("preprocessing.arithmetic:Log2", "log2-transformed", Needs.LOGS),
    "quantile": Method("preprocessing.ranks:Quantile", "quantile-normalised", _RANKS | Needs.TRAINING, copies=1),
    "sample-z": Method("preprocessing.arithmetic:SampleZ", "standardised within each sample", Needs.WHOLE_ARRAY),
    "gene-z": Method("preprocessing.arithmetic:GeneZ", "standardised for each gene", Needs.TRAINING, copies=1),
    "brightness": Method(
        "preprocessing.brightness:Levelling",
        "corrected for each array's offset and gain, as measured on genes that the classes share",
        Needs.WHOLE_ARRAY | Needs.TRAINING,
        copies=1,
    ),
}

# (two-class Training, Recipe, fewest genes wanted, most genes wanted) -> Ranking
SELECTORS = {
    "s2n": Method(
        "selectors.univariate:by_signal_to_noise",
        "the signal-to-noise ratio",
        Needs.MOMENTS,
        declared(S2nOptions),
        statistic="permutation.gene_statistics:signal_to_noise_statistic",
    ),
    "t": Method(
        "selectors.univariate:by_t", "Welch's t", Needs.MOMENTS, statistic="permutation.gene_statistics:t_statistic"
    ),
    "rfe": Method(
        "selectors.rfe:rank", "recursive feature elimination", _SVM, declared(SvmOptions), copies=0.5, statistic=WEIGHTS
    ),
    "radius-margin": Method(
        "selectors.radius_margin:rank", "the radius-margin bound", _SVM, declared(SvmOptions), copies=1.5
    ),
}

# (Training, Recipe) -> Classifier
CLASSIFIERS = {
    "svm": Method(
        "classifiers.svm:fit", partial(_svm_in_words, "{} SVM ({})"), _SVM | Needs.LINEAR, declared(SvmOptions)
    ),
    "svmtree": Method(
        "classifiers.svmtree:fit",
        partial(_svm_in_words, "tree of {} SVMs ({}, overlap {overlap:g})"),
        _SVM,
        declared(TreeOptions),
        {"kernel": "poly", "C": 0.5},
    ),
    "wv": Method(
        "classifiers.voting:fit",
        "weighted voting",
        Needs.MOMENTS | Needs.TWO_CLASSES | Needs.LINEAR,
        declared(S2nOptions),
    ),
    "knn": Method(
        "classifiers.neighbours:fit",
        "nearest neighbours (k = {neighbours})",
        Needs.DISTANCES,
        declared(NeighbourOptions),
    ),
    "tree": Method("classifiers.decision_tree:fit", "entropy decision tree", Needs.SOLVER, copies=1),
    "lda": Method(
        "classifiers.discriminant:fit", "shrunken linear discriminant", Needs.MOMENTS | Needs.LINEAR, copies=2
    ),
    "pam": Method("classifiers.centroids:fit", _centroids_in_words, Needs.LINEAR, declared(CentroidOptions)),
    "forest": Method(
        "classifiers.decision_tree:fit_forest",
        "random forest ({trees} trees)",
        Needs.SOLVER,
        declared(ForestOptions),
        copies=1.5,
    ),
    "tsp": Method(
        "classifiers.pairs:fit",
        "top-scoring pairs (up to {pairs})",
        Needs.TWO_CLASSES,
        declared(PairOptions),
        chooser="classifiers.pairs:choose",
    ),
}

ALL_METHODS = [*STEPS.values(), *SELECTORS.values(), *CLASSIFIERS.values()]
SETTINGS = {name: option for method in ALL_METHODS for name, option in method.options.items()}
