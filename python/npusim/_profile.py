"""Chips."""

import copy
import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from npusim import _native
from npusim._errors import warn
from npusim._report import Reportable
from npusim._values import Path, name_by_content, spell


class Profile(Reportable):
    """A chip: a bundled one by name (see `profiles()`), or the file at a path. It never changes; `set` makes a copy.

    `profile["clock_mhz"]` is the value of a key, and `report()` lists them all.
    """

    def __init__(self, source: Path) -> None:
        self._native = _native.Profile(os.fsdecode(source), None)
        warn(self._native.notes())

    @staticmethod
    def from_toml(text: str, name: str | None = None) -> "Profile":
        """A profile from the text of its file."""
        native = _native.Profile(name or name_by_content("profile", text.encode()), text)
        warn(native.notes())
        return wrapped(native)

    def set(self, values: Mapping[str, object]) -> "Profile":
        """A copy with these keys changed, as by `--set`. A `*` in a key stands for every name at its place.

        A dict for a table that the profile has changes the keys in it, and leaves the others.
        """
        native = self._native.with_all(list(self._settings(values, "")))
        if notes := native.notes():
            known = self._native.notes()
            warn(note for note in notes if note not in known)
        return wrapped(native)

    def _settings(self, values: Mapping[str, object], table: str) -> Iterator[tuple[str, str]]:
        for key, value in values.items():
            inner = f"{table}{key}."
            if isinstance(value, Mapping) and any(known.startswith(inner) for known in self if self[known] is not None):
                yield from self._settings(value, inner)
            else:
                yield table + key, spell(value)

    def named(self, name: str) -> "Profile":
        """A copy that reports and sweeps call by this name."""
        return wrapped(self._native.named(name))

    def to_toml(self) -> str:
        """The text of a file that gives this profile, with all its changes. `save("my.toml")` writes it."""
        return self._native.to_toml()

    @property
    def name(self) -> str:
        """What reports call it."""
        return self._native.name()

    @property
    def accuracy(self) -> str:
        """How far to trust an estimate: what the profile was validated against, and what has changed since."""
        return self._native.accuracy()

    @cached_property
    def _values(self) -> dict[str, Any]:
        return {entry["key"]: entry["value"] for entry in json.loads(self.report("json"))["keys"]}

    def to_dict(self) -> dict[str, Any]:
        """Every key with its value, defaults included; None for one that is unset."""
        return copy.deepcopy(self._values)

    def report(self, format: str = "table") -> str:
        """What `npusim profiles show` writes, as a `table` or as `json`; or its file, as `toml`."""
        return self.to_toml() if format == "toml" else self._native.render(format)

    def __getitem__(self, key: str) -> Any:
        return copy.deepcopy(self._values[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __getstate__(self) -> bytes:
        return self._native.snapshot()

    def __setstate__(self, snapshot: bytes) -> None:
        self._native = _native.Profile.restore(snapshot)

    def __repr__(self) -> str:
        return f"<npusim.Profile {self.name!r}>"

    def __str__(self) -> str:
        return self.name


def profiles() -> list[str]:
    """The names of the bundled profiles."""
    return _native.Profile.bundled()


def wrapped(native: _native.Profile) -> Profile:
    profile = object.__new__(Profile)
    profile._native = native
    return profile


def as_profile(profile: Profile | Path) -> Profile:
    return profile if isinstance(profile, Profile) else Profile(profile)
