"""The model file: a zip of one JSON document and plain arrays. Nothing in it is ever run."""

import io
import zipfile
from dataclasses import fields, is_dataclass
from typing import IO, Any

import numpy as np
import orjson

from microsvm.engine.matching import Matching
from microsvm.engine.model import LockedModel
from microsvm.engine.option import declared
from microsvm.engine.recipe import RecipeFields
from microsvm.engine.registry import ALL_METHODS, SETTINGS
from microsvm.engine.stored import STORED_TYPES, TAGS
from microsvm.engine.study import Origin
from microsvm.engine.trust.fingerprints import Fingerprint
from microsvm.errors import DataError
from microsvm.formats.models.migration import migrate
from microsvm.formats.sources import ZIP_MAGIC, Source, open_source
from microsvm.runtime.memory import require_memory
from microsvm.wording import printable

FORMAT = "microsvm-model"
FORMAT_VERSION = 2
DOCUMENT = "model.json"
_DTYPES = {"f": "<f8", "i": "<i8"}


class _Newer(DataError):
    pass


def write_model(saved: LockedModel, stream: IO[bytes]) -> None:
    arrays: dict[bytes, str] = {}  # equal ones are kept once
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, "content": _encode(saved, arrays)}
    # Made in memory and not compressed, so that the bytes are the same in a file, a pipe and any zlib.
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for data, name in [(orjson.dumps(document), DOCUMENT), *arrays.items()]:
            member = zipfile.ZipInfo(name)  # dated 1980
            member.create_system, member.external_attr = 3, 0o644 << 16
            archive.writestr(member, data)
    stream.write(buffer.getbuffer())


def is_model(source: Source) -> bool:
    return source.head.startswith(ZIP_MAGIC) and DOCUMENT.encode() in source.head[:100]


def read_model(path: str) -> tuple[LockedModel, Origin]:
    with open_source(path) as source:
        return model_from(source), Origin(source.name, source.checksum())


def model_from(source: Source) -> LockedModel:
    if not is_model(source):
        raise DataError(
            "it is not a microsvm model, or its start is damaged. Make one with `microsvm train`, and give it "
            "before the expression file."
        )
    data = source.read_all()
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_memory(3 * sum(member.file_size for member in archive.infolist()), "reading it")
            document = orjson.loads(archive.read(DOCUMENT))
            version = document["format_version"] if document["format"] == FORMAT else 0
            if version > FORMAT_VERSION:
                raise _Newer(
                    f"it comes from a newer release of microsvm (model format {version}; this release reads up "
                    f"to {FORMAT_VERSION}). Upgrade microsvm."
                )
            if version < 1:
                raise ValueError("unknown format")

            saved: LockedModel = _build(migrate(_decode(document["content"], archive), version))
    except _Newer, MemoryError:
        raise
    except Exception as error:  # whatever broke, the cause and the remedy are the same
        raise _damaged(error) from error
    try:
        _try_out(saved)
    except Exception as error:
        raise _damaged(error) from error
    return saved


def _damaged(error: Exception) -> DataError:
    return DataError(
        f"the model is damaged ({type(error).__name__}: {str(error)[:80]}). Copy it again, or train a new one."
    )


def _try_out(saved: LockedModel) -> None:
    """Show that the parts fit together, by calling some made-up samples."""
    genes, model = saved.genes, saved.predictor
    texts = (
        saved.microsvm_version,
        *saved.input_checksums,
        *saved.classes,
        *saved.list_fingerprints,
        *genes.ids,
        *genes.descriptions,
        *genes.anchors,
        *genes.symbols,
        *saved.transfer_genes.ids * (saved.transfer_genes is not genes),
    )
    if printable(joined := "".join(texts)) != joined:  # no reader lets control characters in
        raise ValueError("a name has control characters")
    for recipe in (model.recipe, model.chosen):
        for name, option in (SETTINGS | declared(RecipeFields)).items():
            if (value := recipe.as_dict()[name]) is not None and option.convert(name, value) != value:
                raise ValueError(f"its recipe's {name} is not valid")
    for text in filter(None, (saved.fingerprint, *saved.list_fingerprints)):
        Fingerprint.decode(text)
    sample = np.linspace([1, 1, 1], [2, 3, 4], len(genes.ids)) * max(model.sizes.high, 1e-6)
    calls = model.predict(sample)
    if model.portable:  # on a few genes, which is quick
        rows, some = np.full(len(saved.transfer_genes), -1), model.portable.used[: min(20, len(genes))]
        rows[some] = np.arange(len(some))
        if not np.isfinite(model.meet(Matching.of_rows(rows, len(genes)), sample, "sample").confidence).all():
            raise ValueError("its transfer rule is not finite")
    fits = (
        len(genes.ids) == len(genes.descriptions) == len(genes.anchors) == len(genes.symbols or genes.ids)
        and len(genes.take(saved.used).ids) == len(model.selected) == len(model.fill)
        and calls.scores.by_class.shape == (3, len(saved.classes)) == (3, len(model.class_sizes))
        and saved.classes[saved.positive] is not None
        and np.isfinite(calls.scores.by_class).all()
        and np.isfinite(calls.confidence).all()
    )
    if not fits:
        raise ValueError("its parts do not fit together")


def _encode(value: Any, arrays: dict[bytes, str]) -> Any:
    if isinstance(value, np.ndarray):
        dtype = _DTYPES[value.dtype.kind]
        name = arrays.setdefault(value.astype(dtype, copy=False).tobytes(), f"arrays/{len(arrays)}")
        return {"array": name, "dtype": dtype, "shape": value.shape}
    if is_dataclass(value):
        parts = {field.name: _encode(getattr(value, field.name), arrays) for field in fields(value)}
        return {"type": TAGS[type(value)], **parts}
    if isinstance(value, dict):
        return dict(sorted(value.items()))
    if isinstance(value, tuple):
        return value if value and isinstance(value[0], str) else [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return tuple(value if value and isinstance(value[0], str) else [_decode(item, archive) for item in value])
    if not isinstance(value, dict):
        return value
    if "array" in value:
        dtype = _DTYPES[value["dtype"][1]]
        return np.frombuffer(archive.read(value["array"]), dtype).reshape(value["shape"])
    return {name: _decode(part, archive) for name, part in value.items()}


def _build(value: Any) -> Any:
    if isinstance(value, tuple) and value and not isinstance(value[0], str):
        return tuple(map(_build, value))
    if not isinstance(value, dict) or "type" not in value:
        return value
    for method in ALL_METHODS:  # a method's types are known once its module is loaded
        if value["type"] not in STORED_TYPES:
            method.load()
    return STORED_TYPES[value["type"]](**{name: _build(part) for name, part in value.items() if name != "type"})
