#!/usr/bin/env python3
"""Measure how npusim's time and memory grow with a graph's nodes, and print the table of docs/limits.md.

Every figure is of a whole process, under a cap on its heap. The exit status is 1 if a command fails, or if ten times
the nodes costs over twenty times as much. Needs Linux.
"""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHIPS = ("kdp720", "stm32h747", "stm32n6", "amd-stx", "systolic")
CHANNELS, SIDE = 8, 16
CAP_MIB, EXPLAIN_CAP_MIB = 1024, 2048
WEIGHTS_BYTES, WEIGHTS_CAP_MIB = 1_500_000_000, 100
MAX_GROWTH = 20
TIMEOUT_S = 120
PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Node:
    """Node `i` writes tensor `i + 1`; tensor 0 is the input."""

    op: str
    inputs: tuple[int, ...]


def chain(count: int) -> list[Node]:
    return [Node("Relu" if i % 2 else "Conv", (i,)) for i in range(count)]


def fan(count: int) -> list[Node]:
    """Every convolution reads the input, and one node joins them all."""
    return [Node("Conv", (0,))] * (count - 1) + [Node("Concat", tuple(range(1, count)))]


def skips(count: int) -> list[Node]:
    """As in a U-Net, every tensor of the first half lives until its mirror in the second."""
    half = count // 2
    return [Node("Conv", (i,)) for i in range(half)] + [Node("Add", (half + i, half - 1 - i)) for i in range(half)]


def toml(nodes: list[Node]) -> bytes:
    def line(index: int, node: Node) -> str:
        keys = f", channels = {CHANNELS}, kernel = 3" if node.op == "Conv" else ""
        return f'{{ op = "{node.op}", name = "t{index + 1}", in = {[f"t{i}" for i in node.inputs]}{keys} }},\n'

    head = f'format = 1\ninputs = [{{ name = "t0", shape = [1, {CHANNELS}, {SIDE}, {SIDE}] }}]\n'
    return f"{head}nodes = [\n{''.join(line(*pair) for pair in enumerate(nodes))}]\n".encode()


def ncnn(nodes: list[Node]) -> bytes:
    layers = {
        "Conv": ("Convolution", f"0={CHANNELS} 1=3 4=1 6={9 * CHANNELS**2}"),
        "Relu": ("ReLU", ""),
        "Add": ("BinaryOp", "0=0"),
        "Concat": ("Concat", "0=0"),
    }
    lines = ["7767517", f"{len(nodes) + 1} {len(nodes) + 1}", f"Input t0 0 1 t0 0={SIDE} 1={SIDE} 2={CHANNELS}"]
    for index, node in enumerate(nodes, 1):
        kind, keys = layers[node.op]
        lines.append(f"{kind} n{index} {len(node.inputs)} 1 {' '.join(f't{i}' for i in node.inputs)} t{index} {keys}")
    return "\n".join(lines).encode()


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def field(number: int, value: int | str | bytes, missing_bytes: int = 0) -> bytes:
    """A protobuf field, less the `missing_bytes` at its end."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content) + missing_bytes) + content


def onnx(nodes: list[Node], padding_bytes: int = 0) -> bytes:
    """The file must go on with `padding_bytes` of anything: the content of one more stored tensor."""
    attributes = {
        "Conv": field(5, field(1, "pads") + field(8, 1) * 4 + field(20, 7)),
        "Concat": field(5, field(1, "axis") + field(3, 1) + field(20, 2)),
    }

    def encode(index: int, node: Node) -> bytes:
        inputs = [f"t{i}" for i in node.inputs] + ["w"] * (node.op == "Conv")
        wiring = b"".join(field(1, name) for name in inputs) + field(2, f"t{index + 1}")
        return field(1, wiring + field(4, node.op) + attributes.get(node.op, b""))

    def stored(name: str, shape: list[int]) -> bytes:
        return b"".join(field(1, size) for size in shape) + field(2, 1) + field(8, name)

    shape = b"".join(field(1, field(1, size)) for size in (1, CHANNELS, SIDE, SIDE))
    graph = b"".join(encode(*pair) for pair in enumerate(nodes))
    graph += field(11, field(1, "t0") + field(2, field(1, field(1, 1) + field(2, shape))))
    graph += field(12, field(1, f"t{len(nodes)}"))
    graph += field(5, stored("w", [CHANNELS, CHANNELS, 3, 3]) + field(9, bytes(36 * CHANNELS**2)))
    if padding_bytes:
        graph += field(5, stored("padding", [padding_bytes // 4]) + field(9, b"", padding_bytes), padding_bytes)
    return field(1, 8) + field(8, field(2, 13)) + field(7, graph, padding_bytes)


GRAPHS: dict[str, Callable[[int], list[Node]]] = {"chain": chain, "fan": fan, "skips": skips}
ENCODERS: dict[str, Callable[[list[Node]], bytes]] = {"onnx": onnx, "param": ncnn, "toml": toml}


def commands() -> Iterator[tuple[str, list[str]]]:
    """A file's extension, and what to run on it."""
    yield from ((extension, ["inspect"]) for extension in ENCODERS)
    yield "param", ["convert"]
    yield from (("param", ["run", "--profile", chip]) for chip in CHIPS)
    yield from (("param", ["run", "--profile", "kdp720", "--format", f]) for f in ("json", "csv", "kneron", "trace"))
    yield "param", ["run", "--profile", "stm32h747", "--format", "st"]
    yield "param", ["explain", "--profile", "kdp720"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    mib: float
    succeeded: bool

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mib:.0f} MiB" + ("" if self.succeeded else " (failed)")


