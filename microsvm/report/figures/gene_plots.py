"""Figures about genes."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.preprocessing.ranks import Rank
from microsvm.engine.preprocessing.steps import apply_steps
from microsvm.engine.study import Study
from microsvm.report.figures.canvas import BLUE, GREY, VERMILION, shorten_all

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def heatmap(study: Study, genes: Ints, figure: "Figure") -> None:
    if not len(genes):
        figure.text(0.5, 0.5, "No gene was selected", ha="center")
        return
    columns = study.input_order[np.argsort(study.labels[study.input_order], kind="stable")]
    # Ranks across samples put raw and logged data on one colour scale, whatever the outliers.
    values = apply_steps([Rank()], study.values[genes].T).T
    means = np.array(
        [np.nan_to_num(values[:, study.labels == label]).mean(axis=1) for label in range(len(study.classes))]
    )
    rows = np.argsort(means.argmax(axis=0), kind="stable")
    sizes = np.bincount(study.labels)
    widths = np.maximum(sizes / sizes.sum(), min(0.035, 1 / len(sizes)))  # room for a small class's name
    edges = np.cumsum([0, *np.repeat(widths / sizes, sizes)])
    names = shorten_all(study.classes, 22)
    is_upright = max(map(len, names)) * 0.018 > widths.min()
    figure.set_size_inches(
        max(8, 2.5 + 0.2 * len(sizes)),
        1.2 + 0.17 * max(len(genes), 10) + is_upright * 0.08 * max(map(len, names)),
    )
    axes = figure.subplots()
    mesh = axes.pcolormesh(
        edges,
        np.arange(len(genes) + 1),
        values[np.ix_(rows, columns)],
        cmap="RdBu_r",
        vmin=-2.2,
        vmax=2.2,
        rasterized=True,
    )
    for edge in np.cumsum(widths)[:-1]:
        axes.axvline(edge, color="black", linewidth=1)
    axes.set_xticks(np.cumsum(widths) - widths / 2, names, rotation=90 * is_upright, fontsize=9)
    axes.set_yticks(
        np.arange(len(genes)) + 0.5, shorten_all([study.genes.ids[gene] for gene in genes[rows]]), fontsize=8
    )
    axes.invert_yaxis()
    figure.colorbar(mesh, shrink=min(1, 14 / len(genes)), aspect=14, label="Rank among samples (z)")


def permutation_curves(
    classes: Sequence[str], curves: list[list[Floats]], crossings: list[int], statistic: str, figure: "Figure"
) -> None:
    """The chapter's Figure 9.7, for the genes that are higher in each class."""
    columns = min(len(classes), 4)
    rows = math.ceil(len(classes) / columns)
    figure.set_size_inches(max(8, 2.3 * columns), 3.8 if rows == 1 else 2.1 * rows + 0.8)
    grid = figure.subplots(rows, columns, squeeze=False).ravel()
    styles = [
        ("observed", BLUE, "-"),
        ("1% of shuffles", GREY, ":"),
        ("5%", VERMILION, "--"),
        ("50%", GREY, "-."),
    ]
    for axes, name, lines, crossing in zip(
        grid, shorten_all(classes, 14 if columns > 2 else 30), curves, crossings, strict=False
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
    for axes in grid[len(classes) :]:
        axes.set_axis_off()
    figure.supxlabel("Rank of the gene", fontsize=10)
    figure.supylabel(statistic, fontsize=10)
    figure.legend(loc="outside upper center", ncols=4)
