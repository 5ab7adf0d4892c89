//! A vendor's totals beside ours, when the file that was run is that vendor's report.

use std::io::{self, Write};

use npusim_hw::Vendor;
use npusim_ir::read::VendorFigures;
use npusim_vendor::identify::{is_chip, toolchain};

use super::st::Totals;
use crate::Run;
use crate::number::{count, signed_percent, significant};
use crate::table::Table;

/// The file's figures, unless they are for another chip than the one simulated.
pub fn figures<'a>(run: &Run<'a>) -> Option<&'a VendorFigures> {
    let same_chip = match &run.document.chip {
        Some(chip) => is_chip(chip, run.profile.name()),
        None => toolchain(run.document) == run.profile.about().vendor,
    };
    run.document.figures.as_ref().filter(|_| same_chip)
}

/// Writes a blank line and the table, or nothing if there is nothing to compare.
pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let Some(theirs) = figures(run) else { return Ok(()) };
    let ours = &run.outcome.summary;
    let st = (run.profile.about().vendor == Some(Vendor::St)).then(|| Totals::of(run.graph, run.outcome));
    let weight_bytes = st.map_or(run.outcome.program.stored_weight_bytes, |st| st.weights_bytes);
    let real = |label, theirs: Option<f64>, ours: f64| {
        theirs.map(|theirs| (label, significant(theirs, 4), significant(ours, 4), ours / theirs))
    };
    let whole = |label, theirs: Option<u64>, ours: u64| {
        theirs.map(|theirs| (label, count(theirs), count(ours), ours as f64 / theirs as f64))
    };
    let rows = [
        real("Latency (ms)", theirs.latency_ms, ours.latency_ms),
        real("Time without CPU nodes (ms)", theirs.itc_ms, ours.itc_ms),
        real("FPS without CPU nodes", theirs.itc_ms.map(|ms| 1e3 / ms), 1e3 / ours.itc_ms),
        whole("MACs", theirs.macs, ours.macs),
        st.and_then(|st| whole("macc, as ST counts", theirs.macc, st.macc)),
        whole("Weights (bytes)", theirs.weight_bytes, weight_bytes),
        whole("Activations (bytes)", theirs.activation_bytes, ours.peak_activation_bytes),
        whole("Read (bytes)", theirs.read_bytes, ours.read_bytes),
        whole("Written (bytes)", theirs.write_bytes, ours.write_bytes),
    ];
    if rows.iter().all(Option::is_none) {
        return Ok(());
    }
    let mut table = Table::new([run.profile.name(), &format!(">{}", run.document.format), ">npusim", ">Difference"]);
    for (label, theirs, ours, ratio) in rows.into_iter().flatten() {
        let difference = if ratio.is_finite() { signed_percent(ratio - 1.0) } else { String::new() };
        table.row([label, &theirs, &ours, &difference]);
    }
    write!(out, "\n{table}")
}
