"""Many designs, and the front among them."""

import itertools
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex

from npusim import _native
from npusim._errors import RequestError, warn
from npusim._model import Model, as_model, read_file
from npusim._profile import Profile, as_profile
from npusim._progress import ProgressLine, is_watched
from npusim._report import Reportable, framed
from npusim._values import Path, spell, texts, whole, whole_or_none

if TYPE_CHECKING:
    import numpy.typing
    import pandas

MAX_VALUES = 10_000_000
# With more rows on its front than this, a page is too heavy for a notebook's cell, which then shows the table.
MAX_ROWS_FRAMED = 20_000


@dataclass(frozen=True)
class Request:
    file: Path | None
    graphs: list[_native.Graph]
    profiles: list[_native.Profile]
    vary: list[tuple[str, str]]
    link: list[tuple[str, str]]
    conditions: list[str]
    objectives: list[str]
    aggregate: str | None
    samples: int | None
    search: int | None
    seed: int | None
    shard: tuple[int, int] | None
    front_only: bool
    jobs: int


class SweepResult(Reportable):
    """The rows of a sweep, by column: `result["fps"]` and `result.fps` are one read-only NumPy array.

    The columns are those of the command's CSV. A figure that a row lacks is NaN, and a feasible row's `reason` is empty.
    """

    def __init__(self, native: _native.Rows) -> None:
        self._native = native
        self._arrays: dict[str, numpy.typing.NDArray[Any]] = {}

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self._native.names()

    @property
    def front(self) -> list[int]:
        """The rows on the Pareto front: each workload's together, and the best in the first objective first."""
        return self._native.front()

    @property
    def notes(self) -> list[str]:
        """What must be said beside the figures, such as how far to trust them."""
        return self._native.notes()

    @property
    def interrupted(self) -> bool:
        """Whether the sweep was stopped before its last row."""
        return self._native.is_interrupted()

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each point. Columns of texts are categorical."""
        import pandas

        columns: dict[str, Any] = {}
        for name in self.columns:
            values, labels = self._column(name)
            if labels is None:
                columns[name] = values
            else:
                # Two models may share a name, and categories may not.
                numbered = pandas.Categorical(labels, categories=list(dict.fromkeys(labels)))
                columns[name] = numbered.take(values.astype("intp")).remove_unused_categories()
        return pandas.DataFrame(columns, copy=False)

    def to_dict(self) -> dict[str, Any]:
        """What `npusim sweep --format json` writes. It has an object for each row: prefer `to_pandas` for many."""
        document: dict[str, Any] = json.loads(self.report("json"))
        return document

    def report(self, format: str = "table") -> str:
        """What `npusim sweep` writes: a `table`, `csv`, `json` or `html`."""
        return self._native.render(format)

    def _column(self, name: str) -> "tuple[numpy.typing.NDArray[Any], list[str] | None]":
        """Its values; or if there are labels, each row's place among them."""
        import numpy

        packed = self._native.column(name)
        if packed is None:
            raise KeyError(f"there is no column {name!r}; choose from {', '.join(self.columns)}")
        dtype, content, labels = packed
        values = numpy.frombuffer(content, dtype)
        is_setting = self.columns.index(name) < self.columns.index("latency_ms")
        if is_setting and dtype == "float64" and numpy.all((values == numpy.floor(values)) & (abs(values) < 2**53)):
            values = values.astype("int64")
        return values, labels

    def __getitem__(self, name: str) -> "numpy.typing.NDArray[Any]":
        import numpy

        if not isinstance(name, str):
            raise TypeError(f"a sweep takes a column's name, not {name!r}; to_pandas() has its rows")
        if name not in self._arrays:
            values, labels = self._column(name)
            array = values if labels is None else numpy.array(labels, dtype=object)[values]
            array.flags.writeable = False
            self._arrays[name] = array
        return self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __getattr__(self, name: str) -> "numpy.typing.NDArray[Any]":
        if name.startswith("_") or name not in self.columns:
            raise AttributeError(f"a sweep has no attribute or column {name!r}", name=name, obj=self)
        return self[name]

    def __len__(self) -> int:
        return self._native.count()

    def __getstate__(self) -> bytes:
        return self._native.snapshot()

    def __setstate__(self, snapshot: bytes) -> None:
        self._native, self._arrays = _native.Rows.restore(snapshot), {}

    def __repr__(self) -> str:
        return f"<npusim.SweepResult: {len(self):,} rows, {self['pareto'].sum():,} on the front>"

    def _repr_html_(self) -> str:
        return framed(self.report("html")) if self["pareto"].sum() <= MAX_ROWS_FRAMED else super()._repr_html_()


