#!/usr/bin/env python3
"""Run the criterion benchmarks, and save them as a baseline or compare them with it."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

Times = dict[str, float]
"""Median nanoseconds by benchmark."""


def measure() -> Times:
    # A folder of its own, so that no earlier run's results are mistaken for this one's.
    with tempfile.TemporaryDirectory() as folder:
        command = ["cargo", "bench", "--package", "npusim-benches"]
        environment = os.environ | {"CRITERION_HOME": folder}
        status = subprocess.call(command, cwd=ROOT, env=environment, stdout=sys.stderr)
        if status != 0:
            sys.exit("error: the benchmarks did not run")
        times: Times = {}
        for result in sorted(Path(folder).glob("**/new")):
            name = json.loads((result / "benchmark.json").read_text())["full_id"]
            estimates = json.loads((result / "estimates.json").read_text())
            times[name] = estimates["median"]["point_estimate"]
        return times


def compare(baseline: Times, current: Times, threshold_pct: float) -> bool:
    """Print each change, and tell whether every benchmark of the baseline still holds."""
    holds = True
    for name in sorted(baseline | current):
        if name not in baseline:
            print(f"{name:44} new")
        elif name not in current:
            print(f"{name:44} MISSING")
            holds = False
        else:
            change_pct = (current[name] / baseline[name] - 1) * 100
            verdict = "  SLOWER" if change_pct > threshold_pct else ""
            print(f"{name:44} {current[name] / 1e3:10.1f} µs {change_pct:+7.1f}%{verdict}")
            holds = holds and not verdict
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["save", "check"])
    parser.add_argument("--baseline", type=Path, default=ROOT / "target" / "baseline.json", metavar="FILE")
    parser.add_argument("--threshold", type=float, default=15, metavar="PERCENT", help="slowdown that fails (15)")
    args = parser.parse_args()
    if args.action == "save":
        args.baseline.parent.mkdir(parents=True, exist_ok=True)
        args.baseline.write_text(json.dumps(measure(), indent=2) + "\n")
        print(f"saved {args.baseline}")
        return 0
    if not args.baseline.is_file():
        sys.exit(f"error: there is no {args.baseline}; run `save` before the change")
    baseline = json.loads(args.baseline.read_text())
    return 0 if compare(baseline, measure(), args.threshold) else 1


if __name__ == "__main__":
    sys.exit(main())
