"""Tasks and their answers on the way between processes. Large arrays travel beside the pickle, and are not copied."""

import mmap
import pickle
import traceback
from collections.abc import Callable
from typing import IO, Any

ALIGNMENT = 16  # of the arrays in a file, and the size of the length before each
SMALL_BUFFER = 4096


def pack(value: Any) -> tuple[bytes, list[memoryview]]:
    """The arguments for `pickle.loads`."""
    buffers = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes > SMALL_BUFFER:
            buffers.append(buffer.raw())
        return not is_large

    return pickle.dumps(value, 5, buffer_callback=stays_inside), buffers


def write_parcel(value: Any, file: IO[bytes]) -> None:
    pickled, buffers = pack(value)
    for part in (memoryview(pickled), *buffers):
        file.write(len(part).to_bytes(ALIGNMENT))
        file.write(part)
        file.write(bytes(-len(part) % ALIGNMENT))
    file.flush()


def read_parcel(descriptor: int) -> Any:
    """As after a fork, processes share the arrays' memory, and what one writes there is its own."""
    rest, parts = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY)), []
    while rest:
        length, rest = int.from_bytes(rest[:ALIGNMENT]), rest[ALIGNMENT:]
        parts.append(rest[:length])
        rest = rest[length + -length % ALIGNMENT :]
    return pickle.loads(parts[0], buffers=parts[1:])


def answer_to(task: Callable[[int], Any], number: int) -> bytes:
    """The result or the error, so that errors too can be reported in the order of their pieces."""
    try:
        return pickle.dumps((task(number), None), 5)
    except Exception as error:
        error.add_note(traceback.format_exc())
        return pickle.dumps((None, error), 5)


def result_in(answer: bytes) -> Any:
    result, error = pickle.loads(answer)
    if error:
        raise error
    return result
