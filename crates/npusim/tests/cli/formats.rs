//! Each format of `run` tells the same story.

use serde_json::{Value, json};

use crate::sandbox::{NET_MACS, Sandbox, assert_has, csv_column, each};

const RUN: &str = "run net.toml --profile kdp720";

fn sum(values: Vec<&Value>) -> f64 {
    values.into_iter().map(|value| value.as_f64().unwrap()).sum()
}

#[test]
fn json_has_the_promised_fields_and_adds_up() {
    let run = Sandbox::new().json(RUN);
    let (summary, commands) = (&run["summary"], &run["commands"]);
    assert_eq!((&run["schema"], &summary["macs"], &summary["fits"]), (&json!(1), &json!(NET_MACS), &json!(true)));
    assert_eq!(each(&summary["host_nodes"], "name"), ["scores"]);
    assert_eq!(commands[0]["nodes"], json!(["stem", "act"]));
    for field in ["weight_bytes", "read_bytes", "write_bytes"] {
        assert_eq!(sum(each(commands, field)), summary[field].as_f64().unwrap(), "{field}");
    }
    let latency_ms = summary["latency_ms"].as_f64().unwrap();
    assert!((sum(each(commands, "runtime_ms")) - latency_ms).abs() < 1e-9);
    assert!((summary["fps"].as_f64().unwrap() * latency_ms - 1000.0).abs() < 1e-6);
    assert!(summary["itc_ms"].as_f64().unwrap() < latency_ms);
    for field in ["name", "mac_cycles", "dma_ms", "bound", "in_layout", "out_layout"] {
        assert!(each(commands, field).iter().all(|value| !value.is_null()), "{field}");
    }
}

#[test]
fn the_library_gives_the_commands_answer() {
    let sandbox = Sandbox::new();
    let summary = &sandbox.json(&format!("{RUN} --set clock_mhz=100 --input-shape 1x3x64x64 --dtype int16"))["summary"];
    let options = npusim::GraphOptions::new().input_shape(&[1, 3, 64, 64]).dtype("int16");
    let graph = npusim::Graph::load_with(sandbox.path("net.toml"), &options).unwrap();
    let profile = npusim::Profile::load("kdp720").unwrap().with("clock_mhz", 100).unwrap();
    let estimate = npusim::simulate(&graph, &profile).unwrap();
    assert_eq!(graph.macs(), 4 * NET_MACS);
    assert!((estimate.latency_ms - summary["latency_ms"].as_f64().unwrap()).abs() < 1e-9);
}

#[test]
fn every_format_says_what_made_it() {
    let sandbox = Sandbox::new();
    let arguments = "--profile kdp720 --set clock_mhz=350 --input-shape 1x3x16x16 --dtype int8";
    let line = format!("made by npusim {} from net.toml with {arguments}", env!("CARGO_PKG_VERSION"));
    for format in ["table", "csv", "kneron", "st", "trace"] {
        assert_has(&sandbox.stdout(&format!("run net.toml {arguments} --format {format}")), &line);
    }
    assert_eq!(sandbox.json(&format!("run net.toml {arguments}"))["settings"]["arguments"], arguments);
}

#[test]
fn csv_has_a_row_per_command() {
    let sandbox = Sandbox::new();
    let (run, csv) = (sandbox.json(RUN), sandbox.stdout(&format!("{RUN} --format csv")));
    let cycles: Vec<String> = each(&run["commands"], "mac_cycles").iter().map(ToString::to_string).collect();
    assert_eq!(csv_column(&csv, "mac_cycles"), cycles);
}

#[test]
fn the_table_starts_with_the_answer_and_fits_100_columns() {
    let sandbox = Sandbox::new();
    for run in ["mobilenet-v2 -p kdp720", "yolov8n -p kdp520", "iresnet18 -p stm32n6", "resnet50"] {
        let table = sandbox.stdout(&format!("run {run}"));
        assert!(table.lines().nth(2).unwrap().contains("FPS"), "{table}");
        for line in table.lines().filter(|line| !line.starts_with("made by")) {
            assert!(line.chars().count() <= 100, "{line}");
        }
    }
    for part in ["as if converted from fp32", "CPU nodes 1, taking", "no Softmax: scores"] {
        assert_has(&sandbox.stdout(RUN), part);
    }
}

