//! `validate`, and the cases files that it reads.

use npusim_hw::{Profile, bundled_names};
use serde_json::json;

use crate::sandbox::{Sandbox, assert_near, column, graph, number, one_convolution};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.toml", one_convolution(32)).write("b.toml", one_convolution(48));
    sandbox
}

#[test]
fn errors_are_signed_per_case_and_unsigned_per_profile() {
    let sandbox = sandbox();
    let (a, b) = (sandbox.latency_ms("a.toml -p kdp720"), sandbox.latency_ms("b.toml -p kdp720"));
    sandbox.write("c.csv", format!("model,latency_ms,role\na.toml,{}\nb.toml,{}\nb.toml,9,context", a / 1.1, b / 0.7));
    let report = sandbox.json("validate c.csv -p kdp720");
    assert_near(&report["cases"][0]["error_pct"], 10.0, 1e-6);
    assert_near(&report["cases"][1]["error_pct"], -30.0, 1e-6);
    assert_eq!(column(&report["cases"], "scored"), json!([true, true, false]));
    let score = &report["profiles"][0];
    assert_eq!((&score["cases"], &score["fitted_cases"]), (&json!(2), &json!(0)));
    assert_near(&score["mean_error_pct"], 20.0, 1e-6);
    assert_near(&score["worst_error_pct"], 30.0, 1e-6);
    assert!(sandbox.stdout("validate c.csv -p kdp720").contains("20.0%  30.0%"));
}

#[test]
fn saved_and_typed_forms_give_the_same_case() {
    let sandbox = sandbox();
    let utf16 = "\u{feff}model\ttime_ms\r\na.toml\t2.5\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        "model,time\na.toml,2.5",
        "\u{feff}Board results\r\n\r\nNetwork;Inference time (ms);Notes\r\n;;\r\na.toml;2,5;warm\r\n",
        "Model,Latency [µs]\n a.toml , 2500 ",
        "file,time_s\na.toml,0.0025",
        "model,FPS\na.toml,400",
        "model,fps,latency_ms\na.toml,399,2.5",
        "model,measured\na.toml,2500 us",
        "PROFILE,MODEL,METRIC,REFERENCE_MS,ROLE,KIND\nKL720,.\\a.toml,Latency_ms,2.5,Scored,Device",
    ];
    for form in forms.map(|form| form.as_bytes().to_vec()).into_iter().chain([utf16]) {
        let report = sandbox.write("c.csv", &form).json("validate c.csv -p kdp720");
        assert_eq!(column(&report["cases"], "reference_ms"), json!([2.5]), "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn what_is_assumed_or_ignored_is_said_once() {
    let report = sandbox()
        .write("c.csv", "model,Input shape,time\na.toml,1x16x8x8,1\nb.toml,,2")
        .json("validate c.csv -p kdp720");
    let warnings = [
        "column 'Input shape' is ignored; to apply it, write --input-shape VALUE in a column called args",
        "column 'time' names no unit, so its times are taken as milliseconds",
    ];
    assert_eq!(report["warnings"], json!(warnings));
}

#[test]
fn a_bad_file_names_its_row_and_column() {
    let sandbox = sandbox();
    for (text, message) in [
        ("model,ms\na.toml,1\na.toml,fast", "c.csv: row 3, column 'ms': 'fast' is not a number"),
        ("model,ms\na.toml,0", "row 2, column 'ms': '0' is not above 0"),
        ("model,ms\na.toml,1e300", "row 2, column 'ms': '1e300' is no plausible time"),
        ("model,ms\na.toml,3 cycles", "row 2, column 'ms': '3 cycles' is not in ms"),
        ("model,ms\na.toml,1,5", "row 2, column 3: this cell has no header"),
        ("model,ms\n,1", "row 2, column 'model': the model is missing"),
        ("Network,ms\nnone.onnx,1", "row 2, column 'Network': none.onnx: there is no such file"),
        ("model,ms,role\na.toml,1,scoredd", "row 2, column 'role': 'scoredd' is not one of"),
        ("model,ms,args\na.toml,1,--fast", "row 2, column 'args': '--fast' is not one of"),
        ("model,ms,args\na.toml,1,--dtype", "row 2, column 'args': --dtype needs a value"),
        ("model,ms,args\na.toml,1,--set clock=1", "row 2, column 'args': kdp720 has no key `clock`"),
        ("model,ms,profile\na.toml,1,kdp520", "no row is for kdp720"),
        ("model,time_ms,latency_ms\na.toml,1,2", "could both be the time"),
        ("model,CPU time (ms),NPU time (ms)\na.toml,1,2", "'CPU time (ms)' and 'NPU time (ms)' could both be the time"),
        ("model,Time (min)\na.toml,1", "column 'Time (min)' is not a known name and unit"),
        ("model,Time (?s)\na.toml,1", "save the file as UTF-8, or write us"),
        ("model,ms\nnone.onnx,1", "give --models DIR"),
        ("model,ms,args\nresnet8,1,--input-shape 1x3x320", "row 2, column 'args'"),
        ("model,ms,args\nc.csv,1,--input-shape 1x3x8x8", "row 2, column 'model'"),
        ("model,ms\n", "there are no cases"),
        ("a.toml,1", "no row names both a model column and a time column"),
    ] {
        sandbox.write("c.csv", text).assert_refuses("validate c.csv -p kdp720", message);
    }
    sandbox.write("c.csv", "model,ms\na.toml,1").assert_refuses("validate c.csv", "row 2: no profile is named");
    sandbox.write("c.csv", "profile,model,ms\nk,a.toml,1").assert_refuses("validate c.csv", "row 2, column 'profile'");
    sandbox.assert_refuses("validate c.csv --models nowhere", "--models needs a folder");
    for windows_ansi in [&b"model,Time (\xb5s)\na.toml,850"[..], b"model,time\na.toml,850 \xb5s"] {
        sandbox.write("c.csv", windows_ansi).assert_refuses("validate c.csv -p kdp720", "as UTF-8, or write us");
    }
}

#[test]
fn a_row_is_simulated_as_run_would_with_its_args_and_metric() {
    let sandbox = sandbox();
    sandbox.write("s.toml", graph(8, &["op = 'conv', channels = 8, kernel = 1", "op = 'softmax'"]));
    let args = "--input-shape=1x16x20x20 --dtype int16 --set clock_mhz=100";
    sandbox.write("c.csv", format!("model,args,metric,ms\ns.toml,{args},itc_ms,1\ns.toml,{args},,1"));
    let run = &sandbox.json(&format!("run s.toml -p kdp720 {args}"))["summary"];
    assert!(number(&run["itc_ms"]) < number(&run["latency_ms"]));
    let predicted = column(&sandbox.json("validate c.csv -p kdp720")["cases"], "predicted_ms");
    assert_eq!(predicted, json!([run["itc_ms"], run["latency_ms"]]));
}

#[test]
fn a_profile_takes_its_own_rows_or_those_of_the_chip_that_it_extends() {
    let sandbox = sandbox();
    sandbox.write("c.csv", "profile,model,ms\nkdp720,a.toml,1\nkdp520,a.toml,1\n,a.toml,1\nboard.toml,a.toml,1");
    sandbox.write("mine.toml", "extends = 'kdp720'").write("board.toml", "extends = 'kdp520'");
    // The KDP530's profile extends the KDP720's, but is another chip.
    for (profile, rows) in
        [("kdp720", &[2, 4][..]), ("mine.toml", &[2, 4]), ("./board.toml", &[4, 5]), ("kdp530", &[4])]
    {
        assert_eq!(
            column(&sandbox.json(&format!("validate c.csv -p {profile}"))["cases"], "row"),
            json!(rows),
            "{profile}"
        );
    }
}

#[test]
fn models_are_found_beside_the_file_or_below_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("lab/near.toml", one_convolution(8)).write("lab/c.csv", "model,ms\nnear.toml,1");
    assert_eq!(column(&sandbox.json("validate lab/c.csv -p kdp720")["cases"], "row"), json!([2]));

    sandbox.write("zoo/x/y/deep.toml", one_convolution(8)).write("zoo/clone/v1/net.toml", one_convolution(8));
    sandbox.write("c.csv", "model,ms,published\ndeep.toml,1,a zoo\nv1.toml,1,a zoo: v1/net.toml\ngone.toml,1,a zoo");
    assert_eq!(column(&sandbox.json("validate c.csv -p kdp720")["missing"], "row"), json!([2, 3, 4]));
    assert_eq!(column(&sandbox.json("validate c.csv -p kdp720 --models zoo")["missing"], "row"), json!([4]));
    sandbox
        .write("zoo/z/deep.toml", one_convolution(100))
        .assert_refuses("validate c.csv -p kdp720 --models zoo", "could be");
}

