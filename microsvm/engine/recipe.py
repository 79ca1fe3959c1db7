"""The options that say how a classifier is made from samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, TypedDict

from microsvm.engine.option import Option, declared
from microsvm.engine.registry import CLASSIFIERS, SELECTORS, SETTINGS, STEPS, Method, Needs
from microsvm.engine.stored import stored

FEWEST_GENES_FOR_RANKS = 200
DEFAULT_GENES = 50
PANEL_CLASSIFIER = "lda"


_genes = partial(Option, section="Gene selection")


class StepChoice(TypedDict, total=False):
    normalize: Annotated[
        str | Sequence[str],
        Option(
            f"Steps in order, from: none, {', '.join(STEPS)}.  [default: as suits the values]",
            tuple,
            words=("none", *STEPS),
            metavar="STEPS",
            section="Normalisation",
        ),
    ]


class ShuffleFields(TypedDict, total=False):
    class_weight: Annotated[
        str, Option("balanced treats the classes alike, whatever their sizes.", str, "none", words=("none", "balanced"))
    ]
    seed: Annotated[int, Option("The same seed gives the same bytes.", int, 0, least=0, most=2**32 - 1, section="Run")]


class BatchChoice(TypedDict, total=False):
    batch: Annotated[
        str,
        Option(
            "Adjust for the batches in this column, as measured on training samples.  "
            "[default: file, for several matrices]",
            str,
            metavar="COLUMN|none",
            section="Normalisation",
        ),
    ]


class RankingFields(StepChoice, BatchChoice, ShuffleFields, total=False):
    genes: Annotated[
        int | str,
        _genes(
            "How many genes for each two-class problem.  [default: 50; in select, all]",
            int,
            least=1,
            words=("all", "cv", "permtest"),
        ),
    ]
    gene_permutations: Annotated[int, _genes("Shuffles for --genes permtest.", int, 1000, least=20)]
    multiclass: Annotated[str, Option("One-versus-all or all-pairs.", str, "ova", words=("ova", "ap"))]


class SelectingFields(RankingFields, total=False):
    select: Annotated[
        str, _genes("How to choose genes. --genes alone means s2n.", str, "none", words=("none", *SELECTORS))
    ]


class ModelFields(SelectingFields, total=False):
    sensitivity: Annotated[
        float,
        Option(
            "Place the threshold, by held-out scores, to find this share of the positive class.",
            least=0.01,
            most=0.999,
            metavar="P",
        ),
    ]
    panel: Annotated[
        int,
        _genes("Make a model that needs at most N genes in all, on any scale.", int, least=2, most=1000, metavar="N"),
    ]


class RecipeFields(ModelFields, total=False):
    classifier: Annotated[
        str,
        Option(
            "wv is weighted voting, tree a decision tree, lda a discriminant, pam shrunken centroids and tsp "
            "top-scoring pairs.  "
            f"[default: svm; for a panel, {PANEL_CLASSIFIER}]",
            str,
            words=tuple(CLASSIFIERS),
        ),
    ]


@stored("scale")
@dataclass(frozen=True)
class Scale:
    """What a matrix holds."""

    gene_count: int = 0
    # counts, abundances (TPM or FPKM), logged counts (of either), intensities, logarithms, or mixed
    kind: str = "intensities"
    gaps_are_low: bool = False  # a missing value is one that was too low to measure
    gaps_are_high: bool = False  # it is the bright genes that have gaps, as saturated spots do
    pseudocount: float = 0  # that was added to values which are not logged

    @property
    def is_logged(self) -> bool:
        return self.kind in ("logged counts", "logarithms")

    @property
    def is_sequencing(self) -> bool:
        return self.kind in ("counts", "abundances", "logged counts")

    @property
    def depends_on_depth(self) -> bool:
        return self.is_sequencing or self.gaps_are_low

    @property
    def default_steps(self) -> tuple[str, ...]:
        if self.gene_count >= FEWEST_GENES_FOR_RANKS or self.kind == "mixed":
            return self.rank_steps
        return ("expressed", "logcpm", "gene-z") if self.kind == "counts" else ("gene-z",)

    @property
    def rank_steps(self) -> tuple[str, ...]:
        if self.gene_count < FEWEST_GENES_FOR_RANKS:
            return ("rank",)
        return ("floored-rank" if self.depends_on_depth else "placed-rank" if self.gaps_are_high else "rank",)


@stored("recipe")
@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Normalisation, gene selection, tuning and the classifier. `None` means "as suits the data"."""

    normalize: tuple[str, ...] | None = None
    select: str = "none"
    genes: int | str | None = None
    gene_permutations: int = 1000
    classifier: str | None = "svm"  # `None` where genes are only ranked
    panel: int | None = None
    batch: str | None = None  # a column of the sample table
    sensitivity: float | None = None
    positive: int = 1  # the class that it is for
    multiclass: str = "ova"
    class_weight: str = "none"
    seed: int = 0
    scale: Scale = Scale()  # of the training values, once it is settled
    settings: Mapping[str, Any] = field(default_factory=dict)  # of the options that the methods declare

    @classmethod
    def of(cls, options: Mapping[str, Any], **overrides: Any) -> Recipe:
        """From those of the options that concern it, as text or as values."""
        known = SETTINGS | declared(RecipeFields)
        given = {name: value for name, value in options.items() if name in known and value is not None}
        given = {"classifier": PANEL_CLASSIFIER} | given if "panel" in given else given
        return cls().changed(**{name: known[name].convert(name, value) for name, value in given.items()} | overrides)

    def changed(self, **options: Any) -> Recipe:
        settings = {**self.settings, **{name: value for name, value in options.items() if name in SETTINGS}}
        return replace(self, settings=settings, **{name: options[name] for name in options.keys() & vars(self).keys()})

    def __getitem__(self, name: str) -> Any:
        if name in self.settings:
            return self.settings[name]
        return CLASSIFIERS[self.classifier or "svm"].defaults.get(name, SETTINGS[name].default)

    def number(self, name: str) -> float:
        """A setting that may be tuned. While it is still open, gene selection runs at the middle of its grid."""
        return SETTINGS[name].grid[len(SETTINGS[name].grid) // 2] if self[name] == "cv" else self[name]

    def as_dict(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in ("settings", "scale", "positive")}
        return (
            own
            | {"values": self.scale.kind, "gaps_are_low": self.scale.gaps_are_low}
            | {name: self[name] for name in SETTINGS}
        )

    def settled(self, scale: Scale) -> Recipe:
        """The recipe with its defaults filled in for these values."""
        default = scale.rank_steps if self.is_panel else scale.default_steps
        steps = default if self.normalize is None else self.normalize
        select = "s2n" if self.select == "none" and self.genes not in (None, "all") else self.select
        recipe = replace(
            self,
            normalize=tuple(step for step in steps if step != "none"),
            select=select,
            scale=scale,
            genes=None if select == "none" else self.genes or DEFAULT_GENES,
        )
        # A model keeps its settings, whatever the defaults later become.
        return recipe.changed(**{name: recipe[name] for method in recipe.methods for name in method.options})

    @property
    def steps(self) -> tuple[str, ...]:
        return self.normalize or ()

    @property
    def selector(self) -> Method | None:
        return SELECTORS.get(self.select)

    @property
    def learner(self) -> Method | None:
        return CLASSIFIERS.get(self.classifier or "")

    @property
    def chooser(self) -> str | None:
        """The loader of what chooses a panel, if the model is one."""
        return (self.learner and self.learner.chooser) or ("selectors.panel:choose" if self.panel else None)

    @property
    def is_panel(self) -> bool:
        return self.chooser is not None

    @property
    def chooses_genes(self) -> bool:
        return self.is_panel or self.selector is not None

    @property
    def needs_whole_array(self) -> bool:
        return self.needs(Needs.WHOLE_ARRAY) and not self.is_panel

    @property
    def is_linear(self) -> bool:
        learner = self.learner or CLASSIFIERS["svm"]
        return Needs.LINEAR in learner.needs and ("kernel" not in learner.options or self["kernel"] == "linear")

    @property
    def methods(self) -> list[Method]:
        return [method for method in (*map(STEPS.get, self.steps), self.selector, self.learner) if method]

    def needs(self, need: Needs) -> bool:
        return any(need in method.needs for method in self.methods)

    @property
    def open_settings(self) -> dict[str, tuple[float, ...]]:
        """The classifier's settings that are to be tuned, with their grids."""
        options = self.learner.options if self.learner else {}
        return {name: option.grid for name, option in options.items() if self[name] == "cv"}
