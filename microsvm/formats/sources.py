"""Opening an input: a path, a pipe or standard input, compressed or not."""

import hashlib
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from xopen import xopen

from microsvm.errors import DataError, blame
from microsvm.formats.frames import FRAME, is_path
from microsvm.formats.limits import check_expansion
from microsvm.runtime.memory import require_memory
from microsvm.wording import printable

ZIP_MAGIC = b"PK\x03\x04"


class _Meter(io.RawIOBase):
    """Counts the bytes that pass, and gives whole reads even from a slow pipe."""

    def __init__(self, stream: IO[bytes], packed: _Meter | None = None) -> None:
        self.stream = stream
        self.packed = packed
        self.size = 0
        self.digest = hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self.stream.read(len(buffer))
        except Exception as error:  # each compression library has errors of its own
            if self.packed is None or isinstance(error, MemoryError):
                raise
            raise DataError(f"it is damaged or cut short ({error}). Copy or download it again.") from error
        buffer[: len(data)] = data
        self.size += len(data)
        if self.packed is None:
            self.digest.update(data)
        else:
            check_expansion(self.packed.size, self.size)
        return len(data)


class Source:
    """An input's bytes, unpacked."""

    def __init__(self, name: str, stream: io.BufferedReader, meter: _Meter) -> None:
        self.name = name
        self.stream = stream
        self.text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")
        self.head = stream.peek(4096)
        self._meter = meter

    def read_all(self) -> bytes:
        parts = []
        while part := self.stream.read(1 << 22):
            parts.append(part)
            require_memory(len(parts) << 22, "reading it")
        return b"".join(parts)

    def checksum(self) -> str:
        """SHA-256 of the file as it was given. Reading to the end also tests a compressed file's own checksum."""
        while self.stream.read(1 << 20):
            pass
        return self._meter.digest.hexdigest()


def display_name(path: Any) -> str:
    return FRAME if not is_path(path) else "standard input" if path == "-" else printable(os.fspath(path))


@contextmanager
def open_source(path: str) -> Iterator[Source]:
    """Data errors raised while it is open come out with the file's name in front."""
    with blame(display_name(path)), ExitStack() as stack:
        try:
            raw = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise DataError(f"cannot be read ({error.strerror}). Check the path.") from error
        meter = _Meter(raw)
        unpacked = stack.enter_context(xopen(io.BufferedReader(meter), "rb", threads=0))
        source = Source(display_name(path), io.BufferedReader(_Meter(unpacked, meter), 1 << 20), meter)
        if not source.head:
            raise DataError("it is empty. Check the step that should have written it.")
        yield source
