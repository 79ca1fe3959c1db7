"""Figures about genes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.preprocessing.ranks import Rank
from microsvm.engine.preprocessing.steps import apply_steps
from microsvm.engine.study import Study
from microsvm.engine.svm.kernels import squared_distances
from microsvm.report.figures.canvas import BLUE, GREY, MOST_PANELS, VERMILION, panel_grid, shorten, shorten_all
from microsvm.report.figures.marks import clustered, draw_tracks, name_from_above
from microsvm.report.findings import Table, stacked, symbol_column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NAMED = 120  # samples
MOST_PROBES = 120  # among which a volcano's names are sought


def heatmap(study: Study, genes: Ints, tracks: Mapping[str, Sequence[str]], figure: Figure) -> Table:
    if not len(genes):
        figure.text(0.5, 0.5, "No gene was selected", ha="center")
        return {"gene": []}
    # Ranks across samples put raw and logged data on one colour scale, whatever the outliers.
    values = apply_steps([Rank()], study.values[genes].T).T
    filled = np.nan_to_num(values)
    rows, columns = (clustered(np.sqrt(squared_distances(part)), "ward") for part in (filled.T, filled))
    values, shown = values[np.ix_(rows, columns)], study.genes.take(genes[rows])
    names = [study.samples.names[place] for place in columns]
    short = shorten_all(names, 16) if len(names) <= MOST_NAMED else []
    height = 0.16 * max(len(genes), 14)
    figure.set_size_inches(max(8.5, 3.6 + 0.085 * len(short)), height + 1.1 + 0.05 * max(map(len, short), default=0))
    top, axes = figure.subplots(2, sharex=True, height_ratios=[0.17 * len(tracks), height])
    edges = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    image = axes.pcolormesh(*edges, values, cmap="RdBu_r", vmin=-2.2, vmax=2.2, rasterized=True)
    axes.invert_yaxis()
    draw_tracks(top, {heading: [cells[place] for place in columns] for heading, cells in tracks.items()})
    axes.set_xticks(range(len(short)), short, rotation=90, fontsize=7 if len(short) <= 50 else 5.5)
    axes.set_yticks(range(len(genes)), shorten_all(shown.labels), fontsize=8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_xlabel("" if short else f"{len(names):,} samples")
    figure.colorbar(
        image, ax=axes, shrink=min(1, 1.8 / height), aspect=14, anchor=(0, 0), label="Rank among samples (z)"
    )
    headings = [f"{name} " if name in ("gene", "symbol") else name for name in names]
    return {"gene": shown.ids} | symbol_column(shown) | dict(zip(headings, values.T, strict=True))


class Volcano(NamedTuple):
    """Of one contrast, with the best gene first."""

    title: str
    genes: Ints  # rows of the study
    changes: Floats
    heights: Floats
    is_marked: Mask


def volcano(study: Study, parts: Sequence[Volcano], height: str, marked: str, figure: Figure) -> Table:
    shown = parts[:MOST_PANELS]
    grid, is_one = panel_grid(figure, len(shown), (6.4, 5)), len(shown) == 1
    for axes, part in zip(grid, shown, strict=True):
        for chosen, colour, label in ((~part.is_marked, "#bbbbbb", None), (part.is_marked, VERMILION, marked)):
            if chosen.any():
                x, y = part.changes[chosen], part.heights[chosen]
                axes.plot(x, y, ".", color=colour, markersize=4.5 if is_one else 2.5, rasterized=True, label=label)
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.set_title(shorten(part.title, 60 if is_one else 26), fontsize=10 if is_one else 9)
        best = np.flatnonzero(part.is_marked & np.isfinite(part.changes))[:MOST_PROBES]
        named = study.genes.take(part.genes[best])
        first: dict[str, int] = {}
        for place, symbol, gene in zip(best.tolist(), named.symbols or named.ids, named.ids, strict=True):
            first.setdefault(symbol or gene, place)  # a gene's best probe
        names = list(first)[: 15 if is_one else 6]
        best = np.array([first[name] for name in names], dtype=np.intp)
        name_from_above(axes, part.changes[best], part.heights[best], names, 0.032 if is_one else 0.08)
    if handles := next(filter(None, (axes.get_legend_handles_labels()[0] for axes in grid)), None):
        figure.legend(handles=handles, loc="outside upper center", markerscale=2)
    figure.supxlabel("log2 fold change", fontsize=10)
    figure.supylabel(height, fontsize=10)
    return stacked(
        {"contrast": [part.title] * len(part.genes), "gene": (genes := study.genes.take(part.genes)).ids}
        | symbol_column(genes)
        | {"log2fc": part.changes, "height": part.heights, "marked": part.is_marked}
        for part in shown
    )


def permutation_curves(
    classes: Sequence[str], curves: list[list[Floats]], crossings: list[int], statistic: str, figure: Figure
) -> Table:
    """The chapter's Figure 9.7, for the genes that are higher in each class."""
    grid = panel_grid(figure, min(len(classes), MOST_PANELS))
    styles = [
        ("observed", BLUE, "-"),
        ("1% of shuffles", GREY, ":"),
        ("5%", VERMILION, "--"),
        ("50%", GREY, "-."),
    ]
    for axes, name, lines, crossing in zip(
        grid, shorten_all(classes, 14 if len(grid) > 2 else 30), curves, crossings, strict=False
    ):
        for line, (label, colour, dashes) in zip(lines, styles, strict=True):
            axes.plot(
                np.arange(1, len(line) + 1),
                line,
                color=colour,
                linestyle=dashes,
                label=label if axes is grid[0] else None,
            )
        if crossing:
            axes.axvline(crossing, color="black", linewidth=0.7)
        axes.set_xlim(1, max(10, len(lines[0])))
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter("")
        axes.set_title(f"Higher in {name}\n{crossing:,} above the 5% curve", fontsize=9)
    figure.supxlabel("Rank of the gene", fontsize=10)
    figure.supylabel(statistic, fontsize=10)
    figure.legend(loc="outside upper center", ncols=4)
    return stacked(
        {"class": [name] * len(lines[0]), "rank": np.arange(1, len(lines[0]) + 1)}
        | dict(zip(("observed", "perm_1", "perm_5", "perm_50"), lines, strict=True))
        for name, lines in zip(classes[:MOST_PANELS], curves, strict=False)
    )
