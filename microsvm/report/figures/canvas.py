"""The style that figures share, and turning one into a file's bytes. matplotlib is imported only here, on use."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from typing import Any

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.report.findings import Panel, Table

# From Okabe and Ito's palette for colour-blind readers. Shape or a label always says the same as colour.
BLUE, ORANGE, VERMILION, GREEN, GREY = "#0072B2", "#E69F00", "#D55E00", "#009E73", "#666666"

STYLES = list(
    zip((BLUE, ORANGE, GREEN, VERMILION, "#CC79A7", "#56B4E9", "#000000", "#999999"), "os^DvP<X", strict=True)
)

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # names may hold dollar signs
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.hashsalt": "microsvm",
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # text stays text, for editing
}
UNDATED: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
DOTS_PER_INCH = 150
PRINT_DOTS_PER_INCH = 300
MOST_PANELS = 20  # in one figure


@contextmanager
def _styled() -> Iterator[None]:
    with ExitStack() as stack:
        logger = logging.getLogger("matplotlib")  # it remarks on a read-only home
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        from matplotlib import style

        stack.enter_context(style.context(["default", STYLE]))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def draw(panel: Panel) -> tuple[Any, Table]:
    """The figure, and its numbers."""
    with _styled():
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5.2, 4.2), layout="constrained")
        numbers = panel.draw(figure)
    return figure, numbers


def as_bytes(figure: Any, kind: str, dots_per_inch: int = DOTS_PER_INCH) -> bytes:
    buffer = io.BytesIO()
    with _styled():
        figure.savefig(buffer, format=kind, dpi=dots_per_inch, metadata=UNDATED[kind])
    return buffer.getvalue()


def render(panel: Panel, kind: str) -> bytes:
    return as_bytes(draw(panel)[0], kind)


def shorten(name: str, width: int = 26) -> str:
    """Long names often differ only at the end, so the middle goes."""
    return name if len(name) <= width else f"{name[: width // 2]}…{name[-(width - width // 2 - 1) :]}"


def shorten_all(names: Sequence[str], width: int = 26) -> list[str]:
    """Where cutting out the middle would make names alike, keep the part in which they start to differ."""
    short = [shorten(name, width) for name in names]
    if len(set(short)) == len(set(names)):
        return short
    long = [name for name in names if len(name) > width]
    shared = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*long, strict=False)))
    start = max(0, shared - width // 2)
    return [name if len(name) <= width else f"{'…' * bool(start)}{name[start : start + width - 2]}…" for name in names]


def few_groups(names: Sequence[str], sizes: Ints) -> tuple[list[str], Ints]:
    """As many as there are styles: the largest, and then one for the others. Also each name's place among them."""
    if len(names) <= len(STYLES):
        return shorten_all(names, 20), np.arange(len(names))
    kept, places = np.sort(np.argsort(-sizes, kind="stable")[: len(STYLES) - 1]), np.full(len(names), len(STYLES) - 1)
    places[kept] = np.arange(len(kept))
    return [*shorten_all([names[place] for place in kept], 20), "others"], places


def small_panels(figure: Any, count: int) -> list[Any]:
    """Axes in rows of up to five, with the figure sized to suit."""
    columns = max(1, min(count, 5))
    rows = max(1, -(-count // columns))
    if count > 1:
        figure.set_size_inches(max(5.2, 1.75 * columns + 0.5), 3.1 if count == 2 else 1.85 * rows + 0.5)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def panel_grid(figure: Any, count: int, size: tuple[float, float] = (8, 3.8)) -> list[Any]:
    """Larger axes, in rows of up to four. `size` is that of a figure with one."""
    columns = min(count, 4)
    rows = -(-count // columns)
    figure.set_size_inches(size if count == 1 else (max(8, 2.5 * columns), 3.8 if rows == 1 else 2.2 * rows + 0.8))
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def as_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")
