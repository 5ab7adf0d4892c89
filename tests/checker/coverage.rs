//! Nothing of the graph is left out, and nothing runs twice.

use npusim_hw::Profile;
use npusim_ir::{Graph, Op};
use npusim_timing::Program;

use super::Checked;

/// Every node is in one command, or free for a reason.
pub(super) fn check(graph: &Graph, profile: &Profile, program: &Program) -> Checked {
    let mut counts = vec![0; graph.nodes().len()];
    let mut reasons = vec![""; graph.nodes().len()];
    program.host_nodes.iter().for_each(|(id, reason)| reasons[id.index()] = reason);
    for (index, command) in program.commands.iter().enumerate() {
        for id in command.members.iter().filter_map(|member| member.node()) {
            let node = graph.node(id);
            counts[id.index()] += 1;
            ensure!(
                command.on_host != reasons[id.index()].is_empty(),
                "{}: host without a reason, or the reverse",
                node.name
            );
            ensure!(!matches!(node.op, Op::Opaque { .. }) || command.on_cpu(), "{} is unknown", node.name);
        }
        let on_cpu = command.on_host || profile.chip().array.is_none();
        ensure!(on_cpu == command.on_cpu(), "command {index} is on the wrong engine");
    }
    for (id, _) in &program.free_nodes {
        let node = graph.node(*id);
        counts[id.index()] += 1;
        ensure!(graph.node_macs(node) == 0 && !matches!(node.op, Op::Opaque { .. }), "{} cannot be free", node.name);
    }
    let mut next = 0;
    for chain in &program.chains {
        ensure!(chain.commands.start == next && chain.commands.end > next, "command {next} starts no chain");
        next = chain.commands.end;
    }
    ensure!(
        next == program.commands.len() && next == program.jobs.len(),
        "command {next} is in no chain, or has no job"
    );
    for (node, count) in graph.nodes().iter().zip(counts) {
        ensure!(count == 1, "{} is accounted for {count} times", node.name);
    }
    Ok(())
}
