import contextlib
import pickle
import random
import warnings
from pathlib import Path

import pytest

import npusim

SEEDS = sorted((Path(__file__).parents[2] / "tests" / "fuzz" / "seeds").iterdir())


@pytest.mark.parametrize(
    ("kind", "call", "words"),
    [
        (npusim.ReadError, lambda: npusim.Model("mobilnet"), "run mobilnet -p kdp720"),
        (npusim.ProfileError, lambda: npusim.Profile("kdp72"), "run resnet8 -p kdp72"),
        (
            npusim.ProfileError,
            lambda: npusim.Profile("kdp720").set({"clock": 1}),
            "run resnet8 -p kdp720 --set clock=1",
        ),
        (
            npusim.ScheduleError,
            lambda: npusim.run("resnet8", npusim.Profile("kdp720").set({"pins.a": {"node": "x", "engine": "host"}})),
            'run resnet8 -p kdp720 --set pins.a={node="x",engine="host"}',
        ),
        (
            npusim.RequestError,
            lambda: npusim.sweep("resnet8", "kdp720", link={"array.rows": "1/0"}),
            "sweep resnet8 -p kdp720 --link array.rows=1/0",
        ),
    ],
)
def test_an_error_has_its_kind_and_the_commands_message(kind, call, words, command):
    with pytest.raises(kind) as caught:
        call()
    done = command(*words.split())
    assert (done.returncode, done.stderr) == (1, f"error: {caught.value}\n")
    assert type(pickle.loads(pickle.dumps(caught.value))) is kind


def test_a_warning_points_at_the_callers_line_and_is_not_repeated():
    with pytest.warns(npusim.NpusimWarning, match="changes nothing") as caught:
        chip = npusim.Profile("stm32u575").set({"compiler.partitions": True})
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        chip.set({"clock_mhz": 100})


def test_a_time_that_leaves_work_out_says_so(tiny):
    custom = {**tiny, "nodes": [{"op": "opaque", "kind": "Custom", "shapes": [[1, 4]]}]}
    with pytest.warns(npusim.NpusimWarning, match="not counted"):
        npusim.run(npusim.Model(custom), "kdp720")


@pytest.mark.filterwarnings("ignore")
def test_odd_values_are_errors_and_never_panics():
    odd = [0, -1, 2**63, 2**64, 1e300, float("nan"), "", "\0", "\ud800", "a,b", [], [[]], {}, None, object()]
    chip = npusim.Profile("systolic")
    calls = [
        npusim.Model,
        npusim.Profile,
        lambda value: npusim.run("resnet8", chip.set({"array.rows": value})),
        lambda value: chip.set({value: 1}),
        lambda value: npusim.run(npusim.Model("resnet8", input_shape=[1, value, value, 3]), chip),
        lambda value: npusim.run(npusim.Model("transformer-encoder", dims={"sequence_length": value}), chip),
        lambda value: npusim.run(npusim.Model("smollm2-135m", prompt_tokens=value, batch=value), "amd-stx"),
        lambda value: npusim.Model({"inputs": [{"shape": [value]}], "nodes": [{"op": "dense", "features": value}]}),
        lambda value: npusim.sweep("resnet8", chip, {"clock_mhz": [value]}).to_pandas(),
        lambda value: npusim.sweep("resnet8", chip, {"clock_mhz": [1, 2]}, search=value, seed=value),
        lambda value: npusim.sweep("resnet8", chip, shard=(1, value), where=value),
        lambda value: npusim.calibrate([("resnet8", value)], chip, fit="clock_mhz"),
        npusim.pareto,
    ]
    for call in calls:
        for value in odd:
            try:
                call(value)
            except (npusim.Error, TypeError, ValueError, OverflowError) as error:
                assert "bug" not in str(error)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", SEEDS, ids=lambda path: path.name)
def test_a_damaged_file_is_an_error_or_a_model(seed):
    chance, chip = random.Random(1), npusim.Profile("kdp720")
    for _ in range(40):
        content = bytearray(seed.read_bytes())
        content[chance.randrange(len(content))] = chance.randrange(256)
        with contextlib.suppress(npusim.Error):
            assert npusim.run(npusim.Model(content), chip).latency_ms >= 0
