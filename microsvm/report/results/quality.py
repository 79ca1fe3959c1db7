"""The findings of `qc`."""

from functools import partial
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats
from microsvm.engine.preprocessing.steps import by_samples
from microsvm.engine.recipe import Scale
from microsvm.engine.study import Study
from microsvm.engine.trust.confounding import Confounding
from microsvm.engine.trust.quality import Quality, as_numbers, associations
from microsvm.report.figures import quality_plots
from microsvm.report.findings import Block, Findings, Grid, Panel, Table, percent
from microsvm.report.results.batches import class_by_batch
from microsvm.wording import count, some

MEANINGS = {
    "failed": "like no other array, mostly missing, or with very few reads",
    "outlier": "expressing genes that no other does, as another tissue would",
    "near-copy": "far closer to another sample than patients are",
    "wrong-label": "confidently given another class when held out",
}
MOST_COLUMNS = 12


def quality_findings(
    study: Study, scale: Scale, quality: Quality, found: Confounding | None, asked: list[str], files: list[str] | None
) -> Findings:
    names, size = study.samples.names, "depth" if scale.kind == "counts" else "brightness"
    table: Table = {"sample": names} | ({"class": study.label_names} if study.classes else {})
    table |= dict(
        zip(
            (size, "zeros", "gaps"),
            by_samples(partial(_measures, is_counts=size == "depth"), study.values),
            strict=True,
        )
    )
    table |= {"likeness": quality.likeness} | {
        f"pc{number}": scores for number, scores in enumerate(quality.components.T, 1)
    }
    table["nearest"] = [names[place] for place in quality.nearest]
    table["nearest_correlation"] = quality.correlations[np.arange(len(names)), quality.nearest]
    table["flag"] = [
        ",".join(flag for flag, marks in quality.flags.items() if marks[place]) for place in range(len(names))
    ]

    if files:
        table["file"] = files

    columns: dict[str, Any] = {"class": study.label_names} if study.classes else {}
    for heading, cells in study.samples.annotations.items():
        if cells != study.label_names or heading in asked:
            numbers = None if found and heading == found.column else as_numbers(cells)
            columns[heading + " (sheet)" * (heading in columns)] = cells if numbers is None else numbers
    columns.setdefault(size, table[size])
    links = associations(quality.components, columns)
    links = dict(sorted(links.items(), key=lambda item: -item[1][0] @ quality.shares))
    # Each column is tried against each component.
    strong = [
        heading
        for heading, (shares, p_values) in links.items()
        if p_values.min() * p_values.size * len(links) < 0.05 and shares.max() >= 0.1
    ]
    flagged = {flag: study.samples.named(marks) for flag, marks in quality.flags.items()}
    summary = {"samples": len(names), "genes": len(study.genes), "classes": study.classes, "flagged": flagged}
    summary["variance_explained"] = quality.shares
    summary["associations"] = {
        heading: {"explained": shares, "p_value": p_values} for heading, (shares, p_values) in links.items()
    }

    blocks: list[Block] = [f"{np.count_nonzero(quality.is_flagged):,} of {count(len(names), 'sample')} flagged."]
    blocks += [f"{flag} ({MEANINGS[flag]}): {some(samples, 10)}" for flag, samples in flagged.items() if samples]
    headings = [f"PC{number} ({share:.0%})" for number, share in enumerate(quality.shares, 1)]
    if strong:
        rows = [[heading, *(f"{share:.0%}" for share in links[heading][0])] for heading in strong[:6]]
        blocks.append(Grid(rows, ["Column", *headings], "How much of each principal component a column explains"))
    shown = [*["class"] * bool(study.classes), *asked, *([found.column] if found else []), *strong[: 2 * (not asked)]]
    panels = [
        Panel(
            f"Components by {heading}" if heading else "Components",
            "The two leading principal components of the ranks. Flagged samples are ringed and named.",
            partial(quality_plots.components, quality, names, heading, columns.get(heading, ["sample"] * len(names))),
        )
        for heading in dict.fromkeys(shown or [""])
    ]
    tracks = {heading: columns[heading] for heading in dict.fromkeys(shown) if isinstance(columns[heading], list)}
    panels.append(
        Panel(
            "Sample correlation",
            "Of the ranks, in the order of an average-linkage clustering.",
            partial(quality_plots.correlations, quality, names, tracks),
        )
    )
    panels.append(
        Panel(
            "Arrays",
            f"Each sample's {size}, against its correlation with its nearest others.",
            partial(quality_plots.arrays, quality, names, size, table[size]),
        )
    )
    if links:
        top = {heading: shares for heading, (shares, _) in list(links.items())[:MOST_COLUMNS]}
        panels.append(
            Panel(
                "Columns and components",
                "The share of each component that a column explains.",
                partial(quality_plots.links, top, headings),
            )
        )
    if found and found.verdict == "none":  # any other verdict brings this figure with it
        panels.append(class_by_batch(found, study.classes))
    methods = [
        f"Quality was assessed for {count(len(names), 'sample')} on the normal scores of their ranks.",
        f"{percent(float(quality.is_flagged.mean()))} were flagged.",
    ]
    return Findings("Quality control", blocks, table, summary, panels, methods)


def _measures(values: Floats, is_counts: bool) -> Floats:
    """The total or the median, and the shares of zeros and of gaps."""
    ordered = np.sort(values[:: len(values) // 20_000 + 1].T, axis=1)  # NaN sorts last
    middle = ordered[np.arange(len(ordered)), np.count_nonzero(~np.isnan(ordered), axis=1) // 2]
    return np.array(
        [np.nansum(values, axis=0) if is_counts else middle, (values == 0).mean(axis=0), np.isnan(values).mean(axis=0)]
    )
