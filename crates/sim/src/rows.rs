//! The rows in which commands are shown, and the way back from a name in one.

use foldhash::HashMap;
use npusim_ir::Graph;
use npusim_ir::names::Names;

use crate::{Error, Outcome};

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The first of `count` commands.
    pub command: usize,
    pub count: usize,
    /// Of them all.
    pub runtime_ms: f64,
}

impl Outcome {
    /// In execution order. A language model's commands fold into one row if they do the same work on the same bytes,
    /// under names that differ only in their numbers.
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

    /// The command of that name, or else the one that holds the node of that name.
    pub fn find_command(&self, graph: &Graph, name: &str) -> Result<usize, Error> {
        let mut holders = vec![None; graph.nodes().len()];
        for (place, command) in self.program.commands.iter().enumerate() {
            command.members.iter().filter_map(|member| member.node()).for_each(|id| holders[id.index()] = Some(place));
        }
        let commands = self.commands.iter().enumerate().map(|(place, command)| (command.name.as_str(), Some(place)));
        let names = Names::new(commands).then_nodes(graph, |id| holders[id.index()]);
        let found = names.find(name).map_err(|miss| {
            let (cause, remedy) = miss.of_node(name);
            Error::Request(format!("{cause}\n  help: {remedy}"))
        })?;
        found.ok_or_else(|| {
            Error::Request(format!(
                "node '{name}' has no command: it changes no bytes on this chip, so it takes no time"
            ))
        })
    }
}
