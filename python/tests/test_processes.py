import multiprocessing
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import npusim

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def copied(thing):
    return pickle.loads(pickle.dumps(thing))


def test_everything_pickles_and_needs_no_file_after(tmp_path, tiny):
    files = {
        "base.toml": "extends = 'kdp720'\nclock_mhz = 300",
        "chip.toml": "extends = 'base.toml'\narray.rows = 32",
        "net.toml": npusim.Model(tiny).to_toml(),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    model = npusim.Model(tmp_path / "net.toml", input_shape=(1, 8, 32, 32), dtype="int16")
    chip = npusim.Profile(tmp_path / "chip.toml").set({"dma.*.gb_per_s": 2})
    result = npusim.run(model, chip)
    swept = npusim.sweep(model, chip, {"array.cols": [0, 8, 16]}, where="fps>1 and array.rows>1")
    reports = [chip, result, result.explain(), swept, npusim.calibrate([(model, 1.0)], chip, fit="clock_mhz")]
    for name in files:
        (tmp_path / name).unlink()

    assert npusim.run(copied(model), copied(chip)).to_dict() == result.to_dict()
    for report in reports:
        assert copied(report).to_dict() == report.to_dict() and copied(report)._repr_html_() == report._repr_html_()
    assert (copied(result).fps, copied(result).macs) == (result.fps, result.macs)
    assert copied(swept).to_pandas().equals(swept.to_pandas())


def frame_rates(clock_mhz):
    return list(npusim.sweep("resnet8", "kdp720", {"clock_mhz": [clock_mhz]}).fps)


@pytest.mark.skipif(sys.platform != "linux", reason="forking")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_sweep_after_its_parent_has():
    expected = frame_rates(300)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(frame_rates, [300]).get(timeout=60) == expected


def test_a_study_on_a_cluster_has_the_front_of_one_process():
    from dask.distributed import Client

    example = runpy.run_path(str(EXAMPLES / "cluster.py"))
    model, chip = npusim.Model("resnet8"), npusim.Profile("kdp720").set({"process.node_nm": 16})
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        front = example["spread"](client, model, chip, shards=5)
    whole = npusim.sweep(model, chip, example["VARY"], objectives=example["OBJECTIVES"], front_only=True)
    assert len(front) > 3 and front.to_dict()["rows"] == whole.to_dict()["rows"]


def test_importing_is_light():
    code = "import sys, npusim; npusim.run('resnet8', 'kdp720'); print({'numpy', 'pandas', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
