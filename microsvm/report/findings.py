"""What a command found, in a form that the terminal, the JSON summary, a plot and the report all draw on."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from microsvm.engine.recipe import Recipe
from microsvm.engine.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_FORMATS = ("png", "svg", "pdf")

Table = dict[str, Any]  # column name -> list or array


@dataclass(frozen=True)
class Subject:
    """A study, with the names that go with it."""

    study: Study
    genes: Sequence[str]
    descriptions: Sequence[str]
    samples: list[str]
    positive: int
    listed: int | None  # how many genes `--gene-list` allowed
    checksums: list[tuple[str, str]]

    def summary(self, recipe: Recipe) -> dict[str, Any]:
        classes = self.study.classes
        return {
            "samples": len(self.samples),
            "genes": len(self.genes),
            "classes": classes,
            "positive": classes[self.positive] if len(classes) == 2 else None,
            "recipe": asdict(recipe),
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
    draw: Callable[["Figure"], None]


@dataclass
class Findings:
    title: str
    blocks: list[Block] = field(default_factory=list)
    table: Table = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    panels: list[Panel] = field(default_factory=list)  # the first is the one for `--plot`
    methods: list[str] = field(default_factory=list)  # sentences
    checksums: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
