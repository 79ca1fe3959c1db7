"""Bringing the content of an older model file up to today's format. Arrays are read already, and types are dicts."""

import base64
from typing import Any

import numpy as np

from microsvm.engine.fingerprints import Fingerprint


def migrate(content: dict[str, Any], version: int) -> dict[str, Any]:
    return _from_format_1(content) if version == 1 else content


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    model = content["model"]
    model["calibration"]["type"] = "LeadCalibration"
    model |= {"importance": None, "level": None}
    content["fingerprint"] = None
    content["list_fingerprints"] = tuple(map(_list_fingerprint, content["list_fingerprints"]))
    return content


def _list_fingerprint(mark: str) -> str:
    """Format 1 has 24 characters for each sample, of which the first 8 are its exact digest."""
    tokens = mark.split(":")[2]
    exact = [int.from_bytes(base64.b32decode(tokens[start : start + 8])) for start in range(0, len(tokens), 24)]
    nothing = np.arange(0)
    return Fingerprint(nothing.reshape(2, 0), nothing.reshape(0, 0), np.zeros(0), nothing, np.array(exact)).encode()
