"""What a command found, in a form that the terminal, the JSON summary, a plot and the report all draw on."""

import re
from collections.abc import Callable, Iterable, Sequence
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
    is_detail: bool = False  # for the report, and not the terminal


@dataclass(frozen=True)
class Drawing:
    """Lines that must keep their alignment."""

    lines: list[str]


Block = Grid | Drawing | str


@dataclass(frozen=True)
class Panel:
    """A figure, drawn only if it is asked for. Drawing it gives the numbers that it shows."""

    title: str
    caption: str
    draw: Callable[[Figure], Table]

    @property
    def name(self) -> str:
        return re.sub(r"\W+", "_", self.title.lower())


@dataclass
class Page:
    """About one sample."""

    title: str
    blocks: list[Block]
    panels: list[Panel] = field(default_factory=list)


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
    pages: list[Page] = field(default_factory=list)
    # Adds the columns that say which samples a table of genes was chosen on.
    selected_on: Callable[[Table], Table] = dict
    # These are filled in at the end of a run.
    command: str = ""
    origins: list[Origin] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def named_panels(self) -> dict[str, Panel]:
        """Every figure, under a name of its own that suits a file."""
        named: dict[str, Panel] = {}
        for panel in [*self.panels, *(panel for page in self.pages for panel in page.panels)]:
            name = panel.name[:50]
            named[f"{name}_{len(named) + 1}" if name in named else name] = panel
        return named

    @property
    def layouts(self) -> list[Any]:
        """How each matrix was read. Of files that were read alike, only the first is named."""
        distinct = {repr(origin.layout): origin for origin in reversed(self.origins) if origin.layout}
        return [{"file": origin.name, **origin.layout} for origin in reversed(distinct.values())]


def symbol_column(genes: Genes) -> Table:
    return {"symbol": list(genes.symbols)} if genes.symbols else {}


def stacked(parts: Iterable[Table]) -> Table:
    """Tables with the same columns, one below the other."""
    table: Table = {}
    for part in parts:
        for name, cells in part.items():
            table.setdefault(name, []).extend(cells.tolist() if hasattr(cells, "tolist") else cells)
    return table


def span(interval: Sequence[float] | None, form: Callable[[float], str] | None = None) -> str:
    return " to ".join(map(form or percent, interval)) if interval else "-"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
