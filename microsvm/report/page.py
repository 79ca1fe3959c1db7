"""The HTML report: one file that loads nothing from anywhere."""

import base64
import platform
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np

from microsvm.report.figures.canvas import DOTS_PER_INCH, render
from microsvm.report.findings import Drawing, Findings, Grid, Panel
from microsvm.version import __version__

MOST_ROWS = 5000
MOST_GENE_ROWS = 200
MOST_CLASSES = 4  # that have a column each


def report_page(findings: Findings) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("microsvm.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests.update(
        grid=lambda block: isinstance(block, Grid), drawing=lambda block: isinstance(block, Drawing)
    )
    hidden = ["score_", "selected_on"]
    hidden += [
        kind for kind in ("prob_", "mean_") if sum(name.startswith(kind) for name in findings.table) > MOST_CLASSES
    ]
    table = {name: cells for name, cells in findings.table.items() if not name.startswith(tuple(hidden))}
    total = len(next(iter(table.values()), ()))
    # With several contrasts, the top of each is of more use than the whole of the first.
    places = np.flatnonzero(table["rank"] <= MOST_GENE_ROWS) if "rank" in table else np.arange(total)
    libraries = [f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "scipy")]
    return environment.get_template("page.html").render(
        findings=findings,
        figures=map(_figure, findings.panels),
        pages=[(page, map(_figure, page.panels)) for page in findings.pages],
        header=list(table),
        rows=[[_cell(cells[place]) for cells in table.values()] for place in places[:MOST_ROWS]],
        total=total,
        versions=", ".join([f"microsvm {__version__}", *libraries, f"Python {platform.python_version()}"]),
    )


def _figure(panel: Panel) -> dict[str, Any]:
    image = render(panel, "png")
    width = int.from_bytes(image[16:20]) * 96 // DOTS_PER_INCH  # from the PNG's header, in CSS pixels
    return {"panel": panel, "data": base64.b64encode(image).decode(), "width": width}


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return "" if value is None else f"{value + 0:.3g}" if isinstance(value, float) else str(value)
