//! Vela's files: its `.ini` as a profile, and its tables as what to compare with.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, assert_near, each};

const LAYERS: &str = include_str!("../../../ir/tests/fixtures/vela_layers.csv");
const SUMMARY: &str = include_str!("../../../ir/tests/fixtures/vela_summary.csv");
const INI: &str = "; A board\n[System_Config.Board]\ncore_clock=400e6\naxi0_port=Sram\naxi1_port=Dram\n\
    Sram_clock_scale=0.5\nSram_burst_length=32\nDram_clock_scale=0.25\nDram_burst_length=64\nDram_read_latency=200\n\
    Dram_max_reads=8\n\n[Memory_Mode.Shared]\nconst_mem_area=Axi1\narena_mem_area=Axi0\ncache_mem_area=Axi0\n\
    arena_cache_size=262144\n\n[Memory_Mode.Cached]\ninherit=Memory_Mode.Shared\narena_mem_area=Axi1\n\n\
    [Memory_Mode.Inside]\ninherit=Memory_Mode.Shared\nconst_mem_area=Axi0\n";
const NETWORK: &str = "format = 1\ninputs = [{ name = 'x', shape = [1, 16, 16, 16], dtype = 'int8' }]\nnodes = [\n\
    { op = 'conv', channels = 16, name = 'a' }, { op = 'conv', channels = 16, in = 'x', name = 'b' },\n\
    { op = 'concat', in = ['a', 'b'], name = 'joined' }, { op = 'global_average_pool', name = 'mean' },\n\
    { op = 'softmax', axis = 1, name = 'scores' }]";

fn with_ini(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("vela.ini", text).write("net.toml", NETWORK);
    sandbox
}

#[test]
fn a_system_and_mode_equal_the_same_values_set_by_hand() {
    let by_hand = "--set clock_mhz=400 --set array.streams.cycles_per_access=2 --set memory.sram.kib=256 \
        --set dma.bus.burst_bytes=64 --set dma.bus.startup_us=0.25";
    // A quarter of 8 bytes a cycle on a U55, and of 16 on a U65.
    for (core, mode, gb_per_s) in [("ethos-u55-64", "Shared", 0.8), ("ethos-u65-512", "Cached", 1.6)] {
        for text in [INI.into(), format!("\u{feff}{}", INI.to_uppercase().replace('\n', " \r\n").replace('=', " : "))] {
            let sandbox = with_ini(&text);
            let expected =
                sandbox.latency_ms(&format!("mobilenet-v2 -p {core} {by_hand} --set dma.bus.gb_per_s={gb_per_s}"));
            assert_eq!(sandbox.latency_ms(&format!("mobilenet-v2 -p vela.ini:{mode}:{core}")), expected);
        }
    }
}

#[test]
fn a_memory_mode_says_what_leaves_the_chip() {
    let sandbox = with_ini(INI);
    let leaves = |mode: &str| {
        let summary = &sandbox.json(&format!("run mobilenet-vww -p vela.ini:ethos-u65-256:Board:{mode}"))["summary"];
        (summary["read_bytes"] != 0, summary["time_ms"]["weights"] != 0.0)
    };
    assert_eq!(["Cached", "Shared", "Inside"].map(leaves), [(true, true), (false, true), (false, false)]);
    sandbox.write("mine.toml", "extends = 'vela.ini:ethos-u55-32:Inside'");
    assert_eq!(
        sandbox.latency_ms("net.toml -p mine.toml"),
        sandbox.latency_ms("net.toml -p vela.ini:ethos-u55-32:Inside")
    );
}

#[test]
fn a_choice_that_is_open_or_impossible_is_refused() {
    let sandbox = with_ini(INI);
    sandbox.assert_refuses("run net.toml -p vela.ini", "modes: Shared, Cached, Inside");
    sandbox.assert_refuses("run net.toml -p vela.ini:Shared", "name the core");
    sandbox.assert_refuses("run net.toml -p vela.ini:Shared:ethos-u85-128", "'ethos-u85-128' is no core");
    sandbox.assert_refuses("run net.toml -p vela.ini:Shared:Cached", "more than one memory mode");
    sandbox.assert_refuses("run net.toml -p vela.ini:Cached:ethos-u55-32", "an Ethos-U55 cannot write");
    let named = with_ini(&INI.replace("Board", "Ethos_U65_Board"));
    named.check("run net.toml -p vela.ini:Shared", 0, "names no core, so this is ethos-u65-256");
}

