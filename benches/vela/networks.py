#!/usr/bin/env python3
"""Write seeded int8 TFLite networks of many kinds, to hold npusim against Vela."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
from layers import Network
from tflite_file import Operator

T = TypeVar("T")
# Makes one block from a map, with these channels and this stride.
Block = Callable[[Network, int, int, int], int]


def pick(net: Network, *choices: T) -> T:
    return choices[net.rng.integers(len(choices))]


def plain(net: Network, x: int, channels: int, stride: int) -> int:
    if stride > 1 and net.rng.random() < 0.6:
        x, stride = net.pool(x, pick(net, 2, 2, 3), 2, is_max=net.rng.random() < 0.8), 1
    if stride > 1 and net.rng.random() < 0.5:
        return net.conv(net.pad(x, 1), channels, 3, stride, is_valid=True)
    return net.conv(x, channels, pick(net, 3, 3, 1), stride)


def separable(net: Network, x: int, channels: int, stride: int) -> int:
    return net.conv(net.conv(x, None, pick(net, 3, 3, 5), stride), channels)


def residual(net: Network, x: int, channels: int, stride: int) -> int:
    if net.rng.random() < 0.5:
        y = net.conv(net.conv(x, channels, 3, stride), channels, 3, is_linear=True)
    else:
        y = net.conv(net.conv(net.conv(x, channels // 2), channels // 2, 3, stride), channels, is_linear=True)
    skip = x if net.shape(x) == net.shape(y) else net.conv(x, channels, 1, stride, is_linear=True)
    return net.binary(Operator.ADD, skip, y)


def inverted(net: Network, x: int, channels: int, stride: int) -> int:
    y = net.conv(net.conv(x, net.shape(x)[3] * pick(net, 2, 3, 4, 6)), None, pick(net, 3, 3, 5), stride)
    if net.activation in ("silu", "hard_swish") and net.rng.random() < 0.5:
        wide = net.shape(y)[3]
        gate = net.conv(net.conv(net.mean(y), max(wide // 8, 4)), wide, is_linear=True)
        y = net.binary(Operator.MUL, y, net.emit(Operator.LOGISTIC, [gate], net.shape(gate)))
    y = net.conv(y, channels, is_linear=True)
    return net.binary(Operator.ADD, x, y) if net.shape(x) == net.shape(y) else y


def branching(net: Network, x: int, channels: int, stride: int) -> int:
    x = net.pool(x, 3, 2) if stride > 1 else x
    part = max(channels // 4, 4)
    if net.rng.random() < 0.5:
        x = net.conv(x, part)
        return net.concat(net.conv(x, 2 * part), net.conv(x, 2 * part, 3))
    windows = [net.conv(net.conv(x, part), part, kernel) for kernel in (3, pick(net, 3, 5))]
    return net.concat(net.conv(x, part), *windows, net.conv(net.pool(x, 3, 1, is_max=pick(net, True, False)), part))


def cross_stage(net: Network, x: int, channels: int, stride: int) -> int:
    x, half = net.conv(net.conv(x, channels, 3, stride) if stride > 1 else x, channels), channels // 2
    if net.rng.random() < 0.5:
        kept, y = net.channels(x, 0, half), net.channels(x, half, 2 * half)
    else:
        kept, y = net.conv(x, half), net.conv(x, half)
    y = net.binary(Operator.ADD, y, net.conv(net.conv(y, half, pick(net, 1, 3)), half, 3))
    return net.conv(net.concat(kept, y), channels)


def large_windows(net: Network, x: int, channels: int, stride: int) -> int:
    size, style = pick(net, 5, 7, 7, 9, 11), net.rng.random()
    if style < 0.4:
        return net.conv(net.conv(x, channels, (1, size), stride), channels, (size, 1))
    if style < 0.7:
        return net.conv(net.conv(x, None, size, stride), channels)
    if style < 0.8 and stride == 1:
        return net.conv(x, channels, 3, dilation=2)
    return net.conv(x, min(channels, 64), min(size, 7), stride)


def any_block(net: Network, x: int, channels: int, stride: int) -> int:
    return pick(net, plain, separable, residual, inverted, branching)(net, x, channels, stride)


KINDS: dict[str, tuple[Block, tuple[str, ...]]] = {
    "plain": (plain, ("relu", "leaky")),
    "separable": (separable, ("relu", "relu6")),
    "residual": (residual, ("relu",)),
    "inverted": (inverted, ("relu6", "relu6", "hard_swish", "silu")),
    "branching": (branching, ("relu",)),
    "silu": (cross_stage, ("silu",)),
    "upsampling": (any_block, ("relu", "leaky")),
    "windows": (large_windows, ("relu",)),
    "odd": (any_block, ("relu", "relu6")),
}


def decoder(net: Network, stages: list[int]) -> int:
    x, how = stages[-1], pick(net, *[Operator.RESIZE_NEAREST] * 2, Operator.RESIZE_BILINEAR, Operator.TRANSPOSE_CONV)
    for skip in reversed(stages[-3:-1]):
        channels = net.shape(skip)[3]
        x = net.double(net.conv(x, channels), how)
        if net.shape(x) == net.shape(skip):
            x = net.concat(x, skip) if net.rng.random() < 0.6 else net.binary(Operator.ADD, x, skip)
        x = net.conv(x, channels, 3)
    return net.conv(x, pick(net, 2, 8, 21), is_linear=True)


def classifier(net: Network, x: int) -> int:
    _, rows, cols, _ = net.shape(x)
    x = net.mean(x) if net.rng.random() < 0.6 else net.pool(x, (rows, cols), 1, is_max=False, is_valid=True)
    x = net.dense(x, pick(net, 2, 10, 100, 1000))
    return net.softmax(x) if net.rng.random() < 0.5 else x


def network(kind: str, rng: np.random.Generator) -> bytes:
    block, activations = KINDS[kind]
    rows = int(rng.choice([32, 64, 96, 128, 160, 192, 224]))
    cols = rows if rng.random() < 0.7 else int(rng.choice([32, 64, 96, 128, 192]))
    if kind == "odd":
        rows, cols = rows + int(rng.integers(-7, 8)), cols + int(rng.integers(-7, 8))
    net = Network((1, rows, cols, int(rng.choice([1, 3, 3, 3]))), rng, str(rng.choice(activations)))
    channels = pick(net, 8, 16, 16, 24, 32)
    x, stages = net.conv(0, channels, pick(net, 3, 3, 3, 5, 7), 2 if rows > 48 else 1), list[int]()
    while len(stages) < 3 or (len(stages) < 5 and min(net.shape(x)[1:3]) > 8):
        width = channels + (int(rng.integers(-3, 8)) if kind == "odd" else 0)
        for repeat in range(pick(net, 1, 2, 2, 3)):
            x = block(net, x, width, 2 if stages and repeat == 0 else 1)
        stages.append(x)
        channels = min(int(channels * pick(net, 1.5, 2, 2)) // 8 * 8, 256)
    if kind == "upsampling":
        return net.encode(decoder(net, stages))
    return net.encode(classifier(net, x) if rng.random() < 0.7 else net.conv(x, pick(net, 18, 75), is_linear=True))


def write_networks(folder: Path, seed: int, each: int) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for place, kind in enumerate(KINDS):
        for index in range(each):
            paths.append(folder / f"{kind}-{seed}-{index}.tflite")
            paths[-1].write_bytes(network(kind, np.random.default_rng([seed, place, index])))
    return paths


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=3, help="networks of each kind")
    given = parser.parse_args()
    print(*write_networks(given.folder, given.seed, given.each), sep="\n")
