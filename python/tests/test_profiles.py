import pytest

import npusim


def test_a_dict_changes_the_keys_in_a_table_and_leaves_the_others():
    chip = npusim.Profile("kdp720")
    assert chip.set({"memory": {"sram": {"kib": 2048}}}).to_dict() == chip.set({"memory.sram.kib": 2048}).to_dict()
    assert "clock_mhz" in chip and "clock" not in chip


@pytest.mark.parametrize("name", npusim.profiles())
def test_a_changed_profile_is_saved_whole(name, tmp_path):
    made = npusim.Profile.from_toml(f"extends = '{name}'\nclock_mhz = 123")
    chip = made.set({"memory.sram.kib": 300}).named("mine")
    chip.save(tmp_path / "mine.toml")
    saved = npusim.Profile(tmp_path / "mine.toml")
    assert (saved.to_dict(), saved.accuracy, saved.name) == (chip.to_dict(), chip.accuracy, chip.name)


def test_a_saved_profile_lacks_what_was_removed():
    chip = npusim.Profile.from_toml("extends = 'kdp720'\nremove = ['process']")
    assert npusim.run("resnet8", npusim.Profile.from_toml(chip.to_toml())).area_mm2 is None


def test_a_fit_of_a_fit_loads_and_vouches_for_no_later_change(tmp_path):
    cases = [("resnet8", 0.1), ("resnet8", 0.11), ("resnet8", 0.1), ("resnet8", 0.11)]
    first = npusim.calibrate(cases, "kdp720", fit={"clock_mhz": (690, 710)})
    assert 690 <= first.values["clock_mhz"] <= 710 and first.errors["leave_one_out"] is None
    second = npusim.calibrate(cases, first.profile, fit="array.command_cycles=1:9999")
    second.save(tmp_path / "fit.toml")
    saved = npusim.Profile(tmp_path / "fit.toml")
    assert (saved.to_dict(), saved.accuracy) == (second.profile.to_dict(), second.profile.accuracy)
    assert "extrapolation" in npusim.Profile.from_toml(second.profile.set({"array.rows": 8}).to_toml()).accuracy
