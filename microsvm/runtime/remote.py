"""What runs on a dask worker."""

import hashlib
import pickle
import threading
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from microsvm.runtime.parcels import answer_to, pack
from microsvm.runtime.threads import one_blas_thread
from microsvm.version import __version__


def _source_digest() -> str:
    """Two checkouts can differ and have one version."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for file in sorted(package.rglob("*.py")):
        if all(part.isidentifier() for part in file.relative_to(package).with_suffix("").parts):  # no editor's backup
            digest.update(file.read_bytes())
    return digest.hexdigest()[:10]


# Whatever decides the numbers. It is read once, since a running worker keeps the code that it has loaded.
SOFTWARE = {
    "microsvm": __version__,
    "microsvm's source": _source_digest(),
    **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
}


def sealed(task: Any) -> Any:
    """Made of the standard library's types alone, so that any worker can hold it and pass it on."""
    pickled, buffers = pack(task)
    return partial(pickle.loads, pickled, buffers=[_Buffer(buffer) for buffer in buffers])


class _Buffer:
    """Arrives as a `PickleBuffer`. That alone would arrive as a `memoryview`, which cannot be sent again."""

    def __init__(self, view: memoryview) -> None:
        self._view = view

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.PickleBuffer, (pickle.PickleBuffer(self._view),)


class _Opened(threading.local):
    """Tasks keep caches, so threads share only their arrays. A task lasts until dask drops its parcel."""

    def __init__(self) -> None:
        self.tasks: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


_opened, _opening = _Opened(), threading.Lock()
_aligned: WeakSet[Any] = WeakSet()


def run(software: dict[str, str], parcel: Any, number: int) -> bytes:
    """Each piece checks the software, so a worker that joins late is checked too."""
    if software != SOFTWARE:
        raise ImportError(f"this worker has {SOFTWARE}")
    if parcel not in _opened.tasks:
        # Threads that import different parts of SciPy at once can deadlock. This loads all the parts that pieces use.
        with _opening:
            import sklearn.svm  # noqa: F401

            _align(parcel)
            _opened.tasks[parcel] = parcel()
    with one_blas_thread():
        return answer_to(_opened.tasks[parcel], number)


def _align(parcel: Any) -> None:
    """Arrays arrive at any offset in dask's message, and NumPy rounds otherwise in one that is not aligned.

    The copies take their place in the parcel, so that the message is freed.
    """
    if parcel not in _aligned:
        buffers = parcel.keywords["buffers"]
        for place, buffer in enumerate(buffers):
            buffers[place] = pickle.PickleBuffer(bytearray(buffer))
        _aligned.add(parcel)
