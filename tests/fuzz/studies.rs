//! What is written of several runs: comparisons, sweeps and validations.

use std::ops::ControlFlow;

use fastrand::Rng;
use npusim_fit::{Cases, Selection, Suite};
use npusim_ir::read::Source;
use npusim_load::Model;
use npusim_report::sweep::{self, SweepReport};
use npusim_report::validate::{self, Validation};
use npusim_report::{Run, compare as compared, run};
use npusim_sweep::{Request, Sweep};
use npusim_vendor::compare::Reference;

use crate::mutate::{damaged, pick, size, with_extremes};
use crate::{SMALL_MODELS, assert_finite, fuzz, model, own_seeds};

/// Sets a run beside its own damaged JSON, the file that it came from, and some other file.
pub fn compare(rng: &mut Rng, run: &Run, model: &Model, out: &mut Vec<u8>) {
    let mut earlier = Vec::new();
    run::json::write(run, &mut earlier).unwrap();
    let other = pick(rng, &own_seeds()).content.clone();
    let others = [damaged(rng, &earlier), earlier, other].map(|bytes| Source::from_bytes("reference", bytes));
    for reference in others.iter().chain([&model.source]).flat_map(Reference::read) {
        let ours = compared::our_figures(run, &reference);
        let comparison = npusim_vendor::compare::compare(run.graph, run.profile, &ours, &reference);
        compared::write_table(run, &comparison, rng.bool(), out).unwrap();
        compared::write_json(run, &comparison, out).unwrap();
    }
}

#[test]
fn sweeps() {
    fuzz(|rng, seed, profile| {
        let key = pick(rng, &["clock_mhz", "memory.*.kib", "dma.*.gb_per_s", "array.rows", "dim.side"]);
        let axes = [format!("{key}={},{}", size(rng), size(rng)), "dtype=int8,fp32".into()];
        let condition = format!("{}{}", pick(rng, &["fps>=", "latency_ms<=", "utilisation>"]), size(rng));
        let count = *pick(rng, &[0, 2]);
        let request = Request {
            models: vec![model(seed, seed.content.clone()), model(seed, damaged(rng, &seed.content))]
                [..rng.usize(1..=2)]
                .into(),
            profiles: vec![with_extremes(rng, profile.clone(), count)],
            axes: axes[..rng.usize(..=2)].iter().flat_map(|axis| axis.parse()).collect(),
            aggregate: pick(rng, &["none", "worst", "geomean", "sum"]).parse().ok(),
            constraints: condition.parse().into_iter().collect(),
            links: format!("host.extra_ms={}", pick(rng, &["1/(clock_mhz-1)", "", "", "-1", "log2(clock_mhz)^99"]))
                .parse()
                .into_iter()
                .collect(),
            search: *pick(rng, &[None, None, Some(3)]),
            ..Request::default()
        };
        let Ok(planned) = Sweep::new(request) else { return };
        let results = planned.run(|_| ControlFlow::Continue(()));
        let (report, out) = (SweepReport::new(results, Default::default()), &mut Vec::new());
        for write in [sweep::write_table, sweep::write_csv, sweep::write_json] {
            write(&report, out).unwrap();
        }
        npusim_report::page::sweep::write(&report, &[], &mut std::io::sink()).unwrap();
        assert_finite(std::str::from_utf8(out).unwrap());
    });
}

#[test]
fn validations() {
    fuzz(|rng, _, profile| {
        let mut text = "model,latency_ms,family,role,args\n".to_string();
        for _ in 0..rng.usize(1..4) {
            let time = pick(rng, &["0.000001", "0.7", "41", "1e9", "1e300", "1e-300"]);
            let (name, family, role) = (pick(rng, &SMALL_MODELS), rng.u8(..3), pick(rng, &["scored", "context"]));
            text += &format!("{name},{time},f{family},{role},--set clock_mhz={}\n", size(rng));
        }
        let text = if rng.bool() { String::from_utf8_lossy(&damaged(rng, text.as_bytes())).into() } else { text };
        let selection = Selection { profile: Some(profile), ..Selection::default() };
        let Ok(suite) = Cases::parse("cases", &text).and_then(|cases| Suite::load(&cases, None, selection)) else {
            return;
        };
        let out = &mut Vec::new();
        for write in [validate::write_table, validate::write_json, validate::write_csv] {
            write(Validation { suite: &suite, arguments: "" }, out).unwrap();
        }
        assert_finite(std::str::from_utf8(out).unwrap());
    });
}
