"""Writes an int8 network as a TFLite file. Field and operator numbers are those of TFLite's schema."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from flatbuffers.builder import Builder
from numpy.typing import NDArray

INT32, INT8 = 2, 9


class Operator(IntEnum):
    ADD = 0
    AVERAGE_POOL = 1
    CONCATENATION = 2
    CONV = 3
    DEPTHWISE_CONV = 4
    FULLY_CONNECTED = 9
    LOGISTIC = 14
    MAX_POOL = 17
    MUL = 18
    RESHAPE = 22
    RESIZE_BILINEAR = 23
    SOFTMAX = 25
    PAD = 34
    MEAN = 40
    STRIDED_SLICE = 45
    TRANSPOSE_CONV = 67
    RESIZE_NEAREST = 97
    LEAKY_RELU = 98
    HARD_SWISH = 117


# The type of each operator's table of options.
OPTIONS = {
    Operator.CONV: 1,
    Operator.DEPTHWISE_CONV: 2,
    Operator.AVERAGE_POOL: 5,
    Operator.MAX_POOL: 5,
    Operator.FULLY_CONNECTED: 8,
    Operator.SOFTMAX: 9,
    Operator.CONCATENATION: 10,
    Operator.ADD: 11,
    Operator.RESIZE_BILINEAR: 15,
    Operator.RESHAPE: 17,
    Operator.MUL: 21,
    Operator.PAD: 22,
    Operator.MEAN: 27,
    Operator.STRIDED_SLICE: 32,
    Operator.TRANSPOSE_CONV: 49,
    Operator.RESIZE_NEAREST: 74,
    Operator.LEAKY_RELU: 75,
    Operator.HARD_SWISH: 91,
}

# A table's fields by number. A NumPy scalar gives a number its width, and a list holds tables.
Table = dict[int, Any]


@dataclass
class Tensor:
    name: str
    shape: tuple[int, ...]
    scale: float | None = None
    zero_point: int = 0
    data: NDArray[Any] | None = None


@dataclass
class Model:
    tensors: list[Tensor] = field(default_factory=list)
    operators: list[tuple[Operator, list[int], int, Table]] = field(default_factory=list)

    def encode(self, inputs: list[int], outputs: list[int]) -> bytes:
        codes = sorted({operator for operator, *_ in self.operators})
        operators = [
            {0: np.uint32(codes.index(operator)), 1: indices(reads), 2: indices([result])}
            | ({3: np.uint8(OPTIONS[operator]), 4: options} if operator in OPTIONS else {})
            for operator, reads, result, options in self.operators
        ]
        tensors = [tensor_table(tensor, buffer) for buffer, tensor in enumerate(self.tensors, 1)]
        buffers = [{} if t.data is None else {0: t.data.ravel().view(np.uint8)} for t in self.tensors]
        root = {
            0: np.uint32(3),
            1: [{0: np.int8(code), 2: np.int32(1), 3: np.int32(code)} for code in codes],
            2: [{0: tensors, 1: indices(inputs), 2: indices(outputs), 3: operators, 4: "main"}],
            4: [{}, *buffers],
        }
        builder = Builder()
        builder.Finish(write(builder, root), file_identifier=b"TFL3")
        return bytes(builder.Output())


def indices(values: list[int] | tuple[int, ...]) -> NDArray[np.int32]:
    return np.array(values, np.int32)


def tensor_table(tensor: Tensor, buffer: int) -> Table:
    is_wide = tensor.data is not None and tensor.data.dtype == np.int32
    table = {0: indices(tensor.shape), 1: np.int8(INT32 if is_wide else INT8), 2: np.uint32(buffer), 3: tensor.name}
    if tensor.scale is None:
        return table
    return table | {4: {2: np.array([tensor.scale], np.float32), 3: np.array([tensor.zero_point], np.int64)}}


def write(builder: Any, value: Any) -> int:
    """Writes a table, a string or a vector, and returns its offset."""
    if isinstance(value, str):
        return int(builder.CreateString(value))
    if isinstance(value, np.ndarray):
        return int(builder.CreateNumpyVector(value))
    if isinstance(value, list):
        items = [write(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return int(builder.EndVector())
    offsets = {slot: write(builder, item) for slot, item in value.items() if not isinstance(item, np.generic)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, item in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            getattr(builder, f"Prepend{item.dtype.name.capitalize()}Slot")(slot, item.item(), None)
    return int(builder.EndObject())
