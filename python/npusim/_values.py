"""Python's values as the command line spells them."""

import json
import numbers
import operator
import os
import zlib
from collections.abc import Iterable, Mapping
from typing import SupportsIndex, TypeAlias

from npusim._errors import RequestError

Path: TypeAlias = str | os.PathLike[str]
MAX_WHOLE = 2**64 - 1


def spell(value: object, *, is_nested: bool = False) -> str:
    """As `--set` takes it. NumPy's numbers and arrays count as Python's."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if is_nested else value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if isinstance(value, Mapping):
        pairs = (f"{spell(str(key), is_nested=True)} = {spell(item, is_nested=True)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(spell(item, is_nested=True) for item in value) + "]"
    raise RequestError(f"{value!r} is no value of a profile\n  help: give a number, a text, a flag, a list or a dict")


def whole(name: str, value: SupportsIndex, most: int = MAX_WHOLE) -> int:
    number = operator.index(value)
    if not 0 <= number <= most:
        raise RequestError(f"{name} must be from 0 to {most}, not {number}")
    return number


def whole_or_none(name: str, value: SupportsIndex | None) -> int | None:
    return None if value is None else whole(name, value)


def texts(name: str, given: str | Iterable[str]) -> list[str]:
    """One text stands for a list of it."""
    listed = [given] if isinstance(given, str) else list(given)
    if isinstance(given, Mapping) or not all(isinstance(text, str) for text in listed):
        raise TypeError(f"{name} takes a text or a list of texts")
    return listed


def text_or_none(name: str, given: str | None) -> str | None:
    if given is not None and not isinstance(given, str):
        raise TypeError(f"{name} takes a text, not {given!r}")
    return given


def name_by_content(stem: str, content: bytes) -> str:
    """For what has no path. Sweeps and fits tell their models and profiles apart by name."""
    return f"{stem}-{zlib.crc32(content):08x}"
