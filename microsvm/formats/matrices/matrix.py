"""What the readers of matrices share."""

from collections.abc import Sequence
from dataclasses import dataclass

from microsvm.engine.arrays import Floats
from microsvm.engine.study import Genes, Origin, Samples, Study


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


def matrix_study(
    kind: str,
    values: Floats,
    genes: list[str],
    samples: list[str],
    descriptions: Sequence[str] = (),
    annotations: dict[str, list[str]] | None = None,
) -> Study:
    return Study(values, Genes.of(genes, descriptions), Samples.of(samples, annotations), (Origin("", format=kind),))
