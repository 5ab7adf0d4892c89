//! `sweep` and `pareto`.

use crate::sandbox::{Sandbox, assert_has, csv_column, each};

const SWEEP: &str = "sweep net.toml -p systolic --vary clock_mhz=100:400:100 --vary array.rows=0,8,32 \
    --vary dma.*.gb_per_s=0.5,64 --vary memory.sram.kib=16,64,256";

#[test]
fn a_row_is_what_run_gives() {
    let sandbox = Sandbox::new();
    let swept = sandbox.json("sweep net.toml -p systolic --set array.cols=8 --vary dma.*.gb_per_s=1,3");
    let run = sandbox.json("run net.toml -p systolic --set array.cols=8 --set dma.*.gb_per_s=3");
    let (row, summary) = (&swept["rows"][1], &run["summary"]);
    assert_eq!(row["latency_ms"], summary["latency_ms"]);
    assert_eq!(row["energy_mj"], summary["first_order"]["energy_mj"]);
    let bytes: f64 = ["weight_bytes", "read_bytes", "write_bytes"].iter().filter_map(|f| summary[f].as_f64()).sum();
    let gb_per_s = bytes / summary["latency_ms"].as_f64().unwrap() / 1e6;
    assert!((row["dram_gb_per_s"].as_f64().unwrap() / gb_per_s - 1.0).abs() < 1e-9);
}

#[test]
fn energy_and_area_are_labelled_or_absent() {
    let sandbox = Sandbox::new();
    for command in ["run", "sweep"] {
        assert_has(&sandbox.stdout(&format!("{command} net.toml -p systolic")).to_lowercase(), "first-order");
        for format in ["table", "json", "csv"] {
            let real_chip = sandbox.stdout(&format!("{command} net.toml -p kdp720 -f {format}"));
            assert!(!real_chip.contains("energy") && !real_chip.contains("mJ"), "{real_chip}");
        }
    }
}

#[test]
fn threads_change_nothing_and_a_pipe_gets_no_progress_bar() {
    let sandbox = Sandbox::new();
    let [one, five] = [1, 5].map(|jobs| sandbox.run(&format!("{SWEEP} -f json --jobs {jobs}")));
    assert_eq!((one.status, one.stderr.as_str()), (0, ""));
    assert_eq!(one.stdout, five.stdout);
}

#[test]
fn infeasible_designs_are_rows_with_a_reason() {
    let csv = Sandbox::new().stdout(
        "sweep resnet8 -p stm32f401 --vary memory.sram.kib=0,1,512 --vary clock_mhz=1,400 --where fps>=2 -f csv",
    );
    let reasons = csv_column(&csv, "reason");
    let kinds: Vec<&str> = reasons.iter().map(|reason| reason.split(':').next().unwrap()).collect();
    assert_eq!(kinds, ["invalid design", "invalid design", "does not fit", "does not fit", "misses fps>=2", ""]);
    assert_eq!(csv_column(&csv, "pareto"), ["false", "false", "false", "false", "false", "true"]);
}

#[test]
fn shards_merge_into_the_front_of_the_whole() {
    let sandbox = Sandbox::new();
    let front = sandbox.stdout(&format!("{SWEEP} --front-only -f csv"));
    for (shard, file) in [("1/3", "a.csv"), ("2/3", "b.json"), ("3/3", "c.csv")] {
        sandbox.stdout(&format!("{SWEEP} --shard {shard} -o {file}"));
    }
    assert_eq!(sandbox.stdout("pareto a.csv b.json c.csv c.csv -f csv"), front);

    // As a German spreadsheet saves the last shard.
    let saved = sandbox.read("c.csv").replace(',', ";").replace("true", "TRUE").replace('\n', "\r\n");
    let (header, rows) = saved.split_once('\n').unwrap();
    sandbox.write("c.csv", format!("\u{feff}{header}\n{}", rows.replace('.', ",").replace("net,toml", "net.toml")));
    assert_eq!(sandbox.stdout("pareto a.csv b.json c.csv -f csv"), front);
}

#[test]
fn pareto_keeps_or_asks_for_the_sweeps_objectives() {
    let sandbox = Sandbox::new();
    for file in ["all.json", "all.csv"] {
        sandbox.stdout(&format!("{SWEEP} --objective fps,area_mm2 -o {file}"));
    }
    assert_eq!(sandbox.json("pareto all.json")["objectives"], serde_json::json!(["max:fps", "min:area_mm2"]));
    sandbox.check("pareto all.csv", 0, "repeat the sweep's --objective");
    sandbox.write("spoiled.csv", sandbox.read("all.csv").replace("\n300,", "\n#REF!,"));
    sandbox.check("pareto spoiled.csv", 1, "'clock_mhz' has '#REF!' among its numbers");
    sandbox.check("pareto net.toml", 1, "not the result of a sweep");
    sandbox.check("pareto all.csv -o all.csv", 1, "it is an input");
}

