//! Energy, power and area, against sums done by hand and against published designs.

use npusim_hw::{Profile, bundled_names};
use npusim_ir::Graph;
use npusim_sim::{Breakdown, Options, Summary};
use npusim_tests::{assert_within, bundled_model, changed, checked, small_graph};

fn run(graph: &Graph, profile: &str, settings: &str) -> Summary {
    checked(graph, &changed(&Profile::load(profile).unwrap(), settings).unwrap(), &Options::default()).summary
}

/// 64 x 96 times 96 x 40. On 32 x 32, output-stationary, inputs are read twice, and so are weights.
fn product() -> Graph {
    small_graph("[1, 96, 8, 8]", &["op = 'conv', channels = 40, kernel = 1"])
}

#[track_caller]
fn assert_parts(figure: &Option<Breakdown>, unit: f64, expected: &[(&str, f64)]) {
    let figure = figure.as_ref().unwrap();
    let parts = figure.parts();
    assert_eq!(parts.len(), expected.len(), "{parts:?}");
    for (label, value) in expected {
        assert_within(parts.iter().find(|part| part.0 == *label).expect(label).1 * unit, *value, 1e-9);
    }
    assert_within(figure.total * unit, expected.iter().map(|part| part.1).sum(), 1e-9);
}

#[test]
fn each_part_is_its_count_times_its_price() {
    let summary = run(&product(), "systolic", "memory.sram.kib=256 memory.sram.persistent=false");
    let (inputs, weights, results) = (64.0 * 96.0, 96.0 * 40.0 + 40.0 * 4.0, 64.0 * 40.0);
    let area_um2 = [
        // fp16 takes two cycles, so two units share its 3,000 µm².
        ("arithmetic", 1024.0 * (2900.0 + 1500.0)),
        ("vector", 32.0 * 8000.0),
        ("memory.sram", 256.0 * 1024.0 * 8.16),
        ("memory.weights", 64.0 * 1024.0 * 8.16),
        ("link.rdma", 8.0 * 4000.0),
        ("link.wdma", 8.0 * 4000.0),
        ("link.getw", 8.0 * 4000.0),
        ("base", 1.1e6),
        ("interface", 24.0 * 0.1e6),
    ];
    assert_parts(&summary.first_order.area_mm2, 1e6, &area_um2);
    let (ns, leaking_mm2) = (summary.latency_ms * 1e6, area_um2[..8].iter().map(|part| part.1 / 1e6).sum::<f64>());
    let energy_pj = [
        ("arithmetic", 64.0 * 96.0 * 40.0 * 1.35),
        ("memory.sram", (3.0 * inputs + 2.0 * results) * 9.6 / 2.0),
        ("memory.weights", (weights + 2.0 * 96.0 * 40.0) * 9.6 / 4.0),
        ("external.dram", (inputs + weights + results) * 85.0),
        ("link.rdma", inputs),
        ("link.wdma", results),
        ("link.getw", weights),
        ("clock", ns * 1024.0 * 0.15),
        ("base", ns * 174.0),
        // A milliwatt is a picojoule in a nanosecond.
        ("interface", ns * 24.0 * 85.0 * 0.05),
        ("leakage", ns * leaking_mm2 * 2.0),
    ];
    assert_parts(&summary.first_order.energy_mj, 1e9, &energy_pj);
    assert_parts(&summary.first_order.power_w, 1e3 * ns, &energy_pj);
}

#[test]
fn a_profile_without_a_process_prices_only_what_it_gives() {
    let text = "extends = 'systolic'\nremove = ['process']\nmemory.sram.kib = 256\n\
        area = { mac_um2 = 419, sram_um2_per_byte = 9.6 }\n\
        energy = { mac_pj.int16 = 0.3, sram_pj_per_byte = 0, dram_pj_per_byte = 244 }";
    let own = Profile::parse("own", text).unwrap();
    let summary = checked(&product(), &own, &Options::default()).summary;
    assert_within(summary.area_mm2().unwrap(), 3.574_784, 1e-9);
    let bytes = (summary.read_bytes + summary.write_bytes + summary.weight_bytes) as f64;
    assert_within(summary.energy_mj().unwrap() * 1e9, 64.0 * 96.0 * 40.0 * 0.3 + bytes * 244.0, 1e-9);

    let unit_um2 = |settings| {
        let summary = checked(&product(), &changed(&own, settings).unwrap(), &Options::default()).summary;
        summary.first_order.area_mm2.unwrap().terms[0].price * 1e6
    };
    assert_within(unit_um2("process.node_nm=28"), 419.0, 1e-9);
    assert_within(unit_um2("process.node_nm=28 process.given_at_nm=45"), 419.0 * 0.38, 1e-9);
    assert!(changed(&own, "process.node_nm=28").unwrap().notes()[0].contains("given_at_nm"));
}

