"""Files of one sample each, as one matrix.

A pipeline writes them all alike. The first is read in full; one with the same header and the same ids then needs only
its column of numbers.
"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from microsvm.engine.arrays import Floats, Ints
from microsvm.engine.study import Origin, Samples, Study
from microsvm.errors import PlacedError, UsageError, blame
from microsvm.formats.frames import FRAME
from microsvm.formats.gene_matching import find_genes
from microsvm.formats.limits import LARGEST_VALUE, check_shape
from microsvm.formats.matrices.expression import read_expression
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.name_matching import file_stem
from microsvm.formats.names import FILE_COLUMN, repeated, tidy
from microsvm.formats.sources import display_name, open_source
from microsvm.formats.text.lines import split
from microsvm.formats.text.numbers import column_values
from microsvm.remarks import log
from microsvm.runtime.memory import require_memory
from microsvm.runtime.threads import in_threads
from microsvm.wording import count, some


def read_sample_files(paths: Sequence[str], first: Study, expected: Expected) -> Study:
    """`first` is the first of them, read already."""
    check_shape(len(first.genes), len(paths))
    require_memory(8 * len(first.genes) * len(paths), f"reading {len(paths):,} files")
    template, by_sample = _Template.of(paths[0], first), np.empty((len(paths), len(first.genes)))

    def read_quickly(place: int) -> tuple[str, Origin] | None:
        return template.read(paths[place], by_sample[place]) if template else None

    quick = [(first.samples.names[0], first.origins[0]), *in_threads(read_quickly, range(1, len(paths)))]
    by_sample[0], names, origins = first.values[:, 0], [], []
    for place, found in enumerate(quick):
        if found is None:
            other = read_expression(paths[place], expected)
            found, by_sample[place] = (other.samples.names[0], other.origins[0]), _aligned(other, first)
        names.append(found[0])
        origins.append(found[1])
    files = file_labels([origin.name for origin in origins])
    samples = Samples.of(names if len(set(names)) == len(names) else files, {FILE_COLUMN: files})
    log.info("Merged %s of one sample each.", count(len(paths), "file"))
    return Study(by_sample.T, first.genes, samples, tuple(origins))


def file_labels(paths: Sequence[str]) -> list[str]:
    """Each file's name without its endings, and with its folder where names clash."""
    stems = list(map(file_stem, paths))
    times = Counter(stems)
    for depth in range(1, 10):
        labels = [
            stem if times[stem] == 1 else "/".join([*Path(path).parts[-1 - depth : -1], stem])
            for path, stem in zip(paths, stems, strict=True)
        ]
        if len(set(labels)) == len(labels):
            return labels
    if twice := repeated(path for path in paths if path != FRAME):
        raise UsageError(f"{twice[0]} is given twice.")
    return [f"{number}" if path == FRAME else path for number, path in enumerate(paths, 1)]


def _aligned(other: Study, first: Study) -> Floats:
    if len(other.samples) > 1:
        raise PlacedError(f"{other.name}: it has several samples, and {first.name} has one. Give files of one kind.")
    with blame(other.name):
        rows = find_genes(first.genes, other.genes)
    lacking = [first.genes.ids[row] for row in np.flatnonzero(rows < 0)]
    if max(len(lacking), len(other.genes) - len(rows) + len(lacking)) > len(rows) / 10:
        raise PlacedError(
            f"{other.name}: it has {count(len(other.genes), 'gene')} ({some(other.genes.ids, 2)}), and shares only "
            f"{len(rows) - len(lacking):,} with the {len(rows):,} of {first.name} ({some(first.genes.ids, 2)}). Check "
            "that both are whole, and were counted against one annotation."
        )
    if lacking:
        log.warning(
            "%s lacks %s of the first file, which count as missing: %s",
            other.name,
            count(len(lacking), "gene"),
            some(lacking, 3),
        )
    if extra := len(other.genes) - len(rows) + len(lacking):
        log.warning("Left out %s of %s that the first file lacks.", count(extra, "gene"), other.name)
    return np.where(rows < 0, np.nan, other.values[rows, 0])


@dataclass(frozen=True)
class _Template:
    origin: Origin
    heading: str  # the first file's name for its sample, if its header has one
    header: list[str]
    ids: Any  # as Arrow reads them
    rows: Ints  # those that are genes

    @classmethod
    def of(cls, path: str, first: Study) -> _Template | None:
        origin = first.origins[0]
        if "first_row" not in origin.layout or not os.path.isfile(path) or not (parsed := _parse(path, origin.layout)):
            return None
        header, ids, values, _ = parsed
        genes = set(first.genes.ids)
        rows = np.flatnonzero([gene in genes for gene in ids.to_pylist()])
        if not np.array_equal(values[rows], first.values[:, 0], equal_nan=True):
            return None
        name = first.samples.names[0]
        return cls(origin, name * (name in header), header, ids, rows)

    def read(self, path: str, out: Floats) -> tuple[str, Origin] | None:
        """The sample's name; `None` if the file is not like the first."""
        if not os.path.isfile(path) or not (parsed := _parse(path, self.origin.layout)):
            return None
        header, ids, values, checksum = parsed
        changed = [new for new, old in zip(header, self.header, strict=False) if new != old and old != self.heading]
        if (
            changed
            or len(header) != len(self.header)
            or not ids.equals(self.ids)
            or np.abs(values).max(initial=0, where=values == values) > LARGEST_VALUE
        ):
            return None
        values.take(self.rows, out=out)
        name = header[self.header.index(self.heading)] if self.heading else file_stem(display_name(path))
        return name, replace(self.origin, name=display_name(path), checksum=checksum)


def _parse(path: str, layout: Mapping[str, Any]) -> tuple[list[str], Any, Floats, str] | None:
    """The header, the ids, the values and the checksum, if the file has this layout."""
    import pyarrow
    from pyarrow import csv

    with open_source(path) as source:
        data, checksum = source.read_all(), source.checksum()
    top = data[: 1 << 16].decode(errors="replace").splitlines()[: layout["first_row"] - 1]
    header = [tidy(cell) for cell in split(top[-1], layout["separator"])] if top and layout["header_line"] else []
    ids, values = f"f{layout['id_place']}", f"f{layout['value_place']}"
    try:
        table = csv.read_csv(
            pyarrow.py_buffer(data),
            csv.ReadOptions(skip_rows=len(top), autogenerate_column_names=True, use_threads=False, block_size=1 << 28),
            csv.ParseOptions(delimiter=layout["separator"]),
            csv.ConvertOptions(
                column_types={ids: pyarrow.string(), values: pyarrow.float64()}, include_columns=[ids, values]
            ),
        )
    except pyarrow.ArrowInvalid, pyarrow.ArrowKeyError:
        return None
    return header, table[ids], column_values(table.select([values])), checksum
