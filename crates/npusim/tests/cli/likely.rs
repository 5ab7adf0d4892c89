//! An estimate's likely range, against arithmetic done by hand.

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_has, assert_near, graph, number, one_convolution};

/// Transfers take no time, so a lone layer is all of one kind of work.
const BOARD: &str = "
extends = 'kdp720'
array.dispatch_us = 0
dma = { rdma = { gb_per_s = 1e6, startup_us = 0 }, wdma = { gb_per_s = 1e6, startup_us = 0 }, getw.gb_per_s = 1e6 }
[evidence]
kind = 'board'
source = 'our lab'
cases = 9
mean_error_pct = 2
worst_error_pct = 4
likely_pct = 10
exercised = ['int8 3x3 conv', 'int8 reformat', 'spill', 'waiting for weights']
";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("board.toml", BOARD).write("known.toml", one_convolution(64));
    sandbox.write("strange.toml", graph(64, &["op = 'depthwise', kernel = 5"]));
    sandbox
}

#[test]
fn doubts_add_in_squares() {
    let own = 1.1_f64.ln();
    let cases = [
        ("known.toml", own, Value::Null),
        (
            "strange.toml",
            own.hypot(2_f64.ln()),
            "100% of the time is int8 5x5 depthwise, which no case exercises".into(),
        ),
        // 0.05 for any change, and 0.1 for each of two halvings.
        ("known.toml --set clock_mhz=175", own.hypot(0.25), "the hardware is not what was validated".into()),
    ];
    for (arguments, doubt, reason) in cases {
        let summary = &sandbox().json(&format!("run {arguments} -p board.toml"))["summary"];
        let high_ms = number(&summary["latency_ms"]) * doubt.exp();
        assert_near(&summary["likely"]["latency_ms"][1], high_ms, 1e-3 * high_ms);
        assert_eq!(summary["likely"]["reason"], reason);
    }
}

#[test]
fn a_range_never_beats_the_arrays_peak() {
    let sandbox = sandbox();
    sandbox.write("board.toml", BOARD.replace("likely_pct = 10", "likely_pct = 900"));
    let summary = &sandbox.json("run known.toml -p board.toml")["summary"];
    // 1,024 MACs at 700 MHz.
    assert_near(&summary["likely"]["itc_ms"][0], (64 * 64 * 32 * 16 * 9) as f64 / 1024.0 / 700e3, 1e-9);
}

#[test]
fn every_report_gives_the_reason_and_a_design_without_evidence_has_no_range() {
    let sandbox = sandbox();
    for command in ["run", "run -f kneron", "run -f st", "run -f html", "run -f trace", "explain"] {
        assert_has(&sandbox.stdout(&format!("{command} strange.toml -p board.toml")), "which no case exercises");
    }
    assert_eq!(sandbox.json("run known.toml -p systolic")["summary"]["likely"], Value::Null);
}
