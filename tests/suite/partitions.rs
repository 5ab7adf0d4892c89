//! Partitions by operator support, and as a compiler's file gives them.

use npusim_hw::{Profile, Value};
use npusim_ir::read::{Partition, Placement};
use npusim_ir::{DType, Graph, Shape, TensorId};
use npusim_load::{given_placement, own_placement};
use npusim_sim::{Options, Outcome};
use npusim_tests::{bundled_model, checked, small_graph};

const MAP: &str = "[1, 8, 16, 16]";

fn run(graph: &Graph, settings: &[(&str, Value)], options: &Options) -> Outcome {
    checked(graph, &Profile::load("amd-stx").unwrap().with(settings).unwrap(), options)
}

fn dispatches(outcome: &Outcome) -> usize {
    outcome.program.jobs.iter().filter(|job| job.dispatch).count()
}

/// Each partition as "inputs > source nodes > outputs", then the host's nodes.
fn outline(graph: &Graph, outcome: &Outcome) -> String {
    let names = |ids: &[TensorId]| Vec::from_iter(ids.iter().map(|&id| graph.tensor(id).name.as_str())).join(" ");
    let partitions = outcome.partitions.iter();
    let parts = partitions.map(|it| format!("{} > {} > {}", names(&it.inputs), it.source_nodes, names(&it.outputs)));
    let host = outcome.summary.host_nodes.iter().map(|node| format!("host {}", node.name));
    Vec::from_iter(parts.chain(host)).join("; ")
}

/// A file whose partitions hold these nodes.
fn file(partitions: &[&str]) -> Placement {
    let partition = |nodes: &&str| Partition {
        on_accelerator: true,
        nodes: nodes.split(' ').map(Into::into).collect(),
        ..Partition::default()
    };
    Placement { partitions: partitions.iter().map(partition).collect(), ..Placement::default() }
}

fn follow(graph: &Graph, file: &Placement) -> Outcome {
    run(graph, &[], &Options { placement: Some(given_placement(graph, file).unwrap().0), ..Options::default() })
}

/// Two branches, each with an operator that the accelerator lacks.
fn branches() -> Graph {
    let nodes = [
        "op = 'conv', channels = 8, name = 'a'",
        "op = 'softplus', name = 'b'",
        "op = 'conv', channels = 8, name = 'c'",
        "op = 'conv', channels = 8, name = 'd', in = 'a'",
        "op = 'softplus', name = 'e'",
        "op = 'add', name = 'f', in = ['c', 'e']",
        "op = 'reshape', shape = [1, -1], name = 'g'",
    ];
    small_graph(MAP, &nodes)
}

#[test]
fn independent_host_nodes_share_one_boundary() {
    let graph = branches();
    let gathered = run(&graph, &[], &Options::default());
    assert_eq!(outline(&graph, &gathered), "input > 2 > a d; b e > 3 > g; host b; host e");
    assert_eq!(gathered.summary.host_nodes[0].reason, "the accelerator has no Softplus");
    assert_eq!(dispatches(&gathered), 2);
    assert_eq!(run(&graph, &[("compiler.partitions", false.into())], &Options::default()).partitions.len(), 3);
}

#[test]
fn each_boundary_costs_a_hand_over() {
    let host_ms = |cycles: u64| {
        run(&branches(), &[("host.handover_cycles", cycles.into())], &Options::default()).summary.time.host_ms
    };
    // Two nodes take and give 2,048 elements each, at 4 GHz.
    assert!((host_ms(5) - host_ms(0) - (4 * 2048 * 5) as f64 / 4e6).abs() < 1e-9);
}

#[test]
fn support_can_depend_on_the_type() {
    let graph = small_graph("[1, 4, 4]", &["op = 'lstm', hidden = 8"]);
    let host_nodes = |dtype| run(&graph, &[], &Options { dtype: Some(dtype), ..Options::default() }).summary.host_nodes;
    assert_eq!(host_nodes(DType::Bf16), []);
    assert_eq!(host_nodes(DType::Int8)[0].reason, "the accelerator has no LSTM in int8");
}

