"""Outputs are checked before the work starts, and appear whole or not at all."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from xopen import xopen

from microsvm.errors import PlacedError, ReaderLeft, UsageError

Writer = Callable[[IO[bytes]], object]
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


def check_outputs(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    sources = list(inputs)
    if sources.count("-") > 1:
        raise UsageError("only one input can be '-', standard input. For another, use <(command).")
    outputs = list(outputs)
    for paths, stream, name in ((sources, sys.stdin, "input"), (outputs, sys.stdout, "output")):
        if "-" in paths and stream is None:
            raise PlacedError(f"standard {name} is closed. Give a file instead.")
    read = {_identity(path, 0): path for path in sources}
    written = set()
    for path in outputs:
        identity = _identity(path, 1)
        if identity in read and isinstance(identity, tuple):
            raise UsageError(f"{path} would overwrite the input {read[identity]}. Choose another name for the output.")
        if identity in written and identity != _identity(os.devnull, 1):
            raise UsageError(
                f"two outputs would go to {'standard output' if path == '-' else path}. Give each its own file."
            )
        written.add(identity)
        if os.path.isdir(path) or not os.path.basename(path):
            raise UsageError(f"'{path}' is a folder, not a file. Add a file name.")
        with _naming(path):
            if path != "-" and os.path.exists(path) and not os.access(path, os.W_OK):
                raise PermissionError(0, "it is read-only")
            if not _is_stream(path):
                probe = _draft_of(path)
                probe.touch(exist_ok=False)
                probe.unlink()


@contextmanager
def output_folder(path: str) -> Iterator[None]:
    """A folder that is made here goes again if nothing is written to it."""
    if path in ("", "-") or (os.path.exists(path) and not os.path.isdir(path)):
        raise UsageError(f"'{path}' is not a folder. Name a folder for the figures.")
    is_new = not os.path.exists(path)
    with _naming(path):
        os.makedirs(path, exist_ok=True)
    try:
        check_outputs([os.path.join(path, "captions.tsv")], [])
        yield
    finally:
        if is_new and not os.listdir(path):
            os.rmdir(path)


def write_outputs(outputs: list[tuple[str, Writer]]) -> None:
    """Files are written under other names, and renamed only when all are complete."""
    drafts: list[tuple[Path, str]] = []
    reader_left = False
    try:
        for path, write in sorted(outputs, key=lambda output: _is_stream(output[0])):
            with _naming(path):
                if not _is_stream(path):
                    drafts.append((_draft_of(path), os.path.realpath(path)))
                    _write_file(drafts[-1][0], path, write)
                    continue
                try:
                    with open(sys.stdout.fileno() if path == "-" else path, "ab", closefd=path != "-") as stream:
                        write(stream)
                except BrokenPipeError:  # `| head` must not cost the other outputs
                    reader_left = True
        for draft, target in drafts:
            with _naming(target):
                if os.path.exists(target):
                    shutil.copymode(target, draft)
                draft.replace(target)
    finally:
        for draft, _ in drafts:
            draft.unlink(missing_ok=True)
    if reader_left:
        raise ReaderLeft


def _write_file(draft: Path, path: str, write: Writer) -> None:
    with open(draft, "xb") as file:
        ending = Path(path).suffix.lower()
        if ending in _COMPRESSED:
            # A second handle, since xopen may close the one that it is given; it also keeps the name out of gzip.
            with (
                open(file.fileno(), "wb", closefd=False) as raw,
                xopen(raw, "wb", threads=0, format=ending[1:]) as packed,
            ):
                write(packed)
        else:
            write(file)
        file.flush()
        os.fsync(file.fileno())


def _draft_of(path: str) -> Path:
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.part")


def _is_stream(path: str) -> bool:
    if path == "-" or re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+", path):
        return True
    return os.path.exists(path) and not os.path.isfile(path)


def _identity(path: str, standard: int) -> object:
    """Equal for two names of one file. A pair for an ordinary file that exists, and text for anything else."""
    try:
        status = os.fstat(standard) if path == "-" else os.stat(path)
    except OSError:
        return os.path.realpath(path)
    place = status.st_dev, status.st_ino
    return place if stat.S_ISREG(status.st_mode) else str(place)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = "standard output" if path == "-" else path
        raise PlacedError(
            f"{name}: cannot be written ({error.strerror or error}). Check that its folder exists, is yours to "
            "write in and has room."
        ) from error