#[test]
fn a_malformed_ini_names_its_line() {
    for (right, wrong, line) in [
        ("400e6", "fast", 3),
        ("400e6", "nan", 3),
        ("core_clock=400e6\n", "", 2),
        ("axi1_port=Dram", "axi1_port=Psram", 5),
        ("Dram_clock_scale=0.25", "Dram_clock_scale 0.25", 8),
        ("Dram_clock_scale=0.25", "Dram_clock_scale=0", 8),
        ("Dram_clock_scale", "Dram_clock_scales", 8),
        ("Dram_max_reads=8", "Dram_burst_length=8", 11),
        ("Shared\narena_mem_area=Axi1", "Cached\narena_mem_area=Axi1", 20),
        ("Shared\narena_mem_area=Axi1", "Other\narena_mem_area=Axi1", 20),
    ] {
        with_ini(&INI.replacen(right, wrong, 1))
            .assert_refuses("run net.toml -p vela.ini:Cached:ethos-u65-256", &format!("vela.ini:{line}:"));
    }
}

fn compared(table: &str) -> Value {
    let sandbox = with_ini(INI);
    sandbox.write("vela.csv", table).json("compare net.toml -p ethos-u55-128 --against vela.csv")
}

#[test]
fn a_per_layer_table_pairs_with_commands_however_it_was_saved() {
    for table in [LAYERS.into(), format!("Report\r\n\r\n{}", LAYERS.replace(',', ";").replace('\n', "\r\n"))] {
        let comparison = compared(&table);
        assert_eq!(comparison["totals"]["cycles"]["reference"], json!(10_000.0));
        assert_eq!(comparison["totals"]["sram_used_bytes"]["reference"], json!(9000.0));
        let pairs = comparison["pairs"].as_array().unwrap();
        let of = |name: &str| pairs.iter().find(|pair| pair["reference"] == json!([name])).unwrap();
        assert_eq!(of("joined")["ours"], json!(["a", "b", "joined"]));
        assert_eq!(
            ["joined", "mean", "scores"].map(|name| of(name)["figures"]["cycles"]["reference"].clone()),
            [7000.0, 2050.0, 950.0]
        );
        assert_eq!(each(&comparison["unmatched"], "name"), ["floats"]);
        assert_eq!(comparison["warnings"], json!([]));
    }
}

#[test]
fn a_summary_gives_the_totals() {
    let totals = &compared(SUMMARY)["totals"];
    for (measure, theirs) in
        [("itc_ms", 0.02), ("sram_used_bytes", 9000.0), ("weight_bytes", 800.0), ("read_bytes", 16.0)]
    {
        assert_near(&totals[measure]["reference"], theirs, 1e-9);
    }
    let sandbox = with_ini(INI);
    sandbox.write("vela.csv", SUMMARY).check(
        "compare net.toml -p ethos-u55-32 -a vela.csv",
        0,
        "the report is for ethos-u55-128",
    );
}

#[test]
fn a_malformed_table_names_its_row() {
    for (table, message) in [
        (LAYERS.replace("3000,30.0", "many,30.0"), "row 4, column 'Op Cycles'"),
        (LAYERS.replace(",0.0,0.0,mean\n", "\n"), "row 6, column 'Name'"),
        (LAYERS.replace("Op Cycles", "Cycles"), "row 1: the header has no column 'Op Cycles'"),
        (LAYERS.lines().next().unwrap().into(), "row 1: there are no rows"),
        (SUMMARY.replace("2e-05", "-1"), "row 2, column 'inference_time'"),
        (SUMMARY.repeat(2), "row 3: a summary has one row"),
    ] {
        with_ini(INI).write("vela.csv", table).assert_refuses("compare net.toml -p ethos-u55-128 -a vela.csv", message);
    }
}

#[test]
fn a_bare_run_fits_one_screen_and_other_formats_have_every_chip() {
    let sandbox = Sandbox::new();
    let brief = sandbox.stdout("run resnet8");
    assert!(brief.lines().count() <= 24 && !brief.contains("kdp520"), "{brief}");
    assert_has(&brief, "--all-chips");
    let every = [
        sandbox.stdout("run resnet8 --all-chips"),
        sandbox.stdout("run resnet8 --format csv"),
        sandbox.stdout("run resnet8 --format json"),
    ];
    for chip in npusim_hw::bundled_names().filter(|&name| name != "systolic") {
        every.iter().for_each(|text| assert_has(text, chip));
    }
}
