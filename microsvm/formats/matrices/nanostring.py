"""NanoString's RCC file: the counts of one sample, in one of several tagged sections."""

import re
from dataclasses import replace
from itertools import dropwhile, takewhile

from microsvm.engine.study import Study
from microsvm.formats.matrices.delimited import read_delimited
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.text.lines import Lines

RCC_START = re.compile(r"<Header>\W*")


def read_rcc(lines: Lines, expected: Expected) -> Study:
    section = dropwhile(lambda text: not text.startswith("CodeClass"), (line.text for line in lines))
    rows = takewhile(lambda text: not text.startswith("<"), section)
    table = Lines(row for row in rows if not row.startswith(("Positive", "Negative")))
    study = read_delimited(table, replace(expected, id_column="Name", genes_in="rows"))
    origin = replace(study.origins[0], layout={"format": "NanoString RCC", "genes_in": "rows"})
    return replace(study, samples=replace(study.samples, names=[""]), origins=(origin,))
