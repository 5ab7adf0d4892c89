//! The invariants, on every bundled model and profile and on random ones.

use npusim_hw::{Profile, RateKey, Value, bundled_names};
use npusim_ir::{DType, Graph};
use npusim_models::MODELS;
use npusim_sim::{Options, simulate};
use npusim_tests::designs::{Rates, designs};
use npusim_tests::{bundled_model, changed, checked, decoder, random};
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

/// The keys of a small configuration, a batch and a prompt.
fn decoders() -> impl Strategy<Value = (String, u64, u64)> {
    let family = prop::sample::select(vec!["mistral", "gemma3_text", "qwen3_moe", "gpt2"]);
    let sizes = (1..4u64, 1..4u64, 1..70u64, 1..200u64, 1..4u64, 1..200u64);
    let keys = (family, sizes).prop_map(|(family, (kv_heads, shared, width, inner, layers, window))| {
        let heads = kv_heads * shared;
        let experts = if family == "qwen3_moe" { r#", "num_experts": 9, "num_experts_per_tok": 2"# } else { "" };
        format!(
            r#""model_type": "{family}", "vocab_size": 300, "hidden_size": 48, "head_dim": {width}, "sliding_window": {window},
            "num_attention_heads": {heads}, "num_key_value_heads": {kv_heads}, "intermediate_size": {inner},
            "moe_intermediate_size": {inner}, "num_hidden_layers": {layers}{experts}"#
        )
    });
    (keys, 1..3u64, 1..400u64)
}

fn stored_types() -> impl Strategy<Value = Options> {
    let dtype = || prop::option::of(prop::sample::select(vec![DType::Q4_0, DType::Int8, DType::Fp16]));
    (dtypes(), dtype(), dtype()).prop_map(|(options, weight_dtype, kv_dtype)| Options {
        weight_dtype,
        kv_dtype,
        ..options
    })
}

fn with_attention(profile: &Profile, [fused, skips]: [bool; 2]) -> Profile {
    changed(profile, &format!("compiler.attention.fused={fused} compiler.attention.skip_masked={skips}")).unwrap()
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

/// Blocks round up in each tile, so tiles of 2 rows read less here than those of 3, which a larger SRAM also admits.
#[test]
fn a_poor_large_tile_does_not_hide_a_good_small_one() {
    let graph = npusim_tests::graph(
        "inputs = [{ shape = [1, 1, 81, 139], dtype = 'int8' }]
        constants = [{ name = 'matrix', shape = [47, 24] }]
        nodes = [{ op = 'conv', channels = 82, kernel = 5, stride = 3, name = 'map' }, { op = 'matmul', in = ['map', 'matrix'] }]",
    );
    let (loss, kib) = setback(&graph, &Profile::load("ethos-u65-256").unwrap(), "sram", (24..70).step_by(4));
    assert!(loss <= 0.01, "{kib} KiB loses {loss}");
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

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn random_decoders_on_changed_bundled_profiles((keys, batch, tokens) in decoders(), seed in any::<u64>().no_shrink(), policy in any::<[bool; 2]>(), options in stored_types()) {
        checked(&decoder(&keys, batch, tokens), &with_attention(&random::profile(seed), policy), &options);
    }

    #[test]
    fn random_decoders_on_random_designs((keys, batch, tokens) in decoders(), design in designs(Rates::Any), policy in any::<[bool; 2]>(), options in stored_types()) {
        checked(&decoder(&keys, batch, tokens), &with_attention(&design.profile(), policy), &options);
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn more_sram_is_never_slower_for_a_decoder((keys, batch, tokens) in decoders(), design in designs(Rates::Planned), policy in any::<[bool; 2]>(), is_step in any::<bool>()) {
        let (graph, profile) = (decoder(&keys, batch, tokens), with_attention(&design.profile(), policy));
        let graph = if is_step { graph.bound(graph.binding().unwrap().step_after(tokens)).unwrap() } else { graph };
        let (loss, kib) = setback(&graph, &profile, "sram", sram_sizes(&profile));
        prop_assert!(loss <= 0.01, "{} KiB loses {:.2}%", kib, loss * 100.0);
    }
}
