//! What `run` does with several chips, and what it chooses when given only a file.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, csv_column, each};

/// A Kneron report whose node table has these source nodes.
fn kneron_report(chip: &str, nodes: &[String]) -> String {
    let rows = nodes.iter().enumerate().map(|(index, node)| format!("{index}\t{node}\t{node}\tNPU\t{node}\n"));
    format!("{chip}/ip_eval/ITC(ms)\t12.5 ms\n\n\tnode\tnode origin\ttype\tnode backend\n{}", String::from_iter(rows))
}

/// A field of each node of a bundled model.
fn node_fields(sandbox: &Sandbox, model: &str, field: &str) -> Vec<String> {
    let nodes = &sandbox.json(&format!("inspect {model}"))["nodes"];
    each(nodes, field).iter().map(|value| value.as_str().unwrap().into()).collect()
}

#[test]
fn several_chips_get_a_row_each_that_equals_their_own_run() {
    let sandbox = Sandbox::new();
    let command = "run net.toml --profile KL720,stm32n6,systolic";
    let runs = &sandbox.json(command)["runs"];
    assert_eq!(each(runs, "profile"), ["kdp720", "stm32n6", "systolic"]);
    assert_eq!(runs[1]["summary"], sandbox.json("run net.toml --profile stm32n6")["summary"]);
    assert_eq!(csv_column(&sandbox.stdout(&format!("{command} -f csv")), "profile"), ["kdp720", "stm32n6", "systolic"]);
    assert_has(&sandbox.stdout(command), "Not included: capture");
}

#[test]
fn without_a_profile_every_real_chip_gets_a_row() {
    let run = Sandbox::new().json("run net.toml");
    let chips = each(&run["runs"], "profile");
    assert!(chips.contains(&&json!("kdp520")) && chips.contains(&&json!("stm32h747")));
    assert!(!chips.contains(&&json!("systolic")));
}

#[test]
fn without_a_model_it_is_mobilenet_and_says_so() {
    let finished = Sandbox::new().check("run --profile kdp720", 0, "the bundled mobilenet-v2");
    assert!(finished.stdout.starts_with("mobilenet-v2 on kdp720"));
}

#[test]
fn an_st_report_runs_on_that_family_beside_its_own_figures() {
    let sandbox = Sandbox::new();
    let report = "ST Edge AI Core v2.2.0\nmacc : 55\nweights (ro) : 220 B\n\n\
        id  layer (type)    oshape      param/size  macc  connected to\n\
        --------------------------------------------------------------\n\
        0   x (Input)       [b:1,c:10]\n\
        1   fc (Dense)      [b:1,c:5]   55/220      55    x\n\
        --------------------------------------------------------------\n\
        model/c-model: macc=55/55\n";
    sandbox.write("pasted", report);
    let run = sandbox.json("run pasted");
    let chips = each(&run["runs"], "profile");
    assert!(chips.len() > 1 && chips.iter().all(|chip| chip.as_str().unwrap().starts_with("stm32")));
    assert_has(&sandbox.stdout("run pasted"), "Weights (bytes) 220 220 +0.0%");
}

#[test]
fn a_report_without_shapes_is_matched_by_names_or_by_operators() {
    let sandbox = Sandbox::new();
    let operators = node_fields(&sandbox, "resnet50", "op");
    let renamed: Vec<String> = operators.iter().enumerate().map(|(index, op)| format!("{op}_{index}")).collect();
    for (nodes, agreement) in [(node_fields(&sandbox, "resnet50", "name"), "node names"), (renamed, "operators")] {
        sandbox.write("pasted", kneron_report("kdp520", &nodes));
        let finished = sandbox.check("run pasted", 0, &format!("the bundled resnet50, which has the same {agreement}"));
        assert_has(&finished.stdout, "resnet50 (matched to pasted) on kdp520");
        assert_has(&finished.stdout, "Time without CPU nodes (ms) 12.50");
    }
    // The figures are the KDP520's, so they say nothing of another chip.
    assert!(sandbox.json("run pasted --profile kdp720")["reported"].is_null());
    sandbox.check("run pasted --output pasted", 1, "it is an input");
}

