//! The sums behind one command's cycles and time.

use npusim_hw::{Axis, Profile};
use npusim_timing::{Command, CostModel, DEPTH, Term};

use npusim_sim::Outcome;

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
}

/// The tiles of a command that are equal in size.
#[derive(Clone, Debug)]
pub struct Tiles {
    pub count: u64,
    /// Along each axis that is cut: the size of each, halo included, and that of the whole result.
    pub sizes: Vec<(Axis, u64, u64)>,
    /// The result rows of each and of the whole, whether or not they are cut.
    pub rows: [u64; 2],
    pub terms: Vec<Term>,
    /// Of each: the sum of `terms`, rounded up.
    pub cycles: u64,
}

impl Arithmetic {
    pub fn of(profile: &Profile, outcome: &Outcome, index: usize) -> Self {
        let (program, rates, costs) = (&outcome.program, profile.rates(), CostModel::new(profile.chip()));
        let (Command { way, works, grid, cut, .. }, job) = (&program.commands[index], &program.jobs[index]);
        let mut tiles = Vec::new();
        cut.for_each_tile(|count, sizes| {
            let cut_axes = (0..DEPTH).filter(|&axis| cut.0[axis].size < cut.0[axis].total);
            let terms = costs.explain(*way, works, grid, sizes);
            tiles.push(Tiles {
                count: count * outcome.passes(),
                sizes: cut_axes.map(|axis| (grid.name(axis), sizes[axis], grid.extents[axis])).collect(),
                rows: [sizes, &grid.extents].map(|sizes| {
                    grid.position_axes().iter().filter(|&&axis| axis < 3).map(|&axis| sizes[axis]).product()
                }),
                cycles: terms.iter().map(Term::cycles).sum::<f64>().ceil() as u64,
                terms,
            });
        });
        Self {
            command: index,
            tiles,
            clock_mhz: if job.on_cpu { rates.host_mhz() } else { rates.clock_mhz },
            setup_cycles: job.all_setup_cycles(program.chain_of(index).rounds) as u64 * outcome.passes(),
            dispatch_us: if job.dispatch { rates.dispatch_us * outcome.passes() as f64 } else { 0.0 },
        }
    }

    /// The label of the largest term of the largest tile.
    pub(super) fn main_term(&self) -> String {
        let terms = self.tiles.iter().take(1).flat_map(|tiles| &tiles.terms);
        terms.max_by(|a, b| a.cycles().total_cmp(&b.cycles())).map(|term| term.label.clone()).unwrap_or_default()
    }
}
