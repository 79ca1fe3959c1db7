"""Importing a library that only one of the optional extras installs."""

from importlib import import_module
from types import ModuleType

from microsvm.errors import DataError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise DataError(
            f"{purpose} needs microsvm[{extra}]. In a clone of microsvm, run: pip install '.[{extra}]'"
        ) from error
