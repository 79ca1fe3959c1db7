"""What a command found, in a form that the terminal, the JSON summary, a plot and the report all draw on."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from microsvm.engine.recipe import Recipe
from microsvm.engine.study import Genes, Origin, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_FORMATS = ("png", "svg", "pdf")

Table = dict[str, Any]  # column name -> list or array


def study_summary(study: Study, recipe: Recipe) -> dict[str, Any]:
    return {
        "samples": len(study.samples),
        "genes": len(study.genes),
        "classes": study.classes,
        "positive": study.classes[study.positive] if len(study.classes) == 2 else None,
        "recipe": recipe.as_dict(),
    }


@dataclass(frozen=True)
class Grid:
    """A small table. Without a header, its rows are names and values."""

    rows: list[list[str]]
    header: list[str] | None = None
    title: str = ""


@dataclass(frozen=True)
class Drawing:
    """Lines that must keep their alignment."""

    lines: list[str]


Block = Grid | Drawing | str


@dataclass(frozen=True)
class Panel:
    """A figure, drawn only if it is asked for."""

    title: str
    caption: str
    draw: Callable[["Figure"], Table | None]
    numbers: Callable[[], Table] | None = None

    @property
    def name(self) -> str:
        return re.sub(r"\W+", "_", self.title.lower())


@dataclass
class Findings:
    title: str
    blocks: list[Block] = field(default_factory=list)
    table: Table = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    panels: list[Panel] = field(default_factory=list)  # the first is the one for `--plot`
    methods: list[str] = field(default_factory=list)  # sentences
    tables: dict[str, Table] = field(default_factory=dict)  # by the option that asks for each
    digits: int = 6
    # These are filled in at the end of a run.
    command: str = ""
    origins: list[Origin] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def layouts(self) -> list[Any]:
        """How each matrix was read. Of files that were read alike, only the first is named."""
        distinct = {repr(origin.layout): origin for origin in reversed(self.origins) if origin.layout}
        return [{"file": origin.name, **origin.layout} for origin in reversed(distinct.values())]


def symbol_column(genes: Genes) -> Table:
    return {"symbol": list(genes.symbols)} if genes.symbols else {}


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
