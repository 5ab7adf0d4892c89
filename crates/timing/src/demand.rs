//! For how long a program occupies each engine and link, whatever it waits for. Frames that overlap add these up.

use npusim_hw::{MAX_ENGINES, MAX_LINKS, Rates};

use crate::{Engine, Program};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Demand {
    /// By their places in the chip, with set-up. A job on the CPU is in none.
    pub engine_us: [f64; MAX_ENGINES],
    pub link_us: [f64; MAX_LINKS],
}

impl Demand {
    pub fn of(program: &Program, rates: &Rates) -> Self {
        let (pace, mut demand) = (rates.pace(), Self::default());
        let gather_us_per_byte = 1e-3 / rates.route_gb_per_s(program.prefetch_links);
        for (index, chain) in program.chains.iter().flat_map(|chain| chain.commands.clone().map(move |at| (at, chain)))
        {
            let (Engine::Npu(engine), job) = (program.commands[index].engine(), &program.jobs[index]) else { continue };
            demand.engine_us[usize::from(engine)] += job.all_setup_cycles(chain.rounds) * pace.cycle_us
                + f64::max(job.cycles * pace.cycle_us, job.gather_bytes * gather_us_per_byte)
                + if job.dispatch { pace.dispatch_us } else { 0.0 };
        }
        for transfer in &program.transfers {
            transfer
                .links
                .iter()
                .for_each(|link| demand.link_us[link] += transfer.bytes * pace.links[link].us_per_byte);
        }
        demand
    }
}
