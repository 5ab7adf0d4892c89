//! Lanes, copies and further engines, against arithmetic done by hand.

use npusim_hw::Profile;
use npusim_sim::Options;
use npusim_tests::{changed, checked, small_graph};

use crate::toy::{POINTWISE, run, toy};

const DEPTHWISE: &str = "op = 'depthwise', kernel = 3";

#[test]
fn lanes_are_whole_and_the_rest_of_an_array_is_idle() {
    // The mode is written as 4 pixels, 4 input and 4 output channels on 16 x 4. The layer has 48 channels on each side.
    let cases = [
        ("array.rows=24", [4, 4, 6], None),
        ("array.rows=26", [4, 4, 6], Some(8)),
        ("array.rows=64", [4, 8, 8], None),
        ("array.rows=64 array.rows_scale=out_channels", [4, 4, 16], None),
        ("array.rows=64 array.rows_scale=in_channels", [4, 16, 4], None),
        ("array.cols=8 array.cols_scale=in_channels", [4, 8, 4], None),
    ];
    for (settings, [pixels, inputs, outputs], idle) in cases {
        let outcome = run("[1, 48, 10, 12]", &["op = 'conv', channels = 48"], settings);
        assert_eq!(outcome.summary.mac_cycles, 10 * (12 / pixels) * (48 / inputs) * (48 / outputs), "{settings}");
        let profile = toy(settings);
        assert_eq!(profile.chip().array.as_ref().unwrap().idle_macs().map(|(_, macs)| macs), idle, "{settings}");
    }
}

#[test]
fn copies_share_rows_or_channels_whichever_is_faster() {
    let cycles = |shape, count| run(shape, &[POINTWISE], &format!("array.count={count}")).summary.mac_cycles;
    // 3 strips and 2 x 2 blocks of channels. Five copies take two rows each; one row leaves only channels to share.
    assert_eq!(cycles("[1, 8, 10, 10]", 5), 3 * 4 * 2);
    assert_eq!(cycles("[1, 8, 1, 10]", 2), 3 * 2);
}

#[test]
fn a_depthwise_mode_works_beside_a_systolic_array() {
    let graph = small_graph("[1, 64, 8, 8]", &[DEPTHWISE]);
    let cycles = |settings| {
        let profile = changed(&Profile::load("systolic").unwrap(), settings).unwrap();
        checked(&graph, &profile, &Options::default()).summary.mac_cycles
    };
    // Each channel is a product of 64 x 9 by 9 x 1, in two folds.
    assert_eq!(cycles(""), 64 * 2 * (9 + 62));
    let unit = "array.modes.dw={kernels=['depthwise'],out_channels=32,window=[3,3]}";
    assert_eq!(cycles(unit), 2 * 64);
}

#[test]
fn each_command_takes_the_fastest_engine() {
    let unit = "engines.dw={kind='mac',rows=8,cols=9,modes_at=[8,9],dtypes={int8=1},kernels=['depthwise'],\
        modes={plain={kernels=['depthwise'],out_channels=8,window=[3,3]}}}";
    let cycles = |settings: &str| {
        let outcome = run("[1, 8, 10, 10]", &[POINTWISE, &format!("{DEPTHWISE}, name = 'dw'")], settings);
        [0, 1].map(|command| outcome.commands[command].mac_cycles)
    };
    assert_eq!(cycles(unit), [3 * 4 * 10, 100]);
    assert_eq!(cycles(&format!("{unit} pins.a.node=dw pins.a.engine=array")), [3 * 4 * 10, 3 * 8 * 9 * 10]);
}
