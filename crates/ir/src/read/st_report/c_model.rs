//! What the tool generated: C arrays and C layers for a Cortex-M, epochs for the Neural-ART, and their measured times.

use std::collections::HashMap;

use super::layers::Layer;
use super::summary::element_type;
use super::{count, numbered_lines};
use crate::DType;
use crate::read::VendorCommand;

/// The layer table keeps this many characters from the two ends of a long name.
const KEPT_OF_NAME: (usize, usize) = (18, 10);

/// What the C model says of one layer.
#[derive(Default)]
pub(super) struct Generated {
    pub output_type: Option<DType>,
    pub weight_type: Option<DType>,
    pub weight_dims: Vec<u64>,
    pub macc: Option<u64>,
}

#[derive(Default)]
pub(super) struct CModel {
    /// By name, shortened as in the layer table.
    layers: HashMap<String, Generated>,
    /// With the id of the model layer that each belongs to.
    commands: Vec<(VendorCommand, Option<u64>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Arrays,
    Layers,
    Epochs,
    Times,
    Other,
}

impl CModel {
    pub fn parse(text: &str) -> Self {
        let headings = [
            ("C-Arrays", Section::Arrays),
            ("C-Layers", Section::Layers),
            ("Epochs details", Section::Epochs),
            ("Inference time per node", Section::Times),
            ("Number of operation", Section::Other),
            ("Complexity", Section::Other),
            ("Statistic per tensor", Section::Other),
        ];
        let (mut model, mut section, mut seen) = (Self::default(), Section::Other, Vec::new());
        for (_, line) in numbered_lines(text) {
            if let Some(&(_, next)) = headings.iter().find(|(heading, _)| line.trim_start().starts_with(heading)) {
                // A file may hold the same report more than once.
                section = if seen.contains(&next) { Section::Other } else { next };
                seen.extend((section != Section::Other).then_some(next));
            }
            let words: Vec<&str> = line.split([' ', '\t', '|']).filter(|word| !word.is_empty()).take(16).collect();
            match section {
                Section::Arrays => model.array(&words),
                Section::Layers => model.layer(&words),
                Section::Epochs => model.epoch(&words),
                Section::Times => model.time(&words),
                Section::Other => {}
            }
        }
        model
    }

    pub fn of(&self, layer: &Layer) -> Option<&Generated> {
        self.layers.get(&shortened(&layer.name))
    }

    fn entry(&mut self, name: &str) -> &mut Generated {
        self.layers.entry(shortened(name)).or_default()
    }

    fn array(&mut self, words: &[&str]) {
        let [_, name, _, _, described @ ..] = words else { return };
        let dtype = described.iter().find_map(|word| element_type(word));
        if let Some(layer) = name.strip_suffix("_output") {
            self.entry(layer).output_type = dtype;
        } else if let Some(layer) = name.strip_suffix("_weights") {
            self.entry(layer).weight_type = dtype;
        }
    }

    fn layer(&mut self, words: &[&str]) {
        match *words {
            [index, name, model_id, _, macc, rom, "I:", ..] => {
                let (index, macc, weight_bytes) = (count(index), count(macc), count(rom));
                self.entry(name).macc = macc;
                let command = VendorCommand { name: name.into(), index, macc, weight_bytes, ..Default::default() };
                self.commands.push((command, count(model_id)));
            }
            ["W:", name, ref shape @ ..] => {
                let shape = shape.concat();
                let dims = shape.split(['(', ')']).nth(1).unwrap_or_default().split([',', 'x']);
                if let Some(layer) = name.strip_suffix("_weights") {
                    self.entry(layer).weight_dims = dims.filter_map(count).collect();
                }
            }
            _ => {}
        }
    }

    /// `epoch 5 -SW- ( PRelu )`, or `epoch_5 SW PRelu` in a ruled table.
    fn epoch(&mut self, words: &[&str]) {
        let (number, rest) = match *words {
            ["epoch", number, ref rest @ ..] => (Some(number), rest),
            [first, ref rest @ ..] => (first.strip_prefix("epoch_"), rest),
            [] => return,
        };
        let (Some(index), [unit, rest @ ..]) = (number.and_then(count), rest) else { return };
        let (name, on_host) = (format!("epoch {index}"), unit.contains("SW"));
        let operator = rest.iter().map(|word| word.trim_matches(['(', ')'])).find(|word| !word.is_empty());
        let operator = operator.map(Into::into);
        self.commands.push((VendorCommand { name, index: Some(index), on_host, operator, ..Default::default() }, None));
    }

    /// Times are by C layer. The Neural-ART's are by block of epochs, which the report does not tie to its epochs.
    fn time(&mut self, words: &[&str]) {
        let Some(index) = words.first().and_then(|word| count(word)) else { return };
        let Some((command, Some(_))) = self.commands.get_mut(index as usize) else { return };
        let milliseconds = words.iter().filter(|word| word.contains('.')).find_map(|word| word.parse().ok());
        command.runtime_ms = command.runtime_ms.or(milliseconds);
    }

    /// A C layer is named after its first model layer and carries the id of its last.
    pub fn commands(&self, layers: &[Layer]) -> Vec<VendorCommand> {
        const LONGEST_FUSION: usize = 8;
        let places: HashMap<String, usize> = layers.iter().map(|layer| shortened(&layer.name)).zip(0..).collect();
        let own_commands: std::collections::HashSet<String> =
            self.commands.iter().map(|(command, _)| shortened(&command.name)).collect();
        let with_nodes = |(command, last_id): &(VendorCommand, Option<u64>)| {
            let mut nodes = vec![command.name.clone()];
            if let Some(&place) = places.get(&shortened(&command.name)) {
                let fused = layers[place + 1..].iter().take(LONGEST_FUSION).take_while(|layer| {
                    layer.id <= *last_id && !layer.sources.is_empty() && !own_commands.contains(&shortened(&layer.name))
                });
                nodes.extend(fused.map(|layer| layer.name.clone()));
            }
            VendorCommand { origins: nodes.clone(), nodes, ..command.clone() }
        };
        self.commands.iter().map(with_nodes).collect()
    }
}

fn shortened(name: &str) -> String {
    let (head, tail) = KEPT_OF_NAME;
    if name.len() <= head + 2 + tail || !name.is_ascii() {
        return name.into();
    }
    format!("{}..{}", &name[..head], &name[name.len() - tail..])
}
