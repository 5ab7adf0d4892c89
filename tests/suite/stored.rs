//! Files that users stored with a release must open in every later one. Add to these; never edit them.

use npusim_hw::Profile;
use npusim_tests::graph;

#[test]
fn profiles_of_format_1_open() {
    let profiles = [
        (include_str!("stored/amd-stx.format-1.toml"), 1800.0),
        (include_str!("stored/kdp720.format-1.toml"), 700.0),
        (include_str!("stored/stm32n6.format-1.toml"), 1000.0),
        (include_str!("stored/stm32u575.format-1.toml"), 160.0),
        (include_str!("stored/systolic.format-1.toml"), 1000.0),
    ];
    // The loader refuses any key that it does not know, so a profile that opens has opened whole.
    for (text, clock_mhz) in profiles {
        assert_eq!(Profile::parse("stored", text).unwrap().rates().clock_mhz, clock_mhz);
    }
}

#[test]
fn a_graph_of_format_1_opens() {
    let stored = graph(
        r#"
        dims = { side = 8 }
        inputs = [{ name = "image", shape = [1, "side", "side", 3], dtype = "int8", layout = "nhwc" }]
        constants = [{ name = "gain", shape = [1] }]
        nodes = [
          { op = "conv", channels = 4, kernel = 3, stride = 2, activation = "relu", name = "stem", out = "map" },
          { op = "depthwise", kernel = 3, origins = [["dw", "Conv", "17"]] },
          { op = "mul", in = ["map", "gain"], name = "skip" },
          { op = "conv", channels = 4, name = "mix", in = "depthwise_1" },
          { op = "add", in = ["skip", "mix"] },
          { op = "dense", features = 10 },
        ]
        "#,
    );
    assert_eq!(stored.macs(), 16 * 4 * 27 + 16 * 4 * 9 + 16 * 4 * 4 + 64 * 10);
}