def sweep(
    model: Model | Path | Iterable[Model | Path] = (),
    profile: Profile | Path | Iterable[Profile | Path] = (),
    vary: Mapping[str, object] | None = None,
    *,
    link: Mapping[str, str] | None = None,
    where: str | Iterable[str] = (),
    objectives: str | Iterable[str] | Mapping[str, str] = (),
    aggregate: str | None = None,
    samples: SupportsIndex | None = None,
    search: SupportsIndex | None = None,
    seed: SupportsIndex | None = None,
    shard: tuple[int, int] | None = None,
    front_only: bool = False,
    file: Path | None = None,
    jobs: int | None = None,
    progress: bool | Callable[[int, int], object] | None = None,
) -> SweepResult:
    """Simulates many designs, and marks those that no other beats. The keywords are those of `npusim sweep`.

    `vary` gives each key its values: a list, a range, an array, or a text such as `"16:256:x2"`. `link` gives a key an
    expression of others. `objectives` are columns, or a dict of them with "min" or "max".
    `search=N` simulates at most N designs, chosen to find the front. `shard=(i, n)` runs one part,
    counted from 1; `pareto` merges the parts.

    Progress shows on a terminal and in a notebook, unless `progress` is false. A function hears the rows done and planned
    instead. On Ctrl-C, the KeyboardInterrupt has the finished rows as its `results`.
    """
    models: Iterable[Any] = (
        [model] if isinstance(model, (str, bytes, Mapping)) or not isinstance(model, Iterable) else model
    )
    profiles = [profile] if isinstance(profile, (Profile, str, os.PathLike)) else profile
    request = Request(
        file=file,
        graphs=[as_model(each)._native for each in models],
        profiles=[as_profile(each)._native for each in profiles],
        vary=[(key, _values(key, values)) for key, values in (vary or {}).items()],
        link=[(key, spell(expression)) for key, expression in (link or {}).items()],
        conditions=texts("where", where),
        objectives=_objectives(objectives),
        aggregate=aggregate,
        samples=whole_or_none("samples", samples),
        search=whole_or_none("search", search),
        seed=whole_or_none("seed", seed),
        shard=None if shard is None else (whole("shard", shard[0], 2**32 - 1), whole("shard", shard[1], 2**32 - 1)),
        front_only=bool(front_only),
        jobs=whole("jobs", jobs or 0),
    )
    line = ProgressLine()
    is_shown = is_watched() if progress is None else progress
    hear = progress if callable(progress) else line if is_shown else lambda done, planned: None
    try:
        rows, interruption = _native.sweep(request, hear)
    finally:
        line.clear()
    result = SweepResult(rows)
    if interruption is not None:
        vars(interruption)["results"] = result
        raise interruption
    warn(rows.warnings())
    return result


def pareto(
    parts: SweepResult | Path | Iterable[SweepResult | Path],
    *,
    objectives: str | Iterable[str] | Mapping[str, str] = (),
    where: str | Iterable[str] = (),
) -> SweepResult:
    """One front from several sweeps, or from their CSV or JSON files. It warns if they are not the whole of a sweep.

    Any `objectives` and `where` replace the sweeps' own.
    """
    contents = [
        (f"part {number}", part.report("json").encode())
        if isinstance(part, SweepResult)
        else (os.fspath(part), read_file(part))
        for number, part in enumerate([parts] if isinstance(parts, (SweepResult, str, os.PathLike)) else parts, 1)
    ]
    if not contents:
        raise RequestError("there are no results to merge")
    rows = _native.merge(contents, _objectives(objectives), texts("where", where))
    warn(rows.warnings())
    return SweepResult(rows)


def _objectives(given: str | Iterable[str] | Mapping[str, str]) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{direction}:{name}" for name, direction in given.items()]
    return [name for text in texts("objectives", given) for name in text.split(",")]


def _values(key: str, values: object) -> str:
    """As `--vary` takes them."""
    if isinstance(values, (str, Mapping)) or not isinstance(values, Iterable):
        return spell(values)
    listed = list(itertools.islice(values, MAX_VALUES + 1))
    if not 0 < len(listed) <= MAX_VALUES:
        raise RequestError(f"{key} must have from 1 to {MAX_VALUES} values")
    return ",".join(spell(value) for value in listed)
