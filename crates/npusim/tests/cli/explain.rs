//! Each kind of finding of `explain`, confirmed by making the change and running it.

use serde_json::Value;

use crate::sandbox::{Sandbox, number};

/// Hard-swish is the host's on the KDP720, and 40 channels part-fill its blocks of 16.
const RESIDUAL: &str = r#"
format = 1
inputs = [{ shape = [1, 16, 28, 28] }]
constants = [{ name = "gain", shape = [1, 40, 1, 1] }]
nodes = [
  { op = "conv", channels = 40, name = "stem" },
  { op = "depthwise", kernel = 3, name = "spatial" },
  { op = "hard_swish", name = "swish" },
  { op = "conv", channels = 40, name = "project" },
  { op = "mul", in = ["project", "gain"], name = "scaled" },
  { op = "add", in = ["stem", "scaled"] },
  { op = "conv", channels = 200, name = "head" },
  { op = "softmax", name = "scores" },
]"#;

/// Its resize, reshapes and anchors are written for 256 x 256. Its largest map is 32 x side x side bytes.
const DETECTOR: &str = r#"
format = 1
inputs = [{ shape = [1, 3, 256, 256], dtype = "int8" }]
constants = [{ name = "anchors", shape = [1, 320, 4], dtype = "int8" }]
nodes = [
  { op = "conv", channels = 32, name = "stem" },
  { op = "depthwise", kernel = 3, stride = 2 },
  { op = "max_pool", kernel = 8, name = "fine" },
  { op = "max_pool", kernel = 2, name = "coarse" },
  { op = "resize", size = 16, name = "up" },
  { op = "add", in = ["fine", "up"] },
  { op = "conv", channels = 4 },
  { op = "reshape", shape = [1, 256, 4], name = "fine_boxes" },
  { op = "conv", channels = 4, in = "coarse" },
  { op = "reshape", shape = [1, 64, 4], name = "coarse_boxes" },
  { op = "concat", in = ["fine_boxes", "coarse_boxes"], name = "boxes" },
  { op = "add", in = ["boxes", "anchors"] },
]"#;

/// [`DETECTOR`] as it would be exported for another size.
fn detector(side: u64) -> String {
    let (fine, coarse) = (side / 16, side / 32);
    DETECTOR
        .replace("size = 16", &format!("size = {fine}"))
        .replace("[1, 64, 4]", &format!("[1, {}, 4]", coarse * coarse))
        .replace("[1, 256, 4], name", &format!("[1, {}, 4], name", fine * fine))
        .replace("[1, 320, 4], dtype", &format!("[1, {}, 4], dtype", fine * fine + coarse * coarse))
        .replace("256, 256", &format!("{side}, {side}"))
}

/// Runs a subcommand on a bundled model or on a graph's text. Gives its output, or its error.
fn npusim(subcommand: &str, model: &str, options: &str) -> Result<String, String> {
    let sandbox = Sandbox::new();
    sandbox.write("net.toml", model);
    let model = if model.contains('\n') { "net.toml" } else { model };
    let finished = sandbox.run(&format!("{subcommand} {model} {options}"));
    if finished.status == 0 { Ok(finished.stdout) } else { Err(finished.stderr) }
}

fn json(subcommand: &str, model: &str, options: &str) -> Value {
    serde_json::from_str(&npusim(subcommand, model, &format!("{options} --format json")).unwrap()).unwrap()
}

/// Runs `model` with the finding's own options, and expects the time that was predicted.
fn confirm(finding: &Value, model: &str, options: &str) -> Value {
    let options = format!("{options} {}", finding["arguments"].as_str().unwrap_or_default());
    let summary = json("run", model, &options)["summary"].take();
    assert_eq!((&summary["latency_ms"], &summary["fits"]), (&finding["latency_ms"], &finding["fits"]), "{finding}");
    summary
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn change<'a>(report: &'a Value, kind: &str) -> &'a Value {
    let found = list(&report["model_changes"]).iter().find(|change| change["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} among {}", report["model_changes"]))
}

fn headline(report: &Value) -> String {
    report["headline"].to_string()
}

