"""Figures about calls."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.engine.trust.calls import Outcome
from microsvm.engine.validation.metrics import accuracy_interval, auc
from microsvm.report.figures.canvas import (
    BLUE,
    GREEN,
    GREY,
    MOST_PANELS,
    ORANGE,
    VERMILION,
    as_percent,
    shorten_all,
    small_panels,
)
from microsvm.report.figures.marks import name_points
from microsvm.report.findings import Table, stacked

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NAMED = 45  # samples
MOST_ROWS = 40  # classes


def scores(outcome: Outcome, figure: Figure) -> Table:
    """The chapter's Figure 9.6. With more than two classes, each gets a row."""
    samples, order = outcome.samples.names, outcome.order
    has_truth = bool((outcome.truth >= 0).any())
    shown = np.where(outcome.truth >= 0, outcome.truth, len(outcome.classes)) if has_truth else outcome.predicted[0]
    names = [*shorten_all(outcome.classes), "no class"]
    order = order[np.argsort(shown[order], kind="stable")]
    shown, score = shown[order], outcome.score[0, order]
    wrong = (outcome.truth[order] >= 0) & ~outcome.correct[0, order]
    size = 36 if len(order) <= 100 else 12
    axes: Any = figure.subplots()
    if len(outcome.known_classes) == 2:
        x, y, line, span = np.arange(1, len(order) + 1), score, axes.axhline, axes.axhspan
        styles = [(BLUE, "D"), (ORANGE, "s"), (GREEN, "^")]
        for label in np.unique(shown):
            colour, marker = styles[label] if label < 3 else (GREY, "v")
            if label <= 4:
                inside = shown == label if label < 4 else shown >= 4
                text = names[label] if len(np.unique(shown[inside])) == 1 else "others"
                axes.scatter(
                    x[inside],
                    y[inside],
                    size,
                    colour,
                    marker=marker,
                    label=f"{'true' if has_truth else 'predicted'}: {text}",
                )
        is_named = len(order) <= MOST_NAMED
        figure.set_size_inches(8, 5.4 if is_named else 4.4)
        if is_named:
            axes.set_xticks(x, shorten_all([samples[place] for place in order], 20), rotation=90, fontsize=8)
        axes.set(xlabel="Sample", ylabel=f"Score (above 0: {shorten_all(outcome.classes, 20)[outcome.positive]})")
        tiers = [-1, 1]
        axes.margins(0.04, 0.08)
    else:
        present, rows = np.unique(shown, return_inverse=True)
        jitter = 0.6 * (np.arange(len(order)) * 0.618 % 1 - 0.5)
        x, y, line, span = score, rows + jitter, axes.axvline, axes.axvspan
        figure.set_size_inches(8, 1.6 + max(3, 0.32 * min(len(present), MOST_ROWS)))
        axes.scatter(x, y, size, BLUE, alpha=0.8, linewidths=0, label="sample")
        step = -(-len(present) // MOST_ROWS)
        axes.set_yticks(range(0, len(present), step), [names[label] for label in present[::step]])
        axes.set(xlabel="Score of the predicted class", ylabel="True class" if has_truth else "Predicted class")
        axes.set_ylim(len(present) - 0.4, -0.6)
        tiers = [1] * bool(np.all(outcome.repeats[0].scores.margin == outcome.score[0]))  # one-versus-all
    line(0, color="black", linewidth=0.8)
    for place, tier in enumerate(tiers if outcome.is_high_tier is not None else []):
        line(tier, color=GREY, linewidth=0.8, linestyle="--", label=None if place else "high tier")
    if band := outcome.thresholds.reject_between:
        span(
            *np.clip(band, -1 - np.abs(score).max(), 1 + np.abs(score).max()),
            color=GREY,
            alpha=0.2,
            linewidth=0,
            label="reject band",
        )
    if wrong.any():
        axes.scatter(
            x[wrong],
            y[wrong],
            4 * size,
            facecolors="none",
            edgecolors=VERMILION,
            linewidths=1.3,
            label="wrong",
        )
    if (declined := ~outcome.called[0, order]).any():
        axes.scatter(x[declined], y[declined], size, "black", marker="x", linewidths=0.9, label="no call")
    figure.legend(loc="outside upper center", ncols=3 if max(map(len, names)) > 12 else 6, fontsize=9)
    worst = np.flatnonzero(wrong)[np.argsort(-outcome.confidence[0, order][wrong], kind="stable")]
    name_points(axes, x[worst], y[worst], [samples[place] for place in order[worst]])
    classes = np.array([*outcome.classes, ""])
    return {
        "sample": [samples[place] for place in order],
        "truth": classes[outcome.truth[order]],
        "predicted": classes[outcome.predicted[0, order]],
        "score": score,
        "wrong": wrong,
        "called": ~declined,
    }


def roc(outcome: Outcome, figure: Figure) -> Table:
    known, parts = outcome.truth >= 0, []
    truth = np.tile(outcome.truth[known], len(outcome.repeats))
    by_class: Floats = np.concatenate([calls.scores.by_class[known] for calls in outcome.repeats])
    labels = [outcome.positive] if by_class.shape[1] == 2 else range(by_class.shape[1])
    areas = {label: area for label in labels if (area := auc(by_class[:, label], truth == label)) is not None}
    areas = dict(sorted(areas.items(), key=lambda item: item[1])[:MOST_PANELS])
    for axes, (label, area) in zip(small_panels(figure, len(areas)), sorted(areas.items()), strict=True):
        levels, steps = np.unique(-by_class[:, label], return_inverse=True)
        x, y = (np.cumsum([0, *np.bincount(steps, side)]) / side.sum() for side in (truth != label, truth == label))
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
        axes.plot(x, y, color=BLUE)
        is_called = by_class.argmax(axis=1) == label
        axes.scatter(is_called[truth != label].mean(), is_called[truth == label].mean(), 30, ORANGE, zorder=3)
        point = {"threshold": np.append(np.nan, -levels), "sensitivity": y, "specificity": 1 - x}
        parts.append({"class": [outcome.classes[label]] * len(x)} | point)
        axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        name = shorten_all(outcome.classes, 15 if len(areas) > 1 else 40)[label]
        axes.set_title(f"{name}\n{'Pooled ' * bool(outcome.comparable)}AUC {area:.3f}", fontsize=9)
    figure.supxlabel("1 - specificity", fontsize=10)
    figure.supylabel("Sensitivity", fontsize=10)
    return stacked(parts)


def confusion(matrix: dict[str, Any], figure: Figure) -> Table:
    names, counts = shorten_all(matrix["classes"], 22), np.array(matrix["counts"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(max(3.4, 0.4 * len(names) + 0.6), 10) + 0.075 * max(map(len, names))
    figure.set_size_inches(side, side)
    axes = figure.subplots()
    axes.imshow(
        shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest", interpolation_stage="data"
    )
    if len(names) <= MOST_ROWS:
        for row, column in np.argwhere((counts > 0) | (len(names) <= 5)).tolist():
            axes.text(
                column,
                row,
                str(counts[row, column]),
                ha="center",
                va="center",
                fontsize=9,
                color="white" if shares[row, column] > 0.55 else "black",
            )
        axes.set_xticks(range(len(names)), names, rotation=90 if sum(map(len, names)) > 24 else 0)
        axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted", ylabel="True")
    columns = zip(matrix["classes"], counts.T, strict=True)
    return {"truth": matrix["classes"]} | {f"predicted_{name}": column for name, column in columns}


def calibration(outcome: Outcome, figure: Figure) -> Table:
    known, points = outcome.truth >= 0, []
    confidence, correct = outcome.confidence[:, known], outcome.correct[:, known]
    predicted = outcome.predicted[:, known]
    sizes = np.bincount(predicted.ravel())
    labels = np.sort(np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), MOST_PANELS)])
    names = shorten_all(outcome.classes, 15)
    for axes, label in zip(small_panels(figure, len(labels)), labels, strict=True):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
        for low, high in pairwise([0, 0.5, 0.7, 0.9, 1.01]):
            if (inside := (predicted == label) & (confidence >= low) & (confidence < high)).any():
                x, y = confidence[inside].mean(), float(correct[inside].mean())
                interval = accuracy_interval(y, outcome.samples.patients[known][inside.any(axis=0)])
                axes.plot([x, x], interval, color=BLUE, linewidth=1)
                points.append((outcome.classes[int(label)], int(inside.sum()), x, y, *interval))
                axes.scatter(x, y, 12 + 60 * inside.sum() / sizes[label], BLUE, zorder=3, clip_on=False)
        axes.set(xlim=(0, 1.03), ylim=(0, 1.05), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axes.set_title(f"{names[label]}: {sizes[label]:,} calls", fontsize=9)
    figure.supxlabel("Confidence (point size: share of the class's calls)", fontsize=10)
    figure.supylabel("Accuracy", fontsize=10)
    headings = ("predicted", "calls", "confidence", "accuracy", "accuracy_low", "accuracy_high")
    return dict(zip(headings, zip(*points, strict=True), strict=True))


def coverage(outcome: Outcome, figure: Figure) -> Table:
    known = outcome.truth >= 0
    correct, called = outcome.correct[:, known].ravel(), outcome.called[:, known].ravel()
    levels, steps = np.unique(-outcome.confidence[:, known].ravel(), return_inverse=True)
    made = np.cumsum(np.bincount(steps))
    axes = figure.subplots()
    shares, accuracies = made / len(correct), np.cumsum(np.bincount(steps, correct)) / made
    axes.plot(shares, accuracies, color=BLUE, label="by confidence")
    if called.any():
        axes.scatter(called.mean(), correct[called].mean(), 50, ORANGE, zorder=3, label="this run")
    axes.set(
        xlabel="Coverage (share of samples called)",
        ylabel="Accuracy of the calls made",
        xlim=(0, 1.04),
        ylim=(0, 1.05),
    )
    as_percent(axes.xaxis, axes.yaxis)
    figure.legend(loc="outside upper center", ncols=2)
    return {"min_confidence": -levels, "coverage": shares, "accuracy": accuracies}
