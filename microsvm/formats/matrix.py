"""An expression matrix as a file holds it."""

from dataclasses import dataclass, field, replace

from microsvm.engine.arrays import Floats, Ints


@dataclass(frozen=True)
class Expression:
    """`values` is genes x samples, in the file's order, with NaN for a missing cell."""

    kind: str
    values: Floats
    genes: list[str]
    samples: list[str]
    descriptions: list[str]  # empty where there is none
    sample_annotations: dict[str, list[str]] = field(default_factory=dict)
    source: str = ""
    checksum: str = ""

    def with_genes(self, rows: Ints, values: Floats | None = None) -> "Expression":
        """Only these rows, with new `values` for them if any are given."""
        genes, descriptions = ([names[row] for row in rows.tolist()] for names in (self.genes, self.descriptions))
        values = self.values[rows] if values is None else values
        return replace(self, values=values, genes=genes, descriptions=descriptions)


@dataclass(frozen=True)
class Expected:
    """What the other inputs say about a matrix. It tells which way round a plain table is."""

    genes_in: str | None = None
    genes: frozenset[str] = frozenset()
    samples: frozenset[str] = frozenset()
    sample_count: int | None = None
    annotations: tuple[str, ...] = ()  # names of sample annotations, which must not be taken for genes


def describe_genes(annotations: dict[str, list[str]], count: int) -> list[str]:
    """The gene annotation that serves best as a description."""
    for word in ("desc", "symbol", "title", "name", ""):
        for heading, cells in annotations.items():
            if word in heading.lower():
                return ["" if cell.lower() in ("na", "-666") else cell for cell in cells]
    return [""] * count
