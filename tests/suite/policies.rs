//! What a compiler or an engine may be set to do, against arithmetic done by hand.

use npusim_hw::Profile;
use npusim_sim::Options;
use npusim_tests::{bundled_model, changed, checked, small_graph};

use crate::toy::{CONV_3X3, POINTWISE, latency_us, run, traffic};

const IN_PLACE: &str = "compiler.in_place=['Concat','Split'] operators.supported=['Conv','Concat','Split','Add']";

#[test]
fn a_join_in_place_copies_only_what_is_needed_elsewhere() {
    let (left, right) = (format!("{POINTWISE}, name = 'a'"), format!("{POINTWISE}, name = 'b', in = 'x'"));
    let fork = |join: &str, settings: &str| {
        let nodes = [&format!("{POINTWISE}, name = 'x'"), &left, &right, join, POINTWISE];
        let outcome = run("[1, 8, 8, 8]", &nodes, settings);
        let cycles: Vec<u64> = outcome.commands[3..].iter().map(|command| command.mac_cycles).collect();
        (cycles, traffic(&outcome)[..2] == [512, 512])
    };
    // The vector unit copies 8 values a cycle.
    let join = "op = 'concat', in = ['a', 'b']";
    assert_eq!(fork(join, "operators.supported=['Conv','Concat']"), (vec![1024 / 8, 128], true));
    assert_eq!(fork(join, IN_PLACE), (vec![0, 128], true));
    assert_eq!(fork("op = 'concat', in = ['a', 'b', 'x']", IN_PLACE), (vec![512 / 8, 0, 192], true));
}

#[test]
fn weights_come_early_into_the_sram_for_one_command_only() {
    // 800 B in and out. Three layers of 1,080 cycles, each with 576 B of weights.
    let time = |nodes: &[&str], settings| latency_us(&run("[1, 8, 10, 10]", nodes, settings));
    let (early, layers) = ("compiler.tiling.prefetch_weights=true", [CONV_3X3; 3]);
    assert_eq!(time(&layers, ""), 800 + 3 * 1080 + 2 * 576 + 800);
    assert_eq!(time(&layers, early), 800 + 3 * 1080 + 800);
    // A ReLU of 100 cycles hides only that much of the next layer's weights.
    assert_eq!(time(&[CONV_3X3, "op = 'relu'", CONV_3X3], early), 800 + 1080 + 100 + (576 - 100) + 1080 + 800);
    assert_eq!(run("[1, 8, 10, 10]", &layers, early).summary.sram_used_bytes, 2 * 800 + 2 * 576);
}

#[test]
fn compressed_weights_take_their_information() {
    let fetched = |attributes: &str| {
        let layer = format!("op = 'conv', channels = 100, bias = false{attributes}");
        let code = "compression={default_bits=6,extra_bits=0.5,header_bytes=10}";
        let profile =
            Profile::parse("coded", &format!("extends = 'systolic'\nmemory.sram.persistent = false\n{code}")).unwrap();
        checked(&small_graph("[1, 80, 4, 4]", &[&layer]), &profile, &Options::default()).summary.weight_bytes
    };
    // 8,000 weights, so each bit is 1,000 bytes. Which half is zero takes a bit.
    assert_eq!(fetched(""), 6500 + 10);
    assert_eq!(fetched(", weight_entropy_bits = 2.25"), 2750 + 10);
    assert_eq!(fetched(", sparsity_pct = 50"), 1000 + 3000 + 500 + 10);
}

#[test]
fn without_external_memory_chains_make_a_model_fit() {
    // 8 KiB in and out, and 128 KiB between.
    let graph = small_graph("[1, 8, 32, 32]", &["op = 'conv', channels = 128", POINTWISE]);
    let closed = |kib: u64| {
        let text =
            format!("extends = 'systolic'\nremove = ['memory.dram']\nmemory.flash.kib = 64\nmemory.sram.kib = {kib}");
        checked(&graph, &Profile::parse("closed", &text).unwrap(), &Options::default())
    };
    assert_eq!(closed(256).commands[0].tiles, 1);
    let chained = closed(64);
    assert!(chained.summary.fits && chained.commands[0].tiles >= 3);
    // The least is one row of the middle, beside the input and the result.
    assert_eq!(closed(8).program.overflows[0].needed_bytes, 8192 + 32 * 128 + 8192);
    assert!(closed(20).summary.fits && !closed(19).summary.fits);
}

#[test]
fn a_mode_may_serve_one_operator_or_only_shallow_layers() {
    let cycles = |shape, layer, mode: &str| {
        run(shape, &[layer], &format!("array.modes.extra={{{mode}}}")).commands[0].mac_cycles
    };
    let slow_relu = "kernels=['activation'],operators=['Relu'],out_channels=2";
    assert_eq!(cycles("[1, 8, 4, 4]", "op = 'relu'", slow_relu), 128 / 2);
    let image = "kernels=['conv'],max_in_channels=1,pixels=4,out_channels=4,window=[2,2],flat_windows=true";
    assert_eq!(cycles("[1, 1, 4, 4]", CONV_3X3, image), 4 * 2 * 3);
    assert_eq!(cycles("[1, 2, 4, 4]", CONV_3X3, image), 4 * 2 * 9);
}

#[test]
fn nvdla_runs_a_dense_layer_at_a_sixteenth_of_its_peak() {
    let graph = small_graph("[1, 1024]", &["op = 'dense', features = 1024"]);
    let outcome = checked(&graph, &Profile::load("nvdla").unwrap(), &Options::default());
    assert_eq!(outcome.commands[0].mac_cycles, 1024 * 1024 / 2048 * 16);
}

#[test]
fn nvdla_sends_every_result_to_dram_however_large_its_buffer() {
    let profile = changed(&Profile::load("nvdla").unwrap(), "memory.sram.kib=65536").unwrap();
    let outcome =
        checked(&small_graph("[1, 64, 8, 8]", &["op = 'conv', channels = 64"; 3]), &profile, &Options::default());
    assert_eq!(traffic(&outcome)[..2], [3 * 4096; 2]);
}

#[test]
fn an_edge_tpu_fetches_only_the_weights_that_do_not_fit() {
    let profile = Profile::load("edge-tpu").unwrap();
    let [small, large] =
        ["mobilenet-v2", "resnet50"].map(|model| checked(&bundled_model(model), &profile, &Options::default()));
    assert_eq!(small.summary.weight_bytes, 0);
    let kept = large.program.kept_weight_bytes();
    assert!((6 << 20..=7 << 20).contains(&kept));
    assert_eq!(large.summary.weight_bytes + kept, large.program.stored_weight_bytes);
}
