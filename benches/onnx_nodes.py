#!/usr/bin/env python3
"""Hold the ONNX reader against the ONNX package's node tests: does it infer each output's shape unaided?"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

ROOT = Path(__file__).resolve().parent.parent
MAX_SETTING_VALUES = 16
"""Inputs this small may be settings, such as a reshape's target, which an exported model stores."""

Verdict = Literal["right", "refused", "assumed", "wrong"]
Shapes = list[list[int]]


def static_shapes(values: list[onnx.ValueInfoProto]) -> Shapes | None:
    """None unless all are tensors of known sizes."""
    tensors = [value.type.tensor_type for value in values]
    if all(
        tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in tensor.shape.dim) for tensor in tensors
    ):
        return [[dim.dim_value for dim in tensor.shape.dim] for tensor in tensors]
    return None


def strip_shapes(graph: onnx.GraphProto) -> None:
    del graph.value_info[:]
    for output in graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    for attribute in (attribute for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        strip_shapes(attribute.g)


def store_settings(graph: onnx.GraphProto, case: TestCase) -> None:
    """The first input stays the model's own."""
    for declared, value in list(zip(graph.input, (case.data_sets or [([], [])])[0][0], strict=False))[1:]:
        if isinstance(value, np.ndarray | np.generic) and value.size <= MAX_SETTING_VALUES and value.dtype != object:
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), declared.name))


def judge(npusim: str, file: Path, expected: Shapes) -> tuple[Verdict, str]:
    done = subprocess.run([npusim, "inspect", str(file), "-f", "json"], capture_output=True, text=True, check=False)
    if done.returncode == 1:
        return "refused", done.stderr.splitlines()[0].removeprefix(f"error: {file}: ")
    if done.returncode != 0:
        return "wrong", done.stderr
    report = json.loads(done.stdout)
    shapes = [output["shape"] for output in report["outputs"]]
    if shapes == expected:
        return "right", ""
    is_stated = any("run time" in warning for warning in report["warnings"])
    return "assumed" if is_stated else "wrong", f"{shapes}, not {expected}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npusim", default=str(ROOT / "target/release/npusim"), help="the binary to run")
    parser.add_argument("--as-given", action="store_true", help="leave every setting an input, known only at run time")
    parser.add_argument("--list", action="store_true", help="print every case that is not right")
    parser.add_argument("--bar-pct", type=float, default=95, help="fail below this share of right answers")
    args = parser.parse_args()

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    found: dict[Verdict, list[str]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "case.onnx"
        for case in cases:
            assert case.model is not None
            graph = case.model.graph
            expected = static_shapes(list(graph.output))
            if expected is None or static_shapes(list(graph.input)) is None:
                continue
            strip_shapes(graph)
            if not args.as_given:
                store_settings(graph, case)
            onnx.save(case.model, file)
            verdict, detail = judge(args.npusim, file, expected)
            found[verdict].append(f"{case.name}: {detail}")

    for verdict in ("refused", "assumed", "wrong") if args.list else ("wrong",):
        print("".join(f"{verdict} {line}\n" for line in found[verdict]), end="")
    total = sum(map(len, found.values()))
    right_pct = 100 * len(found["right"]) / total
    print(
        f"{total} of {len(cases)} cases are on tensors with static shapes; {len(found['right'])} ({right_pct:.1f}%) are right,"
    )
    print(
        f"{len(found['refused'])} refused, {len(found['assumed'])} of a stated default size, {len(found['wrong'])} wrong"
    )
    sys.exit(right_pct < args.bar_pct or bool(found["wrong"]))


if __name__ == "__main__":
    main()
