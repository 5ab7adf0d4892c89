//! What a release wrote and took keeps working. `released/` holds the files of commit 82eaad8: add more, never edit them.
//!
//! The times in its `cases.csv` are made up.

use std::fs;
use std::path::Path;

use npusim_hw::Profile;
use serde_json::Value;

use crate::sandbox::{Sandbox, assert_has, csv_column, number};

fn released(name: &str) -> String {
    fs::read_to_string(Path::new("tests/cli/released").join(name)).unwrap()
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for entry in fs::read_dir("tests/cli/released").unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        sandbox.write(&name, released(&name));
    }
    sandbox
}

/// Every field of `old` is in `new`, with the same type. Null stands for any type, and a list's first entry for all.
fn assert_keeps_fields(old: &Value, new: &Value, path: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().for_each(|(name, old)| {
            let path = format!("{path}.{name}");
            assert_keeps_fields(old, new.get(name).unwrap_or_else(|| panic!("{path} is gone")), &path);
        }),
        (Value::Array(old), Value::Array(new)) => {
            old.iter().zip(new).take(1).for_each(|(old, new)| assert_keeps_fields(old, new, path))
        }
        (Value::Null, _) | (_, Value::Null) => {}
        _ => assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{path}"),
    }
}

#[test]
fn commands_write_every_field_and_column_that_they_did() {
    for command in released("commands.txt").lines() {
        let (sandbox, file) = (sandbox(), command.rsplit(' ').next().unwrap());
        sandbox.stdout(command);
        let [old, new] = [released(file), sandbox.read(file)];
        if file.ends_with(".json") {
            let [old, new]: [Value; 2] = [old, new].map(|text| serde_json::from_str(&text).unwrap());
            assert_eq!(old["schema"], new["schema"]);
            assert_keeps_fields(&old, &new, file);
        } else {
            let headings = old.lines().next().unwrap().split(',');
            headings.for_each(|heading| assert!(!csv_column(&new, heading).is_empty(), "{file}: {heading}"));
        }
    }
}

#[test]
fn stored_results_and_profiles_are_read() {
    let sandbox = sandbox();
    assert_has(&sandbox.stdout("compare graph.toml -p kdp720 --against run.json"), "(earlier run)");
    assert_eq!(csv_column(&sandbox.stdout("pareto sweep.csv -f csv"), "dma.chunk_bytes")[0], "1024");
    assert_eq!(csv_column(&sandbox.stdout("pareto sweep.json -f csv"), "dma.chunk_bytes")[0], "1024");

    let keys = sandbox.json("profiles show calibrated.toml")["keys"].take();
    let value = |key: &str| &keys.as_array().unwrap().iter().find(|entry| entry["key"] == key).unwrap()["value"];
    assert_eq!(["dma.rdma.burst_bytes", "memory.cache.kib"].map(|key| number(value(key))), [32.0, 128.0]);
    assert_eq!(*value("memory.sram.blocks"), serde_json::json!([0.5, 0.5]));
    sandbox.stdout("calibrate cases.csv -p calibrated.toml --fit streams.burst_bytes=8:64 -o again.toml");
    assert!(sandbox.latency_ms("graph.toml -p again.toml") > 0.0);
}

#[test]
fn every_flag_and_pass_is_taken() {
    let sandbox = Sandbox::new();
    for (command, flags) in released("flags.txt").lines().map(|line| line.split_once(": ").unwrap()) {
        let help = sandbox.stdout(&format!("{command} --help"));
        let words: Vec<&str> = help.split([' ', ',', '\n']).collect();
        flags.split(' ').for_each(|flag| assert!(words.contains(&flag), "{command} {flag}"));
    }
    for pass in ["lower", "fold", "rescale", "fuse", "layout", "weights", "tile"] {
        assert_has(&sandbox.stdout(&format!("run net.toml -p kdp720 --dump {pass}")), "stem");
    }
}

/// Each line is a profile, a key that `profiles show` listed for it, and its value.
#[test]
fn every_key_can_be_set() {
    for line in released("keys.txt").lines() {
        let [name, key, value] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (profile, value): (_, Value) = (Profile::load(name).unwrap(), serde_json::from_str(value).unwrap());
        let taken =
            if value.is_null() { profile.resolve(key).map(drop) } else { profile.with(&[(key, value)]).map(drop) };
        assert!(taken.is_ok(), "{line}: {}", taken.unwrap_err());
    }
}
