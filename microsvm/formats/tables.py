"""Writing tables, matrices and JSON."""

import re
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
import orjson

from microsvm.engine.arrays import gene_blocks
from microsvm.engine.study import Study
from microsvm.errors import UsageError
from microsvm.formats.names import defuse


def write_table(table: Mapping[str, Any], stream: IO[bytes], digits: int = 6) -> None:
    """Columns, as lists or arrays, to TSV. `None` and NaN are empty cells."""
    columns = [[_quoted(name, "\t"), *_cells(cells, digits)] for name, cells in table.items()]
    stream.write("".join("\t".join(row) + "\n" for row in zip(*columns, strict=True)).encode())


def _cells(cells: Any, digits: int) -> list[str]:
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "f":
        return ["" if value != value else f"{value:.{digits}g}" for value in (cells + 0.0).tolist()]  # no -0
    return [_cell(cell, digits) for cell in (cells.tolist() if isinstance(cells, np.ndarray) else cells)]


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, str):
        return _quoted(value, "\t")
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return "" if value is None else f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def _quoted(name: str, separator: str) -> str:
    text = defuse(name)
    return '"' + text.replace('"', '""') + '"' if '"' in text or separator in text else text


def matrix_format(path: str) -> str:
    """The format that a file's name asks for."""
    if re.search(r"\.(res|xlsx?|gctx|h5ad)$", path.lower()):
        raise UsageError(f"{path}: microsvm writes only GCT, TSV and CSV. End the name in .gct, .tsv or .csv.")
    ending = re.search(r"\.(gct|csv)(\.(gz|bz2|xz|zst))?$", path.lower())
    return ending[1] if ending else "tsv"


def write_matrix(expression: Study, stream: IO[bytes], kind: str) -> None:
    """With as many digits as it takes to read the same numbers back."""
    separator = "," if kind == "csv" else "\t"
    names = [_quoted(gene, separator) for gene in expression.genes.ids]
    header = ["gene"]
    if kind == "gct":
        stream.write(f"#1.2\n{len(names)}\t{len(expression.samples)}\n".encode())
        header = ["Name", "Description"]
        names = [
            f"{name}\t{_quoted(text or 'na', separator)}"
            for name, text in zip(names, expression.genes.descriptions, strict=True)
        ]
    stream.write(
        (separator.join(header + [_quoted(name, separator) for name in expression.samples.names]) + "\n").encode()
    )
    mark = separator.encode()
    for genes in gene_blocks(expression.values):
        block = np.ascontiguousarray(expression.values[genes])
        # orjson prints the shortest exact form of a float several times as fast as any CSV writer.
        text = orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b",", mark)
        rows = (text.replace(b"null", b"NA") if np.isnan(block).any() else text).split(b"]" + mark + b"[")
        stream.write(
            b"".join(
                [
                    part
                    for name, row in zip(names[genes], rows, strict=True)
                    for part in (name.encode(), mark, row, b"\n")
                ]
            )
        )


def json_bytes(document: Mapping[str, Any]) -> bytes:
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
