"""Exceptions and warnings. Their messages are the command's own."""

import sys
import warnings
from collections.abc import Iterable
from types import FrameType


class Error(Exception):
    """The base of npusim's errors. Its message names the file, the place and the remedy."""


class ReadError(Error):
    """A model, or a file of cases or results, cannot be found or read."""


class ProfileError(Error):
    """A profile cannot be found or read, or a value does not suit it."""


class ScheduleError(Error):
    """The model cannot be compiled for the chip within npusim's limits, or against the profile's pins."""


class RequestError(Error, ValueError):
    """An option, an expression or a combination of them makes no sense."""


class NpusimWarning(UserWarning):
    """Something that npusim assumed, left out or chose, and that a result should be read with."""


def warn(messages: Iterable[str]) -> None:
    """Warns at the line that called into npusim."""
    for message in messages:
        level = 1
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__package__") == __package__:
            level, frame = level + 1, frame.f_back
        warnings.warn(message, NpusimWarning, stacklevel=level)
