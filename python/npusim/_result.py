"""One simulation, and its explanation."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

from npusim import _native
from npusim._errors import warn
from npusim._model import Model, as_model
from npusim._profile import Profile, as_profile
from npusim._report import Reportable, chosen, framed
from npusim._values import Path

if TYPE_CHECKING:
    import pandas

OF_LANGUAGE = ("first_token_ms", "prefill_tokens_per_s", "decode_tokens_per_s", "kv_cache_bytes")


class Result(Reportable):
    """One model on one chip. Every field of `summary` in the command's JSON is an attribute too.

    Attributes:
        latency_ms: The time of a lone frame, host nodes included.
        itc_ms: The same without host nodes, and without work outside the graph.
        fps: 1000 over `latency_ms`.
        inferences_per_s: Steady throughput, with the batch and the frames in flight.
        utilisation: The share of the array's peak that is used. None on a chip that is only a CPU.
        energy_mj, power_w, area_mm2: First-order; None where the profile has none. `first_order` has parts and ranges.
        fits: Whether the model fits the chip's memories. If not, the times are those it would have if it did.
        first_token_ms, prefill_tokens_per_s, decode_tokens_per_s, kv_cache_bytes: A language model's, from `llm`.
    """

    # These are read from the JSON when they are first asked for.
    macs: int
    mac_cycles: int
    dtype: str
    converted_from: str | None
    peak_tops: float | None
    time_ms: dict[str, float]
    likely: Any
    llm: Any
    first_order: Any
    throughput: dict[str, Any]
    weight_bytes: int
    stored_weight_bytes: int
    kept_weight_bytes: int
    read_bytes: int
    write_bytes: int
    scale_bytes: int
    peak_activation_bytes: int
    sram_used_bytes: int
    idle_macs: dict[str, Any] | None
    memories: list[dict[str, Any]]
    links: list[dict[str, Any]]
    overflows: list[dict[str, Any]]
    host_nodes: list[dict[str, str]]
    uncounted_nodes: list[dict[str, str]]
    vendor: dict[str, Any]
    first_token_ms: float | None
    prefill_tokens_per_s: float | None
    decode_tokens_per_s: float | None
    kv_cache_bytes: int | None

    def __init__(self, model: Model, profile: Profile) -> None:
        self.model, self.profile = model, profile
        times, others, self.fits, warnings = self._native.figures()
        self.latency_ms, self.itc_ms, self.fps, self.inferences_per_s = times
        self.utilisation, self.energy_mj, self.power_w, self.area_mm2 = others
        warn(warnings)

    @cached_property
    def _native(self) -> _native.Estimate:
        return _native.simulate(self.model._native, self.profile._native)

    @cached_property
    def _json(self) -> str:
        return self._native.render("json")

    @cached_property
    def _summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = self.to_dict()["summary"]
        return summary | {name: (summary["llm"] or {}).get(name) for name in OF_LANGUAGE}

    def to_dict(self) -> dict[str, Any]:
        """What `npusim run --format json` writes."""
        document: dict[str, Any] = json.loads(self._json)
        return document

    @property
    def commands(self) -> list[dict[str, Any]]:
        """The fused backend nodes, in execution order."""
        commands: list[dict[str, Any]] = self.to_dict()["commands"]
        return commands

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each of `commands`."""
        import pandas

        return pandas.DataFrame(self.commands)

    def timeline(self) -> "pandas.DataFrame":
        """A row for each stretch in which an engine or a link works. `busy_us` is the part not spent waiting."""
        import pandas

        return pandas.DataFrame(self._native.timeline(), columns=["track", "command", "start_us", "end_us", "busy_us"])

    def explain(self) -> "Explanation":
        """Simulates changes to the model and to the chip, to find what would make it faster."""
        return Explanation(self._native.explain())

    def report(self, format: str = "table") -> str:
        """What `npusim run` writes: a `table`, `json`, `csv`, `html`, `kneron`, `st` or `trace`."""
        return self._native.render(format)

    # A type checker that saw this would take any misspelt name for an attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or name not in self._summary:
                raise AttributeError(f"a result has no attribute {name!r}", name=name, obj=self)
            return self._summary[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._summary})

    def __getstate__(self) -> dict[str, Any]:
        # The figures travel. What only a report needs is simulated again, if one is asked for.
        figures = {key: value for key, value in vars(self).items() if key not in ("_native", "_summary")}
        return figures | {"_json": self._json}

    def __repr__(self) -> str:
        fit = "" if self.fits else ", if it fitted"
        return f"<npusim.Result {self.model.name!r} on {self.profile.name!r}: {self.latency_ms:.4g} ms{fit}>"

    def _repr_html_(self) -> str:
        return framed(self.report("html"))


class Explanation(Reportable):
    """Why a model takes its time on a chip, and what would help.

    Attributes:
        headline: The answer, in a few sentences.
        slowest: The slowest commands, each with the reason.
        model_changes: Changes to the model, each simulated alone, the best first.
        upgrades: What doubling each resource of the chip buys, the best first.
    """

    def __init__(self, native: _native.Explanation) -> None:
        self._texts = {format: native.render(format) for format in ("table", "json", "html")}
        document = self.to_dict()
        self.headline: list[str] = document["headline"]
        self.slowest: list[dict[str, Any]] = document["slowest"]
        self.model_changes: list[dict[str, Any]] = document["model_changes"]
        self.upgrades: list[dict[str, Any]] = document["upgrades"]

    def to_dict(self) -> dict[str, Any]:
        """What `npusim explain --format json` writes."""
        document: dict[str, Any] = json.loads(self._texts["json"])
        return document

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each change to the model, and then for each upgrade."""
        import pandas

        return pandas.DataFrame([*self.model_changes, *self.upgrades])

    def report(self, format: str = "table") -> str:
        """What `npusim explain` writes, as a `table` or as `json`; or the run's `html` page."""
        return chosen(self._texts, format)

    def __repr__(self) -> str:
        return f"<npusim.Explanation: {self.headline[0]!r}>"

    def _repr_html_(self) -> str:
        return framed(self.report("html"))


def run(model: Model | Path, profile: Profile | Path) -> Result:
    """Compiles the model for the chip and plays one frame. A model that does not fit is no error: see `Result.fits`."""
    return Result(as_model(model), as_profile(profile))


def explain(model: Model | Path, profile: Profile | Path) -> Explanation:
    """Says where a model's time goes, and what a change to it or to the chip would gain."""
    return run(model, profile).explain()
