"""The options that say how a classifier is made from samples."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real

from microsvm.engine.registry import CLASSIFIERS, SELECTORS, stored
from microsvm.errors import UsageError

STEPS = ("none", "rank", "clip", "filter", "log2", "quantile", "sample-z", "gene-z", "brightness")
KERNELS = ("linear", "poly", "gaussian")
SCHEMES = ("ova", "ap")
CLASS_WEIGHTS = ("none", "balanced")
UNIVARIATE = ("s2n", "t")
FEWEST_GENES_FOR_RANKS = 200
DEFAULT_GENES = 50


@stored
@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Normalisation, gene selection, tuning and the classifier. `None` means "as suits the data"."""

    normalize: tuple[str, ...] | None = None
    floor: float = 20.0
    ceiling: float = 20000.0
    min_fold: float = 3.0
    min_delta: float = 100.0

    select: str = "none"
    genes: int | str | None = None
    s2n_floor: float = 0.0
    gene_permutations: int = 1000

    classifier: str = "svm"
    kernel: str | None = None
    degree: int = 2
    sigma: float | str = "mean"
    C: float | str = 10.0
    multiclass: str = "ova"
    class_weight: str = "none"
    neighbours: int = 1

    dthr: float | None = None
    overlap: float = 0.25
    min_node: int = 10
    max_depth: int = 12
    max_error: float = 0.05

    seed: int = 0

    def __post_init__(self) -> None:
        for step in self.normalize or ():
            _require_choice("--normalize", step, STEPS)
        _require_choice("--select", self.select, ("none", *SELECTORS))
        _require_choice("--classifier", self.classifier, tuple(CLASSIFIERS))
        _require_choice("--kernel", self.kernel or "linear", KERNELS)
        _require_choice("--multiclass", self.multiclass, SCHEMES)
        _require_choice("--class-weight", self.class_weight, CLASS_WEIGHTS)
        _require_number("--genes", self.genes, 1, whole=True, words=(None, "all", "cv", "permtest"))
        _require_number("-C", self.C, 1e-12, 1e12, words=("cv",))
        _require_number("--sigma", self.sigma, 1e-12, 1e12, words=("mean", "chapter"))
        _require_number("--degree", self.degree, 1, 10, whole=True)
        _require_number("--neighbours", self.neighbours, 1, whole=True)
        _require_number("--gene-permutations", self.gene_permutations, 20, whole=True)
        _require_number("--s2n-floor", self.s2n_floor, 0)
        _require_number("--min-fold", self.min_fold, 0)
        _require_number("--min-delta", self.min_delta, 0)
        _require_number("--dthr", self.dthr, 0, words=(None,))
        _require_number("--overlap", self.overlap, 0, 10)
        _require_number("--min-node", self.min_node, 2, whole=True)
        _require_number("--max-depth", self.max_depth, 0, 40, whole=True)
        _require_number("--max-error", self.max_error, 0, 1)
        _require_number("--seed", self.seed, 0, 2**32 - 1, whole=True)
        if not self.floor < self.ceiling or not math.isfinite(self.ceiling - self.floor):
            raise UsageError(f"--floor ({self.floor:g}) must be a number below --ceiling ({self.ceiling:g})")

    def settled(self, gene_count: int) -> "Recipe":
        """The recipe with its defaults filled in for a file of `gene_count` genes."""
        default_steps = ("rank",) if gene_count >= FEWEST_GENES_FOR_RANKS else ("gene-z",)
        steps = default_steps if self.normalize is None else self.normalize
        select = "s2n" if self.select == "none" and self.genes not in (None, "all") else self.select
        return replace(
            self,
            normalize=tuple(step for step in steps if step != "none"),
            select=select,
            genes=None if select == "none" else self.genes or DEFAULT_GENES,
            kernel=self.kernel or ("poly" if self.classifier == "svmtree" else "linear"),
        )

    @property
    def steps(self) -> tuple[str, ...]:
        return self.normalize or ()

    @property
    def cost(self) -> float:
        """C as a number. While `-C cv` is still open, gene selection runs at the default."""
        return float(Recipe.C if self.C == "cv" else self.C)

    @property
    def has_svm(self) -> bool:
        return self.classifier in ("svm", "svmtree")

    @property
    def needs_solver(self) -> bool:
        return self.has_svm or self.select not in ("none", *UNIVARIATE)


def parse_steps(text: str) -> tuple[str, ...]:
    return tuple(step.strip().lower().replace("_", "-") for step in text.split(","))


def _require_choice(option: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UsageError(f"{option} cannot be {value!r}; choose from {', '.join(choices)}")


def _require_number(
    option: str,
    value: object,
    least: float,
    most: float = 1e15,
    *,
    whole: bool = False,
    words: tuple[str | None, ...] = (),
) -> None:
    is_number = isinstance(value, Real) and (isinstance(value, Integral) or not whole)
    if value in words or (is_number and least <= float(str(value)) <= most):
        return
    span = f"of {least:g} or more" if most == 1e15 else f"from {least:g} to {most:.10g}"
    others = "".join(f", or '{word}'" for word in words if word)
    raise UsageError(f"{option} cannot be {value!r}; give a {'whole ' * whole}number {span}{others}")
