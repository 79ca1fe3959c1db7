"""An SVM tree as in Figure 1 of Pang et al. (2006). It runs left to right, so each end node has a line for text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from microsvm.engine.classifiers.tree_nodes import Node, SvmTree
from microsvm.engine.validation.subgroups import STABLE_FROM
from microsvm.report.figures.canvas import BLUE, GREY, STYLES, VERMILION, shorten_all

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 40
MOST_CIRCLES = 3
# In inches, which are the unit of both axes.
ROW, LEVEL, CIRCLE, BAR, GAP = 0.42, 0.46, 0.31, 0.7, 0.2
FONT = 8.5
PALE_BLUE = "#CFE6F5"


@dataclass(frozen=True)
class EndNote:
    """What is said beside an end node."""

    stability: float
    verdict: str
    markers: str
    lone_classes: frozenset[int]


def shown_nodes(root: Node) -> tuple[list[Node], list[Node]]:
    """As many levels as are legible: all their nodes from the top down, and those that end a line."""

    def rows_at(depth: int) -> list[Node]:
        return [node for node in root.walk() if node.depth == depth or (node.depth < depth and not node.children)]

    depth = max(d for d in range(max(node.depth for node in root.ends) + 1) if len(rows_at(d)) <= MOST_ROWS)
    return [node for node in root.walk() if node.depth <= depth], rows_at(depth)


def main_classes(tree: SvmTree, node: Node, most: int) -> list[tuple[int, int]]:
    """Each class with its count. Beyond `most`, the smaller ones are summed as class -1."""
    sizes = tree.class_counts(node.own)
    present = np.flatnonzero(sizes)
    kept = present if len(present) <= most + 1 else np.sort(np.argsort(-sizes, kind="stable")[:most])
    others = int(sizes.sum() - sizes[kept].sum())
    return [(int(label), int(sizes[label])) for label in kept] + [(-1, others)] * bool(others)


def draw_tree(tree: SvmTree, classes: Sequence[str], notes: dict[str, EndNote], figure: Figure) -> None:
    nodes, rows = shown_nodes(tree.root)
    is_pair = len(classes) == 2
    names = [*shorten_all(classes, 40 if is_pair else 24), "others"]
    circles = {node.name: main_classes(tree, node, MOST_CIRCLES) for node in rows}

    def room(label: int) -> float:
        return CIRCLE + (0.08 if is_pair else GAP + _width(names[label]))

    circles_at = LEVEL * (max(node.depth for node in rows) + 1)
    names_at = circles_at + max(sum(room(label) for label, _ in row) for row in circles.values())
    bars_at = names_at + max(_width("End node") + 0.1, *(_width(node.name) for node in rows)) + GAP
    shown = [notes[node.name] for node in rows if node.name in notes]
    is_judged, longest = any(note.verdict for note in shown), max((_width(note.markers) for note in shown), default=0)
    markers_at = bars_at + (BAR + 1.15) * (is_judged or len(shown) < len(rows))
    key_width = 3.9 + is_pair * max(map(_width, names[:2]))
    width, height = max(key_width, markers_at + max(longest, 1) + 0.55), ROW * (len(rows) + 1) + 0.7
    figure.set_layout_engine("none")
    figure.set_size_inches(width, height)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.35, width - 0.35), ylim=(height - 1.3 * ROW, -1.3 * ROW))
    axes.set_axis_off()

    heights = {node.name: ROW * row for row, node in enumerate(rows)}
    _draw_decisions(axes, nodes, heights)
    headings = (names_at, "End node"), (bars_at, "Stability" * is_judged), (markers_at, "Marker genes" * (longest > 0))
    for across, heading in headings:
        axes.text(across, -0.85 * ROW, heading, fontsize=FONT, fontweight="bold", va="center")
    for node in rows:
        down, across, note = heights[node.name], circles_at, notes.get(node.name)
        axes.plot([LEVEL * node.depth, across], [down, down], color=GREY, linewidth=1, zorder=1)
        for label, size in circles[node.name]:
            is_lone = note is not None and label in note.lone_classes
            _draw_circle(axes, (across, down), size, _fill(label, len(classes)), is_lone)
            if not is_pair:
                axes.text(across + 0.7 * CIRCLE, down, names[label], fontsize=FONT, va="center")
            across += room(label)
        axes.text(names_at, down, node.name, fontsize=FONT, va="center")
        if not note:
            axes.text(bars_at, down, f"{len(node.ends)} end nodes, not drawn", fontsize=FONT, va="center", color=GREY)
            continue
        colour = "black" if note.verdict in ("stable", "") else GREY
        axes.text(markers_at, down, note.markers, fontsize=FONT, va="center", color=colour)
        if note.verdict:
            fill = BLUE if note.verdict == "stable" else "#AAAAAA"
            axes.barh([down] * 2, [BAR, BAR * note.stability], 0.12, bars_at, color=["#EAEAEA", fill])
            axes.vlines(bars_at + BAR * STABLE_FROM, down - 0.09, down + 0.09, color="black", linewidth=0.6)
            text = f"{note.stability:.2f} {note.verdict}"
            axes.text(bars_at + BAR + 0.07, down, text, fontsize=FONT, va="center", color=colour)
    has_lone = any(note.lone_classes for note in shown)
    _draw_key(figure, names[:2] if is_pair else [], has_lone, bool(tree.root.children and not tree.root.support))


def _width(text: str) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    return 1.04 * text_to_path.get_text_width_height_descent(text, FontProperties(size=FONT), ismath=False)[0] / 72


def _draw_decisions(axes: Any, nodes: list[Node], heights: dict[str, float]) -> None:
    """Numbered in the order in which they are made."""
    from matplotlib.patches import Ellipse

    deciding = sorted((node for node in nodes if node.kind != "leaf"), key=lambda node: node.depth)
    for number, node in reversed(list(enumerate(deciding, 1))):
        if node.name not in heights:
            low, high = (heights[child.name] for child in node.children)
            heights[node.name] = (low + high) / 2
            across = LEVEL * (node.depth + np.array([1, 0, 0, 1]))
            style = "-" if node.support else "--"
            axes.plot(across, [low, low, high, high], style, color=GREY, linewidth=1, zorder=1)
        place, is_svm = (LEVEL * node.depth, heights[node.name]), node.kind == "svm"
        axes.add_patch(Ellipse(place, 0.42, 0.23, facecolor=PALE_BLUE if is_svm else "white", edgecolor=GREY, zorder=2))
        axes.text(*place, f"{'S' if is_svm else 'P'}{number}", ha="center", va="center_baseline", fontsize=7.5)


def _fill(label: int, class_count: int) -> str:
    if class_count == 2:
        return ("white", "black")[label]
    return "white" if label < 0 or class_count > len(STYLES) else STYLES[label][0]


def _draw_circle(axes: Any, place: tuple[float, float], size: int, fill: str, is_lone: bool) -> None:
    from matplotlib.colors import to_rgb
    from matplotlib.patches import Circle

    axes.add_patch(Circle(place, CIRCLE / 2, facecolor=fill, edgecolor="black", linewidth=0.8, zorder=2))
    if is_lone:
        axes.add_patch(Circle(place, CIRCLE / 2 + 0.03, fill=False, edgecolor=VERMILION, linewidth=1.6, zorder=2))
    ink = "black" if np.dot(to_rgb(fill), (0.3, 0.6, 0.1)) > 0.5 else "white"
    axes.text(*place, str(size), ha="center", va="center_baseline", color=ink, fontsize=FONT if size < 1000 else 6.5)


def _draw_key(figure: Figure, pair: Sequence[str], has_lone: bool, has_unsupported: bool) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.markers import MarkerStyle

    def ring(fill: str, edge: str = "black") -> Line2D:
        return Line2D([], [], linestyle="", marker="o", markersize=9, markerfacecolor=fill, markeredgecolor=edge)

    def ellipse(fill: str) -> Line2D:
        shape = MarkerStyle("o").scaled(1.7, 0.9)
        return Line2D([], [], linestyle="", marker=shape, markersize=10, markerfacecolor=fill, markeredgecolor=GREY)

    entries = [(ring(_fill(label, 2)), name) for label, name in enumerate(pair)]
    entries += [(ellipse("white"), "P: partition"), (ellipse(PALE_BLUE), "S: SVM decision")]
    entries += [(ring("none", VERMILION), "nearly alone")] * has_lone
    entries += [(Line2D([], [], linestyle="--", color=GREY, linewidth=1), "no held-out support")] * has_unsupported
    handles, labels = zip(*entries, strict=True)
    figure.legend(handles, labels, loc="lower left", ncols=3, fontsize=FONT, columnspacing=1.5)
