"""The findings of `normalize`."""

from functools import partial

from microsvm.engine.arrays import count_gaps
from microsvm.engine.recipe import Recipe
from microsvm.engine.study import Study
from microsvm.report.figures import study_plots
from microsvm.report.findings import Findings, Panel
from microsvm.report.methods import normalisation_sentence
from microsvm.wording import count


def normalisation_findings(given: Study, normalised: Study, recipe: Recipe) -> Findings:
    before, after, samples = given.values, normalised.values, given.samples.names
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
    return Findings("Normalisation", [line], {}, summary, [panel], [normalisation_sentence(recipe)])
