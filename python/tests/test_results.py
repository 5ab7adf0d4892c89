import html

import numpy as np
import pytest

import npusim


@pytest.mark.parametrize("name", npusim.models())
def test_every_bundled_model_on_every_profile_equals_the_command(name, command_json):
    model = npusim.Model(name)
    for profile in npusim.profiles():
        result, expected = npusim.run(model, profile), command_json("run", name, "--profile", profile)
        assert result.to_dict() == expected, profile
        assert all(getattr(result, field) == value for field, value in expected["summary"].items()), profile
        assert result.energy_mj == (expected["summary"]["first_order"] or {}).get("energy_mj")


def test_options_and_settings_are_the_commands(command, command_json):
    chip = npusim.Profile("kdp720").set({"memory.sram.kib": np.int64(256), "dma.*.gb_per_s": np.float32(1.5)})
    chip = chip.set({"memory.sram.holds": ["activations", "weights"], "compiler.partitions": True})
    result = npusim.run(npusim.Model("resnet8", input_shape=(2, 32, 32, 3), dtype="int16"), chip)
    words = ["run", "resnet8", "-p", "kdp720", "--input-shape", "2x32x32x3", "--dtype", "int16"]
    for setting in ("memory.sram.kib=256", "dma.*.gb_per_s=1.5", 'memory.sram.holds=["activations","weights"]'):
        words += ["--set", setting]
    words += ["--set", "compiler.partitions=true"]
    for format in ("table", "json", "csv", "kneron", "st", "trace", "html"):
        assert result.report(format) == command(*words, "--format", format).stdout, format
    assert result.explain().to_dict() == command_json("explain", *words[1:])
    assert (chip["memory.sram.kib"], npusim.Profile("kdp720")["memory.sram.kib"]) == (256, 1024)


def test_tables_add_up_to_the_frame():
    result = npusim.run("mobilenet-v2", "kdp720")
    assert result.to_pandas()["runtime_ms"].sum() == pytest.approx(result.latency_ms)
    assert result.timeline()["end_us"].max() == pytest.approx(1e3 * result.latency_ms)
    assert sum(result.first_order["parts"]["energy_mj"].values()) == pytest.approx(result.energy_mj)
    assert result.likely["latency_ms"][0] < result.latency_ms < result.likely["latency_ms"][1]
    assert (result.explain().to_pandas()["speedup"] > 1).any()
    assert "weight_bytes" in dir(result) and not hasattr(result, "weight_byte")


def test_a_notebook_gets_the_page_with_names_kept_as_text(tiny):
    result = npusim.run(npusim.Model(tiny, name='"><script>alert(1)</script>'), "systolic")
    cell = result._repr_html_()
    assert "<script" not in cell and html.escape(result.report("html")) in cell
    assert "<script" not in npusim.Profile.from_toml("extends = 'systolic'", "<script>")._repr_html_()


def test_a_report_is_saved_by_its_extension_or_not_at_all(tmp_path):
    result = npusim.run("resnet8", "kdp720")
    result.save(tmp_path / "run.json")
    with pytest.raises(npusim.RequestError):
        result.save(tmp_path / "run.json", "pdf")
    assert [path.read_text() for path in tmp_path.iterdir()] == [result.report("json")]


def test_a_fit_finds_the_value_that_made_the_times(tmp_path, command_json):
    chip, names = npusim.Profile("kdp720"), ["resnet8", "mobilenet-v2", "autoencoder"]
    times = {name: npusim.run(name, chip.set({"clock_mhz": 450})).latency_ms for name in names}
    fit = npusim.calibrate(times, chip, fit="clock_mhz=200:900")
    assert fit.values == {"clock_mhz": pytest.approx(450, rel=0.02)}
    assert fit.errors["after"]["mean_error_pct"] < 1 < fit.errors["before"]["mean_error_pct"]
    assert list(fit.to_pandas()["after_ms"]) == [npusim.run(name, fit.profile).latency_ms for name in names]

    cases = tmp_path / "cases.csv"
    cases.write_text("model,latency_ms\n" + "".join(f"{name},{ms}\n" for name, ms in times.items()))
    expected = command_json("calibrate", cases, "-p", "kdp720", "--fit", "clock_mhz=200:900")
    assert npusim.calibrate(cases, chip, fit="clock_mhz=200:900").to_dict() == expected
    assert npusim.Profile.from_toml(fit.toml)["clock_mhz"] == fit.values["clock_mhz"]


def test_every_field_of_the_summary_is_typed():
    result = npusim.run("resnet8", "kdp720")
    assert set(result.to_dict()["summary"]) <= {*npusim.Result.__annotations__, *vars(result)}


def test_saving_keeps_a_files_permissions(tmp_path):
    path = tmp_path / "private.json"
    path.touch(0o600)
    before = path.stat().st_mode
    npusim.run("resnet8", "kdp720").save(path)
    assert path.stat().st_mode == before and path.stat().st_size
