import _thread
import threading
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import npusim

ENDLESS = {"array.rows": range(8, 2000), "memory.sram.kib": range(64, 2000)}


def test_a_sweep_equals_the_commands(command, command_json, tmp_path):
    vary = {"array.rows": np.array([8, 16, 48]), "array.dataflow": ["os", "ws"], "clock_mhz": "200:600:200"}
    result = npusim.sweep(
        ["resnet8", "autoencoder"], "systolic", vary, link={"array.cols": "256/array.rows"}, where="fps>=3000"
    )
    words = "sweep resnet8 autoencoder -p systolic --vary array.rows=8,16,48 --vary array.dataflow=os,ws"
    words += " --vary clock_mhz=200:600:200 --link array.cols=256/array.rows --where fps>=3000"
    assert result.to_dict() == command_json(*words.split())

    command(*words.split(), "--output", tmp_path / "all.csv")
    expected = pd.read_csv(tmp_path / "all.csv").drop(columns="record")
    frame = result.to_pandas()
    assert list(frame["array.dataflow"].cat.categories) == ["os", "ws"] and frame["array.rows"].dtype == "int64"
    pd.testing.assert_frame_equal(frame.astype(object), expected.fillna({"reason": ""}).astype(object))
    assert sorted(result.front) == list(np.flatnonzero(result.pareto)) and result["model"][1] == "autoencoder"


def test_models_and_profiles_keep_their_own_options():
    models = [npusim.Model("resnet8", dtype="int16"), npusim.Model("mobilenet-v2", input_shape=[1, 3, 96, 96])]
    chips = [npusim.Profile("kdp720").set({"clock_mhz": 100}), npusim.Profile("kdp530")]
    result = npusim.sweep(models, chips)
    assert list(result.latency_ms) == [npusim.run(model, chip).latency_ms for chip in chips for model in models]
    assert "npusim run resnet8 --dtype int16 --profile kdp530\n" in str(npusim.sweep([models[0], "resnet50"], chips))
    with pytest.raises(npusim.RequestError, match="kdp720 is in this sweep twice"):
        npusim.sweep(models, [chips[0], "kdp720"])


def test_a_million_rows_arrive_as_columns(tiny):
    vary = {"clock_mhz": range(100, 1100), "dma.*.gb_per_s": np.arange(1, 1001) / 8}
    result = npusim.sweep(npusim.Model(tiny), "kdp720", vary, objectives="fps,area_mm2")
    tracemalloc.start()
    frame = result.to_pandas()
    blocks = len(tracemalloc.take_snapshot().traces)
    tracemalloc.stop()
    assert len(frame) == 1_000_000 and blocks < 100_000 and not any(dtype == object for dtype in frame.dtypes)


def test_ctrl_c_stops_a_sweep_and_keeps_its_rows():
    # The timer's thread could not run if the sweep held the GIL.
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        npusim.sweep("resnet50", "kdp720", ENDLESS)
    assert caught.value.results.interrupted and len(caught.value.results) < 1992 * 1936


def test_ctrl_c_stops_a_fit():
    cases = [("yolov8n", 20 + number) for number in range(60)]
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        npusim.calibrate(cases, "systolic", fit=["array.command_cycles=1:999", "memory.sram.kib"])


def test_progress_is_heard_and_shown(capsys):
    heard = []

    def hear(done, planned):
        heard.append((done, planned))
        if done:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        npusim.sweep("resnet50", "kdp720", ENDLESS, progress=hear)
    assert heard[-1][1] == 1992 * 1936 and capsys.readouterr().err == ""

    def interrupt_once_shown():
        while "/3,856,512 points" not in capsys.readouterr().err:
            time.sleep(0.1)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_once_shown, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        npusim.sweep("resnet50", "kdp720", ENDLESS, progress=True)


def test_a_merge_warns_of_a_missing_shard(tmp_path):
    parts = [npusim.sweep("resnet8", "kdp720", {"array.rows": range(8, 129, 8)}, shard=(n, 3)) for n in (1, 2, 3)]
    parts[0].save(tmp_path / "first.csv")
    assert len(npusim.pareto([tmp_path / "first.csv", *parts[1:]])) > 1
    with pytest.warns(npusim.NpusimWarning, match="shard 2/3 is missing"):
        npusim.pareto(parts[::2])


def test_models_and_profiles_without_paths_stay_apart(tiny):
    other = {**tiny, "nodes": tiny["nodes"][:1]}
    chips = ["kdp720", npusim.Profile("kdp720").set({"clock_mhz": 100}).named("slow")]
    result = npusim.sweep([tiny, other], chips, objectives={"fps": "min"})
    front = npusim.pareto(result)
    assert len(set(front["model"])) == 2 and set(front["profile"]) == {"slow"}
    with pytest.raises(npusim.RequestError, match="net is in this sweep twice"):
        npusim.sweep([npusim.Model(tiny, name="net"), npusim.Model(other, name="net")], "kdp720")


def test_a_varied_flag_is_a_column_of_flags_and_progress_hears_the_end(tiny):
    heard = []
    vary = {"compiler.partitions": [True, False]}
    result = npusim.sweep(tiny, "kdp720", vary, progress=lambda *counts: heard.append(counts))
    assert result["compiler.partitions"].tolist() == [True, False] and heard[-1] == (2, 2)
