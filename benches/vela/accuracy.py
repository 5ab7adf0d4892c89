#!/usr/bin/env python3
"""Hold npusim's Ethos-U profiles against Vela, and print the table of docs/accuracy.md.

Takes int8 TFLite files, or without any, generates networks. Needs `pip install ethos-u-vela==5.2.0`.
"""

import argparse
import csv
import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median

from networks import write_networks

ROOT = Path(__file__).resolve().parents[2]
# Arm's two High End systems, with the rate of the external memory left open.
SYSTEM = """[System_Config.Ethos_{kind}_Swept]
core_clock={hz}
axi0_port=Sram
axi1_port={far}
Sram_clock_scale=1.0
Sram_burst_length=32
Sram_read_latency=32
Sram_write_latency=32
{far}_clock_scale={scale}
{far}_burst_length=128
{far}_read_latency={read}
{far}_write_latency={write}
[Memory_Mode.Swept]
const_mem_area=Axi1
arena_mem_area={arena}
cache_mem_area=Axi0
"""


@dataclass(frozen=True)
class Design:
    profile: str
    sram_kib: int
    gb_per_s: float

    def kind(self) -> str:
        return self.profile.split("-")[1].upper()

    def ini(self) -> str:
        if self.kind() == "U55":
            values = {"hz": 5e8, "far": "OffChipFlash", "scale": self.gb_per_s / 4, "read": 64, "write": 0}
            return SYSTEM.format(kind="U55", arena="Axi0", **values)
        values = {"hz": 1e9, "far": "Dram", "scale": self.gb_per_s / 16, "read": 500, "write": 250}
        return SYSTEM.format(kind="U65", arena="Axi1", **values)


DESIGNS = [
    *(Design(f"ethos-u55-{macs}", 4096, 0.5) for macs in (32, 64, 128, 256)),
    Design("ethos-u55-128", 512, 0.5),
    Design("ethos-u55-256", 4096, 0.125),
    *(Design(f"ethos-u65-{macs}", 384, 3.75) for macs in (256, 512)),
    *(Design("ethos-u65-512", kib, 3.75) for kib in (96, 2048)),
    Design("ethos-u65-512", 384, 1.0),
]


@dataclass(frozen=True)
class Estimate:
    ms: float
    external_bytes: float
    sram_bytes: float


@dataclass(frozen=True)
class Case:
    model: Path
    design: Design
    ours: Estimate
    vela: Estimate
    # Vela's best time with this SRAM or less.
    best_ms: float

    def error(self) -> float:
        """Vela is sometimes slower with more SRAM, and npusim never is. Any time between Vela's two counts as right."""
        return self.ours.ms / min(max(self.ours.ms, self.best_ms), self.vela.ms) - 1


def ask_vela(vela: str, model: Path, design: Design) -> Estimate:
    with tempfile.TemporaryDirectory() as folder:
        ini = Path(folder, "vela.ini")
        ini.write_text(design.ini())
        options = [f"--accelerator-config={design.profile}", f"--config={ini}", f"--output-dir={folder}"]
        options += [f"--system-config=Ethos_{design.kind()}_Swept", "--memory-mode=Swept"]
        options += [f"--arena-cache-size={design.sram_kib * 1024}"]
        subprocess.run([vela, str(model), *options], check=True, capture_output=True)
        row = next(csv.DictReader(next(Path(folder).glob("*_summary_*.csv")).read_text().splitlines()))
    external = float(row["dram_total_bytes"]) + float(row["off_chip_flash_total_bytes"])
    return Estimate(float(row["inference_time"]) * 1e3, external, float(row["sram_memory_used"]) * 1024)


def ask_npusim(npusim: str, model: Path, design: Design) -> Estimate:
    options = [f"--set=memory.sram.kib={design.sram_kib}", f"--set=dma.bus.gb_per_s={design.gb_per_s}", "--format=json"]
    command = [npusim, "run", str(model), "--profile", design.profile, *options]
    summary = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["summary"]
    external = summary["weight_bytes"] + summary["read_bytes"] + summary["write_bytes"]
    return Estimate(summary["itc_ms"], external, summary["sram_used_bytes"])


def measure(vela: str, npusim: str, model: Path, design: Design) -> Case:
    own = ask_vela(vela, model, design)
    sizes = (design.sram_kib * 2 // 3, design.sram_kib // 2, design.sram_kib // 4)
    smaller = [ask_vela(vela, model, replace(design, sram_kib=kib)) for kib in sizes if kib * 1024 < own.sram_bytes]
    return Case(model, design, ask_npusim(npusim, model, design), own, min(each.ms for each in [own, *smaller]))


def table_row(label: str, cases: list[Case]) -> str:
    errors = sorted(abs(case.error()) for case in cases)
    moved = median(abs(case.ours.external_bytes / case.vela.external_bytes - 1) for case in cases)
    used = median(abs(case.ours.sram_bytes / case.vela.sram_bytes - 1) for case in cases)
    bias = mean(case.error() for case in cases)
    figures = f"{mean(errors):.1%} | {bias:+.1%} | {errors[len(errors) * 19 // 20]:.0%} | {moved:.1%} | {used:.1%}"
    return f"| {label} | {figures} |"


def report(cases: list[Case]) -> None:
    print("| Design | Time: mean | Bias | 95th percentile | External bytes: median | SRAM used: median |")
    print("|---|---|---|---|---|---|")
    for design in DESIGNS:
        label = f"`{design.profile}`, {design.sram_kib} KiB, {design.gb_per_s:g} GB/s"
        print(table_row(label, [case for case in cases if case.design == design]))
    print(table_row(f"All {len(cases)}", cases))
    setbacks = [case.vela.ms / case.best_ms - 1 for case in cases]
    slower = sum(setback > 0.01 for setback in setbacks)
    print(f"\nVela is over 1% slower than with less SRAM in {slower} cases, by up to {max(setbacks):.0%}.\n")
    for case in sorted(cases, key=lambda case: -abs(case.error()))[:10]:
        print(f"{case.error():+.0%} {case.model.name} on {case.design}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=3, help="generated networks of each kind")
    parser.add_argument("--npusim", default=str(ROOT / "target" / "release" / "npusim"), metavar="PROGRAM")
    parser.add_argument("--vela", default="vela", metavar="PROGRAM")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        models = given.models or write_networks(Path(folder), given.seed, given.each)
        jobs = [pool.submit(measure, given.vela, given.npusim, model, design) for model in models for design in DESIGNS]
        report([job.result() for job in jobs])


if __name__ == "__main__":
    main()
