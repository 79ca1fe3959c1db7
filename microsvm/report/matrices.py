"""The findings of `normalize`."""

from functools import partial

from microsvm.engine.arrays import Floats, count_gaps
from microsvm.engine.recipe import Recipe
from microsvm.errors import count
from microsvm.report import study_plots
from microsvm.report.findings import Findings, Panel
from microsvm.report.methods import normalisation_sentence


def normalisation_findings(
    before: Floats, after: Floats, samples: list[str], recipe: Recipe, checksums: list[tuple[str, str]]
) -> Findings:
    missing = count_gaps(after)
    summary = {
        "samples": len(samples),
        "genes_read": len(before),
        "genes": len(after),
        "missing_cells": missing,
        "normalize": recipe.steps,
    }
    line = f"Wrote {count(len(after), 'gene')} x {count(len(samples), 'sample')}."
    line += f" Left as NA: {count(missing, 'missing cell')}." * bool(missing)
    panel = Panel(
        "Sample distributions",
        "Percentiles of each sample's values.",
        partial(study_plots.distributions, before, after, samples),
    )
    return Findings("Normalisation", [line], {}, summary, [panel], [normalisation_sentence(recipe)], checksums)
