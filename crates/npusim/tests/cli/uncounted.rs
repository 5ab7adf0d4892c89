//! No speed stands as an answer where some arithmetic was not counted.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, csv_column, graph};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for (file, steps) in [("unknown.toml", ""), ("counted.toml", ", steps = 64")] {
        let last = format!("op = 'opaque', name = 'warp', kind = 'Warp', shapes = [[1, 8]]{steps}");
        sandbox.write(file, graph(8, &["op = 'conv', channels = 8", &last]));
    }
    sandbox
}

#[test]
fn every_report_says_at_least() {
    let sandbox = sandbox();
    sandbox.stdout("run counted.toml -p kdp720 -o earlier.json");
    sandbox.write("cases.csv", "model,latency_ms\nunknown.toml,2\n");
    sandbox.check("validate cases.csv -p kdp720", 0, "at least");
    let studies = ["sweep -p kdp720 --vary clock_mhz=500", "compare -p kdp720 -a earlier.json"];
    for command in ["run -p kdp720", "run", "explain -p kdp720", "run -p kdp720 -f html"].into_iter().chain(studies) {
        assert_has(&sandbox.stdout(&format!("{command} unknown.toml")), "at least");
    }
    assert!(!sandbox.stdout("run -p kdp720 counted.toml").contains("at least"));
    assert_eq!(
        sandbox.json("run unknown.toml -p kdp720")["summary"]["uncounted_nodes"],
        json!([{"name": "warp", "op": "Warp"}])
    );
    assert_eq!(sandbox.json("run counted.toml -p kdp720")["summary"]["uncounted_nodes"], json!([]));
}

#[test]
fn no_budget_of_time_is_met() {
    let sandbox = sandbox();
    let missed = sandbox.run("run counted.toml -p kdp720 --max-latency-ms 0.000001").status;
    sandbox.check("run unknown.toml -p kdp720 --max-latency-ms 1000", missed, "cannot be shown to hold");
    sandbox.check("run counted.toml -p kdp720 --max-latency-ms 1000", 0, "");
    let rows = sandbox.stdout("sweep unknown.toml counted.toml -p kdp720 --vary clock_mhz=500 --where fps>=1 -f csv");
    assert_eq!(csv_column(&rows, "feasible"), ["false", "true"]);
}
