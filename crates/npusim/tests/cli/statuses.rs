//! Exit statuses, and the messages that go with them.

use crate::sandbox::Sandbox;

#[test]
fn a_failure_has_its_status_a_remedy_and_no_result() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "not a model");
    sandbox.write("broken.toml", "extends = 'kdp720'\nclock_mhz = -1\n");
    for (arguments, status, message) in [
        ("run mobilnet-v2 -p kdp720", 1, "'mobilenet-v2'"),
        ("run notes.txt -p kdp720", 1, "notes.txt: this is no format"),
        ("run net.toml -p stm32", 1, "stm32h747"),
        ("run net.toml -p broken.toml", 1, "broken.toml:2"),
        ("run net.toml -p kdp720 --set clock_hz=1", 1, "did you mean `clock_mhz`"),
        ("run net.toml -p kdp720 --input-shape 1x3", 1, "has 4 axes"),
        ("run net.toml -p kdp720 -o missing/out.json", 1, "its folder does not exist"),
        ("run net.toml -p kdp720 -o .", 1, "it is a folder"),
        ("", 2, "Usage"),
        ("run --set clock_mhz", 2, "KEY=VALUE"),
        ("run --input-shape 1x0", 2, "1x3x224x224"),
        ("run --dtype int4", 2, "int8, int16"),
        ("run --max-latency-ms nan", 2, "above 0"),
        ("run --dump everything", 2, "fuse"),
        ("run net.toml -f kneron", 2, "give one --profile"),
        ("convert net.toml -o net.onnx", 2, "only TOML"),
    ] {
        assert_eq!(sandbox.check(arguments, status, message).stdout, "", "{arguments}");
    }
}

#[test]
fn a_missed_budget_is_status_3_after_the_result() {
    let sandbox = Sandbox::new();
    let summary = &sandbox.json("run net.toml -p kdp720")["summary"];
    let latency_ms = summary["latency_ms"].as_f64().unwrap();
    let ram_kib = summary["peak_activation_bytes"].as_f64().unwrap() / 1024.0;
    for (options, status, message) in [
        (format!("--max-latency-ms {} --max-ram-kib {ram_kib}", latency_ms * 1.01), 0, ""),
        (format!("--max-latency-ms {}", latency_ms * 0.99), 3, "ms is over the budget"),
        (format!("--max-ram-kib {}", ram_kib - 0.5), 3, "KiB is over the budget"),
        (format!("--max-latency-ms {} -p stm32f401", latency_ms * 1.01), 3, "on stm32f401"),
        ("--set memory.flash.kib=1".into(), 0, ""),
        ("--set memory.flash.kib=1 --max-latency-ms 1000".into(), 3, "does not fit"),
    ] {
        assert!(sandbox.check(&format!("run net.toml -p kdp720 {options}"), status, message).stdout.contains("FPS"));
    }
}
