"""The types that a model file may hold."""

from collections.abc import Callable

STORED_TYPES: dict[str, type] = {}
TAGS: dict[type, str] = {}


def stored[T](tag: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be part of a model file. The tag and the names of its fields are then part of the format."""

    def register(cls: type[T]) -> type[T]:
        if STORED_TYPES.setdefault(tag, cls).__qualname__ != cls.__qualname__:
            raise TypeError(f"the tag {tag!r} is taken")
        TAGS[cls] = tag
        return cls

    return register