#[test]
fn the_table_says_what_overflows() {
    let sandbox = Sandbox::new();
    let wide = r#"format = 1
        inputs = [{ shape = [1, 1024], dtype = "int8" }]
        nodes = [{ op = "dense", features = 3072, bias = false }]"#;
    sandbox.write("wide.toml", wide);
    let table = sandbox.stdout("run wide.toml --profile systolic --set memory.flash.kib=1024");
    assert_has(&table, "NO: flash overflows by 2.00 MiB (needs 3.00 MiB, has 1.00 MiB)");
}

#[test]
fn the_table_says_how_far_to_trust_it() {
    let sandbox = Sandbox::new();
    let evidence = "extends = 'systolic'\n[evidence]\nsource = 'our lab'\ncases = 3\nmean_error_pct = 2\n\
                    worst_error_pct = 4\n";
    sandbox.write("board.toml", format!("{evidence}kind = 'board'\nleave_one_out_pct = 7.5\ncaveat = 'Cold only.'"));
    sandbox.write("tool.toml", format!("{evidence}kind = 'evaluator'"));
    let table = |options: &str| sandbox.stdout(&format!("run net.toml --profile {options}"));
    assert_has(&table("board.toml"), "a board (our lab). Mean error 7.5% on cases left out");
    assert_has(&table("board.toml"), "Cold only.");
    assert_has(&table("tool.toml"), "evaluator, not a board (our lab). Too few cases");
    assert_has(&table("board.toml --set clock_mhz=7"), "extrapolation: clock_mhz changed");
    assert!(!table("board.toml --set host.extra_ms=1").contains("extrapolation"));
}

#[test]
fn kneron_text_has_the_toolchains_names_and_reads_back() {
    let sandbox = Sandbox::new();
    sandbox.stdout(&format!("{RUN} --format kneron --output report.txt"));
    let text = sandbox.read("report.txt");
    for cells in [
        "\tstem\tstem\tNPU\t[8]\t[16]\t[8]\tnpu_fusion_node_stem_act\t",
        "\tact\tact\tNPU\t[16]\t[8]\t[8]\t↑\n",
        "_split_KNOPT_dummy_bn_1\tsum\tNPU\t[8]\t[15]\t[8]\t",
        "\tmix_KNOPT_sum_KNOPT_dummy_bn_0\tmix\tNPU\t[8]\t[15]\t[8]\t",
        "\tsum\tsum\tNPU\t[15, 15]\t[8]\t[8]\tsum\t",
        "kdp720/ip_eval/cpu_node\tSoftmax: scores\n",
    ] {
        assert!(text.contains(cells), "no {cells:?} in:\n{text}");
    }
    let (run, read) = (sandbox.json(RUN), sandbox.json("inspect report.txt"));
    let (ours, theirs) = (&run["summary"], &read["reported"]);
    assert_eq!((&read["chip"], &theirs["macs"]), (&json!("kdp720"), &json!(NET_MACS)));
    assert!((theirs["itc_ms"].as_f64().unwrap() / ours["itc_ms"].as_f64().unwrap() - 1.0).abs() < 1e-5);
    assert_eq!(each(&theirs["commands"], "on_host"), each(&run["commands"], "on_host"));
    assert_eq!(theirs["commands"][0]["mac_cycles"], run["commands"][0]["mac_cycles"]);
}

#[test]
fn a_trace_has_named_tracks_whose_slices_never_overlap() {
    let sandbox = Sandbox::new();
    let trace: Value = serde_json::from_str(&sandbox.stdout("run yolov3-tiny -p kdp520 -f trace")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let tracks: Vec<&Value> = events.iter().filter(|event| event["name"] == "thread_name").collect();
    for name in ["Array", "CPU", "RDMA", "WDMA", "GETW"] {
        let track = tracks.iter().find(|track| track["args"]["name"].as_str().unwrap().starts_with(name)).unwrap();
        let mut free_us = 0.0;
        for slice in events.iter().filter(|event| event["ph"] == "X" && event["tid"] == track["tid"]) {
            let start_us = slice["ts"].as_f64().unwrap();
            assert!(start_us >= free_us - 1e-6, "{slice}");
            free_us = start_us + slice["dur"].as_f64().unwrap();
        }
    }
    let levels = events.iter().filter(|event| event["ph"] == "C").map(|event| event["args"]["bytes"].as_u64().unwrap());
    assert!((1..=512 * 1024).contains(&levels.max().unwrap()));
}

#[test]
fn a_dump_shows_the_plan_after_a_pass() {
    let sandbox = Sandbox::new();
    let steps = |pass: &str| sandbox.stdout(&format!("run net.toml -p systolic --dump {pass}")).lines().count();
    assert!(steps("fuse") < steps("lower"));
}
