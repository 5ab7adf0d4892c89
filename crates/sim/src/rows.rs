//! The rows in which commands are shown. The layers of a language model are alike, so they fold into one.

use foldhash::HashMap;
use npusim_ir::Graph;

use crate::Outcome;

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The first of `count` commands.
    pub command: usize,
    pub count: usize,
    /// Of them all.
    pub runtime_ms: f64,
}

impl Outcome {
    /// In execution order. Commands fold if they do the same work on the same bytes, under names that differ only in
    /// their numbers.
    pub fn rows(&self, graph: &Graph) -> Vec<Row> {
        let (folds, mut places, mut rows) = (graph.binding().is_some(), HashMap::default(), Vec::<Row>::new());
        for (command, own) in self.commands.iter().enumerate() {
            let kind = || {
                let name = own.name.replace(|character: char| character.is_ascii_digit(), "");
                (name, &own.op, [own.macs, own.mac_cycles, own.weight_bytes, own.read_bytes + own.write_bytes])
            };
            let place = if folds { *places.entry(kind()).or_insert(rows.len()) } else { rows.len() };
            if place == rows.len() {
                rows.push(Row { command, count: 0, runtime_ms: 0.0 });
            }
            rows[place].count += 1;
            rows[place].runtime_ms += own.runtime_ms;
        }
        rows
    }
}
