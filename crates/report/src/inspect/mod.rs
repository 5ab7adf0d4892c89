//! What a model or a vendor's report holds, with no profile involved.

pub mod json;
pub mod table;

use std::collections::BTreeMap;

use npusim_ir::Graph;
use npusim_ir::read::Document;

use crate::provenance::Settings;

/// One file as it was read.
#[derive(Clone, Copy)]
pub struct Inspection<'a> {
    /// Its path or bundled name.
    pub file: &'a str,
    pub document: &'a Document,
    pub settings: &'a Settings,
}

#[derive(Clone, Copy, Default)]
struct OperatorTotal {
    nodes: u64,
    macs: u64,
}

/// Each operator's totals: most MACs first, then most nodes.
fn operator_totals(graph: &Graph) -> Vec<(&str, OperatorTotal)> {
    let mut totals: BTreeMap<&str, OperatorTotal> = BTreeMap::new();
    for node in graph.nodes() {
        let total = totals.entry(node.op.name()).or_default();
        total.nodes += 1;
        total.macs += graph.node_macs(node);
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|(_, total)| std::cmp::Reverse((total.macs, total.nodes)));
    totals
}
