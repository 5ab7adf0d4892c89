//! The invariants, on every bundled model and profile and on random ones.

use npusim_explore::{Options, simulate};
use npusim_hw::{Profile, RateKey, Value, bundled_names};
use npusim_ir::{DType, Graph};
use npusim_models::MODELS;
use npusim_tests::designs::{Rates, designs};
use npusim_tests::{bundled_model, checked, random};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn config(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|count| count.parse().ok()).unwrap_or(cases);
    let seed = std::env::var("PROPTEST_RNG_SEED").ok().and_then(|seed| seed.parse().ok()).unwrap_or(7);
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Default::default() }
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

fn dtypes() -> impl Strategy<Value = Options> {
    let dtype = prop::option::weighted(0.2, prop::sample::select(vec![DType::Int8, DType::Int16, DType::Bf16]));
    dtype.prop_map(|dtype| Options { dtype, ..Options::default() })
}

/// The most that any of these sizes of a memory loses to a smaller one at which the graph fits.
fn setback(graph: &Graph, profile: &Profile, memory: &str, sizes: impl Iterator<Item = u64>) -> (f64, u64) {
    let (mut best_ms, mut worst) = (f64::INFINITY, (0.0, 0));
    for kib in sizes {
        let profile = profile.with(&[(format!("memory.{memory}.kib"), kib.into())]).unwrap();
        let summary = simulate(graph, &profile, &Options::default()).unwrap().summary;
        let loss = if summary.fits { summary.latency_ms / best_ms - 1.0 } else { best_ms.recip() * f64::MAX };
        worst = if loss > worst.0 { (loss, kib) } else { worst };
        best_ms = if summary.fits { best_ms.min(summary.latency_ms) } else { best_ms };
    }
    worst
}

/// From a quarter of the profile's own SRAM to ten times that, in steps of 40%.
fn sram_sizes(profile: &Profile) -> impl Iterator<Item = u64> + use<> {
    let own = profile.value("memory.sram.kib").and_then(Value::as_f64).unwrap();
    (0..12).map(move |step| (own / 4.0 * 1.4f64.powi(step)).ceil() as u64)
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn random_graphs_on_changed_bundled_profiles(graph in random::graphs(30), seed in any::<u64>().no_shrink(), options in dtypes()) {
        checked(&graph.build(), &random::profile(seed), &options);
    }

    #[test]
    fn random_graphs_on_random_designs(graph in random::graphs(16), design in designs(Rates::Any), options in dtypes()) {
        checked(&graph.build(), &design.profile(), &options);
    }
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn more_sram_is_never_slower_at_the_planned_rates(graph in random::graphs(10), design in designs(Rates::Planned)) {
        let profile = design.profile();
        let (loss, kib) = setback(&graph.build(), &profile, "sram", sram_sizes(&profile));
        prop_assert!(loss <= 0.01, "{} KiB loses {:.2}%", kib, loss * 100.0);
    }

    #[test]
    fn more_sram_is_never_slower_at_any_rates(graph in random::graphs(10), design in designs(Rates::Any)) {
        let profile = design.profile();
        let (loss, kib) = setback(&graph.build(), &profile, "sram", sram_sizes(&profile));
        prop_assert!(loss <= 0.01, "{} KiB loses {:.2}%", kib, loss * 100.0);
    }

    #[test]
    fn more_sram_is_never_slower_on_a_bundled_chip(graph in random::graphs(16), name in prop::sample::select(Vec::from_iter(bundled_names()))) {
        let profile = Profile::load(name).unwrap();
        let (loss, kib) = setback(&graph.build(), &profile, "sram", sram_sizes(&profile).map(|kib| kib.div_ceil(4)));
        prop_assert!(loss <= 0.01, "{} KiB loses {:.2}%", kib, loss * 100.0);
    }

    #[test]
    fn a_faster_clock_or_link_is_never_slower(graph in random::graphs(10), design in designs(Rates::Any), factor in 1.0..4.0) {
        let (graph, profile) = (graph.build(), design.profile());
        let before = simulate(&graph, &profile, &Options::default()).unwrap().summary.latency_ms;
        let is_speed = |key: &str| RateKey::is_rate(key) && (key.ends_with("mhz") || key.ends_with("gb_per_s"));
        for (key, value) in profile.values().into_iter().filter(|(key, _)| is_speed(key)) {
            let faster = profile.with(&[(&key, Value::from(value.as_f64().unwrap() * factor))]).unwrap();
            let after = simulate(&graph, &faster, &Options::default()).unwrap().summary.latency_ms;
            prop_assert!(after <= before * 1.01, "{} slowed it by {:.2}%", key, (after / before - 1.0) * 100.0);
        }
    }
}
