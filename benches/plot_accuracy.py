#!/usr/bin/env python3
"""Predict each family of published times from a fit to the others; print the errors and draw docs/accuracy.png."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import TypedDict

from matplotlib.axes import Axes
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parent.parent
PANELS = {
    "Kneron": ["kdp720", "kdp520", "kdp530", "kdp730"],
    "STM32 Cortex-M": ["stm32h747", "stm32u575", "stm32h7a3", "stm32l4r5"],
    "STM32N6": ["stm32n6", "stm32n6-core2"],
    "AMD Strix and Coral": ["amd-stx", "amd-stx-tuned", "edge-tpu"],
}
BAND = 1.25
"""The shaded band reaches this factor to either side of the measurement."""


class Case(TypedDict):
    profile: str
    reference_ms: float
    left_out_ms: float


class Score(TypedDict):
    profile: str
    cases: int
    families: int
    left_out_error_pct: float
    mean_error_pct: float
    worst_error_pct: float


def validate(npusim: str, profile: str) -> tuple[Score, list[Case]]:
    command = [npusim, "validate", "--models", str(ROOT / "cases"), "-p", profile, "--leave-out", "-f", "json"]
    report = json.loads(subprocess.check_output(command))
    return report["profiles"][0], report["cases"]


def draw(axes: Axes, title: str, cases: dict[str, list[Case]]) -> None:
    times_ms = [case["reference_ms"] for own in cases.values() for case in own]
    ends = [min(times_ms) / 2, max(times_ms) * 2]
    axes.fill_between(
        ends, [ms / BAND for ms in ends], [ms * BAND for ms in ends], color="0.9", label=f"within {BAND}x"
    )
    axes.plot(ends, ends, color="0.6", linewidth=0.7)
    for (profile, own), marker in zip(cases.items(), "os^D", strict=False):
        measured, estimated = [case["reference_ms"] for case in own], [case["left_out_ms"] for case in own]
        axes.scatter(measured, estimated, s=12, marker=marker, alpha=0.8, label=profile, zorder=3)
    axes.set(title=title, xscale="log", yscale="log", xlim=ends, ylim=ends, aspect="equal")
    axes.set(xlabel="Published time (ms)", ylabel="Estimate, family left out (ms)")
    axes.legend(frameon=False, loc="upper left")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npusim", default=str(ROOT / "target/release/npusim"), help="the binary to run")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/accuracy.png")
    args = parser.parse_args()

    figure = Figure(figsize=(9, 9), layout="constrained")
    print("| Profile | Cases | Families | Left out | Fitted: mean, worst |\n|---|---|---|---|---|")
    for place, (title, profiles) in enumerate(PANELS.items(), start=1):
        results = {profile: validate(args.npusim, profile) for profile in profiles}
        for profile, (score, _) in results.items():
            counts = f"{score['cases']} | {score['families']}"
            fitted = f"{score['mean_error_pct']:.1f}%, {score['worst_error_pct']:.0f}%"
            print(f"| `{profile}` | {counts} | {score['left_out_error_pct']:.1f}% | {fitted} |")
        draw(figure.add_subplot(2, 2, place), title, {profile: cases for profile, (_, cases) in results.items()})
    figure.savefig(args.output, dpi=100)


if __name__ == "__main__":
    main()