#[test]
fn a_file_says_what_the_flags_do() {
    let sandbox = Sandbox::new();
    sandbox.write("study/chip.toml", "extends = 'systolic'");
    let text = "format = 1\nmodels = ['resnet8', 'autoencoder']\nprofiles = ['chip.toml']\naggregate = 'sum'\n\
        samples = 5\nseed = 3\nwhere = ['fps>=10']\nobjectives = ['fps', 'area_mm2']\nset.array.dataflow = 'ws'\n\
        [vary]\narray.rows = [8, 16]\n'dma.*.gb_per_s' = '1:4:1'\n";
    sandbox.write("study/sweep.toml", text);
    let flags = "sweep resnet8 autoencoder -p study/chip.toml --aggregate sum --samples 5 --seed 3 --where fps>=10 \
        --objective fps,area_mm2 --set array.dataflow=ws --vary array.rows=8,16 --vary dma.*.gb_per_s=1:4:1";
    let rows = |arguments: &str| each(&sandbox.json(arguments)["rows"], "fps").into_iter().cloned().collect::<Vec<_>>();
    assert_eq!(rows("sweep --file study/sweep.toml").len(), 5);
    assert_eq!(rows("sweep --file study/sweep.toml"), rows(flags));
    assert_eq!(rows("sweep --file study/sweep.toml --vary array.rows=4").len(), 4);

    for (right, wrong, message) in
        [("format = 1", "format = 2", "upgrade"), ("samples", "sample", "line 5"), ("1:4:1", "4:1:1", "backwards")]
    {
        sandbox.write("study/sweep.toml", text.replace(right, wrong));
        sandbox.check("sweep --file study/sweep.toml", 1, message);
    }
}

#[test]
fn a_refusal_writes_nothing() {
    let sandbox = Sandbox::new();
    for (options, status, message) in [
        ("--vary clock_mhz=9:1:1", 2, "backwards"),
        ("--shard 0/4", 2, "from 1 to N"),
        ("--where fps", 2, "in quotes"),
        ("--where fsp>3", 1, "did you mean `fps`"),
        ("--vary array.row=1,2", 1, "did you mean `array.rows`"),
        ("--samples 0", 1, "from 1 to"),
    ] {
        sandbox.check(&format!("sweep net.toml -p systolic -o out.csv {options}"), status, message);
    }
    assert_eq!(sandbox.files(), ["net.toml"]);
}

/// Only the first of these chips has a bus, and naming that key in full would give the second one too.
#[test]
fn a_pattern_over_unlike_profiles_is_repeated_as_typed() {
    let sandbox = Sandbox::new();
    let options = "net.toml -p amd-stx,kdp720 --set dma.*.gb_per_s=2";
    assert_eq!(sandbox.json(&format!("sweep {options}"))["arguments"], "--set 'dma.*.gb_per_s=2'");
    assert!(sandbox.stdout(&format!("run {options}")).ends_with("amd-stx,kdp720 --set 'dma.*.gb_per_s=2'\n"));
}

#[test]
fn a_bound_given_to_pareto_replaces_the_sweeps() {
    let sandbox = Sandbox::new();
    let loose = "--where clock_mhz>=200 -f csv";
    let front = sandbox.stdout(&format!("{SWEEP} --front-only {loose}"));
    assert!(csv_column(&front, "clock_mhz").contains(&"200".into()));
    for file in ["all.csv", "all.json"] {
        sandbox.stdout(&format!("{SWEEP} --where clock_mhz>=400 -o {file}"));
        assert_eq!(sandbox.stdout(&format!("pareto {file} {loose}")), front);
        assert!(
            csv_column(&sandbox.stdout(&format!("pareto {file} -f csv")), "clock_mhz").iter().all(|it| it == "400")
        );
    }
}

#[test]
fn a_set_value_that_is_varied_is_refused_or_not_reported() {
    let sandbox = Sandbox::new();
    let sweep = "sweep net.toml -p kdp720";
    sandbox.write("set.toml", "set.clock_mhz = 5").write("both.toml", "set.clock_mhz = 5\nvary.clock_mhz = [1, 2]");
    for options in [
        "--set clock_mhz=5 --vary clock_mhz=1,2",
        "--set dma.rdma.gb_per_s=5 --vary dma.*.gb_per_s=1,2",
        "--file both.toml",
    ] {
        assert_eq!(sandbox.check(&format!("{sweep} {options}"), 2, "is both set and varied").stdout, "");
    }
    assert_eq!(sandbox.json(&format!("{sweep} --file set.toml --vary clock_mhz=1,2"))["arguments"], "");
    let partly = sandbox.json(&format!("{sweep} --set dma.*.gb_per_s=5 --vary dma.rdma.gb_per_s=1,2"));
    let arguments = partly["arguments"].as_str().unwrap();
    assert!(arguments.contains("dma.wdma.gb_per_s=5") && !arguments.contains("rdma"), "{arguments}");
}

#[test]
fn a_sweep_file_in_a_models_place_is_pointed_to_its_flag() {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", "format = 1\nmodels = ['resnet8']\nprofiles = ['systolic']");
    for arguments in ["sweep s.toml", "sweep s.toml -p systolic"] {
        sandbox.check(arguments, 2, "give it as --file s.toml");
    }
}
