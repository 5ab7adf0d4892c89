"""Networks, from any of the forms that people have them in."""

import json
import os
import pathlib
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

from npusim import _native
from npusim._errors import ReadError, RequestError, warn
from npusim._values import Path, name_by_content, text_or_none, texts, whole, whole_or_none

# A file up to this size is kept, so that the model outlives it and can be sent to a machine that lacks it.
MAX_KEPT_BYTES = 256 << 20

Shape: TypeAlias = Iterable[SupportsIndex]


@dataclass(frozen=True)
class Options:
    input_shapes: list[tuple[str | None, list[int]]]
    dims: list[tuple[str, int]]
    outputs: list[str]
    dtype: str | None
    weight_dtype: str | None
    kv_dtype: str | None
    phase: str | None
    prompt_tokens: int | None
    new_tokens: int | None
    batch: int | None
    partition: tuple[str, bytes] | None


class Model:
    """A network with every shape known.

    `source` is one of:

    - the path of any file that the command reads, or of a Hugging Face folder;
    - the name of a bundled model (see `models()`);
    - a file's content, as bytes;
    - an `onnx.ModelProto`;
    - a Hugging Face configuration, as a dict or as an object with `to_dict()`;
    - a dict with the `inputs` and `nodes` of npusim's graph format;
    - a `torch.nn.Module`, with an `example` input or a tuple of them.

    `name` is what reports call it; one without a path gets a name from its content.
    The other keywords are the command's options of those names.
    `input_shape` is in the file's own axis order: one shape for the first input, or a dict by the inputs' names.
    """

    def __init__(
        self,
        source: object,
        example: object = None,
        *,
        name: str | None = None,
        input_shape: Shape | Mapping[str, Shape] | None = None,
        dims: Mapping[str, SupportsIndex] | None = None,
        outputs: str | Iterable[str] = (),
        dtype: str | None = None,
        weight_dtype: str | None = None,
        kv_dtype: str | None = None,
        phase: str | None = None,
        prompt_tokens: SupportsIndex | None = None,
        new_tokens: SupportsIndex | None = None,
        batch: SupportsIndex | None = None,
        partition: Path | None = None,
    ) -> None:
        options = Options(
            input_shapes=_shapes(input_shape),
            dims=[(key, whole(key, size)) for key, size in (dims or {}).items()],
            outputs=texts("outputs", outputs),
            dtype=text_or_none("dtype", dtype),
            weight_dtype=text_or_none("weight_dtype", weight_dtype),
            kv_dtype=text_or_none("kv_dtype", kv_dtype),
            phase=text_or_none("phase", phase),
            prompt_tokens=whole_or_none("prompt_tokens", prompt_tokens),
            new_tokens=whole_or_none("new_tokens", new_tokens),
            batch=whole_or_none("batch", batch),
            partition=None if partition is None else (os.fspath(partition), read_file(partition)),
        )
        own_name, content = _content(source, example)
        if content is None and name is not None:
            raise RequestError(f"{own_name} keeps its name\n  help: leave name= out")
        if content is not None and not isinstance(source, (str, os.PathLike)):
            own_name = name_by_content(own_name, content)
        self.__setstate__((own_name if name is None else name, content, options))
        warn(f"{self.name}: {remark}" for remark in self._native.remarks())

    def __getstate__(self) -> tuple[str, bytes | None, Options]:
        return self._state

    def __setstate__(self, state: tuple[str, bytes | None, Options]) -> None:
        self._state, self._native = state, _native.Graph(*state)

    @property
    def name(self) -> str:
        """The path, or the bundled or given name."""
        return self._native.name()

    @property
    def macs(self) -> int:
        """Multiply-accumulates of its convolutions and matrix products."""
        return self._native.macs()

    @property
    def parameters(self) -> int:
        """The number of its weights, biases and constants."""
        return self._native.parameters()

    def to_toml(self) -> str:
        """The graph without weights, as `npusim convert` writes it."""
        return self._native.to_toml()

    def __repr__(self) -> str:
        return f"<npusim.Model {self.name!r}: {self.macs:,} MACs, {self.parameters:,} parameters>"


def models() -> list[str]:
    """The names of the bundled models."""
    return _native.Graph.bundled()


def as_model(model: Model | Path) -> Model:
    return model if isinstance(model, Model) else Model(model)


def read_file(path: Path) -> bytes:
    try:
        if not os.path.isfile(path):
            raise ReadError(f"{os.fspath(path)}: there is no such file")
        return pathlib.Path(path).read_bytes()
    except OSError as error:
        raise ReadError(f"{os.fspath(path)}: {error.strerror}") from error


def _shapes(given: Shape | Mapping[str, Shape] | None) -> list[tuple[str | None, list[int]]]:
    if given is None:
        return []
    named: Iterable[tuple[str | None, Shape]] = given.items() if isinstance(given, Mapping) else [(None, given)]
    return [(name, [whole("a size in input_shape", size) for size in shape]) for name, shape in named]


def _content(source: Any, example: object) -> tuple[str, bytes | None]:
    """A name, and the content of a file; or none, where npusim is to find it by that name."""
    torch = sys.modules.get("torch")
    if torch and isinstance(source, torch.nn.Module):
        return type(source).__name__, _export(source, example)
    if example is not None:
        raise RequestError("an example input is for a torch.nn.Module\n  help: give other models an input_shape=")
    if isinstance(source, (str, os.PathLike)):
        return _find(os.fsdecode(source))
    if isinstance(source, (bytes, bytearray, memoryview)):
        return "model", bytes(source)
    if hasattr(source, "SerializeToString"):
        return "model", source.SerializeToString()
    tables = source.to_dict() if hasattr(source, "to_dict") else source
    if not isinstance(tables, Mapping):
        raise TypeError(f"{type(source).__name__} is no form of a model; see help(npusim.Model)")
    if "nodes" in tables:
        return "model", _native.graph_toml(json.dumps({"format": 1, **tables}, default=_plain)).encode()
    return str(tables.get("model_type", "config")), json.dumps(dict(tables), default=_plain).encode()


def _plain(value: Any) -> object:
    """For JSON: NumPy's values as Python's, and such things as torch's types by name."""
    return value.tolist() if hasattr(value, "tolist") else str(value).removeprefix("torch.")


def _find(name: str) -> tuple[str, bytes | None]:
    configuration = os.path.join(name, "config.json")
    path = configuration if name and os.path.isfile(configuration) else name
    if not os.path.isfile(path):
        return name, None
    return (path, read_file(path)) if os.path.getsize(path) <= MAX_KEPT_BYTES else (os.path.abspath(path), None)


def _export(module: Any, example: object) -> bytes:
    import torch

    if example is None:
        raise RequestError(
            "a torch.nn.Module needs an example input\n  help: Model(module, torch.zeros(1, 3, 224, 224))"
        )
    modes = [(part, part.training) for part in module.modules()]
    try:
        inputs = example if isinstance(example, tuple) else (example,)
        program = torch.onnx.export(module.eval(), inputs, dynamo=True, verbose=False)
        return bytes(program.model_proto.SerializeToString())
    except ImportError as error:
        raise ReadError(f"torch cannot export to ONNX: {error}\n  help: pip install 'npusim[torch]'") from error
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ReadError(f"torch cannot export {type(module).__name__} to ONNX: {cause}") from error
    finally:
        for part, was_training in modes:
            part.training = was_training
