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
            let real_chip = sandbox.stdout(&format!("{command} net.toml -p stm32f401 -f {format}"));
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
    let (text, mut saved) = (sandbox.read("c.csv"), String::from("\u{feff}"));
    for row in csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).records() {
        let respelled = |cell: &str| match cell {
            "true" | "false" => cell.to_uppercase(),
            _ if cell.parse::<f64>().is_ok() => cell.replace('.', ","),
            _ => format!("\"{}\"", cell.replace('"', "\"\"")),
        };
        saved += &(Vec::from_iter(row.unwrap().iter().map(respelled)).join(";") + "\r\n");
    }
    sandbox.write("c.csv", saved);
    assert_eq!(sandbox.stdout("pareto a.csv b.json c.csv -f csv"), front);
}

#[test]
fn pareto_keeps_or_asks_for_the_sweeps_objectives() {
    let sandbox = Sandbox::new();
    for file in ["all.json", "all.csv"] {
        sandbox.stdout(&format!("{SWEEP} --objective fps,area_mm2 -o {file}"));
    }
    assert_eq!(sandbox.json("pareto all.json")["objectives"], serde_json::json!(["max:fps", "min:area_mm2"]));
    assert_eq!(sandbox.json("pareto all.csv")["objectives"], sandbox.json("pareto all.json")["objectives"]);
    sandbox.write("bare.csv", sandbox.read("all.csv").replacen(",record", ",", 1));
    sandbox.check("pareto bare.csv", 0, "repeat the sweep's --objective");
    sandbox.check("pareto bare.csv", 0, "no record of the sweep in bare.csv");
    for (cell, cause) in
        [("#REF!", "'#REF!' is a spreadsheet's error"), ("", "this cell is empty"), ("3-Mar", "'3-Mar' stands among")]
    {
        sandbox.write("spoiled.csv", sandbox.read("all.csv").replace("\n300,", &format!("\n{cell},")));
        sandbox.check("pareto spoiled.csv", 1, &format!("spoiled.csv: row 6, column 'clock_mhz': {cause}"));
    }
    sandbox.write("spoiled.json", sandbox.read("all.json").replace("{\"clock_mhz\":300,", "{"));
    sandbox.check("pareto spoiled.json", 1, "row 5, column 'clock_mhz': this cell is empty");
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
    let clocks = |arguments: &str| csv_column(&sandbox.stdout(&format!("{arguments} -f csv")), "clock_mhz");
    let (loose, tight) = ("--where clock_mhz*fps>=200*fps", "--where clock_mhz*fps>=400*fps");
    let front = clocks(&format!("{SWEEP} --front-only {loose}"));
    assert!(front.contains(&"200".into()));
    for file in ["all.csv", "all.json"] {
        sandbox.stdout(&format!("{SWEEP} {tight} -o {file}"));
        assert_eq!(clocks(&format!("pareto {file} {loose}")), front);
        assert!(clocks(&format!("pareto {file}")).iter().all(|it| it == "400"));
        sandbox.stdout(&format!("{SWEEP} --where clock_mhz>=400 -o {file}"));
        sandbox.check(&format!("pareto {file} {loose}"), 0, "54 rows missed a condition on their settings");
        sandbox.stdout(&format!("{SWEEP} --front-only -o {file}"));
        sandbox.check(&format!("pareto {file} {loose}"), 0, "only the front");
    }
}

#[test]
fn pareto_does_not_pass_off_a_part_as_the_whole() {
    let sandbox = Sandbox::new();
    for (shard, file) in [("1/3", "a.csv"), ("2/3", "b.json"), ("3/3", "c.csv")] {
        sandbox.stdout(&format!("{SWEEP} --shard {shard} -o {file}"));
    }
    assert_eq!(sandbox.run("pareto a.csv b.json c.csv").stderr, "");
    assert_has(&sandbox.check("pareto a.csv c.csv", 0, "shard 2/3 is missing").stdout, "This is part of a sweep");
    sandbox.check("pareto a.csv b.json c.csv a.csv", 0, "a.csv repeats shard 1/3");
    sandbox.stdout("pareto a.csv c.csv -o ac.csv");
    sandbox.check("pareto ac.csv", 0, "shard 2/3 is missing");
    sandbox.write("joined.csv", sandbox.read("a.csv") + &sandbox.read("c.csv"));
    for files in ["ac.csv b.json", "joined.csv b.json"] {
        assert_eq!(sandbox.run(&format!("pareto {files}")).stderr, "");
    }
    sandbox.stdout(&format!("{SWEEP} --vary array.cols=8 --shard 2/3 -o other.json"));
    sandbox.check("pareto a.csv other.json c.csv --objective fps", 0, "shard 2/3 is missing");
    sandbox.write("short.csv", Vec::from_iter(sandbox.read("c.csv").lines().take(6)).join("\n"));
    sandbox.check("pareto a.csv b.json short.csv", 0, "short.csv has 5 of the 24 rows");
    sandbox.write("b.json", sandbox.read("b.json").replace("\"interrupted\": false", "\"interrupted\": true"));
    sandbox.check("pareto a.csv b.json c.csv", 0, "b.json is from a sweep that was interrupted");
}

