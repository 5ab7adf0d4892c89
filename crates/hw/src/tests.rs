use crate::{Basis, Profile, Value, bundled_names, parse_value};

fn child(text: &str) -> Result<Profile, String> {
    Profile::parse("mine.toml", &format!("extends = 'kdp720'\n{text}")).map_err(|error| error.to_string())
}

/// In the order of the links' names.
fn bandwidths(profile: &Profile) -> Vec<f64> {
    (0..profile.chip().hierarchy.links.len()).map(|link| profile.rates().gb_per_s(link)).collect()
}

#[test]
fn every_value_of_a_bundled_profile_has_an_origin_and_every_number_a_unit() {
    for name in bundled_names() {
        for key in Profile::load(name).unwrap().keys().iter().filter(|key| key.set_by.is_some()) {
            assert!(key.origin.is_some(), "{name}: {} has no origin", key.key);
            assert!(!key.value.is_number() || !key.unit.is_empty(), "{name}: {} has no unit", key.key);
        }
    }
}

#[test]
fn names_take_any_case_and_aliases() {
    assert_eq!(Profile::load("KL720").unwrap().name(), "kdp720");
    assert!(Profile::load("kdp").unwrap_err().to_string().contains("kdp520, kdp530, kdp720"));
    assert!(Profile::load("kpd720").unwrap_err().to_string().contains("nearest bundled one is 'kdp720'"));
}

#[test]
fn a_mistake_is_shown_at_its_line() {
    let cases = [
        ("clock_mhz = ", "mine.toml:2", "string"),
        ("\nclok_mhz = 1", "mine.toml:3", "did you mean `clock_mhz`"),
        ("[memory.sram]\nkib = 'lots'", "mine.toml:3", "expected a whole number"),
        ("[array]\nclock_mhz = 400", "mine.toml:3", "unknown key `clock_mhz`, expected one of `kind`"),
        ("[memory.sram]\nkib = 0", "mine.toml:3", "at least 1"),
        ("clock_mhz = -5", "mine.toml:2", "must be from 0"),
        ("clock_mhz = inf", "mine.toml:2", "expected a number"),
        ("[operators]\nsupported = ['Conv', 'relu']", "mine.toml:3", "did you mean `Relu`"),
        ("[array.modes.mine]\npixels = 4", "mine.toml:2", "missing key `kernels`"),
        ("[array.modes.conv]\npixels = 400", "mine.toml:2", "uses 28800 MACs a cycle"),
        ("layout.default = '2W8C'", "mine.toml:2", "not in [layout.forms]"),
        ("format = 2\nnovelty = 1", "mine.toml:2", "upgrade npusim"),
        ("remove = ['dma.bus']", "mine.toml:2", "the parent has no `dma.bus`"),
        ("[origin]\n'dma.rdma.gb_per_s' = { basis = 'fitted' }", "mine.toml:3", "needs `range"),
    ];
    for (text, place, cause) in cases {
        let message = child(text).unwrap_err();
        assert!(message.contains(place) && message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn a_child_changes_only_what_it_sets() {
    let profile = child("dma.rdma.gb_per_s = 2\nclock_mhz = 700.0").unwrap();
    assert_eq!(bandwidths(&profile), [7.7, 2.0, 7.7]);
    assert_eq!(profile.changed_since_evidence(), ["dma.rdma.gb_per_s"]);
    let basis = |name: &str| profile.keys().into_iter().find(|key| key.key == name)?.origin.map(|origin| origin.basis);
    assert_eq!((basis("dma.rdma.gb_per_s"), basis("dma.wdma.gb_per_s")), (None, Some(Basis::Inferred)));
}

#[test]
fn settings_take_patterns_and_suggest_keys() {
    let base = Profile::load("kdp720").unwrap();
    let set = |key: &str, value: &str| base.with(&[(key, parse_value(value))]).map_err(|error| error.to_string());
    assert_eq!(bandwidths(&set("dma.*.gb_per_s", "4").unwrap()), [4.0; 3]);
    assert_eq!(set("memory.sram.kib", "2e3").unwrap().value("memory.sram.kib"), Some(&Value::from(2000)));
    assert!(set("host.extra_ms", "3").unwrap().changed_since_evidence().is_empty());
    assert!(set("memory.sram.kb", "1").unwrap_err().contains("did you mean `memory.sram.kib`"));
    assert!(set("streams.word_bytes", "1").unwrap_err().contains("has no `streams`, so no"));
    assert!(set("clock_mhz", "0").unwrap_err().contains("clock_mhz: must be at least"));
}

#[test]
fn files_extend_from_their_own_folder_and_circles_end() {
    let folder = tempfile::tempdir().unwrap();
    let load = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        Profile::load(path.to_str().unwrap())
    };
    load("base.toml", "\u{feff}extends = 'KDP720'\r\nclock_mhz = 900\r\n").unwrap();
    let top = load("top.toml", "extends = 'base.toml'").unwrap();
    assert_eq!((top.name(), top.rates().clock_mhz), ("top", 900.0));
    assert!(load("base.toml", "extends = 'top.toml'").unwrap_err().to_string().contains("in a circle"));
}
