"""Figures about a study as a whole."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.engine.trust.confounding import Confounding
from microsvm.engine.validation.learning_curve import LearningCurve
from microsvm.report.figures.call_plots import MOST_NAMED
from microsvm.report.figures.canvas import (
    BLUE,
    GREY,
    ORANGE,
    STYLES,
    VERMILION,
    as_percent,
    few_groups,
    shorten,
    shorten_all,
)
from microsvm.report.findings import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def distributions(before: Floats, after: Floats, samples: list[str], figure: Figure) -> Table:
    numbers: Table = {"sample": samples}
    is_named = len(samples) <= MOST_NAMED
    figure.set_size_inches(8, 6.2 if is_named else 5)
    places = np.arange(1, len(samples) + 1)
    half = 0.35 if len(samples) <= 150 else 0.5
    grid = figure.subplots(2, sharex=True)
    for axes, values, title in zip(grid, (before, after), ("Before", "After"), strict=True):
        thinned = np.sort(values[:: len(values) // 10_000 + 1].T, axis=1)  # NaN sorts last
        last = np.maximum(np.count_nonzero(~np.isnan(thinned), axis=1) - 1, 0)
        p5, p25, p50, p75, p95 = (
            thinned[places - 1, np.round(share * last).astype(int)] for share in (0.05, 0.25, 0.5, 0.75, 0.95)
        )
        x = np.column_stack([places - half, places + half, places + half]).ravel()
        for low, high, alpha, label in ((p5, p95, 0.25, "5% to 95%"), (p25, p75, 0.7, "quartiles")):
            axes.fill_between(
                x,
                _bars(low, half),
                _bars(high, half),
                color=BLUE,
                alpha=alpha,
                linewidth=0,
                label=label if title == "After" else None,
            )
        axes.plot(x, _bars(p50, half), color="black", linewidth=1, label="median" if title == "After" else None)
        axes.set_ylabel(title)
        shown = {"p5": p5, "p25": p25, "p50": p50, "p75": p75, "p95": p95}
        numbers |= {f"{title.lower()}_{name}": column for name, column in shown.items()}
    if is_named:
        grid[1].set_xticks(places, shorten_all(samples, 20), rotation=90, fontsize=8)
    grid[1].set_xlabel("Sample")
    figure.legend(loc="outside upper center", ncols=3)
    return numbers


def _accuracies(heading: str, names: Sequence[str], rows: Sequence[dict[str, Any]]) -> Table:
    low, high = np.array([row["accuracy_interval"] for row in rows]).T
    table: Table = {heading: names} | {
        key: [row[key] for row in rows] for key in ("samples", "balanced_accuracy", "accuracy")
    }
    return table | {"accuracy_low": low, "accuracy_high": high}


def _bars(heights: Floats, half_width: float) -> Floats:
    """Three points for each sample; the third breaks the line where there is room for a gap."""
    return np.column_stack([heights, heights, heights if half_width == 0.5 else heights * np.nan]).ravel()


def comparison(names: list[str], figures: list[dict[str, Any]], figure: Figure) -> Table:
    figure.set_size_inches(7, 1.4 + 0.4 * len(names))
    axes = figure.subplots()
    for row, estimates in enumerate(figures):
        axes.plot(estimates["accuracy_interval"], [row, row], color=BLUE)
        axes.scatter(estimates["accuracy"], row, 45, BLUE, zorder=3, label=None if row else "accuracy")
        axes.scatter(
            estimates["balanced_accuracy"],
            row + 0.25,
            30,
            ORANGE,
            marker="^",
            label=None if row else "balanced accuracy",
        )
    axes.axvline(figures[0]["baseline_accuracy"], color=GREY, linestyle="--", linewidth=1, label="majority baseline")
    axes.set_yticks(range(len(names)), [f"{name} ({row['verdict']})" for name, row in zip(names, figures, strict=True)])
    axes.set(xlabel="Accuracy", xlim=(0, 1.02), ylim=(len(names) - 0.4, -0.6))
    as_percent(axes.xaxis)
    figure.legend(loc="outside upper center", ncols=3)
    return _accuracies("classifier", names, figures)


def areas(names: list[str], figures: list[dict[str, Any]], figure: Figure) -> Table:
    figure.set_size_inches(7, 1 + 0.4 * len(names))
    axes, rows = figure.subplots(), np.arange(len(names))
    area, (low, high) = [row["auc"] for row in figures], np.array([row["auc_interval"] for row in figures]).T
    axes.hlines(rows, low, high, color=BLUE)
    axes.scatter(area, rows, 45, BLUE, zorder=3)
    axes.axvline(0.5, color=GREY, linestyle="--", linewidth=1)
    axes.set_yticks(rows, names)
    axes.set(xlabel="AUC", xlim=(min(0.45, low.min() - 0.02), 1.01), ylim=(len(names) - 0.4, -0.6))
    return {"classifier": names, "auc": area, "auc_low": low, "auc_high": high}


def forest(figures: dict[str, Any], figure: Figure) -> Table:
    studies, between = figures["by_batch"], figures["between_batches"]
    figure.set_size_inches(7.5, 1.7 + 0.32 * (len(studies) + 2))
    axes, rows = figure.subplots(), [*studies.values(), figures]
    for place, row in enumerate(rows):
        axes.plot(row["accuracy_interval"], [place, place], color=BLUE)
        size = 25 + 90 * row["samples"] / figures["samples"]
        axes.scatter(row["accuracy"], place, size, BLUE, marker="s", zorder=3, label=None if place else "accuracy")
        axes.scatter(
            row["balanced_accuracy"], place + 0.3, 28, ORANGE, marker="^", label=None if place else "balanced accuracy"
        )
    axes.plot(between["interval"], [len(rows)] * 2, color=ORANGE)
    axes.scatter(between["mean_balanced_accuracy"], len(rows), 70, ORANGE, marker="D", zorder=3)
    axes.axhline(len(studies) - 0.4, color=GREY, linewidth=0.6)
    names = [
        f"{name} (n = {row['samples']:,})"
        for name, row in zip([*shorten_all(list(studies)), "All patients"], rows, strict=True)
    ]
    axes.set_yticks(range(len(rows) + 1), [*names, "Mean of the studies"])
    axes.set(xlabel="Accuracy when held out", xlim=(0, 1.02), ylim=(len(rows) + 0.6, -0.6))
    as_percent(axes.xaxis)
    figure.legend(loc="outside upper center", ncols=2)
    return _accuracies("held_out", [*studies, "all patients"], rows)


def class_by_batch(found: Confounding, classes: Sequence[str], figure: Figure) -> Table:
    shown = np.sort(np.argsort(-found.counts.sum(axis=1), kind="stable")[:MOST_NAMED])
    names, groups = few_groups(classes, found.counts.sum(axis=0))
    counts = found.counts[shown] @ (groups[:, None] == np.arange(len(names)))
    figure.set_size_inches(7, 1.7 + 0.26 * len(shown))
    axes = figure.subplots()
    for column, start, name, (colour, _) in zip(
        counts.T, (counts.cumsum(axis=1) - counts).T, names, STYLES, strict=False
    ):
        axes.barh(range(len(shown)), column, left=start, color=colour, edgecolor="white", label=name)
    axes.set_yticks(range(len(shown)), shorten_all([found.batches[place] for place in shown]))
    axes.set(xlabel="Samples", ylabel=shorten(found.column), ylim=(len(shown) - 0.4, -0.6))
    axes.locator_params(axis="x", integer=True)
    figure.legend(loc="outside upper center", ncols=4)
    return {"batch": found.batches} | {
        f"n_{name}": column for name, column in zip(classes, found.counts.T, strict=True)
    }


def null_distribution(null: Floats, observed: float, figure: Figure) -> Table:
    axes = figure.subplots()
    axes.hist(null, bins=40, range=(0, 1), color=GREY, label="shuffled labels")
    axes.axvline(observed, color=VERMILION, linewidth=2, label="true labels")
    axes.set(xlabel="Balanced accuracy", ylabel="Shuffles")
    axes.locator_params(axis="y", integer=True)
    as_percent(axes.xaxis)
    figure.legend(loc="outside upper center", ncols=2)
    return {"labels": ["true", *["shuffled"] * len(null)], "balanced_accuracy": np.append(observed, null)}


def panel_curve(table: Table, own: int | None, figure: Figure) -> Table:
    axes, sizes = figure.subplots(), table["genes"]
    axes.fill_between(sizes, table["accuracy_low"], table["accuracy_high"], color=BLUE, alpha=0.2, linewidth=0)
    axes.plot(sizes, table["accuracy"], "o-", color=BLUE, label="accuracy, with its 95% interval")
    axes.plot(sizes, table["balanced_accuracy"], "^--", color=ORANGE, label="balanced")
    if own:
        axes.axvline(own, color=GREY, linewidth=1)
    axes.set(xlabel="Genes in the panel", ylabel="Accuracy", xscale="log", ylim=(0, 1.02))
    axes.set_xticks(sizes, list(map(str, sizes)))
    axes.minorticks_off()
    as_percent(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=2)
    return table


def learning_curve(curve: LearningCurve, table: Table, figure: Figure) -> Table:
    axes = figure.subplots()
    sizes = np.linspace(curve.sizes[0], curve.projected_sizes[-1], 200)
    middle, low, high = curve.fitted(sizes)
    axes.fill_between(sizes, low, high, color=BLUE, alpha=0.2, linewidth=0, label="quartiles")
    axes.plot(sizes, middle, color=BLUE, label="power law")
    axes.scatter(curve.sizes, curve.errors[0], 25, "black", zorder=3, label="measured")
    axes.set(xlabel="Training samples", ylabel="Error", xlim=(0, None), ylim=(0, None))
    as_percent(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=3)
    return table
