"""Builds an int8 network layer by layer, with random weights. Maps are NHWC, as in TFLite."""

import math

import numpy as np
from tflite_file import Model, Operator, Table, Tensor, indices

Pair = tuple[int, int]
SAME, VALID = np.int8(0), np.int8(1)
FUSED = {"none": 0, "relu": 1, "relu6": 3}
MAP_SCALE, WEIGHT_SCALE = 0.05, 0.002


class Network:
    def __init__(self, shape: tuple[int, ...], rng: np.random.Generator, activation: str = "relu") -> None:
        self.rng, self.activation = rng, activation
        self.model = Model([Tensor("input", shape, MAP_SCALE)])
        # Trained weights are bell-shaped, with a spread that depends on how they were quantised.
        self.spread = float(rng.uniform(12, 45))
        self.pruned_share = float(rng.uniform(0.3, 0.9)) if rng.random() < 0.15 else 0.0

    def encode(self, *outputs: int) -> bytes:
        return self.model.encode([0], list(outputs))

    def shape(self, x: int) -> tuple[int, ...]:
        return self.model.tensors[x].shape

    def add_tensor(self, tensor: Tensor) -> int:
        self.model.tensors.append(tensor)
        return len(self.model.tensors) - 1

    def numbers(self, *values: int, shape: tuple[int, ...] | None = None) -> int:
        name = f"numbers{len(self.model.tensors)}"
        return self.add_tensor(Tensor(name, shape or (len(values),), data=indices(values)))

    def weights(self, *shape: int) -> int:
        values = self.rng.normal(0, self.spread * self.rng.uniform(0.7, 1.3), shape)
        values *= self.rng.random(shape) >= self.pruned_share
        data = values.round().clip(-127, 127).astype(np.int8)
        return self.add_tensor(Tensor(f"weights{len(self.model.tensors)}", shape, WEIGHT_SCALE, data=data))

    def bias(self, channels: int) -> int:
        data = self.rng.integers(-2000, 2000, channels, np.int32)
        return self.add_tensor(Tensor(f"bias{len(self.model.tensors)}", (channels,), MAP_SCALE * WEIGHT_SCALE, 0, data))

    def emit(self, operator: Operator, reads: list[int], shape: tuple[int, ...], options: Table | None = None) -> int:
        result = Tensor(f"{operator.name.lower()}_{len(self.model.operators)}", shape, MAP_SCALE)
        if operator in (Operator.LOGISTIC, Operator.SOFTMAX):
            result.scale, result.zero_point = 1 / 256, -128
        self.model.operators.append((operator, reads, self.add_tensor(result), options or {}))
        return len(self.model.tensors) - 1

    def slid(self, x: int, kernel: Pair, stride: int, is_valid: bool, channels: int) -> tuple[int, ...]:
        """The shape that a sliding window leaves."""
        sides = (side - (size - 1) * is_valid for side, size in zip(self.shape(x)[1:3], kernel, strict=True))
        return (1, *(math.ceil(side / stride) for side in sides), channels)

    def activate(self, x: int, activation: str) -> int:
        """Adds an activation that TFLite does not fuse."""
        if activation == "silu":
            return self.binary(Operator.MUL, x, self.emit(Operator.LOGISTIC, [x], self.shape(x)))
        if activation == "hard_swish":
            return self.emit(Operator.HARD_SWISH, [x], self.shape(x))
        if activation == "leaky":
            return self.emit(Operator.LEAKY_RELU, [x], self.shape(x), {0: np.float32(0.1)})
        return x

    def conv(
        self, x: int, channels: int | None, kernel: int | Pair = 1, stride: int = 1, *, is_linear: bool = False,
        is_valid: bool = False, dilation: int = 1,
    ) -> int:  # fmt: skip
        """A convolution; depthwise without `channels`."""
        kernel = (kernel, kernel) if isinstance(kernel, int) else kernel
        depth, activation = self.shape(x)[3], "none" if is_linear else self.activation
        reads = [x, self.weights(channels or 1, *kernel, depth), self.bias(channels or depth)]
        fields = [VALID if is_valid else SAME, np.int32(stride), np.int32(stride), *([] if channels else [np.int32(1)])]
        fields += [np.int8(FUSED.get(activation, 0)), np.int32(dilation), np.int32(dilation)]
        shape = self.slid(x, kernel, stride, is_valid, channels or depth)
        operator = Operator.CONV if channels else Operator.DEPTHWISE_CONV
        return self.activate(self.emit(operator, reads, shape, dict(enumerate(fields))), activation)

    def pool(self, x: int, size: int | Pair, stride: int, *, is_max: bool = True, is_valid: bool = False) -> int:
        height, width = (size, size) if isinstance(size, int) else size
        fields = [VALID if is_valid else SAME, *map(np.int32, (stride, stride, width, height))]
        shape = self.slid(x, (height, width), stride, is_valid, self.shape(x)[3])
        return self.emit(Operator.MAX_POOL if is_max else Operator.AVERAGE_POOL, [x], shape, dict(enumerate(fields)))

    def binary(self, operator: Operator, left: int, right: int) -> int:
        return self.emit(operator, [left, right], self.shape(left))

    def concat(self, *parts: int) -> int:
        shape = (*self.shape(parts[0])[:3], sum(self.shape(part)[3] for part in parts))
        return self.emit(Operator.CONCATENATION, list(parts), shape, {0: np.int32(3)})

    def channels(self, x: int, first: int, end: int) -> int:
        outer = self.shape(x)[:3]
        reads = [x, self.numbers(0, 0, 0, first), self.numbers(*outer, end), self.numbers(1, 1, 1, 1)]
        return self.emit(Operator.STRIDED_SLICE, reads, (*outer, end - first))

    def pad(self, x: int, size: int) -> int:
        _, rows, cols, channels = self.shape(x)
        sizes = self.numbers(0, 0, size, size, size, size, 0, 0, shape=(4, 2))
        return self.emit(Operator.PAD, [x, sizes], (1, rows + 2 * size, cols + 2 * size, channels))

    def double(self, x: int, how: Operator) -> int:
        _, rows, cols, channels = self.shape(x)
        shape = (1, 2 * rows, 2 * cols, channels)
        if how != Operator.TRANSPOSE_CONV:
            return self.emit(how, [x, self.numbers(*shape[1:3])], shape)
        kernel = int(self.rng.choice([2, 3, 4]))
        reads = [self.numbers(*shape), self.weights(channels, kernel, kernel, channels), x, self.bias(channels)]
        return self.emit(how, reads, shape, {0: SAME, 1: np.int32(2), 2: np.int32(2)})

    def mean(self, x: int) -> int:
        return self.emit(Operator.MEAN, [x, self.numbers(1, 2)], (1, 1, 1, self.shape(x)[3]), {0: np.uint8(1)})

    def dense(self, x: int, features: int) -> int:
        depth = math.prod(self.shape(x))
        if len(self.shape(x)) > 2:
            x = self.emit(Operator.RESHAPE, [x, self.numbers(1, depth)], (1, depth))
        reads = [x, self.weights(features, depth), self.bias(features)]
        return self.emit(Operator.FULLY_CONNECTED, reads, (1, features))

    def softmax(self, x: int) -> int:
        return self.emit(Operator.SOFTMAX, [x], self.shape(x), {0: np.float32(1)})