/// The primer's synthesised areas, to which the table is fitted.
#[test]
fn nvdla_has_its_published_areas() {
    for ([rows, cols, kib, gb_per_s], areas) in
        [([32, 64, 512, 20], [5.5, 3.3]), ([32, 32, 256, 15], [3.0, 1.8]), ([8, 16, 256, 2], [1.4, 0.84])]
    {
        let design = format!("array.rows={rows} array.cols={cols} memory.sram.kib={kib} dma.bus.gb_per_s={gb_per_s}");
        for (nm, mm2) in [28, 16].into_iter().zip(areas) {
            assert_within(
                run(&product(), "nvdla", &format!("{design} process.node_nm={nm}")).area_mm2().unwrap(),
                mm2,
                0.08,
            );
        }
    }
}

/// Eyeriss takes 8.0 mJ a frame without its DRAM. Nothing is fitted to that.
#[test]
fn a_design_like_eyeriss_is_near_its_measured_energy() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/examples");
    let graph = bundled_model(&format!("{examples}/alexnet-convs.toml"));
    let parts = run(&graph, &format!("{examples}/eyeriss.toml"), "").first_order.energy_mj.unwrap().parts();
    let on_chip = parts.iter().filter(|(part, _)| !part.starts_with("external") && part != "interface");
    assert_within(on_chip.map(|part| part.1).sum::<f64>() / 4.0, 8.0, 0.25);
}

#[test]
fn a_board_draws_its_measured_power() {
    // MLPerf Tiny v1.3: 2.565 mJ in 108.82 ms.
    let watts = |settings| run(&bundled_model("resnet8"), "stm32u575", settings).power_w().unwrap();
    assert_within(watts(""), 2.565 / 108.82, 0.02);
    assert_within(watts("clock_mhz=80"), watts("") / 2.0, 1e-9);
    let energy = run(&bundled_model("mobilenet-vww"), "stm32n6", "").first_order.power_w.unwrap().parts();
    let on_chip = energy.iter().filter(|(part, _)| !part.starts_with("external") && part != "interface");
    assert_within(on_chip.map(|part| part.1).sum(), 0.265, 1e-9);
    assert_eq!(run(&product(), "stm32f401", "").first_order, Default::default());
}

#[test]
fn nothing_that_buys_speed_is_free() {
    let graph = bundled_model("resnet8");
    for name in bundled_names().filter(|name| Profile::load(name).unwrap().chip().array.is_some()) {
        let (profile, base) = (Profile::load(name).unwrap(), run(&graph, name, ""));
        let doubled = |key: &str| format!("{key}={}", 2.0 * profile.value(key).unwrap().as_f64().unwrap());
        let link =
            profile.resolve("dma.*.gb_per_s").unwrap().into_iter().find(|key| profile.value(key).is_some()).unwrap();
        for settings in ["clock_mhz", "array.rows", "memory.sram.kib", &link].map(doubled) {
            assert!(run(&graph, name, &settings).area_mm2() > base.area_mm2(), "{name} {settings}");
        }
        let shrunk = run(&graph, name, "process.node_nm=5");
        assert!(shrunk.energy_mj() < base.energy_mj() && shrunk.area_mm2() < base.area_mm2(), "{name}");
        assert_eq!((shrunk.latency_ms, shrunk.likely), (base.latency_ms, base.likely), "{name}");
    }
    // A lower supply saves energy only as long as logic reaches the clock.
    let mj = |mhz, volts| run(&graph, "systolic", &format!("clock_mhz={mhz} process.supply_v={volts}")).energy_mj();
    assert!(mj(200, 0.65) < mj(200, 0.9) && mj(1000, 0.65) > mj(1000, 0.9));
}
