//! The sums behind one command's cycles and time.

use std::collections::BTreeMap;

use npusim_hw::Profile;
use npusim_ir::Graph;
use npusim_ir::read::nearest;
use npusim_timing::{CostModel, Crossing, Engine, Term};

use crate::{Error, Outcome};

/// What a reader needs beside the command's own outcome to redo it by hand.
#[derive(Clone, Debug, Default)]
pub struct Arithmetic {
    /// Its place among the outcome's commands.
    pub command: usize,
    /// Their cycles add up to the command's `mac_cycles`.
    pub tiles: Vec<Tiles>,
    /// Of the engine that runs it.
    pub clock_mhz: f64,
    /// Command set-up on the array, or hand-over on the host, for all tiles.
    pub setup_cycles: u64,
    /// Starting the accelerator, if this command does.
    pub dispatch_us: f64,
    /// Tiles that read activations, write them and fetch weights. Each pays its channel's start-up.
    pub transfers: [u64; 3],
    /// The weight channel's time, hidden or not.
    pub weights_ms: f64,
    /// The bytes of its input map, and the traffic that reading them causes, where that is more.
    pub reread_bytes: Option<[u64; 2]>,
}

/// The tiles of a command that are equal in size.
#[derive(Clone, Debug)]
pub struct Tiles {
    pub count: u64,
    /// The result rows of each, halo included, and those of the whole map.
    pub rows: [u64; 2],
    pub terms: Vec<Term>,
    /// Of each: the sum of `terms`, rounded up.
    pub cycles: u64,
}

impl Arithmetic {
    pub fn of(graph: &Graph, profile: &Profile, outcome: &Outcome, command: usize) -> Self {
        let (program, rates, costs) = (&outcome.program, profile.rates(), CostModel::new(profile.chip()));
        let (engine, works) = (program.commands[command].engine, &program.commands[command].works);
        let clock_mhz = if engine == Engine::Cpu { rates.host_mhz() } else { rates.clock_mhz };
        let mut sum = Self { command, clock_mhz, ..Self::default() };
        let mut by_rows = BTreeMap::new();
        for (job, times) in program.jobs.iter().zip(&outcome.times).filter(|(job, _)| job.command.index() == command) {
            let first = || {
                let terms = costs.explain(engine, works, job.rows);
                Tiles { count: 0, rows: job.rows, terms, cycles: job.cycles }
            };
            by_rows.entry(job.rows).or_insert_with(first).count += 1;
            sum.setup_cycles += job.setup_cycles;
            sum.dispatch_us += if job.dispatch { rates.dispatch_us } else { 0.0 };
            sum.weights_ms += times.weights_us / 1e3;
            for (count, bytes) in sum.transfers.iter_mut().zip([job.read_bytes, job.write_bytes, job.weight_bytes]) {
                *count += u64::from(bytes > 0);
            }
        }
        let first_node = program.commands[command].members.iter().find_map(|member| member.node());
        let reread_bytes = first_node.and_then(|id| graph.node(id).inputs.first()).and_then(|&input| {
            let bytes = graph.shape(input).elements() * works[0].dtype.bytes();
            let traffic = costs.external_bytes(engine, &works[0], bytes, Crossing::Read);
            (bytes < traffic && traffic <= outcome.commands[command].read_bytes).then_some([bytes, traffic])
        });
        Self { tiles: by_rows.into_values().rev().collect(), reread_bytes, ..sum }
    }

    /// The label of the largest term of the largest tile.
    pub(super) fn main_term(&self) -> String {
        let terms = self.tiles.iter().take(1).flat_map(|tiles| &tiles.terms);
        terms.max_by(|a, b| a.cycles().total_cmp(&b.cycles())).map(|term| term.label.clone()).unwrap_or_default()
    }
}

/// The command of that name, or else the one that holds the node of that name, in the graph or in its file.
pub fn find_command(graph: &Graph, outcome: &Outcome, name: &str) -> Result<usize, Error> {
    let (commands, name) = (&outcome.commands, name.trim());
    if let Some(command) = commands.iter().position(|command| command.name == name) {
        return Ok(command);
    }
    let by_origin = || graph.node_ids().find(|&id| graph.node(id).origins.iter().any(|origin| origin.name == name));
    let Some(node) = graph.node_ids().find(|&id| graph.node(id).name == name).or_else(by_origin) else {
        let names = commands.iter().flat_map(|command| command.nodes.iter().chain([&command.name]));
        let guess = nearest(name, names.map(String::as_str)).map(|guess| format!("did you mean '{guess}'? "));
        let guess = guess.unwrap_or_default();
        return Err(Error::Request(format!(
            "there is no node '{name}'\n  help: {guess}`npusim inspect` lists the nodes"
        )));
    };
    let mut members = outcome.program.commands.iter().map(|command| &command.members);
    members.position(|members| members.iter().any(|member| member.node() == Some(node))).ok_or_else(|| {
        Error::Request(format!("node '{name}' has no command: it changes no bytes on this chip, so it takes no time"))
    })
}