def measure(command: list[str], cap_mib: int) -> Cost:
    """Processor time, which other work on the machine disturbs least, and peak resident memory."""
    # A child starts with its parent's peak, so a fresh shell starts the command, and this process adopts it.
    script = f'ulimit -d {cap_mib << 10} -t {TIMEOUT_S}; "$@" >/dev/null & echo $!'
    pid = int(subprocess.check_output(["bash", "-c", script, "bash", *command]))
    _, status, usage = os.wait4(pid, 0)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, status == 0)


def growth(binary: str, folder: Path, graph: str, count: int) -> bool:
    for size in (count // 10, count):
        for extension, encode in ENCODERS.items():
            (folder / f"{size}.{extension}").write_bytes(encode(GRAPHS[graph](size)))
    passed = True
    for extension, arguments in commands():
        files = (folder / f"{size}.{extension}" for size in (count // 10, count))
        cap_mib = EXPLAIN_CAP_MIB if arguments[0] == "explain" else CAP_MIB
        small, large = (measure([binary, *arguments, str(file)], cap_mib) for file in files)
        time, memory = large.seconds / small.seconds, large.mib / small.mib
        name = f"`{' '.join(arguments)} {graph}.{extension}`"
        print(f"| {name} | {small} | {large} | {time:.0f}x, {memory:.0f}x |", flush=True)
        passed &= small.succeeded and large.succeeded and max(time, memory) <= MAX_GROWTH
    return passed


def weights(binary: str, folder: Path) -> bool:
    path = folder / "heavy.onnx"
    path.write_bytes(onnx(chain(100), WEIGHTS_BYTES))
    os.truncate(path, path.stat().st_size + WEIGHTS_BYTES)
    cost = measure([binary, "run", str(path), "--profile", "kdp720"], WEIGHTS_CAP_MIB)
    print(f"\nAn ONNX file of {WEIGHTS_BYTES / 1e9} GB, under a cap of {WEIGHTS_CAP_MIB} MiB: {cost}")
    return cost.succeeded


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npusim", default=str(ROOT / "target/release/npusim"), help="the binary to measure")
    parser.add_argument("--nodes", type=int, default=100_000, help="the larger of the two sizes")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    args = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    print(f"| Command | {args.nodes // 10:,} nodes | {args.nodes:,} nodes | Growth |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        passed = [growth(args.npusim, Path(folder), graph, args.nodes) for graph in args.graphs]
        passed.append(weights(args.npusim, Path(folder)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
