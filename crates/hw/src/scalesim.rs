//! SCALE-Sim's `.cfg`, read as a layer over the `systolic` profile.

use crate::ProfileError;
use crate::error::nearest;
use crate::ini::{self, Entry, Ini};

const ARCHITECTURE: &str = "architecture_presets";
const RUN: &str = "run_presets";
/// Stands for SCALE-Sim's `CALC` mode, in which the array never waits for memory.
const UNLIMITED_GB_PER_S: u64 = 1_000_000;
const MAX_SIZE: u64 = 100_000_000;

pub(crate) fn recognises(text: &str) -> bool {
    ini::sections(text).any(|name| name.eq_ignore_ascii_case(ARCHITECTURE))
}

/// The same hardware as a profile's TOML, and what the user must be told of the difference.
pub(crate) fn translate(label: &str, text: &str) -> Result<(String, Vec<String>), ProfileError> {
    let mut file = Config(Ini::parse(label, text)?);
    let (rows, cols) = (file.size(&["ArrayHeight"])?, file.size(&["ArrayWidth"])?);
    // Version 1 spells the sizes without their unit.
    let sram_kib = file.size(&["IfmapSramSzkB", "IfmapSramSz"])? + file.size(&["OfmapSramSzkB", "OfmapSramSz"])?;
    let weights_kib = file.size(&["FilterSramSzkB", "FilterSramSz"])?;
    let dataflow = file.word(ARCHITECTURE, "Dataflow", &["os", "ws", "is"])?;
    let dataflow = dataflow.ok_or_else(|| file.missing("Dataflow"))?;
    let mut notes = vec![format!("{label}: read as SCALE-Sim's configuration, with 1-byte words at 1 GHz")];
    let gb_per_s = if file.word(RUN, "InterfaceBandwidth", &["calc", "user"])? == Some("user") {
        file.size(&["Bandwidth"])?
    } else {
        notes[0].push_str(" and, as in its CALC mode, no memory stalls (--set 'dma.*.gb_per_s=N' adds them)");
        UNLIMITED_GB_PER_S
    };
    notes.extend(file.unused().map(|unused| format!("{label}: ignored: {unused}")));
    // As in SCALE-Sim, each layer runs alone, weights have only their own buffer, and what a buffer cannot hold is
    // read again for each fold of the array.
    let toml = format!(
        "extends = 'systolic'
         description = 'A {rows}x{cols} systolic array, from a SCALE-Sim configuration'
         array = {{ rows = {rows}, cols = {cols}, dataflow = '{dataflow}', direct = true }}
         compiler.tiling.max_chain = 1
         memory.sram = {{ kib = {sram_kib}, holds = ['activations', 'partial_sums'], persistent = false }}
         memory.weights.kib = {weights_kib}
         dma.rdma.gb_per_s = {gb_per_s}
         dma.wdma.gb_per_s = {gb_per_s}
         dma.getw.gb_per_s = {gb_per_s}"
    );
    Ok((toml, notes))
}

struct Config<'a>(Ini<'a>);

impl<'a> Config<'a> {
    /// A size that the architecture must have, under one of these names.
    fn size(&mut self, names: &[&str]) -> Result<u64, ProfileError> {
        let entry = self.0.take(ARCHITECTURE, names)?.ok_or_else(|| self.missing(names[0]))?;
        let size = entry.value.parse().ok().filter(|size| (1..=MAX_SIZE).contains(size));
        size.ok_or_else(|| self.0.error(&entry, &format!("must be one whole number from 1 to {MAX_SIZE}")))
    }

    fn word(&mut self, section: &str, name: &str, choices: &[&'a str]) -> Result<Option<&'a str>, ProfileError> {
        self.0.take(section, &[name])?.map(|entry| self.0.word(&entry, choices)).transpose()
    }

    /// What was never asked for: keys of the sections that are read, and whole sections otherwise.
    fn unused(&self) -> Option<String> {
        let name = |entry: &Entry<'_>| match entry.section.to_lowercase().as_str() {
            ARCHITECTURE | RUN | "" => Some(entry.key.to_owned()),
            "general" => None,
            section => Some(format!("[{section}]")),
        };
        let mut names: Vec<String> = self.0.entries.iter().filter_map(name).collect();
        names.dedup();
        (!names.is_empty()).then(|| names.join(", "))
    }

    fn missing(&self, name: &str) -> ProfileError {
        let slip = nearest(name, self.0.entries.iter().map(|entry| entry.key));
        let slip = slip.filter(|key| strsim::levenshtein(&key.to_lowercase(), &name.to_lowercase()) <= 2);
        let help = slip.map_or("add it there".into(), |key| format!("is `{key}` misspelled, or in another section?"));
        ProfileError(format!("{}: [{ARCHITECTURE}] has no {name}\n  help: {help}", self.0.label))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dataflow, Profile};

    const CONFIG: &str = "[general]\nrun_name = a\n\n[architecture_presets]\nArrayHeight: 8\nArrayWidth: 24\n\
        IfmapSramSzkB: 100\nFilterSramSzkB: 30\nOfmapSramSzkB: 50\nIfmapOffset: 0\nBandwidth : 12\nDataflow : ws\n\n\
        [sparsity]\nSparsitySupport: true\nBlockSize: 8\n\n[run_presets]\nInterfaceBandwidth: USER\n";

    #[test]
    fn a_configuration_reads_however_it_is_typed() {
        let typed = [
            CONFIG.into(),
            CONFIG.to_uppercase().replace('\n', " \r\n"),
            CONFIG.replace(':', " =").replace("= 8\n", "= 8 # rows\n; a remark\n"),
            CONFIG.replace("SzkB", "Sz").replace("ws", "\"ws\""),
        ];
        for text in typed {
            let profile = Profile::parse("a.cfg", &text).unwrap();
            let array = profile.chip().array.as_ref().unwrap();
            assert_eq!((array.rows, array.cols, array.dataflow), (8, 24, Some(Dataflow::WeightStationary)));
            let keys = ["memory.sram.kib", "memory.weights.kib", "dma.getw.gb_per_s"];
            assert_eq!(keys.map(|key| profile.value(key).unwrap().as_u64().unwrap()), [150, 30, 12]);
            assert!(
                profile.notes().iter().any(|note| note.to_lowercase().ends_with("ignored: ifmapoffset, [sparsity]"))
            );
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (right, wrong, message) in [
            ("ArrayWidth", "ArrayWidht", "is `ArrayWidht` misspelled"),
            ("Width: 24", "Width: 0", "a.cfg:6"),
            ("Width: 24", "Width 24", "expected `Key: value`"),
            ("Width: 24", "Width: 24\narraywidth: 2", "given twice"),
            (": ws", ": rs", "one of os, ws, is"),
            (": 12", ": 12,12", "one whole number"),
        ] {
            let error = Profile::parse("a.cfg", &CONFIG.replace(right, wrong)).unwrap_err().to_string();
            assert!(error.contains(message), "{wrong}: {error}");
        }
    }
}