#[test]
fn doubled_resources_and_bounds_give_the_predicted_times() {
    for profile in ["-p kdp720", "-p stm32n6", "-p stm32h747", "-p amd-stx", "-p systolic"] {
        let report = json("explain", "mobilenet-v2", profile);
        let upgrades = list(&report["upgrades"]);
        let speedups: Vec<f64> = upgrades.iter().map(|upgrade| number(&upgrade["speedup"])).collect();
        assert!(speedups.is_sorted_by(|a, b| a >= b) && *speedups.last().unwrap() >= 1.01, "{speedups:?}");
        let corners =
            report.get("range").filter(|range| range.is_object()).map(|range| [&range["slowest"], &range["fastest"]]);
        for finding in upgrades.iter().chain(corners.into_iter().flatten()) {
            confirm(finding, "mobilenet-v2", profile);
        }
    }
}

#[test]
fn a_cpu_alone_gains_only_from_its_clock() {
    let report = json("explain", "resnet8", "-p stm32u575 --set host.weight_cache_kib=64");
    let [upgrade] = list(&report["upgrades"]) else { panic!("{}", report["upgrades"]) };
    assert_eq!((&upgrade["arguments"], number(&upgrade["speedup"])), (&"--set clock_mhz=320".into(), 2.0));
}

#[test]
fn the_range_names_its_main_cause_unless_the_user_has_set_it() {
    let report = json("explain", RESIDUAL, "-p kdp720");
    let (range, fps) = (&report["range"], number(&report["summary"]["fps"]));
    assert_eq!(range["causes"][0]["key"], "host.clock_mhz");
    assert!(number(&range["slowest"]["fps"]) < fps && fps < number(&range["fastest"]["fps"]));
    assert!(
        !json("explain", RESIDUAL, "-p kdp720 --set host.clock_mhz=500")["range"].to_string().contains("host.clock")
    );
}

#[test]
fn an_unsupported_operator_is_replaced_or_cut_off() {
    let report = json("explain", RESIDUAL, "-p kdp720");
    let replace = change(&report, "replace");
    assert_eq!(replace["edit"], serde_json::json!({"nodes": ["swish"], "from": "HardSwish", "to": "Relu6"}));
    confirm(replace, &RESIDUAL.replace("hard_swish", "relu6"), "-p kdp720");

    // The hard-swish is in the middle of the network, so it stays.
    let cut = change(&report, "cut");
    assert_eq!(cut["arguments"], "--outputs head");
    assert_eq!(list(&confirm(cut, RESIDUAL, "-p kdp720")["host_nodes"]).len(), 1);
}

