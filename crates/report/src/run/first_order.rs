//! A run's energy, power and area.

use npusim_hw::Prices;
use npusim_sim::{Breakdown, FirstOrder, Part};
use serde_json::{Value, json};

use crate::Run;
use crate::number::significant;

/// Parts that a line names.
const PARTS_SHOWN: usize = 5;
/// A clock over that which logic reaches.
const DOUBTFUL_CLOCK: f64 = 1.25;

pub(super) fn lines(run: &Run) -> Vec<(&'static str, String)> {
    let FirstOrder { energy_mj, power_w, area_mm2 } = &run.outcome.summary.first_order;
    let mut lines = Vec::new();
    if let (Some(energy), Some(power)) = (energy_mj, power_w) {
        let each = match run.generation().and_then(|generation| generation.outcome.summary.energy_mj()) {
            Some(mj) => format!("for the prompt, {} mJ a step", significant(mj, 3)),
            None => "a frame".into(),
        };
        let watts = significant(power.total, 3);
        lines.push(("Energy", format!("{} {each}, {watts} W at full speed", ranged(energy, "mJ"))));
        lines.push(("", shares(energy)));
    }
    lines.extend(area_mm2.iter().flat_map(|area| [("Area", ranged(area, "mm²")), ("", shares(area))]));
    lines.extend((!lines.is_empty()).then(|| ("", basis(run))));
    lines.extend(overclocked(run).map(|caution| ("", caution)));
    lines
}

fn overclocked(run: &Run) -> Option<String> {
    let reach_mhz = Prices::of(run.profile.chip()).filter(|_| run.profile.chip().is_priced())?.reach_mhz;
    let times = Some(run.profile.rates().clock_mhz / reach_mhz).filter(|&times| times > DOUBTFUL_CLOCK)?;
    Some(format!("the clock is {times:.1} times what logic reaches at this supply, which a real design may not close"))
}

fn ranged(figure: &Breakdown, unit: &str) -> String {
    let [low, high] = figure.range.map(|end| significant(end, 2));
    format!("{} {unit} ({low} to {high})", significant(figure.total, 3))
}

/// The largest parts.
fn shares(figure: &Breakdown) -> String {
    let parts =
        figure.parts().into_iter().take(PARTS_SHOWN).map(|(label, value)| (label, value / figure.total * 100.0));
    let named = parts.filter(|(_, percent)| *percent > 0.5).map(|(label, percent)| {
        let name = label.strip_prefix("memory.").or(label.strip_prefix("external.")).unwrap_or(&label);
        format!("{name} {percent:.0}%")
    });
    named.collect::<Vec<_>>().join(", ")
}

fn basis(run: &Run) -> String {
    let energy = run.outcome.summary.first_order.energy_mj.iter();
    let is_measured = energy.flat_map(|energy| &energy.terms).any(|term| term.part == Part::Board);
    let node = run.profile.value("process.node_nm").map(|nm| {
        let assumed = if run.profile.is_assumed("process.node_nm") { "an assumed " } else { "" };
        format!("first-order at {assumed}{nm} nm")
    });
    let has_host_work = run.outcome.summary.time.host_ms > 0.0;
    match (node, is_measured) {
        (Some(node), true) => format!("{node}, made up to a measured power that follows clock and process"),
        (None, true) => "first-order: a board's measured power times the frame's time".into(),
        (Some(node), false) if has_host_work => format!("{node}, without the CPU's work; best for ranking designs"),
        (Some(node), false) => format!("{node}; best for ranking designs"),
        (None, false) => "first-order, of the parts that the profile prices; best for ranking designs".into(),
    }
}

/// Null for a chip with neither energy nor area.
pub(super) fn json(run: &Run) -> Value {
    let FirstOrder { energy_mj, power_w, area_mm2 } = &run.outcome.summary.first_order;
    let each = |describe: fn(&Breakdown) -> Value| {
        let [energy, power, area] = [energy_mj, power_w, area_mm2].map(|figure| figure.as_ref().map(describe));
        json!({"energy_mj": energy, "power_w": power, "area_mm2": area})
    };
    let mut figures = each(|figure| json!(figure.total));
    figures["node_nm"] = json!(run.profile.value("process.node_nm"));
    figures["range"] = each(|figure| json!(figure.range));
    figures["parts"] = each(|figure| figure.parts().into_iter().collect());
    figures["terms"] = each(|figure| {
        let terms = figure.terms.iter();
        terms.map(|it| json!({"part": it.label(), "amount": it.amount, "unit": it.unit, "price": it.price})).collect()
    });
    if energy_mj.is_some() || area_mm2.is_some() { figures } else { Value::Null }
}
