//! The sizes of tile that the search tries, from the largest down. They depend on the work, never on a memory's size.

use npusim_timing::{AXES, DEPTH, Grid, ROWS};

use super::reach::Reach;

/// Sizes below `extent`: even cuts in 2, 3, 4, 6, 8, 12... of whole granules, then halves of a granule down to a unit.
pub(super) fn rungs(reach: &Reach, grid: &Grid, axis: usize) -> impl Iterator<Item = u64> + use<> {
    let (extent, unit) = (grid.extents[axis], reach.units[axis]);
    let granule = reach.granules[axis].min(extent).next_multiple_of(unit);
    let granules = extent.div_ceil(granule);
    // Pieces of the depth differ only in their start-up, so halving is fine enough.
    let is_fine = axis != DEPTH;
    let more = move |&count: &u64| {
        (count < granules).then(|| match count {
            _ if !is_fine || count == 1 => count * 2,
            _ if count.is_power_of_two() => count / 2 * 3,
            _ => count / 3 * 4,
        })
    };
    let aligned = std::iter::successors(Some(1), more).map(move |count| granules.div_ceil(count) * granule);
    let halves = std::iter::successors(Some(granule / unit), |&units| (units > 1).then(|| units.div_ceil(2)));
    let mut last = extent;
    aligned.chain(halves.map(move |units| units * unit)).filter(move |&size| {
        size < last && {
            last = size;
            true
        }
    })
}

/// Tiles of positions: the whole, then each axis that `may_cut` down to 1 in turn, the outermost first.
pub(super) fn positions(
    reach: &Reach,
    grid: &Grid,
    may_cut: [bool; DEPTH],
    is_chain: bool,
    ladder: &mut Vec<[u64; AXES]>,
) {
    let mut sizes = grid.extents;
    ladder.clear();
    ladder.push(sizes);
    for axis in grid.position_axes().into_iter().filter(|&axis| may_cut[axis]) {
        // Halos on both sides of a single row would outweigh anything that a chain saves.
        if is_chain && axis > ROWS && grid.extents[ROWS] > 1 {
            break;
        }
        ladder.extend(rungs(reach, grid, axis).map(|size| {
            sizes[axis] = size;
            sizes
        }));
    }
}