#[test]
fn a_matched_report_of_another_size_is_warned_of() {
    let sandbox = Sandbox::new();
    let report = kneron_report("kdp720", &node_fields(&sandbox, "mobilenet-v2", "name"));
    sandbox.write("pasted", format!("kdp720/ip_eval/C(GOPs)\t1.2e+09\n{report}"));
    sandbox.check("run pasted", 0, "their sizes differ");
    assert!(!sandbox.run("run pasted --input-shape 1x3x448x448").stderr.contains("differ"));
}

#[test]
fn a_report_that_matches_nothing_gets_the_command_to_type() {
    let sandbox = Sandbox::new();
    let names = node_fields(&sandbox, "resnet50", "name");
    sandbox.write("pasted", kneron_report("kdp720", &names[..names.len() / 2]));
    sandbox.check("run pasted", 1, "npusim compare MODEL --profile kdp720 --against pasted");
}

#[test]
fn a_report_that_names_no_chip_runs_on_its_vendors() {
    let sandbox = Sandbox::new();
    let report = kneron_report("kdp720", &node_fields(&sandbox, "iresnet18", "name"));
    sandbox.write("pasted", report.split_once("\n\n").unwrap().1);
    assert_eq!(each(&sandbox.json("run pasted")["runs"], "profile"), ["kdp520", "kdp530", "kdp720", "kdp730"]);
}

#[test]
fn a_context_is_matched_by_its_tensors_and_gives_the_input_size() {
    let sandbox = Sandbox::new();
    let graph = sandbox.json("inspect mobilenet-v2");
    let tensors: Vec<_> = each(&graph["nodes"], "outputs").iter().map(|outputs| &outputs[0]).collect();
    let context = |tensors: &[_]| {
        let parameters = json!({"deviceName": "stx", "inputShapes": [{"shapes": ["1", "3", "96", "96"]}]});
        let partition =
            json!({"id": "p", "device": "VAIML", "inputs": ["input"], "nodes": tensors, "vaimlParam": parameters});
        json!({"metaDef": [partition]}).to_string()
    };
    sandbox.write("pasted", context(&tensors));
    let run = sandbox.json("run pasted");
    assert_eq!([&run["model"], &run["profile"]], ["mobilenet-v2", "amd-stx"]);
    assert_eq!(run["summary"]["macs"], sandbox.json("inspect mobilenet-v2 --input-shape 1x3x96x96")["macs"]);

    sandbox.write("pasted", context(&tensors[..10]));
    sandbox.check("run pasted", 1, "npusim run MODEL --profile amd-stx --partition pasted");
}

#[test]
fn the_footer_says_what_is_included_beyond_the_graph() {
    let sandbox = Sandbox::new();
    let (link, extra) = ("--set host.link_gb_per_s=2", "--set host.extra_ms=3");
    for report in ["-p kdp720", "-p kdp720,kdp520", "-p kdp720 -f html", "-p stm32n6 -f st"] {
        let text = |options: &str| sandbox.stdout(&format!("run net.toml {report} {options}"));
        assert_has(&text(link), "Included: transfer to the device at 2 GB/s. Not included: capture and work");
        assert_has(&text(extra), "ms for capture and work outside the graph. Not included: transfer to the device.");
        let both = text(&format!("{link} {extra}"));
        assert_has(&both, "Included: transfer to the device at 2 GB/s, and 3");
        assert!(!both.contains("Not included"));
    }
    let unlike = sandbox
        .write("usb.toml", "extends = 'kdp720'\nhost.link_gb_per_s = 2")
        .stdout("run net.toml -p usb.toml,kdp520");
    assert_has(&unlike, "Included: transfer to the device at 2 GB/s.");
    assert_has(&unlike, "kdp520 Not included: capture, transfer");
}
