"""The classifiers and gene selectors on offer, and the types that a model file may hold.

Entries are names, not imports, so that `--help` loads no numerical library.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

# (Training, Recipe) -> Classifier
CLASSIFIERS = {
    "svm": "microsvm.engine.classifiers.svm:fit",
    "svmtree": "microsvm.engine.classifiers.svmtree:fit",
    "wv": "microsvm.engine.classifiers.voting:fit",
    "knn": "microsvm.engine.classifiers.neighbours:fit",
    "tree": "microsvm.engine.classifiers.decision_tree:fit",
}

# (two-class Training, Recipe, fewest genes wanted, most genes wanted) -> Ranking
SELECTORS = {
    "s2n": "microsvm.engine.selectors.univariate:rank",
    "t": "microsvm.engine.selectors.univariate:rank",
    "rfe": "microsvm.engine.selectors.rfe:rank",
    "radius-margin": "microsvm.engine.selectors.radius_margin:rank",
}

STORED_TYPES: dict[str, type] = {}

T = TypeVar("T")


def stored(cls: type[T]) -> type[T]:
    """Let a dataclass be part of a model file. Its name and its fields are then part of the format."""
    STORED_TYPES[cls.__name__] = cls
    return cls


def load(entry: str) -> Callable[..., Any]:
    module, function = entry.split(":")
    return getattr(import_module(module), function)
