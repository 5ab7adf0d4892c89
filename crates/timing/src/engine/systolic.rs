//! A systolic array: a matrix product folded over it, with one operand standing still.

use npusim_hw::{Array, Dataflow};

use super::{Appetite, Tally};
use crate::Work;

fn dataflow(array: &Array) -> Dataflow {
    array.dataflow.unwrap_or(Dataflow::OutputStationary)
}

pub(super) fn name(array: &Array) -> &'static str {
    match dataflow(array) {
        Dataflow::OutputStationary => "output-stationary",
        Dataflow::WeightStationary => "weight-stationary",
        Dataflow::InputStationary => "input-stationary",
    }
}

/// The folds over the array's rows and over its columns, and the steps that stream through each.
fn folds(array: &Array, work: &Work) -> [u64; 3] {
    let (m, n, k) = (work.positions(), work.out_channels / work.groups, work.depth());
    let [on_rows, on_cols, streamed] = match dataflow(array) {
        Dataflow::OutputStationary => [m, n, k],
        Dataflow::WeightStationary => [k, n, m],
        Dataflow::InputStationary => [k, m, n],
    };
    [on_rows.div_ceil(array.rows), on_cols.div_ceil(array.cols), streamed]
}

pub(super) fn tally(array: &Array, work: &Work, type_cost: f64, tally: &mut impl Tally) {
    let (name, [row_folds, col_folds, steps]) = (name(array), folds(array, work).map(|count| count as f64));
    let load_cycles = if dataflow(array) == Dataflow::OutputStationary { 0 } else { array.rows };
    let groups = ("groups", work.groups as f64);
    let (row_folds, col_folds) = (("row folds", row_folds), ("column folds", col_folds));
    let skew_cycles = array.rows + array.cols - 2;
    tally.add(&name, "stream", &[groups, row_folds, col_folds, ("steps", steps), ("cycles per step", type_cost)]);
    tally.add(&name, "load", &[groups, row_folds, col_folds, ("cycles", load_cycles as f64)]);
    tally.add(&name, "fill and drain", &[groups, row_folds, col_folds, ("cycles", skew_cycles as f64)]);
}

/// An operand passes through the array once for each fold of the loop that it does not have, unless it stays.
pub(super) fn appetite(array: &Array, work: &Work) -> Appetite {
    let ([row_folds, col_folds, _], Array { rows, cols, .. }) = (folds(array, work), array);
    let (rows, cols) = (*rows, *cols);
    // Each group is a product of its own.
    let channels = if work.groups > 1 { work.out_channels / work.groups } else { cols };
    let by_channels = Appetite { channels, held_channels: channels.min(cols), ..Appetite::PLAIN };
    match dataflow(array) {
        Dataflow::OutputStationary => Appetite { positions: rows, passes: [col_folds, row_folds], ..by_channels },
        Dataflow::WeightStationary => {
            Appetite { depth: rows, passes: [col_folds, 1], result_passes: row_folds, ..by_channels }
        }
        Dataflow::InputStationary => Appetite {
            positions: cols,
            depth: rows,
            held_channels: work.out_channels / work.groups,
            passes: [1, col_folds],
            result_passes: row_folds,
            ..Appetite::PLAIN
        },
    }
}
