//! Every table says what a layer is, and the names in it lead back to their nodes.

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, column, csv_column, graph};

#[test]
fn each_format_has_a_layers_kind_window_and_shapes() {
    let sandbox = Sandbox::new();
    sandbox.write("dw.toml", graph(32, &["op = 'conv', channels = 16, groups = 16, kernel = [5, 3], stride = 2"]));
    for command in ["inspect dw.toml", "run dw.toml -p systolic", "explain dw.toml -p systolic"] {
        assert_has(&sandbox.stdout(command), "depthwise 5x3, stride 2: 1x16x32x32 to 1x16x16x16");
        let report = sandbox.json(command);
        let rows = ["nodes", "commands", "slowest"].into_iter().find_map(|list| report.get(list)).unwrap();
        let fields = ["kind", "kernel", "stride", "input_shapes", "output_shape"].map(|field| &rows[0][field]);
        assert_eq!(json!(fields), json!(["depthwise", [5, 3], [2, 2], [[1, 16, 32, 32]], [1, 16, 16, 16]]));
    }
    sandbox.stdout("run dw.toml -p systolic -o earlier.json");
    let compare = "compare dw.toml -p systolic --set clock_mhz=1 --against earlier.json";
    assert_has(&sandbox.stdout(compare), "depthwise 5x3, stride 2: 1x16x32x32 to 1x16x16x16");
    assert_eq!(sandbox.json(compare)["pairs"][0]["layer"]["kind"], "depthwise");
    let csv = sandbox.stdout("run dw.toml -p systolic -f csv");
    let cells = ["kind", "kernel", "stride", "input_shapes", "output_shape"].map(|it| csv_column(&csv, it).concat());
    assert_eq!(cells, ["depthwise", "5x3", "2x2", "1x16x32x32", "1x16x16x16"]);
}

#[test]
fn each_name_in_a_table_finds_its_command() {
    let sandbox = Sandbox::new();
    let long = "a_block_with_a_long_name/and_a_part_of_it";
    let names = [
        "/net/net.1/stem/Conv".into(),
        format!("/{long}/first/Conv"),
        format!("/{long}/1/{long}/Conv"),
        format!("/{long}/2/{long}/Conv"),
    ];
    let nodes = names.each_ref().map(|name| format!("op = 'conv', channels = 8, name = '{name}'"));
    sandbox.write("long.toml", graph(8, &nodes.each_ref().map(String::as_str)));
    let table = sandbox.stdout("run long.toml -p systolic");
    let rows = table.lines().skip_while(|line| !line.starts_with("---")).skip(1).take_while(|line| !line.is_empty());
    let printed: Vec<&str> = rows.filter_map(|line| line.split(' ').next()).filter(|name| !name.is_empty()).collect();
    assert!(printed.len() == 4 && printed[1].contains('…'), "{table}");
    for (count, (printed, name)) in (1..).zip(printed.into_iter().zip(&names)) {
        assert_eq!(sandbox.json(&format!("explain long.toml -p systolic --node {printed}"))["command"]["name"], *name);
        let cut = sandbox.json(&format!("inspect long.toml --outputs {printed}"));
        assert_eq!(column(&cut["nodes"], "name"), json!(names[..count]));
        let pinned = sandbox.json(&format!("run long.toml -p kdp720 --set pins.a={{node='{printed}',engine='host'}}"));
        assert_eq!(column(&pinned["summary"]["host_nodes"], "name"), json!([name]));
    }
    sandbox.assert_refuses("explain long.toml -p systolic --node a_block…of_it", "short for several nodes");
}