#[test]
fn the_csv_output_is_a_cases_file_and_never_replaces_its_input() {
    let sandbox = sandbox();
    sandbox.write("c.csv", "model,ms,args,source\na.toml,1.5,--dtype int16,=1+1");
    sandbox.stdout("validate c.csv -p kdp720 --output out.csv");
    assert!(sandbox.read("out.csv").contains(",'=1+1,"));
    let [first, again] = ["c.csv -p kdp720", "out.csv"].map(|cases| sandbox.json(&format!("validate {cases}")));
    for field in ["error_pct", "args", "source"] {
        assert_eq!(column(&first["cases"], field), column(&again["cases"], field));
    }
    sandbox.assert_refuses("validate c.csv -p kdp720 --output c.csv", "it is an input");
}

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../cases");

/// Runs on the published cases, with the graphs that the repository keeps for them.
fn published(options: &str) -> serde_json::Value {
    let sandbox = Sandbox::new();
    let output = sandbox.command(&format!("validate --format json {options} --models")).arg(CASES).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn bundled_evidence_agrees_with_the_published_cases() {
    let report = published("");
    assert_eq!(report["missing"], json!([]));
    assert!(report["cases"].as_array().unwrap().iter().all(|case| case["fitted"] == true));
    for name in bundled_names() {
        let profile = Profile::load(name).unwrap();
        let Some(evidence) = &profile.about().evidence else { continue };
        let score = report["profiles"].as_array().unwrap().iter().find(|score| score["profile"] == name).unwrap();
        assert_eq!(
            [&score["cases"], &score["families"]],
            [evidence.cases, evidence.families.unwrap_or(evidence.cases)]
        );
        let recorded = [("mean_error_pct", evidence.mean_error_pct), ("worst_error_pct", evidence.worst_error_pct)];
        for (field, recorded) in recorded {
            assert!((number(&score[field]) - recorded).abs() < 0.051, "{name}: {field} is now {}", score[field]);
        }
    }
}

#[test]
fn leaving_out_repeats_the_recorded_error() {
    let score = &published("--profile kdp530 --leave-out")["profiles"][0];
    assert_near(&score["left_out_error_pct"], number(&score["evidence"]["leave_one_out_pct"]), 0.051);
}
