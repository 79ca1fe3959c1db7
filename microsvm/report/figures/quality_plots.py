"""Figures for a first look at the arrays."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.engine.trust.quality import Quality
from microsvm.report.figures.canvas import BLUE, STYLES, VERMILION, shorten, shorten_all
from microsvm.report.figures.marks import categories, clustered, draw_tracks, name_points
from microsvm.report.findings import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_MAPPED = 1000


def components(quality: Quality, names: list[str], heading: str, column: Floats | list[str], figure: Figure) -> Table:
    figure.set_size_inches(5.4, 4.6)
    axes, (x, y), size = figure.subplots(), quality.components.T[:2], 34 if len(names) <= 150 else 10
    if isinstance(column, np.ndarray):
        from matplotlib import colormaps

        colours = colormaps["viridis"].with_extremes(bad="lightgrey")
        figure.colorbar(axes.scatter(x, y, size, column, cmap=colours, plotnonfinite=True), label=shorten(heading))
    else:
        labels, codes = categories(column)
        for code, (label, (colour, marker)) in enumerate(zip(labels, STYLES, strict=False)):
            axes.scatter(
                x[codes == code], y[codes == code], size, colour, marker=marker, alpha=0.8, linewidths=0, label=label
            )
        if heading:
            figure.legend(loc="outside upper center", ncols=4, title=shorten(heading), fontsize=9)
    _mark(axes, quality, names, x, y, size)
    axes.set(xlabel=f"PC1 ({quality.shares[0]:.0%})", ylabel=f"PC2 ({quality.shares[1]:.0%})")
    return {"sample": names, "pc1": x, "pc2": y, "colour": column}


def arrays(quality: Quality, names: list[str], measure: str, sizes: Floats, figure: Figure) -> Table:
    figure.set_size_inches(5.4, 4.2)
    axes, size = figure.subplots(), 34 if len(names) <= 150 else 10
    axes.scatter(sizes, quality.likeness, size, BLUE, alpha=0.7, linewidths=0)
    axes.set(xlabel="Reads" if measure == "depth" else "Median value", ylabel="Likeness to the nearest others")
    _mark(axes, quality, names, np.nan_to_num(sizes), quality.likeness, size)
    return {"sample": names, measure: sizes, "likeness": quality.likeness}


def _mark(axes: Any, quality: Quality, names: list[str], x: Floats, y: Floats, size: int) -> None:
    places = np.array(
        list(dict.fromkeys(place for marks in quality.flags.values() for place in np.flatnonzero(marks))), dtype=np.intp
    )
    axes.scatter(x[places], y[places], 4 * size, facecolors="none", edgecolors=VERMILION, linewidths=1.1)
    name_points(axes, x[places], y[places], [names[place] for place in places])


def correlations(quality: Quality, names: list[str], tracks: Mapping[str, Sequence[str]], figure: Figure) -> Table:
    shown = np.flatnonzero(quality.is_flagged | (np.arange(len(names)) % -(-len(names) // MOST_MAPPED) == 0))
    shown = shown[clustered(1 - quality.correlations[np.ix_(shown, shown)])]
    matrix = quality.correlations[np.ix_(shown, shown)]
    figure.set_size_inches(9, 7)
    top, axes = figure.subplots(2, sharex=True, height_ratios=[0.035 * len(tracks) + 1e-3, 1])
    # A failed array would otherwise take up the whole scale.
    sound = ~quality.flags["failed"][shown]
    others = matrix[np.ix_(sound, sound)][np.triu_indices(int(sound.sum()), 1)]
    low, high = np.quantile(others, [0.01, 0.999]) if others.size else (0, 1)
    image = axes.imshow(
        matrix,
        cmap="viridis",
        vmin=low,
        vmax=high,
        aspect="auto",
        interpolation="antialiased",
        interpolation_stage="data",
    )
    figure.colorbar(image, ax=axes, shrink=0.5, label="Correlation", extend="min")
    draw_tracks(top, {heading: [cells[place] for place in shown.tolist()] for heading, cells in tracks.items()})
    is_flagged = quality.is_flagged[shown]
    ticks: list[int] = []
    for row in range(len(shown)):
        has_room = not ticks or row - ticks[-1] >= len(shown) / 55
        ticks += [row] * (has_room and (len(shown) <= 55 or bool(is_flagged[row])))
    axes.set_yticks(ticks, shorten_all([names[shown[row]] for row in ticks], 22), fontsize=7)
    for row, label in zip(ticks, axes.get_yticklabels(), strict=True):
        label.set_color(VERMILION if is_flagged[row] else "black")
    axes.set(xticks=[], xlabel=f"{len(shown):,} samples")
    ordered = [names[place] for place in shown]
    return {"sample": ordered} | {f"with_{name}": column for name, column in zip(ordered, matrix, strict=True)}


def links(shares: Mapping[str, Floats], headings: list[str], figure: Figure) -> Table:
    matrix = np.array(list(shares.values()))
    figure.set_size_inches(5.4, 0.9 + 0.32 * len(matrix))
    axes = figure.subplots()
    axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(matrix):
        axes.text(
            column,
            row,
            f"{share:.0%}",
            ha="center",
            va="center",
            fontsize=9,
            color="white" if share > 0.55 else "black",
        )
    axes.set_xticks(range(len(headings)), [heading.replace(" ", "\n") for heading in headings], fontsize=9)
    axes.set_yticks(range(len(matrix)), shorten_all(list(shares), 22))
    return {"column": list(shares)} | dict(zip(headings, matrix.T, strict=True))
