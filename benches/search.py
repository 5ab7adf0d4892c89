#!/usr/bin/env python3
"""Hold `--search` against the true front of spaces that can be listed, beside `--samples` and Optuna's NSGA-II.

Each method gets 2% of a space's designs. Its score is the share of the true front that it matches to within 3% on
every objective. The exit status is 1 if the search's mean score is under 90% on a space whose budget could reach that.
"""

import argparse
import csv
import io
import math
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import optuna

ROOT = Path(__file__).resolve().parent.parent
BUDGET_SHARE = 0.02
TOLERANCE = 1.03
TARGET = 0.9
MAXIMISED = ("fps", "inferences_per_s")

Row = dict[str, str]
Costs = npt.NDArray[np.float64]


@dataclass(frozen=True)
class Space:
    models: str
    profile: str
    axes: str
    objectives: str
    where: str = ""

    def keys(self) -> list[str]:
        return [axis.split("=")[0] for axis in self.axes.split()]

    def arguments(self) -> list[str]:
        words = [*self.models.split(), "--profile", self.profile, "--objective", self.objectives]
        words += ["--aggregate", "worst"] if " " in self.models else []
        words += ["--where", self.where] if self.where else []
        return words + [f"--vary={axis}" for axis in self.axes.split()]


SPACES = [
    Space(
        "mobilenet-v2",
        "kdp720",
        "array.rows=16:128:16 array.cols=4:32:4 memory.sram.kib=256:2048:256 clock_mhz=200:1200:200 dma.*.gb_per_s=1:16:x2",
        "latency_ms,area_mm2",
    ),
    Space(
        "resnet50",
        "nvdla",
        "array.rows=4:64:4 array.cols=8:128:x2 memory.sram.kib=64:1024:x2 clock_mhz=200:1400:150 dma.bus.gb_per_s=2:20:2",
        "area_mm2,energy_mj",
        "fps>=60",
    ),
    Space(
        "resnet50", "nvdla", "array.rows=4:128:4 array.cols=4:128:4 memory.sram.kib=64:1024:x2", "latency_ms,area_mm2"
    ),
    Space(
        "resnet8",
        "systolic",
        "array.rows=4:64:4 array.cols=4:64:4 array.dataflow=os,ws,is memory.sram.kib=16:256:x2 clock_mhz=200:1000:200",
        "latency_ms,energy_mj,area_mm2",
    ),
    Space(
        "mobilenet-v2",
        "kdp720",
        "array.rows=8:128:8 array.cols=4:32:4 memory.sram.kib=128:2048:128 clock_mhz=200:1100:100 dma.*.gb_per_s=1:8:1",
        "latency_ms,energy_mj,area_mm2",
    ),
    Space(
        "mobilenet-v2 resnet50",
        "ethos-u65-256",
        "array.rows=16:128:16 array.cols=1:8:1 memory.sram.kib=64:2048:x2 dma.bus.gb_per_s=1:12:1",
        "fps,area_mm2,power_w",
    ),
    Space(
        "transformer-encoder",
        "amd-stx",
        "array.rows=1:8:1 array.cols=1:8:1 memory.sram.kib=64:1024:x2 clock_mhz=600:2400:600 dma.bus.gb_per_s=8:128:x2",
        "latency_ms,energy_mj",
        "area_mm2<=8",
    ),
    Space(
        "mobilenet-vww",
        "kdp520",
        "array.rows=9:72:9 array.cols=4:32:4 array.count=1,2,4 compiler.frames_in_flight=1,2,4 memory.sram.kib=64:1024:x2 "
        "dma.*.gb_per_s=0.2:3.2:x2",
        "inferences_per_s,area_mm2",
        "power_w<=0.4",
    ),
]


def sweep(npusim: str, space: Space, *options: str) -> list[Row]:
    command = [npusim, "sweep", *space.arguments(), "--format", "csv", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"error: {' '.join(command)} failed:\n{done.stderr}")
    return list(csv.DictReader(io.StringIO(done.stdout)))


def costs_of(space: Space, row: Row) -> list[float]:
    """Positive, and less is better."""
    return [float(row[name]) ** (-1 if name in MAXIMISED else 1) for name in space.objectives.split(",")]


def matched(space: Space, front: Costs, rows: list[Row]) -> float:
    found = np.array([costs_of(space, row) for row in rows if row["feasible"] == "true"]).reshape(-1, front.shape[1])
    return statistics.mean(float((found <= best * TOLERANCE).all(axis=1).any()) for best in front)


def needed(front: Costs) -> int:
    """The designs that reach the target when picked greedily, with the whole front known."""
    matches = np.asarray((front[:, None] <= front[None] * TOLERANCE).all(axis=2))
    unmatched, picks = np.ones(len(front), dtype=bool), 0
    while unmatched.mean() > 1 - TARGET:
        unmatched &= ~matches[(matches & unmatched).sum(axis=1).argmax()]
        picks += 1
    return picks


def nsga2(space: Space, rows: list[Row], budget: int, seed: int) -> list[Row]:
    """It looks its designs up in the listed space. One that it asks for again costs it nothing."""
    keys = space.keys()
    listed = {tuple(row[key] for key in keys): row for row in rows}
    levels = {key: list(dict.fromkeys(row[key] for row in rows)) for key in keys}
    population = min(50, max(10, budget // 10))
    sampler = optuna.samplers.NSGAIISampler(population_size=population, seed=seed)
    study = optuna.create_study(directions=["minimize"] * len(space.objectives.split(",")), sampler=sampler)
    tried: dict[tuple[str, ...], Row] = {}
    for _ in range(20 * budget):
        trial = study.ask()
        design = tuple(levels[key][trial.suggest_int(key, 0, len(levels[key]) - 1)] for key in keys)
        row = tried[design] = listed[design]
        study.tell(trial, costs_of(space, row) if row["feasible"] == "true" else [math.inf] * len(study.directions))
        if len(tried) == budget:
            break
    return list(tried.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npusim", default=str(ROOT / "target" / "release" / "npusim"), metavar="PROGRAM")
    parser.add_argument("--seeds", type=int, default=5, choices=range(1, 100), metavar="N")
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)

    print("| Space | Objectives | Designs | 2% | Needed | `--search` (worst seed) | `--samples` | NSGA-II |")
    print("|---|---|---|---|---|---|---|---|")
    holds = True
    for space in SPACES:
        rows = sweep(args.npusim, space)
        front = np.array([costs_of(space, row) for row in rows if row["pareto"] == "true"])
        budget, seeds = int(len(rows) * BUDGET_SHARE), range(args.seeds)
        searched, sampled = (
            [matched(space, front, sweep(args.npusim, space, f"{flag}={budget}", f"--seed={seed}")) for seed in seeds]
            for flag in ("--search", "--samples")
        )
        evolved = [matched(space, front, nsga2(space, rows, budget, seed)) for seed in seeds]
        holds &= statistics.mean(searched) >= TARGET or needed(front) > budget
        where = f", `{space.where}`" if space.where else ""
        print(
            f"| {space.models} on {space.profile}{where} | {space.objectives.replace(',', ', ')} | {len(rows):,} "
            f"| {budget:,} | {needed(front)} | {statistics.mean(searched):.0%} ({min(searched):.0%}) "
            f"| {statistics.mean(sampled):.0%} | {statistics.mean(evolved):.0%} |",
            flush=True,
        )
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
