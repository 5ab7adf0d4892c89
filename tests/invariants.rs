//! The invariants, on every bundled model and profile and on random ones.

use npusim_explore::{Options, Outcome};
use npusim_hw::{Profile, RateKey, Value, bundled_names};
use npusim_ir::DType;
use npusim_models::MODELS;
use npusim_tests::{bundled_model, checked, checker, random};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn config(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|count| count.parse().ok()).unwrap_or(cases);
    // Seeds do not shrink toward simpler graphs, so shrinking would only cost time.
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Default::default()
    }
}

/// Also guards the estimates: a change that moves one shows in this snapshot's diff.
#[test]
fn every_bundled_model_on_every_profile() {
    let graphs: Vec<_> = MODELS.iter().map(|model| (model.name, bundled_model(model.name))).collect();
    let mut table =
        String::from("profile    model                 latency ms   weights B      read B   written B  host  fits\n");
    for name in bundled_names() {
        let profile = Profile::load(name).unwrap();
        for (model, graph) in &graphs {
            let s = checked(graph, &profile, &Options::default()).summary;
            let (latency, weights, read, written) = (s.latency_ms, s.weight_bytes, s.read_bytes, s.write_bytes);
            let (host, fits) = (s.host_nodes.len(), s.fits);
            table +=
                &format!("{name:10} {model:20} {latency:11.3} {weights:11} {read:11} {written:11} {host:5}  {fits}\n");
        }
    }
    insta::assert_snapshot!("estimates", table);
}

#[test]
fn the_checker_sees_faults() {
    let (graph, profile) = (bundled_model("mobilenet-v2"), Profile::load("kdp720").unwrap());
    let sound = checked(&graph, &profile, &Options::default());
    type Spoil = fn(&mut Outcome);
    let faults: [(&str, Spoil); 6] = [
        ("accounted for 0 times", |outcome| outcome.program.free_nodes.clear()),
        ("runs before its input", |outcome| outcome.program.jobs.swap(0, 1)),
        ("bytes live", |outcome| outcome.program.buffers[0].bytes = 1 << 20),
        ("ahead of its data", |outcome| outcome.times[0].engine.start_us = 0.0),
        ("beats the array's peak", |outcome| outcome.commands[0].mac_cycles = 1),
        ("bytes do not add up", |outcome| outcome.summary.read_bytes += 1),
    ];
    for (expected, spoil) in faults {
        let mut outcome = sound.clone();
        spoil(&mut outcome);
        let fault = checker::check(&graph, &profile, &outcome).unwrap_err();
        assert!(fault.contains(expected), "{fault}");
    }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn random_graphs_on_random_profiles(
        graph in any::<u64>(),
        profile in any::<u64>(),
        dtype in prop::option::weighted(0.2, prop::sample::select(vec![DType::Int8, DType::Int16, DType::Bf16])),
    ) {
        let options = Options { dtype, ..Options::default() };
        checked(&random::graph(graph), &random::profile(profile), &options);
    }
}

proptest! {
    #![proptest_config(config(100))]

    #[test]
    fn a_faster_clock_or_channel_is_never_slower(graph in any::<u64>(), profile in any::<u64>(), factor in 1.0..8.0) {
        let (graph, profile) = (random::graph(graph), random::profile(profile));
        let before = checked(&graph, &profile, &Options::default());
        let is_speed = |key: &str| RateKey::of(key).is_some() && (key.ends_with("mhz") || key.ends_with("gb_per_s"));
        for (key, value) in profile.values().into_iter().filter(|(key, _)| is_speed(key)) {
            let faster = profile.with(&[(&key, Value::from(value.as_f64().unwrap() * factor))]).unwrap();
            let after = checked(&graph, &faster, &Options::default());
            prop_assert_eq!(&after.program.jobs, &before.program.jobs, "{} changed the program", key);
            prop_assert!(after.summary.latency_ms <= before.summary.latency_ms * (1.0 + 1e-12), "{} slowed it", key);
        }
    }
}
