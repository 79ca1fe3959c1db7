"""Figures about one sample, or a few."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.trust.calls import Outcome
from microsvm.engine.trust.record import HeldOut
from microsvm.report.figures.canvas import GREY, STYLES, shorten, shorten_all
from microsvm.report.findings import Table, stacked

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _styles(shown: Sequence[str], classes: Sequence[str]) -> list[tuple[str, str]]:
    """Two classes have the colours that they have in every figure. Of more, the first that is shown stands out."""
    return [STYLES[classes.index(name)] for name in shown] if len(classes) == 2 else [STYLES[1], STYLES[0], *STYLES[2:]]


def among_training(outcome: Outcome, places: Ints, held_out: HeldOut, figure: Figure) -> Table:
    """With several classes, there is a plot for each one that is predicted."""
    [calls], classes = outcome.repeats, outcome.known_classes
    is_pair, scores, parts = len(classes) == 2, calls.score(outcome.positive), []
    targets = np.full(len(places), outcome.positive) if is_pair else calls.scores.predicted[places]
    shown = np.unique(targets)
    figure.set_size_inches(7, 1.55 * len(shown) + 0.25 * len(places) + 0.1)
    ratios = [2.6 + 0.7 * np.count_nonzero(targets == label) for label in shown]
    for axes, label in zip(figure.subplots(len(shown), squeeze=False, height_ratios=ratios)[:, 0], shown, strict=True):
        own, is_member = places[targets == label], held_out.labels == label
        rows = [outcome.samples.names[place] for place in own]
        axes.scatter(scores[own], 0.7 * np.arange(len(own)), 70, "black", marker="D", zorder=3)
        ticks = [*0.7 * np.arange(len(own)), 0.7 * len(own) + 0.2, 0.7 * len(own) + 1.2]
        axes.vlines(scores[own], ticks[: len(own)], ticks[-1] + 0.5, color="black", linewidth=0.7, linestyle=":")
        parts.append(
            {"name": rows, "kind": ["new"] * len(own), "score_of": [classes[label]] * len(own), "score": scores[own]}
        )
        rest = classes[1 - label] if is_pair else "the rest"
        own_style, other_style, *_ = _styles([classes[label], rest], classes)
        sides = ((classes[label], is_member, own_style[0]), (rest, ~is_member, other_style[0]))
        for height, (name, inside, colour) in zip(ticks[-2:], sides, strict=True):
            x = held_out.by_class[inside, label]
            axes.scatter(x, height + 0.6 * (np.arange(len(x)) * 0.618 % 1 - 0.5), 16, colour, alpha=0.7, linewidths=0)
            rows = [*rows, f"{shorten(name, 18)} ({len(x):,})"]
            parts.append(
                {
                    "name": [name] * len(x),
                    "kind": ["training"] * len(x),
                    "score_of": [classes[label]] * len(x),
                    "score": x,
                }
            )
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_yticks(ticks, shorten_all(rows))
        axes.set(xlabel=f"Score for {shorten(classes[label], 40)}", ylim=(ticks[-1] + 0.5, -0.5))
    return stacked(parts)


def leading_genes(
    rows: Table,
    labels: Sequence[str],
    classes: Sequence[str],
    spreads: Floats | None,
    known: Sequence[str],
    figure: Figure,
) -> Table:
    """`rows` are one sample's from `--explain`. `spreads` are the genes' deviations within the training classes."""
    size = len(rows["gene"])
    figure.set_size_inches(8, 1.3 + (0.14 + 0.06 * len(classes)) * size)
    grid: Any = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    (left, right), y, parts = grid, np.arange(size), np.array(rows["contribution"], dtype=float)
    offsets, styles = np.linspace(-0.09, 0.09, len(classes)) * len(classes), _styles(classes, known)
    for name, offset, (colour, marker) in zip(() if spreads is None else classes, offsets, styles, strict=False):
        left.errorbar(
            rows[f"mean_{name}"],
            y + offset,
            xerr=spreads,
            fmt=marker,
            color=colour,
            markersize=4,
            linewidth=1,
            label=f"{shorten(name, 20)}: mean and SD",
        )
    left.scatter(rows["value"], y, 34, "black", marker="D", zorder=3, label="this sample")
    left.set_yticks(y, shorten_all(labels), fontsize=9)
    left.set(xlabel="Normalised value", ylim=(size - 0.4, -0.6))
    right.barh(y, parts, 0.6, color=np.where(parts > 0, styles[0][0], styles[1][0]))
    right.axvline(0, color=GREY, linewidth=0.8)
    right.locator_params(axis="x", nbins=4)
    right.set_xlabel(f"Adds to the score for {shorten(classes[0], 18)}")
    figure.legend(loc="outside upper center", ncols=3, fontsize=9)
    return rows
