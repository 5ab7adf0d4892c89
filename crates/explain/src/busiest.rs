//! What bounds a pass. A split of its time counts a transfer only while the engine waits, so a link that never rests can
//! look small there.

use npusim_hw::Profile;
use npusim_timing::{Data, Transfer};

use npusim_sim::{Outcome, TimePart};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Busiest {
    pub resource: Resource,
    pub busy_ms: f64,
}

/// Each share is that of its largest part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    /// By its place in the hierarchy.
    Link {
        link: usize,
        cargo: Cargo,
        share: f64,
    },
    Engine {
        part: TimePart,
        share: f64,
    },
    /// Set-up, the host, or what lies outside the graph.
    Other(TimePart),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Cargo {
    Weights,
    #[strum(serialize = "keys and values")]
    Cache,
    Activations,
}

impl Busiest {
    pub fn of(profile: &Profile, Outcome { summary, program, .. }: &Outcome) -> Self {
        let cargo_of = |moved: &Transfer| match moved.data {
            Data::Value(value) if program.values[value].is_cache => Cargo::Cache,
            Data::Weights(..) | Data::Scales(_) => Cargo::Weights,
            _ => Cargo::Activations,
        };
        let link = |(link, &bytes): (usize, &u64)| {
            let carried = |cargo: Cargo| {
                let own =
                    program.transfers.iter().filter(|moved| moved.links.contains(link) && cargo_of(moved) == cargo);
                (cargo, own.map(|moved| moved.bytes).sum())
            };
            let (cargo, share, _) = largest([Cargo::Weights, Cargo::Cache, Cargo::Activations].map(carried));
            let busy_ms = bytes as f64 / profile.rates().gb_per_s(link) / 1e6;
            Self { resource: Resource::Link { link, cargo, share }, busy_ms }
        };
        let time = &summary.time;
        let (part, share, busy_ms) = largest([
            (TimePart::Compute, time.compute_ms),
            (TimePart::Padding, time.padding_ms),
            (TimePart::Vector, time.vector_ms),
            (TimePart::Streams, time.streams_ms),
            (TimePart::Reformat, time.reformat_ms),
        ]);
        let engine = Self { resource: Resource::Engine { part, share }, busy_ms };
        let is_other = |part| matches!(part, TimePart::Cache | TimePart::Setup | TimePart::Host | TimePart::Outside);
        let others = time.parts().into_iter().filter(|&(part, _)| is_other(part));
        let others = others.map(|(part, busy_ms)| Self { resource: Resource::Other(part), busy_ms });
        let all = summary.link_bytes.iter().enumerate().map(link).chain(others);
        all.fold(engine, |busiest, next| if next.busy_ms > busiest.busy_ms { next } else { busiest })
    }
}

/// The largest of some parts, its share, and their sum.
fn largest<T: Copy, const N: usize>(parts: [(T, f64); N]) -> (T, f64, f64) {
    let sum: f64 = parts.iter().map(|(_, amount)| amount).sum();
    let (name, amount) = parts.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or(parts[0]);
    (name, if sum > 0.0 { amount / sum } else { 0.0 }, sum)
}
