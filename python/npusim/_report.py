"""What every result can do: be written as the command writes it, and show itself."""

import html
import os
import pathlib
import shutil
import tempfile
from abc import ABC, abstractmethod

from npusim._errors import RequestError
from npusim._values import Path

FORMATS = {".txt": "table", ".json": "json", ".csv": "csv", ".html": "html", ".htm": "html", ".toml": "toml"}


class Reportable(ABC):
    @abstractmethod
    def report(self, format: str = "table") -> str:
        """The text that the command writes with this `--format`."""

    def save(self, path: Path, format: str | None = None) -> None:
        """Writes the report to a file, whole or not at all. Without `format`, the extension says which."""
        target = pathlib.Path(path).resolve()
        format = format or FORMATS.get(target.suffix.lower())
        if format is None:
            raise RequestError(f"there is no format for '{target.suffix}' files\n  help: give format=")
        content = self.report(format).encode()
        if target.exists() and not target.is_file():
            # A device or a pipe cannot be replaced.
            target.write_bytes(content)
            return
        with tempfile.TemporaryDirectory(prefix=".npusim-", dir=target.parent) as folder:
            draft = pathlib.Path(folder, target.name)
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)

    def __str__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.report())}</pre>"


def framed(page: str) -> str:
    """A page inside a notebook's cell, with its scripts and styles kept from the notebook's."""
    style = "width: 100%; height: 720px; border: 0; resize: vertical"
    return (
        f'<iframe title="npusim report" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
    )


def chosen(reports: dict[str, str], format: str) -> str:
    """One of the reports that were written in advance."""
    if format.lower() not in reports:
        raise RequestError(f"there is no format '{format}' here\n  help: choose from {', '.join(reports)}")
    return reports[format.lower()]
