"""Chips."""

import json
import os
from collections.abc import Mapping
from typing import Any

from npusim import _native
from npusim._errors import warn
from npusim._report import Reportable
from npusim._values import Path, spell


class Profile(Reportable):
    """A chip: a bundled one by name (see `profiles()`), or the file at a path. It never changes; `set` makes a copy.

    `profile["clock_mhz"]` is the value of a key, and `report()` lists them all.
    """

    def __init__(self, source: Path) -> None:
        self._native = _native.Profile(os.fsdecode(source), None)
        warn(self._native.notes())

    @staticmethod
    def from_toml(text: str, name: str = "profile") -> "Profile":
        """A profile from the text of its file."""
        native = _native.Profile(name, text)
        warn(native.notes())
        return wrapped(native)

    def set(self, values: Mapping[str, object]) -> "Profile":
        """A copy with these keys changed, as by `--set`. A `*` in a key stands for every name at its place."""
        native = self._native.with_all([(key, spell(value)) for key, value in values.items()])
        if notes := native.notes():
            known = self._native.notes()
            warn(note for note in notes if note not in known)
        return wrapped(native)

    @property
    def name(self) -> str:
        """What reports call it."""
        return self._native.name()

    @property
    def accuracy(self) -> str:
        """How far to trust an estimate: what the profile was validated against, and what has changed since."""
        return self._native.accuracy()

    def to_dict(self) -> dict[str, Any]:
        """Every key with its value, defaults included."""
        return {entry["key"]: entry["value"] for entry in json.loads(self.report("json"))["keys"]}

    def report(self, format: str = "table") -> str:
        """What `npusim profiles show` writes, as a `table` or as `json`."""
        return self._native.render(format)

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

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