#[test]
fn a_file_overrides_operator_support() {
    let graph = branches();
    let cases: [(&[&str], &str, usize); 5] = [
        (&["a b c d e f g"], "input > 7 > g", 1),
        (&["a b c d e"], "input > 5 > c e; host f", 1),
        // Partitions are not listed in execution order, and each has its own dispatch.
        (&["b c f g", "a d e"], "input > 3 > a e; a e > 4 > g", 2),
        // One that waits for the host runs whole, though its first node could run earlier.
        (&["a", "b c f g"], "input > 1 > a; a e > 4 > g; host d; host e", 2),
        // A partition that feeds itself through the host has to start twice.
        (&["a c d e f g"], "input b > 6 > a g; host b", 2),
    ];
    for (partitions, expected, starts) in cases {
        let outcome = follow(&graph, &file(partitions));
        assert_eq!((outline(&graph, &outcome).as_str(), dispatches(&outcome)), (expected, starts));
    }
}

#[test]
fn nothing_fuses_or_stays_on_chip_across_partitions() {
    let graph = small_graph(MAP, &["op = 'conv', channels = 8, name = 'a'", "op = 'relu', name = 'b'"]);
    let summary = follow(&graph, &file(&["a", "b"])).summary;
    assert_eq!([summary.read_bytes, summary.write_bytes], [2 * 2048; 2]);
}

#[test]
fn names_that_the_runtime_changes_still_match() {
    let graph = small_graph(MAP, &["op = 'conv', channels = 8, name = 'a'", "op = 'batch_norm', name = 'b'"]);
    let merged = file(&["b gemm_input_reshape_arg x/duplicated_token_3"]);
    assert_eq!(given_placement(&graph, &merged).unwrap().1, None);
    assert_eq!(follow(&graph, &merged).summary.host_nodes, []);
}

#[test]
fn a_file_sets_the_precision_of_a_float_model() {
    let graph = bundled_model("rvm-mobilenet-v3");
    let names = graph.nodes().iter().flat_map(|node| &node.origins).map(|origin| origin.output.as_str());
    let mut file = file(&[&Vec::from_iter(names).join(" ")]);
    file.partitions[0].precision = Some(DType::Int8);
    let [partition] = &follow(&graph, &file).partitions[..] else { panic!("not one partition") };
    // The counts are those of AMD's own context.json for this model.
    assert_eq!((partition.source_nodes, partition.inputs.len(), partition.outputs.len()), (306, 5, 6));
    assert_eq!(partition.precision, DType::Int8);
}

#[test]
fn a_file_gives_the_array_no_type_that_it_lacks() {
    let graph = small_graph(MAP, &["op = 'conv', channels = 8, name = 'a'"]);
    let options = Options {
        dtype: Some(DType::Fp32),
        placement: Some(own_placement(&graph, &file(&["a"]))),
        ..Options::default()
    };
    assert_eq!(run(&graph, &[], &options).summary.host_nodes[0].reason, "the accelerator has no fp32 arithmetic");
}

#[test]
fn a_file_for_another_model_shows_the_mismatch() {
    let mut resized = file(&["a b c d e f g"]);
    resized.partitions[0].outputs = vec![("g".into(), Some(Shape::from([1, 512])))];
    let mut for_the_cpu = file(&["a"]);
    (for_the_cpu.partitions[0].on_accelerator, for_the_cpu.partitions[0].device) = (false, "CONCAT".into());
    let cases = [
        (for_the_cpu, r#"no partition for the NPU, only for "CONCAT""#),
        (file(&["a b x y"]), r#"lacks 2 of its 4 nodes ("x", "y"), and it does not name 5 of the model's 7 ("c", "#),
        (resized, r#""g" is 1x512 in it, and 1x2048 in the model"#),
        (file(&[]), "holds no partition"),
    ];
    for (file, expected) in cases {
        let error = given_placement(&branches(), &file).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_placement_that_came_with_the_model_binds_no_other_vendor() {
    let graph = small_graph(MAP, &["op = 'conv', channels = 8, name = 'a'", "op = 'relu', name = 'b'"]);
    let options = Options { placement: Some(own_placement(&graph, &file(&["a"]))), ..Options::default() };
    let host_nodes = |name| checked(&graph, &Profile::load(name).unwrap(), &options).summary.host_nodes.len();
    assert_eq!(["amd-stx", "kdp720"].map(host_nodes), [1, 0]);
}
