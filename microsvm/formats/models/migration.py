"""Bringing the content of an older model file up to today's format. Arrays are read already, and types are dicts."""

import base64
import re
from typing import Any

import numpy as np

from microsvm.engine.trust.fingerprints import Fingerprint

# Format 1 named its types after their classes.
_TAGS = {
    "SavedModel": "model",
    "Model": "predictor",
    "GeneNames": "genes",
    "Brightness": "size-range",
    "Calibration": "lead-calibration",
}
_RECIPE_FIELDS = (
    "normalize",
    "select",
    "genes",
    "gene_permutations",
    "classifier",
    "multiclass",
    "class_weight",
    "seed",
)


def migrate(content: dict[str, Any], version: int) -> dict[str, Any]:
    return _from_format_1(content) if version == 1 else content


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    content = _retagged(content)
    predictor = content["predictor"] = content.pop("model")
    predictor |= {"sizes": predictor.pop("brightness"), "digests": predictor.pop("fingerprints")}
    predictor |= {"importance": None, "level": None}
    for name in ("recipe", "chosen"):
        settings = predictor[name]
        predictor[name] = {field: settings.pop(field) for field in ("type", *_RECIPE_FIELDS)} | {"settings": settings}
    return content | {"fingerprint": None, "list_fingerprints": tuple(map(_fingerprint, content["list_fingerprints"]))}


def _retagged(value: Any) -> Any:
    if isinstance(value, tuple) and value and isinstance(value[0], dict):
        return tuple(map(_retagged, value))
    if not isinstance(value, dict):
        return value
    tag = _TAGS.get(value["type"]) or re.sub(r"(?<=.)(?=[A-Z])", "-", value["type"]).lower()
    return {name: _retagged(part) for name, part in value.items()} | {"type": tag}


def _fingerprint(mark: str) -> str:
    """Format 1 has 24 characters for each sample, of which the first 8 are its exact digest."""
    tokens = mark.split(":")[2]
    exact = [int.from_bytes(base64.b32decode(tokens[start : start + 8])) for start in range(0, len(tokens), 24)]
    nothing = np.arange(0)
    return Fingerprint(nothing.reshape(2, 0), nothing.reshape(0, 0), np.zeros(0), nothing, np.array(exact)).encode()
