use npusim_sim::{CommandOutcome, Outcome};

use super::simulation::Simulation;

/// The result of one simulation. Fields have the names and meanings of those in `npusim run --format json`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The time of one frame, host nodes included.
    pub latency_ms: f64,
    /// The time without host nodes, and without work outside the graph.
    pub itc_ms: f64,
    /// 1000 over `latency_ms`.
    pub fps: f64,
    /// Steady throughput, with the batch and the frames in flight.
    pub inferences_per_s: f64,
    /// First-order, for one frame. `None` on a chip without a process node, coefficients or a measured power.
    pub energy_mj: Option<f64>,
    /// First-order, with frames following each other as fast as they can.
    pub power_w: Option<f64>,
    /// First-order. `None` on a chip without a process node or coefficients.
    pub area_mm2: Option<f64>,
    /// Where the real times are likely to be. `None` for a design with no evidence.
    pub likely: Option<Likely>,
    /// For a language model. The other times and the traffic are then of the pass over its prompt.
    pub llm: Option<Llm>,
    /// The share of the array's peak that is used, from 0 to 1. `None` on a chip that is only a CPU.
    pub utilisation: Option<f64>,
    /// Weights fetched in one frame.
    pub weight_bytes: u64,
    /// Activations read from external memory.
    pub read_bytes: u64,
    /// Activations written to external memory.
    pub write_bytes: u64,
    /// The most that activations need at one time.
    pub peak_activation_bytes: u64,
    /// The most SRAM in use at once, weight buffers included.
    pub sram_used_bytes: u64,
    /// Whether the model fits the chip's memories. If not, the times are those it would have if it did.
    pub fits: bool,
    /// The memories that are too small.
    pub overflows: Vec<Overflow>,
    /// The nodes that the accelerator leaves to its CPU.
    pub host_nodes: Vec<HostNode>,
    /// The nodes whose arithmetic is not known. With any, the times are only lower bounds.
    pub uncounted_nodes: Vec<HostNode>,
    /// The fused backend nodes, in execution order.
    pub commands: Vec<Command>,
    pub(crate) simulation: Simulation,
}

/// A language model's figures. Rates are of all the texts in a batch together.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Llm {
    /// The time of the pass over the prompt.
    pub first_token_ms: f64,
    /// The prompt's tokens over that time.
    pub prefill_tokens_per_s: f64,
    /// Just after the prompt.
    pub decode_tokens_per_s: f64,
    /// The keys and values of the prompt and the answer.
    pub kv_cache_bytes: u64,
    /// From the prompt to the last token, where the answer's length is given.
    pub total_ms: Option<f64>,
}

/// Ranges, as `[low, high]`, that hold the real time four times in five.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Likely {
    /// Of [`Estimate::latency_ms`].
    pub latency_ms: [f64; 2],
    /// Of [`Estimate::itc_ms`].
    pub itc_ms: [f64; 2],
}

/// One fused backend node, its tiles summed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Command {
    /// Its first node's name, or what the compiler inserted it for.
    pub name: String,
    /// Its operators, such as `Conv+Relu`.
    pub op: String,
    /// The graph's nodes in it; none if the compiler inserted it.
    pub nodes: Vec<String>,
    /// Cycles of its engine's arithmetic.
    pub mac_cycles: u64,
    /// Its share of the frame.
    pub runtime_ms: f64,
}

/// A node that runs on the accelerator's host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostNode {
    /// The node's name.
    pub name: String,
    /// Its operator.
    pub op: String,
    /// Why the accelerator cannot run it.
    pub reason: String,
}

/// A memory that is too small.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overflow {
    /// Its name under `memory` in the profile.
    pub memory: String,
    /// What the model needs of it.
    pub needed_bytes: u64,
    /// What it holds.
    pub capacity_bytes: u64,
}

impl Estimate {
    pub(crate) fn new(simulation: Simulation) -> Self {
        let Outcome { summary, commands, program, generation, .. } = &*simulation.outcome;
        let overflows = program.overflows.iter().map(|overflow| Overflow {
            memory: overflow.memory.to_string(),
            needed_bytes: overflow.needed_bytes,
            capacity_bytes: overflow.capacity_bytes,
        });
        let host_node = |npusim_sim::HostNode { name, op, reason }| HostNode { name, op, reason };
        let command = |command: &CommandOutcome| Command {
            name: command.name.clone(),
            op: command.op.clone(),
            nodes: command.nodes.clone(),
            mac_cycles: command.mac_cycles,
            runtime_ms: command.runtime_ms,
        };
        Self {
            latency_ms: summary.latency_ms,
            itc_ms: summary.itc_ms,
            fps: summary.fps,
            inferences_per_s: summary.inferences_per_s(),
            energy_mj: summary.energy_mj(),
            power_w: summary.power_w(),
            area_mm2: summary.area_mm2(),
            likely: summary.likely.map(|it| Likely { latency_ms: it.latency_ms, itc_ms: it.itc_ms }),
            llm: generation.as_ref().map(|generation| generation.figures).map(|llm| Llm {
                first_token_ms: llm.first_token_ms,
                prefill_tokens_per_s: llm.prefill_tokens_per_s(),
                decode_tokens_per_s: llm.decode_tokens_per_s(),
                kv_cache_bytes: llm.kv_cache_bytes,
                total_ms: llm.total_ms(),
            }),
            utilisation: summary.utilisation,
            weight_bytes: summary.weight_bytes,
            read_bytes: summary.read_bytes,
            write_bytes: summary.write_bytes,
            peak_activation_bytes: summary.peak_activation_bytes,
            sram_used_bytes: summary.sram_used_bytes,
            fits: summary.fits,
            overflows: overflows.collect(),
            host_nodes: summary.host_nodes.iter().cloned().map(host_node).collect(),
            uncounted_nodes: summary.uncounted_nodes.iter().cloned().map(host_node).collect(),
            commands: commands.iter().map(command).collect(),
            simulation,
        }
    }
}
