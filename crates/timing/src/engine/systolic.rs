//! A systolic array: a matrix product folded over it, with one operand standing still.

use npusim_hw::{Array, Dataflow};

use super::Tally;
use crate::Work;

pub(super) fn tally(array: &Array, work: &Work, type_cost: f64, tally: &mut impl Tally) {
    let (m, n, k) = (work.positions(), work.out_channels / work.groups, work.depth());
    let (name, on_rows, on_cols, streamed, load_cycles) = match array.dataflow {
        Some(Dataflow::WeightStationary) => ("weight-stationary", k, n, m, array.rows),
        Some(Dataflow::InputStationary) => ("input-stationary", k, m, n, array.rows),
        Some(Dataflow::OutputStationary) | None => ("output-stationary", m, n, k, 0),
    };
    let groups = ("groups", work.groups as f64);
    let row_folds = ("row folds", on_rows.div_ceil(array.rows) as f64);
    let col_folds = ("column folds", on_cols.div_ceil(array.cols) as f64);
    let skew_cycles = array.rows + array.cols - 2;
    let steps = ("steps", streamed as f64);
    tally.add(&name, "stream", &[groups, row_folds, col_folds, steps, ("cycles per step", type_cost)]);
    tally.add(&name, "load", &[groups, row_folds, col_folds, ("cycles", load_cycles as f64)]);
    tally.add(&name, "fill and drain", &[groups, row_folds, col_folds, ("cycles", skew_cycles as f64)]);
}
