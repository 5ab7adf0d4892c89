//! How much a pass takes of each memory and link, and where its energy and the chip's area go.

use maud::{Markup, html};
use npusim_sim::{Breakdown, FirstOrder};

use crate::Run;
use crate::number::{bytes, percent, share, significant};
use crate::text::safe;

/// A name, an amount in words, and its share of some whole.
type Gauge = (String, String, f64);

pub(super) fn sections(run: &Run) -> Markup {
    let FirstOrder { energy_mj, area_mm2, .. } = &run.outcome.summary.first_order;
    let links = links(run);
    html! {
        div.cards {
            section.resources {
                h2 { "Memories and links" }
                (gauges(["Memory", "At the peak", "Full"], &memories(run)))
                @if !links.is_empty() { (gauges(["Link", "Carries", "Busy"], &links)) }
                @if !run.outcome.program.prefetch_links.is_empty() {
                    p.note { "Weights that are fetched ahead take what room is left, and do not count toward a peak." }
                }
            }
            @for (title, unit, figure) in [("Energy", "mJ", energy_mj), ("Area", "mm²", area_mm2)] {
                @if let Some(figure) = figure { (breakdown(title, unit, figure)) }
            }
        }
    }
}

fn memories(run: &Run) -> Vec<Gauge> {
    let memories = run.profile.chip().hierarchy.memories.iter().zip(&run.outcome.program.peak_bytes);
    let gauge = |(memory, &used): (&npusim_hw::Memory, &u64)| {
        let amount = format!("{} of {}", bytes(used), bytes(memory.bytes));
        (memory.name.clone(), amount, share(used as f64, memory.bytes as f64))
    };
    memories.map(gauge).collect()
}

fn links(run: &Run) -> Vec<Gauge> {
    let (chip, rates) = (run.profile.chip(), run.profile.rates());
    let gauge = |(place, (link, &moved)): (usize, (&npusim_hw::Link, &u64))| {
        let gb_per_s = rates.gb_per_s(place);
        let amount = format!("{} at {} GB/s", bytes(moved), significant(gb_per_s, 3));
        (link.name.clone(), amount, run.frame_share(moved as f64 / gb_per_s / 1e6))
    };
    // A CPU has them only for external memory, which many models never reach.
    let links = chip.hierarchy.links.iter().zip(&run.outcome.summary.link_bytes).enumerate();
    links.filter(|(_, (_, moved))| chip.array.is_some() || **moved > 0).map(gauge).collect()
}

fn breakdown(title: &str, unit: &str, figure: &Breakdown) -> Markup {
    let gauge = |(part, value)| (part, significant(value, 3), share(value, figure.total));
    let parts: Vec<Gauge> = figure.parts().into_iter().map(gauge).collect();
    let [low, high] = figure.range.map(|end| significant(end, 2));
    html! {
        section.parts {
            div.bar {
                h2 { (title) }
                span.note { (significant(figure.total, 3)) " " (unit) "; first-order, so " (low) " to " (high) }
            }
            (gauges(["Part", unit, "Share"], &parts))
        }
    }
}

fn gauges([name, amount, of_whole]: [&str; 3], rows: &[Gauge]) -> Markup {
    html! {
        table {
            thead { tr { th { (name) } th.number { (amount) } th.number { (of_whole) } } }
            tbody {
                @for (name, amount, part) in rows {
                    tr {
                        td.name { (safe(name)) }
                        td.number.loose { (amount) }
                        td.number { span.share.bad[*part > 1.0] style={ "--filled:" (percent(*part)) } { (percent(*part)) } }
                    }
                }
            }
        }
    }
}
