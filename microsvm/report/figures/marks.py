"""What several figures draw: names beside points, and clustered maps with tracks of categories."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.report.figures.canvas import STYLES, few_groups, shorten, shorten_all

MOST_NAMES = 15


def name_points(axes: Any, x: Floats | Ints, y: Floats, names: Sequence[str]) -> None:
    """The first few, each in the nearest place that is still free. Call it once the limits are settled."""
    axes.autoscale_view()
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    width, height = axes.figure.get_size_inches() * 72 * 0.8
    to_shares = axes.transData + axes.transAxes.inverted()
    taken: list[tuple[float, float, float]] = []
    for point, name in zip(zip(x, y, strict=True), shorten_all(names[:MOST_NAMES], 18), strict=False):
        across, up = to_shares.transform(point) * (width, height)
        length, side = 4.4 * len(name), -1 if across > 0.7 * width else 1
        middle = across + side * (9 + length / 2)
        for rise in sorted(range(-88, 89, 11), key=abs):
            is_free = all(
                abs(middle - at) > (length + other) / 2 or abs(up + rise - level) > 10 for at, level, other in taken
            )
            if is_free and 0 <= up + rise <= height:
                taken.append((middle, up + rise, length))
                line = {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0, "relpos": (side < 0, 0.5)} if rise else None
                text = axes.annotate(
                    name,
                    point,
                    (9 * side, rise),
                    textcoords="offset points",
                    ha="left" if side > 0 else "right",
                    va="center",
                    fontsize=7.5,
                    arrowprops=line,
                )
                text.set(in_layout=False, bbox={"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.5})
                break


def name_from_above(axes: Any, x: Floats, y: Floats, names: Sequence[str], gap: float) -> None:
    """Upright, in a row over points that are too close for names beside them. `gap` is a share of the width."""
    axes.autoscale_view()
    (left, right), (bottom, top), order = axes.get_xlim(), axes.get_ylim(), np.argsort(x, kind="stable")
    steps = gap * np.arange(len(x))
    wanted = (x[order] - left) / (right - left) - steps
    places = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2
    places = np.clip(places, gap, 1 - gap * len(x)) + steps
    room = 0.3 if gap < 0.05 else 0.55
    axes.set(xlim=(left, right), ylim=(bottom, top + room * (top - bottom)))
    line = {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0, "shrinkB": 1, "relpos": (0.5, 0)}
    for place, point, name in zip(places, order, np.array(shorten_all(names, 12), dtype=object)[order], strict=True):
        axes.annotate(
            name,
            (x[point], y[point]),
            (place, 1.03 / (1 + room)),
            textcoords="axes fraction",
            rotation=90,
            ha="center",
            va="bottom",
            fontsize=8 if gap < 0.05 else 7,
            arrowprops=line,
        ).set_in_layout(False)


def categories(cells: Sequence[str]) -> tuple[list[str], Ints]:
    """Few enough to have a style each, and each cell's place among them."""
    names, codes, sizes = np.unique([cell or "not known" for cell in cells], return_inverse=True, return_counts=True)
    shown, places = few_groups(names.tolist(), sizes)
    return shown, places[codes]


def clustered(distances: Floats, method: str = "average") -> Ints:
    """The order of the leaves."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(distances) < 3:
        return np.arange(len(distances))
    return leaves_list(linkage(np.maximum(distances[np.triu_indices(len(distances), 1)], 0), method))


def draw_tracks(axes: Any, tracks: Mapping[str, Sequence[str]]) -> None:
    """A strip of colours for each, with one legend to the right of the figure."""
    from matplotlib.colors import to_rgb
    from matplotlib.patches import Patch

    if not tracks:
        return axes.set_axis_off()
    strips, handles = [], []
    for number, (heading, cells) in enumerate(tracks.items()):
        names, codes = categories(cells)
        # Later tracks are paler, so that a colour means one thing.
        colours = 1 - (1 - np.array([to_rgb(colour) for colour, _ in STYLES])[:: (-1) ** number]) * 0.6**number
        strips.append(colours[codes])
        handles += [Patch(color="none", label=f"{shorten(heading, 20)}:")]
        handles += [Patch(color=colour, label=name) for colour, name in zip(colours, names, strict=False)]
    axes.imshow(np.array(strips), aspect="auto", interpolation="nearest")
    axes.set_yticks(range(len(strips)), shorten_all(list(tracks), 20), fontsize=8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.figure.legend(handles=handles, loc="outside right upper", fontsize=8, handlelength=1)
