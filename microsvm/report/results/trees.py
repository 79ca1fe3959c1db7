"""The findings of `svmtree`: the tree as text and as a figure, its end nodes as subgroups, and each sample's leaves."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.classifiers.tree_nodes import Node, Router, SvmTree
from microsvm.engine.study import Study
from microsvm.engine.training import Trained
from microsvm.engine.validation.subgroups import FOLDS, STABLE_FROM, Markers, Subgroups
from microsvm.report.figures.canvas import shorten, shorten_all
from microsvm.report.figures.gene_plots import heatmap
from microsvm.report.figures.tree_plots import EndNote, draw_tree, main_classes, shown_nodes
from microsvm.report.findings import Block, Drawing, Findings, Grid, Panel, Table, symbol_column
from microsvm.report.results.genes import HEATMAP_GENES, in_turn
from microsvm.report.results.models import training_findings
from microsvm.wording import count

KINDS = {"partition": "partition", "svm": "SVM", "leaf": "leaf"}
SUPPORTS = {"clusters": "distinct clusters", "calls": "better held-out calls", None: "no held-out support"}
REASONS = {"odd-class": "among other classes", "small-node": "in a tiny node", "remote": "far from its node"}
MARKER_WIDTH = 56
MOST_MARKED = 16  # end nodes, for the terminal to name their genes
MOST_ALONE = 10
CAPTION = (
    "Ellipses are decisions, numbered in order. Circles count the samples of each class that end there; a leaf has one "
    "class. Stability is how well an end node keeps left-out samples in regrown trees. Marker genes are higher (↑) or "
    "lower (↓) than in all other samples, and were chosen on these."
)
MARKER_CAPTION = (
    "The genes that best mark each end node. They were chosen on these samples, so even noise would show a pattern."
)


def tree_findings(study: Study, trained: Trained, listed: int | None, tree: SvmTree, subgroups: Subgroups) -> Findings:
    ends, notes = tree.root.ends, _end_notes(study, tree, subgroups)
    findings = training_findings(study, trained, listed)
    findings.title = "SVM tree"
    findings.table = _sample_table(study, ends, subgroups)
    findings.summary |= {
        "depth": max(node.depth for node in ends),
        "nodes": _node_summaries(study, tree, subgroups),
        "resamples": subgroups.regrowth.trees,
        "alone": study.samples.named(np.array(subgroups.alone) != ""),
    }
    findings.blocks = [
        Drawing(list(_lines(tree, study.classes, notes))),
        *_reading(tree.root, subgroups),
        *_lone_samples(findings.table),
    ]
    draw = partial(_drawn, partial(draw_tree, tree, study.classes, notes), findings.summary["nodes"])
    findings.panels = [Panel("SVM tree", CAPTION, draw)]
    if rankings := [part.genes for part in subgroups.markers if len(part.genes)]:
        tracks = {"end node": [ends[number].name for number in subgroups.of_sample], "class": study.label_names}
        draw_markers = partial(heatmap, study, in_turn(rankings)[:HEATMAP_GENES], tracks)
        findings.panels.append(Panel("Marker genes", MARKER_CAPTION, draw_markers))
    findings.methods.append(
        "Samples were partitioned recursively (Pang et al. 2006): first between distinct clusters on their principal "
        "axes, and otherwise by the Evolving Clustering Method. Below the root, a split was kept only if held-out "
        "samples supported it."
    )
    if trees := subgroups.regrowth.trees:
        findings.methods.append(
            f"An end node's stability is its Jaccard index, over left-out samples, with its best match in {trees} "
            f"trees that were each regrown without one in {FOLDS} of the patients."
        )
    return findings


def marker_table(study: Study, tree: SvmTree, subgroups: Subgroups) -> Table:
    pairs = list(zip(tree.root.ends, subgroups.markers, strict=True))
    genes = study.genes.take(np.concatenate([part.genes for _, part in pairs]))
    return {
        "leaf": [node.name for node, part in pairs for _ in part.genes],
        "rank": [rank for _, part in pairs for rank in range(1, len(part.genes) + 1)],
        "gene": list(genes.ids),
        "description": list(genes.descriptions),
        "effect": np.concatenate([part.effects for _, part in pairs]),
    } | symbol_column(genes)


def _sample_table(study: Study, ends: list[Node], subgroups: Subgroups) -> Table:
    leaves: list[list[str]] = [[] for _ in study.samples.names]
    for node in ends:
        for sample in node.members:
            leaves[sample].append(node.name)
    order, regrowth = study.input_order, subgroups.regrowth
    numbers = subgroups.of_sample[order]
    return {
        "sample": [study.samples.names[place] for place in order],
        "class": [study.classes[label] for label in study.labels[order]],
        "leaf": [ends[number].name for number in numbers],
        "leaves": [",".join(leaves[place]) for place in order],
        "stability": regrowth.stability[numbers],
        "verdict": [subgroups.verdicts[number] for number in numbers],
        "stays": regrowth.stays[order],
        "missed": regrowth.missed[order],
        "alone": [subgroups.alone[place] for place in order],
    }


def _node_summaries(study: Study, tree: SvmTree, subgroups: Subgroups) -> list[dict[str, Any]]:
    summaries: dict[str, dict[str, Any]] = {
        node.name: {
            "name": node.name,
            "kind": node.kind,
            "dthr": node.router.dthr if isinstance(node.router, Router) else None,
            "samples": dict(zip(study.classes, tree.class_counts(node.own).tolist(), strict=True)),
            "with_overlap": dict(zip(study.classes, tree.class_counts(node.members).tolist(), strict=True)),
        }
        | ({"support": node.support} if node.children else {"called_by": tree.root.name if node.defers else node.name})
        for node in tree.root.walk()
    }
    for number, node in enumerate(tree.root.ends):
        genes, effects = subgroups.markers[number]
        columns = {"gene": study.genes.take(genes).ids, "effect": effects.tolist()}
        columns |= symbol_column(study.genes.take(genes))
        summaries[node.name] |= {
            "stability": float(subgroups.regrowth.stability[number]),
            "verdict": subgroups.verdicts[number] or None,
            "markers": [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)],
        }
    return list(summaries.values())


def _drawn(draw: Callable[[Any], None], nodes: list[dict[str, Any]], figure: Any) -> Table:
    draw(figure)
    return _node_table(nodes)


def _node_table(nodes: list[dict[str, Any]]) -> Table:
    table: Table = {key: [node.get(key) for node in nodes] for key in ("name", "kind", "support", "verdict")}
    table["stability"] = np.array([node.get("stability") for node in nodes], dtype=float)
    return table | {f"samples_{name}": [node["samples"][name] for node in nodes] for name in nodes[0]["samples"]}


def _end_notes(study: Study, tree: SvmTree, subgroups: Subgroups) -> dict[str, EndNote]:
    labels, notes = study.genes.labels, {}
    for number, node in enumerate(tree.root.ends):
        in_company = {study.labels[sample] for sample in node.own if not subgroups.alone[sample]}
        notes[node.name] = EndNote(
            float(subgroups.regrowth.stability[number]),
            subgroups.verdicts[number],
            _marker_text(subgroups.markers[number], labels),
            frozenset(set(study.labels[node.own].tolist()) - in_company),
        )
    return notes


def _marker_text(markers: Markers, labels: Sequence[str]) -> str:
    words = [f"{'↑' if effect > 0 else '↓'}{shorten(labels[gene])}" for gene, effect in zip(*markers, strict=True)]
    fitting = int(np.count_nonzero(np.cumsum([len(word) + 1 for word in words]) <= MARKER_WIDTH))
    return " ".join(words[: min(fitting, 5)])


def _lines(tree: SvmTree, classes: Sequence[str], notes: dict[str, EndNote]) -> Iterator[str]:
    names, last = [*shorten_all(classes, 24), "others"], {node.name for node in shown_nodes(tree.root)[1]}

    def below(node: Node, joint: str, indent: str) -> Iterator[str]:
        counts = ", ".join(f"{names[label]} {size}" for label, size in main_classes(tree, node, 3))
        note = notes.get(node.name)
        if note:
            borrowed = len(node.members) - len(node.own)
            remarks = [f"{note.verdict} {note.stability:.2f}"] * bool(note.verdict)
            remarks += [f"+{borrowed} by overlap"] * bool(borrowed)
        else:
            remarks = [f"{len(node.ends)} end nodes, not shown" if node.name in last else SUPPORTS[node.support]]
        yield f"{joint}{node.name} {KINDS[node.kind]}: {counts}" + f" ({', '.join(remarks)})" * bool(remarks)
        if note and note.markers and len(notes) <= MOST_MARKED:
            yield f"{indent}  {note.markers}"
        if node.name not in last:
            for child, (branch, rail) in zip(node.children, (("├─ ", "│  "), ("└─ ", "   ")), strict=True):
                yield from below(child, indent + branch, indent + rail)

    return below(tree.root, "", "")


def _reading(root: Node, subgroups: Subgroups) -> Iterator[str]:
    if not root.children:
        yield "The samples were not partitioned, so the tree is one SVM."
        return
    ends, verdicts = root.ends, subgroups.verdicts
    pure, own = sum(node.is_pure for node in ends), sum(not node.defers for node in ends)
    text = f"{count(len(ends), 'end node')}: {pure} of one class and {len(ends) - pure} mixed. "
    if not own:
        text += "No node's own SVM clearly beats that of all the samples, so that one makes every call."
    elif own < len(ends):
        text += f"The SVM of all the samples calls for {len(ends) - own} of them; the rest do better by themselves."
    else:
        text += "They beat the SVM of all the samples, and make their own calls."
    yield text
    if trees := subgroups.regrowth.trees:
        yield (
            f"Stable in {count(trees, 'regrown tree')} ({STABLE_FROM} or more): {verdicts.count('stable')} of "
            f"{len(ends)}. Marker genes were chosen on these samples, and a subgroup may be a batch: check it."
        )
    if not root.support:
        yield "Held-out samples show no distinct subgroups. The root is split only because Pang's method starts so."


def _lone_samples(table: Table) -> Iterator[Block]:
    places = sorted(np.flatnonzero(table["alone"]), key=lambda place: -np.nan_to_num(table["missed"][place]))
    if not places:
        return
    shown = places[:MOST_ALONE]
    names, classes = (shorten_all([table[key][place] for place in shown], 22) for key in ("sample", "class"))
    rows = [
        [name, label, table["leaf"][place], REASONS[table["alone"][place]], _share(table["missed"][place])]
        for name, label, place in zip(names, classes, shown, strict=True)
    ]
    title = "Nearly alone: hard, mislabelled or of another type?"
    yield Grid(rows, ["Sample", "Class", "End node", "Where", "Missed"], title)
    if len(places) > MOST_ALONE:
        yield f"The table's column 'alone' has {len(places) - MOST_ALONE:,} more."


def _share(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.0%}"