#[test]
fn channels_are_aligned_across_joins_and_depthwise_layers() {
    // Two products each way at 33 channels, where 32 take one.
    let model = RESIDUAL.replace("40", "33").replace("hard_swish", "relu");
    let options = "-p systolic --outputs head";
    let report = json("explain", &model, options);
    let align = change(&report, "align");
    let layers = ["stem", "project"].map(|node| serde_json::json!({"node": node, "from": 33, "to": 32}));
    assert_eq!(align["edit"], serde_json::json!({"multiple": 32, "rounding": "down", "layers": layers}));
    confirm(align, &model.replace("33", "32"), options);

    // A join with the input holds the whole bundle still.
    let joined = model.replace("[1, 16, 28", "[1, 33, 28").replace(r#"["stem", "scaled"]"#, r#"["input", "scaled"]"#);
    let report = json("explain", &joined, options);
    assert_eq!(list(&change(&report, "align")["edit"]["layers"]), &layers[..1]);
}

#[test]
fn a_float_model_is_quantised_where_that_is_faster() {
    let quantise = change(&json("explain", RESIDUAL, "-p stm32u575"), "quantise").clone();
    assert_eq!(quantise["arguments"], "--dtype int8");
    confirm(&quantise, RESIDUAL, "-p stm32u575");
    // This chip converts it in any case.
    assert!(!json("explain", RESIDUAL, "-p kdp720")["model_changes"].to_string().contains("quantise"));
}

/// The N6's largest pool has 1,792 KiB: room for 32 x 224 x 224 bytes (1,568 KiB), but not at 256 (2,048 KiB).
#[test]
fn a_cliff_is_named_from_either_side() {
    let report = json("explain", DETECTOR, "-p stm32n6");
    assert!(headline(&report).contains("past a cliff"), "{}", headline(&report));
    assert!(headline(&report).contains("counting any repeated work, but not"), "{}", headline(&report));
    let resize = change(&report, "resize");
    assert_eq!(resize["arguments"], "--input-shape 1x3x224x224");
    confirm(resize, DETECTOR, "-p stm32n6");
    confirm(resize, &detector(224), "-p stm32n6");

    let report = json("explain", &detector(128), "-p stm32n6");
    assert!(headline(&report).contains("A cliff lies ahead"), "{}", headline(&report));
    let size = &report["input_size"];
    assert_eq!([&size["largest_without_spill"]["height"], &size["smallest_with_spill"]["height"]], [224, 256]);
    confirm(&size["smallest_with_spill"], DETECTOR, "-p stm32n6");
}

#[test]
fn sizes_that_a_model_refuses_are_stepped_over() {
    // Only multiples of 64 survive the round trip. 32 x 192 x 192 bytes fit the pool, and 32 x 256 x 256 do not.
    let model = r#"
        format = 1
        inputs = [{ shape = [1, 3, 448, 448], dtype = "int8" }]
        nodes = [
          { op = "conv", channels = 32 },
          { op = "depthwise", kernel = 3, stride = 2, name = "fine" },
          { op = "max_pool", kernel = 32 },
          { op = "resize", scale = 32, name = "up" },
          { op = "add", in = ["fine", "up"] },
        ]"#;
    let report = json("explain", model, "-p stm32n6");
    assert_eq!(change(&report, "resize")["arguments"], "--input-shape 1x3x192x192");
}

#[test]
fn a_resized_detector_equals_a_new_export() {
    // At 64, the coarse map has as many positions as a box has values.
    for (from, to) in [(256, 416), (64, 192), (32, 96), (192, 32)] {
        let resized = json("inspect", &detector(from), &format!("--input-shape 1x3x{to}x{to}"));
        assert_eq!(resized["nodes"], json("inspect", &detector(to), "")["nodes"], "{from} to {to}");
        assert!(resized["warnings"].to_string().contains("scaled in proportion"));
    }
}

#[test]
fn a_dense_layer_on_a_whole_map_cannot_be_resized() {
    let model = r#"
        format = 1
        inputs = [{ shape = [1, 3, 256, 256], dtype = "int8" }]
        nodes = [
          { op = "conv", channels = 32 },
          { op = "average_pool", kernel = 16 },
          { op = "dense", features = 2, name = "fc" },
        ]"#;
    let report = json("explain", model, "-p stm32u575");
    assert_eq!(report["input_size"]["cannot_resize"], "the weights of node 'fc' tie it to one size");
    assert!(headline(&report).contains("cannot be resized"));
}

#[test]
fn a_commands_terms_add_up_to_its_cycles() {
    let mut most_tiles = 0.0f64;
    for profile in ["-p kdp720", "-p stm32n6", "-p stm32h747", "-p amd-stx", "-p systolic"] {
        for command in &list(&json("run", DETECTOR, profile)["commands"])[..3] {
            let report = json("explain", DETECTOR, &format!("{profile} --node {}", command["name"].as_str().unwrap()));
            let product = |term: &Value| list(&term["factors"]).iter().map(|factor| number(&factor["value"])).product();
            let cycles = |tile: &Value| {
                number(&tile["count"]) * list(&tile["terms"]).iter().map::<f64, _>(product).sum::<f64>().ceil()
            };
            let cycles: f64 = list(&report["command"]["tiles"]).iter().map(cycles).sum();
            assert_eq!(cycles, number(&command["mac_cycles"]), "{profile} {command}");
            most_tiles = most_tiles.max(number(&command["tiles"]));
        }
    }
    assert!(most_tiles > 1.0);
}

#[test]
fn a_node_is_found_by_any_members_name() {
    // 1,024 pixels make 32 folds of 32 rows; each streams 3 x 3 x 3 values, then fills and drains for 62 cycles.
    let text = npusim("explain", "resnet8", "-p systolic --node stem/relu").unwrap();
    assert!(text.starts_with("stem takes 2,848 cycles") && text.contains("32 row folds x 27 steps"), "{text}");
    for (name, message) in [("stme", "did you mean 'stem'?"), ("fine_boxes", "takes no time")] {
        let error = npusim("explain", DETECTOR, &format!("-p systolic --node {name}")).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn tables_fit_100_columns_and_keep_names_as_text() {
    let model = RESIDUAL.replace("scores", r"\u001b[2J");
    for (model, options) in [(&model[..], "-p kdp720"), ("yolov8n", "-p stm32n6"), (DETECTOR, "-p kdp720 --node stem")]
    {
        let text = npusim("explain", model, options).unwrap();
        assert!(!text.contains('\u{1b}') && text.lines().all(|line| line.chars().count() <= 100), "{text}");
    }
}