#[test]
fn the_commands_after_a_merge_repeat_the_row_and_the_notes_survive() {
    let sandbox = Sandbox::new();
    let sweep =
        "sweep net.toml resnet8 -p kdp720 --aggregate sum --vary array.rows=32,64 --link array.cols=512/array.rows";
    sandbox.stdout(&format!("{sweep} --set clock_mhz=100 -o slow.csv"));
    sandbox.stdout(&format!("{sweep} --set clock_mhz=900 -o fast.csv"));
    for (files, clock) in [("slow.csv", 100), ("slow.csv fast.csv", 900)] {
        let table = sandbox.stdout(&format!("pareto {files}"));
        assert_has(&table, "kdp720: Validated against");
        let commands: Vec<&str> = table.lines().filter_map(|line| line.strip_prefix("  npusim run ")).collect();
        assert!(commands.len() == 2 && commands[1].contains(&format!("--set clock_mhz={clock}")), "{table}");
        let rows = sandbox.json(&format!("pareto {files}"))["rows"].take();
        let least_ms = each(&rows, "latency_ms").iter().filter_map(|ms| ms.as_f64()).fold(f64::MAX, f64::min);
        assert_eq!(commands.iter().map(|command| sandbox.latency_ms(command)).sum::<f64>(), least_ms);
    }
    sandbox.check("pareto slow.csv fast.csv", 0, "different options, '--set clock_mhz=100' in slow.csv");
}

#[test]
fn a_search_follows_its_seed_and_not_its_threads_and_a_file_can_ask_for_it() {
    let sandbox = Sandbox::new();
    let search = "sweep net.toml -p systolic --vary array.rows=1:999:1 --vary clock_mhz=1:9999:1 --vary memory.sram.kib=1:99999:1 \
        --vary dma.*.gb_per_s=1:999:1 --link array.cols=max(8,array.rows%50) --where min(fps,9)>=9,array.rows<500 --search 60 -f csv";
    let [one, three, other] = ["-j 1", "-j 3", "--seed 1"].map(|flag| sandbox.stdout(&format!("{search} {flag}")));
    assert!(one == three && one != other && one.lines().count() == 61);
    let text = "models = ['net.toml']\nprofiles = ['systolic']\nsearch = 60\nwhere = ['min(fps,9)>=9', 'array.rows<500']\n\
        [vary]\narray.rows = '1:999:1'\nclock_mhz = '1:9999:1'\nmemory.sram.kib = '1:99999:1'\n'dma.*.gb_per_s' = '1:999:1'\n\
        [link]\narray.cols = 'max(8,array.rows%50)'";
    assert_eq!(sandbox.write("search.toml", text).stdout("sweep --file search.toml -f csv"), one);
    sandbox.check(&format!("{search} --shard 1/2"), 1, "cannot be split");
}

#[test]
fn share_says_whether_the_rates_hold() {
    let sandbox = Sandbox::new();
    let alone_ms = sandbox.latency_ms("net.toml -p kdp720") + sandbox.latency_ms("resnet8 -p kdp720");
    let summary = sandbox.json("share net.toml resnet8 --fps 30,10 -p kdp720")["summary"].take();
    assert_eq!((&summary["holds"], summary["models"][0]["worst_latency_ms"].as_f64()), (&true.into(), Some(alone_ms)));
    assert_has(&sandbox.check("share net.toml resnet8 --fps 30,1e6 -p kdp720", 3, "do not hold").stdout, "NO: ");
    sandbox.check("share net.toml resnet8 --fps 30 -p kdp720", 2, "a rate for each");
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

#[test]
fn a_varied_column_is_found_in_any_letter_case_and_missed_when_gone() {
    let sandbox = Sandbox::new();
    let written = sandbox.stdout("sweep net.toml -p kdp720 --vary array.rows=16,64 -f csv");
    sandbox.write("loud.csv", written.replacen("array.rows", "ARRAY.ROWS", 1));
    assert!(sandbox.stdout("pareto loud.csv -f csv").starts_with("array.rows,"));
    sandbox.write("renamed.csv", written.replacen("array.rows", "height", 1));
    sandbox.assert_refuses("pareto renamed.csv", "'array.rows' of this sweep is missing");
}
