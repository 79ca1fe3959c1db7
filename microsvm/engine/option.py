"""An option, declared once for the command line, for Python and for tuning."""

import math
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any, get_type_hints

from microsvm.errors import UsageError


@dataclass(frozen=True)
class Option:
    """`kind` is int, float, bool, str, tuple (a list of names) or Path. A number may also be one of `words`."""

    help: str
    kind: type = float
    default: Any = None
    _: KW_ONLY
    least: float = -math.inf
    most: float = math.inf
    words: Collection[str] = ()
    # The values that `cv` chooses among. Until it has, the one in the middle is used.
    grid: tuple[float, ...] = ()
    only_with: tuple[str, str] | None = None  # another option, and the value without which this one does nothing
    many: bool = False  # it may be repeated
    pair: bool = False
    flags: tuple[str, ...] = ()  # if not the name with dashes
    metavar: str | None = None
    section: str = "Classifier"

    def flag(self, name: str) -> str:
        return self.flags[-1] if self.flags else "--" + name.replace("_", "-")

    def convert(self, name: str, value: Any) -> Any:
        """From text or a Python value. Files are left as they are, since a data frame may stand for one."""
        if self.kind is Path:
            return os.fspath(value) if isinstance(value, os.PathLike) else value
        if self.many or self.pair:
            items = [value] if isinstance(value, str | Real) else list(value)
            if isinstance(value, Mapping):
                items = [
                    f"{key}={item}"
                    for key, one in value.items()
                    for item in (one if isinstance(one, list | tuple | set) else [one])
                ]
            if self.pair and len(items) != 2:
                raise UsageError(f"{self.flag(name)} takes two values, {self.metavar}.")
            return tuple(self._one(name, item) for item in items)
        return self._one(name, value)

    def _one(self, name: str, value: Any) -> Any:
        if self.kind is bool:
            return bool(value)
        if self.kind is tuple:
            items = value.split(",") if isinstance(value, str) else value
            return tuple(self._word(name, item) for item in items if str(item).strip())
        return self._word(name, value) if self.kind is str else self._number(name, value)

    def _word(self, name: str, value: Any) -> str:
        word = str(value).strip()
        if self.words and (word := word.lower().replace("_", "-")) not in self.words:
            raise UsageError(f"{self.flag(name)} cannot be {word!r}; choose from {', '.join(self.words)}")
        return word

    def _number(self, name: str, value: Any) -> Any:
        words = [*self.words, *["cv"] * bool(self.grid)]
        if isinstance(value, str):
            if (word := value.strip().lower()) in words:
                return word
            with suppress(ValueError):
                value = self.kind(value)
        is_number = isinstance(value, Integral if self.kind is int else Real)
        if is_number and self.least <= value <= self.most:
            return self.kind(value)
        span = f" of {self.least:g} or more" * (self.least > -math.inf)
        span = f" from {self.least:g} to {self.most:.10g}" if self.most < math.inf else span
        others = "".join(f", or '{word}'" for word in words)
        raise UsageError(
            f"{self.flag(name)} cannot be {value!r}; give a {'whole ' * (self.kind is int)}number{span}{others}"
        )


@cache
def declared(options: type) -> dict[str, Option]:
    """Those of a `TypedDict` whose fields are annotated with an `Option`."""
    return {name: hint.__metadata__[0] for name, hint in get_type_hints(options, include_extras=True).items()}
