"""NanoString's files: an RCC has the counts of one sample in one of several tagged sections, and nSolver's a table."""

import re
from dataclasses import replace
from itertools import dropwhile, takewhile

from microsvm.engine.study import Study
from microsvm.formats.matrices.delimited import read_delimited
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.matrices.pipelines import without_rows
from microsvm.formats.text.lines import Lines, filled, split

RCC_START = re.compile(r"<Header>\W*")
_CONTROL = re.compile(r"(LIG_)?(POS|NEG)_[A-H](\(.*\))?")
_PROBES_START = re.compile(r"Code ?Class([,\t])")
MOST_ATTRIBUTES = 40


def without_controls(study: Study) -> Study:
    return without_rows(study, _CONTROL, "are NanoString's controls and not genes")


def without_lane_attributes(lines: Lines) -> Lines:
    """nSolver names the lanes in its first line, and heads the probes' columns below the lanes' attributes."""
    head = lines.peek(MOST_ATTRIBUTES)
    for place, line in enumerate(head[1:], 1):
        if match := _PROBES_START.match(line.text):
            headings, lanes = filled(split(line.text, match[1])), head[0].text.split(match[1])
            if len(headings) < len(lanes) and not any(lanes[1 : len(headings)]):
                lines.skip(place)
                header = match[1].join(headings + lanes[len(headings) :])
                return lines.changed(lambda text: header if text == line.text else text)  # noqa: B023
    return lines


def read_rcc(lines: Lines, expected: Expected) -> Study:
    section = dropwhile(lambda text: not text.startswith("CodeClass"), (line.text for line in lines))
    rows = takewhile(lambda text: not text.startswith("<"), section)
    table = Lines(row for row in rows if not row.startswith(("Positive", "Negative")))
    study = read_delimited(table, replace(expected, id_column="Name", genes_in="rows"))
    origin = replace(study.origins[0], layout={"format": "NanoString RCC", "genes_in": "rows"})
    return replace(study, samples=replace(study.samples, names=[""]), origins=(origin,))
