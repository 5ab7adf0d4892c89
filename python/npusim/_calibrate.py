"""A profile fitted to measured times."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from npusim import _native
from npusim._errors import RequestError, warn
from npusim._model import Model, as_model
from npusim._profile import Profile, as_profile, wrapped
from npusim._report import Reportable, chosen
from npusim._values import Path, texts

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Request:
    profile: _native.Profile
    cases: list[tuple[_native.Graph, float]]
    file: Path | None
    models: Path | None
    keys: list[str]
    from_scratch: bool
    quick: bool


class Calibration(Reportable):
    """A fitted profile, and how well it holds.

    Attributes:
        profile: With the fitted values, and this fit as its evidence.
        toml: The text of its file, for the current folder.
        values: Each key that was free to move, with its value after the fit.
        errors: The mean and the worst error `before` the fit, `after` it on the fitted cases, and on families that were
            left out (`leave_one_out`, which is None where there are too few).
    """

    def __init__(self, profile: Profile, toml: str, reports: dict[str, str]) -> None:
        self.profile, self.toml, self._reports = profile, toml, reports
        document = self.to_dict()
        self.values: dict[str, float | None] = {value["key"]: value["after"] for value in document["values"]}
        self.errors: dict[str, Any] = {
            key: document["profiles"][0][key] for key in ("before", "after", "leave_one_out")
        }

    def to_dict(self) -> dict[str, Any]:
        """What `npusim calibrate --format json` writes."""
        document: dict[str, Any] = json.loads(self.report("json"))
        return document

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each case."""
        import pandas

        return pandas.DataFrame(self.to_dict()["cases"])

    def report(self, format: str = "table") -> str:
        """What `npusim calibrate` writes, as a `table` or as `json`; or the fitted profile's file, as `toml`."""
        return chosen(self._reports | {"toml": self.toml}, format)

    def __repr__(self) -> str:
        return f"<npusim.Calibration: {self.errors['after']['mean_error_pct']:.1f}% on the fitted cases>"


def calibrate(
    cases: Path | Mapping[Any, float] | Iterable[tuple[Model | Path, float]],
    profile: Profile | Path,
    *,
    fit: str | Iterable[str] | Mapping[str, tuple[float, float]] = (),
    models: Path | None = None,
    from_scratch: bool = False,
    quick: bool = False,
) -> Calibration:
    """Fits a profile to measured times. The keywords are those of `npusim calibrate`.

    `cases` is the path of a cases file, or models with their milliseconds, as pairs or as a dict. Cases of one model are one
    family. `fit` has texts, `KEY` or `KEY=LOW:HIGH`, or is a dict of ranges.
    Without any, the values are those that the profile marks as fitted.
    """
    file: Path | None = None
    pairs: list[tuple[_native.Graph, float]] = []
    if isinstance(cases, (str, os.PathLike)):
        file = cases
    else:
        if hasattr(cases, "columns"):
            raise TypeError("give a table of cases as a CSV file, or as zip(table['model'], table['latency_ms'])")
        given = cases.items() if hasattr(cases, "items") else cases
        pairs = [(as_model(model)._native, float(latency_ms)) for model, latency_ms in given]
        if not pairs:
            raise RequestError("there are no cases to fit")
    keys = (
        [f"{key}={low}:{high}" for key, (low, high) in fit.items()] if isinstance(fit, Mapping) else texts("fit", fit)
    )
    request = Request(as_profile(profile)._native, pairs, file, models, keys, bool(from_scratch), bool(quick))
    fitted, (toml, table, document), warnings = _native.calibrate(request)
    warn(warnings)
    return Calibration(wrapped(fitted), toml, {"table": table, "json": document})
