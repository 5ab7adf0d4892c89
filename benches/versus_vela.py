#!/usr/bin/env python3
"""Time npusim beside Arm's Vela on MobileNetV2, and print the table of docs/performance.md.

Every figure but the last is of a whole process. The exit status is 1 if one misses its target. Needs Linux or macOS.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RSS_UNITS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10


@dataclass(frozen=True)
class Grid:
    points: int
    axes: tuple[str, ...]


RATES = Grid(1_000_000, ("clock_mhz=200:1190:10", "dma.rdma.gb_per_s=0.5:50:0.5", "dma.getw.gb_per_s=0.5:50:0.5"))
STRUCTURE = Grid(16_384, ("memory.sram.kib=128:4160:64", "array.rows=8:128:8", "array.cols=4:64:4"))
ETHOS = "ethos-u65-512"
ETHOS_STRUCTURE = Grid(4096, ("memory.sram.kib=64:4096:64", "array.rows=16:128:16", "array.cols=1:8:1"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    mib: float


@dataclass(frozen=True)
class Figure:
    name: str
    measured: str
    target: str
    holds: bool


def run_once(command: list[str]) -> Cost:
    with tempfile.TemporaryFile() as errors:
        streams: list[tuple[int, int, int] | tuple[int, int, str, int, int]] = [
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, errors.fileno(), 2),
        ]
        started = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=streams), 0)
        seconds = time.perf_counter() - started
        if status != 0:
            errors.seek(0)
            sys.exit(f"error: {' '.join(command)} failed:\n{errors.read().decode(errors='replace')}")
    return Cost(seconds, usage.ru_maxrss / RSS_UNITS_PER_MIB)


def measure(command: list[str], repeats: int) -> Cost:
    """The shortest time, since other load only adds to it, and the most memory."""
    print(" ".join(command), file=sys.stderr)
    costs = [run_once(command) for _ in range(repeats)]
    return Cost(min(cost.seconds for cost in costs), max(cost.mib for cost in costs))


TRIALS = """
import sys, timeit, npusim
model, chip, sizes = npusim.Model(sys.argv[1]), npusim.Profile("kdp720"), range(128, 4161, 8)
def trials():
    return [npusim.run(model, chip.set({"memory.sram.kib": kib})).latency_ms for kib in sizes]
print(min(timeit.repeat(trials, number=1, repeat=int(sys.argv[2]))) / len(sizes))
"""


def python_trial_seconds(python: str, model: Path, repeats: int) -> float:
    return float(subprocess.check_output([python, "-c", TRIALS, str(model), str(repeats)]))


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def faster(name: str, seconds: float, vela: Cost, target: int) -> Figure:
    ratio = vela.seconds / seconds
    return Figure(name, f"{duration(seconds)}, {ratio:,.0f}x Vela", f"{target:,}x", ratio >= target)


def smaller(name: str, cost: Cost, target_mib: int) -> Figure:
    return Figure(name, f"{cost.mib:.0f} MiB", f"under {target_mib} MiB", cost.mib < target_mib)


def scales(name: str, one: Cost, two: Cost) -> Figure:
    gain = one.seconds / two.seconds
    return Figure(name, f"{gain:.2f}x one thread", "1.7x", gain >= 1.7)


def figures(npusim: str, models: list[Path], vela: Cost, repeats: int) -> list[Figure]:
    def sweep(grid: Grid, jobs: int, profile: str = "kdp720") -> Cost:
        command = [npusim, "sweep", str(models[0]), "--profile", profile, "--format", "csv", "--jobs", str(jobs)]
        return measure(command + [f"--vary={axis}" for axis in grid.axes], repeats)

    found = []
    for model in models:
        run = measure([npusim, "run", str(model), "--profile", "kdp720"], 10 * repeats)
        found.append(faster(f"`run` on the {model.suffix} file", run.seconds, vela, 250))
        found.append(smaller("Its memory", run, 30))
    rates, structure = [sweep(RATES, jobs) for jobs in (1, 2)], [sweep(STRUCTURE, jobs) for jobs in (1, 2)]
    ethos_run = measure([npusim, "run", str(models[0]), "--profile", ETHOS], 10 * repeats)
    ethos_point_seconds = sweep(ETHOS_STRUCTURE, 1, ETHOS).seconds / ETHOS_STRUCTURE.points
    options = ["--profile", "amd-stx-tuned", "--weight-dtype", "q4_1", "--prompt-tokens", "32000"]
    language = measure([npusim, "run", str(ROOT / "cases" / "llama-3.1-8b.json"), *options], 3 * repeats)
    return found + [
        faster("A point, rates only", rates[0].seconds / RATES.points, vela, 150_000),
        faster("A point, scheduled again", structure[0].seconds / STRUCTURE.points, vela, 4_000),
        scales("Two threads, rates only", *rates),
        scales("Two threads, scheduled again", *structure),
        smaller("A million points to CSV", max(rates, key=lambda cost: cost.mib), 200),
        faster(f"`run` on `{ETHOS}`", ethos_run.seconds, vela, 150),
        faster(f"A point on `{ETHOS}`, scheduled again", ethos_point_seconds, vela, 2_000),
        faster("Llama 3.1 8B, 32,000 tokens, on `amd-stx-tuned`", language.seconds, vela, 20),
        smaller("Its memory", language, 100),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tflite", type=Path, help="MobileNetV2 at 224 in int8, which both tools read")
    parser.add_argument("others", type=Path, nargs="*", help="the same network in other formats, for `run`")
    parser.add_argument("--npusim", default=str(ROOT / "target" / "release" / "npusim"), metavar="PROGRAM")
    parser.add_argument("--vela", default="vela", metavar="PROGRAM", help="from `pip install ethos-u-vela`")
    parser.add_argument("--python", default=sys.executable, metavar="PROGRAM", help="one that has the npusim package")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 100), metavar="N")
    args = parser.parse_args()
    for program in (args.npusim, args.vela, args.python):
        if shutil.which(program) is None:
            parser.error(f"cannot run {program}; build or install it, or give its path")

    with tempfile.TemporaryDirectory() as folder:
        options = ["--accelerator-config", "ethos-u55-256", "--output-dir", folder]
        vela = measure([args.vela, str(args.tflite), *options], args.repeats)
    trial = faster("A trial from Python", python_trial_seconds(args.python, args.tflite, args.repeats), vela, 1_500)
    found = [*figures(args.npusim, [args.tflite, *args.others], vela, args.repeats), trial]
    print("| Figure | Measured | Target |\n|---|---|---|")
    print(f"| Vela | {vela.seconds:.2f} s, {vela.mib:.0f} MiB | |")
    for figure in found:
        print(f"| {figure.name} | {figure.measured} | {figure.target}{'' if figure.holds else ' (**missed**)'} |")
    return 0 if all(figure.holds for figure in found) else 1


if __name__ == "__main__":
    sys.exit(main())
