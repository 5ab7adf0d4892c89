//! The library on bytes alone. These hold with any set of features, or none.

use std::ops::ControlFlow;
use std::panic::{RefUnwindSafe, UnwindSafe};

use npusim::{
    Calibrate, Column, Error, ErrorKind, Estimate, Format, Graph, GraphBuilder, GraphOptions, Layer, Profile, Report,
    Sweep, SweepResults, Tensor, simulate,
};

fn net() -> Graph {
    let mut net = GraphBuilder::new("net");
    let (image, gain) = (net.input("image", &[1, 8, 16, 16], "int8"), net.constant("gain", &[1, 12, 1, 1], "int8"));
    let wide = net.add(Layer::new("conv").with("channels", 24).with("kernel", [3, 3]), &[&image]);
    let half = net.add(Layer::new("split").with("sizes", [1, 1]).with("out", ["a", "b"]), &[&wide]);
    let scaled = net.add(Layer::new("mul"), &[&half, &gain]);
    let sum = net.add(Layer::new("add"), &[&scaled, &Tensor::named("b")]);
    net.add(Layer::new("conv").with("channels", 99), &[&sum]);
    net.output(&sum);
    net.build(&GraphOptions::new()).unwrap()
}

fn chip() -> Profile {
    Profile::parse("chip", "extends = 'kdp720'\nclock_mhz = 400").unwrap()
}

fn numbers(results: &SweepResults, name: &str) -> Vec<f64> {
    let Some(Column::Numbers(numbers)) = results.column(name) else { panic!("{name}") };
    numbers
}

#[test]
fn released_types_keep_their_traits() {
    fn is_plain<T: Send + Sync + Clone + Unpin + UnwindSafe + RefUnwindSafe + std::fmt::Debug>(_: &T) {}
    let estimate: Estimate = simulate(&net(), &chip()).unwrap();
    is_plain(&(net(), chip(), GraphOptions::new(), Graph::load("none").unwrap_err(), estimate.clone()));
    assert_eq!(estimate, simulate(&net(), &chip()).unwrap());
}

#[test]
fn a_built_graph_has_a_timeline_parts_and_findings() {
    assert_eq!(net().macs(), 16 * 16 * 24 * 8 * 9);
    let estimate = simulate(&net(), &chip()).unwrap();
    let end_us = estimate.timeline().iter().map(|interval| interval.end_us).fold(0.0, f64::max);
    assert!((end_us / 1e3 / estimate.latency_ms - 1.0).abs() < 1e-9);
    let energy = estimate.energy_by_part().unwrap();
    assert!((energy.parts.iter().map(|part| part.1).sum::<f64>() / estimate.energy_mj.unwrap() - 1.0).abs() < 1e-9);

    let explanation = estimate.explain().unwrap();
    let faster = explanation.upgrades.iter().find(|it| it.arguments.as_deref() == Some("--set clock_mhz=800")).unwrap();
    assert_eq!(faster.latency_ms, simulate(&net(), &chip().with("clock_mhz", 800).unwrap()).unwrap().latency_ms);
    assert_eq!(explanation.render(Format::Html).unwrap(), estimate.render("HTML".parse().unwrap()).unwrap());
}

#[test]
fn shards_merge_and_results_survive_a_snapshot() {
    let sweep = Sweep::new().graph(&net()).profile(&chip()).vary("array.rows", "8:128:8").vary("clock_mhz", "100,300");
    let whole = sweep.run().unwrap();
    let fastest = simulate(&net(), &chip().with_all([("array.rows", 128), ("clock_mhz", 300)]).unwrap()).unwrap();
    assert_eq!(numbers(&whole, "fps")[31], fastest.fps);
    let part = |number| {
        (format!("{number}"), sweep.clone().shard(number, 2).run().unwrap().render(Format::Csv).unwrap().into())
    };
    let merged = SweepResults::merge(vec![part(1), part(2)], &[], &[]).unwrap();
    assert_eq!((merged.len(), merged.warnings().len()), (whole.front().len(), 0));
    let restored = SweepResults::restore(&whole.snapshot()).unwrap();
    assert_eq!(restored.render(Format::Table).unwrap(), whole.render(Format::Table).unwrap());
    assert!(
        sweep
            .run_with(|done, _| if done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            .unwrap()
            .is_interrupted()
    );
}

#[test]
fn errors_have_kinds() {
    fn kind<T>(result: Result<T, Error>) -> Option<ErrorKind> {
        result.err().map(|error| error.kind())
    }
    let mut broken = GraphBuilder::new("broken");
    let image = broken.input("image", &[1, 4], "int8");
    broken.add(Layer::new("dense").with("feature", 3), &[&image]);
    let fit = Calibrate::new(&chip()).case(&net(), 1.0).fit("clock_mhz");
    for (found, expected) in [
        (kind(broken.build(&GraphOptions::new())), ErrorKind::Read),
        (kind(chip().with("clock_mhz", -1)), ErrorKind::Profile),
        (kind(simulate(&net(), &chip().with("pins.a", "{node='x',engine='host'}").unwrap())), ErrorKind::Schedule),
        (kind(Graph::load_with("resnet8", &GraphOptions::new().batch(0))), ErrorKind::Request),
        (kind(Sweep::new().graph(&net()).profile(&chip()).vary("clock_mhz", "9:1:1").run()), ErrorKind::Request),
        (kind(chip().render(Format::Trace)), ErrorKind::Request),
        (kind(fit.run_until(|| true)), ErrorKind::Stopped),
    ] {
        assert_eq!(found, Some(expected));
    }
}

#[test]
fn files_are_read_only_with_their_feature_and_never_once_changed() {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("library-net.toml");
    std::fs::write(&path, net().to_toml()).unwrap();
    assert_eq!(Graph::load(&path).is_ok(), cfg!(feature = "files"));
    if let Ok(graph) = Graph::load(&path) {
        std::fs::write(&path, "").unwrap();
        let error = simulate(&graph, &chip()).unwrap().explain().unwrap_err();
        assert!(error.to_string().contains("has changed"), "{error}");
    }
}
