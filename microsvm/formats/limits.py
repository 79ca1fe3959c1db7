"""How large an input may be."""

from microsvm.errors import DataError

MOST_GENES = 2_000_000
MOST_SAMPLES = 50_000
MOST_CELLS = 4_000_000_000
MOST_CLASSES = 500
LONGEST_LINE = 64_000_000
MOST_BLANK_LINES = 1_100_000  # a spreadsheet may pad a table to its last row
LONGEST_NAME = 1000
LARGEST_VALUE = 1e30
# Real tables shrink by a factor of 2 to 50. The limit applies once UNPACKED_FREELY bytes have come out.
MOST_EXPANSION = 200
UNPACKED_FREELY = 32_000_000


def check_shape(genes: int, samples: int, *, either_way: bool = False) -> None:
    if either_way:
        genes, samples = max(genes, samples), min(genes, samples)
    if genes > MOST_GENES or samples > MOST_SAMPLES or genes * samples > MOST_CELLS:
        raise DataError(
            f"{genes:,} genes x {samples:,} samples is past the limit of {MOST_GENES:,} genes, {MOST_SAMPLES:,} "
            f"samples and {MOST_CELLS:,} cells. Check the dimensions, or cut the file down."
        )


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > UNPACKED_FREELY and unpacked > MOST_EXPANSION * packed:
        raise DataError(
            f"it unpacks to over {MOST_EXPANSION} times its size, which is past the limit: no real table does. "
            "If you trust it, unpack it first."
        )
