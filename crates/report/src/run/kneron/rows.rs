//! The rows of Kneron's node table: our commands' members, under the names and bit widths that its compiler gives them.

use npusim_ir::{NodeId, Op};
use npusim_timing::{Command, LayoutId, Member, Rescale};

use crate::Run;

/// Operands that share an interleaved buffer keep this much of their accumulator.
const INTERLEAVED_BITS: u64 = 15;
/// The width between fused stages, and of coefficients that need more than a weight's.
const WIDE_BITS: u64 = 16;

pub(super) struct Row {
    pub node: String,
    pub origin: String,
    /// `NPU` or `CPU`.
    pub unit: &'static str,
    /// The cells `bw in`, `bw out` and `bw weight`.
    pub bits: [String; 3],
    pub backend: Backend,
}

pub(super) enum Backend {
    /// An input or a view.
    None,
    /// The first row of the command with this index, and the backend node's name.
    Command(usize, String),
    Above,
}

/// The inputs, then each command's rows in execution order, with the views between them.
pub(super) fn of(run: &Run) -> Vec<Row> {
    let program = &run.outcome.program;
    let width = bit_list(&[program.dtype.bits() as u64]);
    let free = |node: &str, origin: &str, bits| Row {
        node: node.into(),
        origin: origin.into(),
        unit: "NPU",
        bits,
        backend: Backend::None,
    };
    let input = |&id| free(&run.graph.tensor(id).name, "None", ["None".into(), width.clone(), "N/A".into()]);
    let view = |id| free(name(run, id), name(run, id), [(); 3].map(|()| width.clone()));

    let mut rows: Vec<Row> = run.graph.inputs().iter().map(input).collect();
    let mut views: Vec<NodeId> = program.free_nodes.iter().map(|&(id, _)| id).collect();
    views.sort_unstable();
    let mut views = views.into_iter().peekable();
    for (index, command) in program.commands.iter().enumerate() {
        let first_node = command.members.iter().find_map(|member| member.node());
        rows.extend(std::iter::from_fn(|| views.next_if(|&id| Some(id) < first_node)).map(view));
        rows.extend(command_rows(run, index, command));
    }
    rows.extend(views.map(view));
    rows
}

fn command_rows(run: &Run, index: usize, command: &Command) -> Vec<Row> {
    let (folded, stages): (Vec<Member>, Vec<Member>) = command.members.iter().partition(|member| is_folded(member));
    let mut names: Vec<String> = stages.iter().map(|&member| member_name(run, member)).collect();
    if let Some(head) = names.first_mut() {
        folded.iter().for_each(|&member| head.extend(["_KNOPT_", &member_name(run, member)]));
    }
    let fusion = if names.len() > 1 { "npu_fusion_node_" } else { "" };
    let mut backend = Some(Backend::Command(index, format!("{fusion}{}", names.join("_"))));

    let bits = command.works[0].dtype.bits() as u64;
    let stored = |layout| if is_interleaved(run, layout) { bits.max(INTERLEAVED_BITS) } else { bits };
    let between = bits.max(WIDE_BITS);
    let row = |(at, (&member, node)): (usize, (&Member, String))| {
        let bits_in = if at == 0 { stored(command.in_layout) } else { between };
        let bits_out = if at + 1 == stages.len() { stored(command.out_layout) } else { between };
        let bits_weight = if has_wide_coefficients(run, member) { between } else { bits };
        Row {
            node,
            origin: name(run, member.serves()).into(),
            unit: if command.on_cpu() { "CPU" } else { "NPU" },
            bits: [bit_list(&vec![bits_in; operands(run, member)]), bit_list(&[bits_out]), bit_list(&[bits_weight])],
            backend: backend.take().unwrap_or(Backend::Above),
        }
    };
    stages.iter().zip(names).enumerate().map(row).collect()
}

fn is_folded(member: &Member) -> bool {
    matches!(member, Member::Folded(_) | Member::Rescale(Rescale { folded: true, .. }))
}

fn name<'a>(run: &Run<'a>, id: NodeId) -> &'a str {
    &run.graph.node(id).name
}

fn member_name(run: &Run, member: Member) -> String {
    match member {
        Member::Node(id) | Member::Folded(id) => name(run, id).into(),
        Member::Gate(id) => format!("{}_KNX_gate", name(run, id)),
        Member::Rescale(Rescale { owner, branch, index, .. }) => {
            format!("{}{}_KNOPT_dummy_bn_{index}", name(run, owner), if branch { "_split" } else { "" })
        }
        Member::Copy { index, serves } => format!("{}_copy_{index}", name(run, serves)),
        Member::Reformat { tensor, index, .. } => {
            format!("{}_KNERON_REFORMAT_next_{index}", run.graph.tensor(tensor).name)
        }
    }
}

fn operands(run: &Run, member: Member) -> usize {
    let Member::Node(id) = member else { return 1 };
    run.graph.node(id).inputs.iter().filter(|&&input| !run.graph.tensor(input).is_constant()).count().max(1)
}

fn is_interleaved(run: &Run, layout: Option<LayoutId>) -> bool {
    let form = layout.and_then(|id| run.profile.chip().layout.forms.values().nth(id.0 as usize));
    form.is_some_and(|form| form.interleaved)
}

fn has_wide_coefficients(run: &Run, member: Member) -> bool {
    match member {
        Member::Node(id) => matches!(run.graph.node(id).op, Op::BatchNorm | Op::GlobalPool(_)),
        // A chip that cannot widen a rescale's result, by interleaving it, widens its coefficients.
        Member::Rescale(_) => !run.profile.chip().layout.forms.values().any(|form| form.interleaved),
        _ => false,
    }
}

/// `[8, 8]`
fn bit_list(bits: &[u64]) -> String {
    format!("{bits:?}")
}
