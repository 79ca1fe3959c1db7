"""The findings of `svmtree`: the tree as text and as a figure, and each sample's leaves."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from microsvm.engine.classifiers.svmtree import Node, SvmTree
from microsvm.engine.study import Study
from microsvm.engine.training import Trained
from microsvm.report.figures.canvas import BLUE, GREY, ORANGE, shorten_all
from microsvm.report.findings import Drawing, Findings, Panel
from microsvm.report.results.models import training_findings
from microsvm.wording import count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_ROWS = 40  # of end nodes in the figure
KINDS = {"partition": "partition", "svm": "SVM", "leaf": "leaf"}


def tree_findings(study: Study, trained: Trained, listed: int | None) -> Findings:
    tree = trained.model.predictor.classifier
    assert isinstance(tree, SvmTree)
    nodes = list(tree.root.walk())
    ends = [node for node in nodes if not node.children]
    own = [""] * len(study.samples)
    leaves: list[list[str]] = [[] for _ in own]
    for node in ends:
        for sample in node.own:
            own[sample] = node.name
        for sample in node.members:
            leaves[sample].append(node.name)
    order, depth = study.input_order, max(node.depth for node in ends)
    svms = sum(node.kind == "svm" for node in ends)
    findings = training_findings(study, trained, listed)
    findings.title = "SVM tree"
    findings.table = {
        "sample": [study.samples.names[place] for place in order],
        "class": [study.classes[label] for label in study.labels[order]],
        "leaf": [own[place] for place in order],
        "leaves": [",".join(leaves[place]) for place in order],
    }
    findings.summary |= {
        "depth": depth,
        "nodes": [_node_summary(tree, node, study.classes) for node in nodes],
    }
    findings.blocks = [
        Drawing(list(_lines(tree, tree.root, study.classes, "", ""))),
        f"{count(depth, 'level')} of partitions; end nodes: {svms} with an SVM, {len(ends) - svms} pure. "
        "Noise grows a tree too, so check a subgroup on other data.",
    ]
    caption = "Partitions route a sample to an SVM or to a pure leaf. Counts are of the samples routed to each node."
    findings.panels = [Panel("SVM tree", caption, partial(_draw, tree, study.classes))]
    findings.methods.append(
        "Samples were partitioned recursively by the Evolving Clustering Method (Pang et al. 2006)."
    )
    return findings


def _node_summary(tree: SvmTree, node: Node, classes: Sequence[str]) -> dict[str, Any]:
    return {
        "name": node.name,
        "kind": node.kind,
        "dthr": node.router.dthr if node.router else None,
        "samples": dict(zip(classes, tree.class_counts(node.own).tolist(), strict=True)),
        "with_overlap": dict(zip(classes, tree.class_counts(node.members).tolist(), strict=True)),
    }


def _counts(tree: SvmTree, node: Node, classes: Sequence[str], most: int, width: int) -> str:
    sizes = tree.class_counts(node.own)
    present = np.flatnonzero(sizes)
    shown = np.sort(present[np.argsort(-sizes[present], kind="stable")[:most]])
    names = shorten_all(classes, width)
    text = ", ".join(f"{names[label]} {sizes[label]}" for label in shown)
    return text + (f", others {sizes.sum() - sizes[shown].sum()}" if len(present) > most else "")


def _lines(tree: SvmTree, node: Node, classes: Sequence[str], joint: str, indent: str) -> Iterator[str]:
    borrowed = len(node.members) - len(node.own)
    note = f" (Dthr {node.router.dthr:.3g})" if node.router else f" (+{borrowed} by overlap)" * bool(borrowed)
    yield f"{joint}{node.name} {KINDS[node.kind]}: {_counts(tree, node, classes, 4, 30)}{note}"
    for child, (branch, rail) in zip(node.children, (("├─ ", "│  "), ("└─ ", "   ")), strict=False):
        yield from _lines(tree, child, classes, indent + branch, indent + rail)


def _draw(tree: SvmTree, classes: Sequence[str], figure: "Figure") -> None:
    """From left to right, so that each end node has a line of its own for its counts."""
    nodes = list(tree.root.walk())

    def rows_at(depth: int) -> list[Node]:
        return [node for node in nodes if node.depth == depth or (node.depth < depth and not node.children)]

    depth = max(d for d in range(max(node.depth for node in nodes) + 1) if len(rows_at(d)) <= MOST_ROWS)
    heights = {node.name: float(row) for row, node in enumerate(rows_at(depth))}
    labels = {
        node.name: f"{node.name}: {_counts(tree, node, classes, 2, 20)}"
        + f" ({sum(1 for _ in node.walk()) - 1} nodes not drawn)" * bool(node.children)
        for node in rows_at(depth)
    }
    rows, text_room = len(heights), max(6.0, 0.14 * max(map(len, labels.values())))
    figure.set_size_inches(0.55 * (depth + 1 + text_room), 0.9 + 0.3 * rows)
    axes = figure.subplots()
    styles = {"partition": ("o", "white", GREY), "svm": ("s", BLUE, BLUE), "leaf": ("^", ORANGE, ORANGE)}
    for node in reversed([node for node in nodes if node.depth <= depth]):
        if node.name in heights:
            axes.annotate(
                labels[node.name],
                (node.depth, heights[node.name]),
                (14, 0),
                textcoords="offset points",
                va="center",
                fontsize=9,
            )
        else:
            low, high = (heights[child.name] for child in node.children)
            heights[node.name] = (low + high) / 2
            axes.plot(node.depth + np.array([1, 0, 0, 1]), [low, low, high, high], color=GREY, linewidth=1, zorder=1)
        marker, face, edge = styles[node.kind]
        place = node.depth, heights[node.name]
        axes.scatter(*place, s=330 if node.children else 90, marker=marker, facecolor=face, edgecolor=edge, zorder=2)
        if node.children:
            axes.text(*place, str(len(node.own)), ha="center", va="center", fontsize=6.5)
    for kind, (marker, face, edge) in styles.items():
        axes.scatter([], [], s=60, marker=marker, facecolor=face, edgecolor=edge, label=KINDS[kind])
    axes.set(xlim=(-0.5, depth + text_room), ylim=(rows - 0.3, -0.7))
    axes.set_axis_off()
    figure.legend(loc="outside upper left", ncols=3)
