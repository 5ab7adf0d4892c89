//! The Pareto front of many points, each of which has a few costs.
//!
//! Comparing each point with the front so far is quadratic, and in a sweep most points can be on the front. So the
//! points go into a k-d tree whose nodes know their lowest costs, and each searches only the nodes that could beat it.

use npusim_platform::parallel::prelude::*;

/// The parts of a node, which vector instructions compare with a point all at once.
const PARTS: usize = 8;

/// Each value's place among the distinct values, NaN last. Ranks compare as the values do, in half the memory.
pub(super) fn ranks(values: impl IndexedParallelIterator<Item = f64>) -> Vec<u32> {
    // Adding zero turns -0 into 0.
    let comparable = |value: f64| if value.is_nan() { f64::INFINITY } else { value + 0.0 };
    let mut sorted: Vec<(usize, f64)> = values.map(comparable).enumerate().collect();
    sorted.par_sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
    let mut ranks = vec![0; sorted.len()];
    for (equals, rank) in sorted.chunk_by(|a, b| a.1 == b.1).zip(0..) {
        equals.iter().for_each(|&(point, _)| ranks[point] = rank);
    }
    ranks
}

/// The points that no other beats, in no useful order. `costs` has `width` costs for each point in turn.
/// A point beats another if it is no higher in any cost and lower in one, so equal points are all kept.
pub(super) fn unbeaten(costs: &[u32], width: usize) -> Vec<u32> {
    let costs = Costs { all: costs, width };
    let mut points: Vec<u32> = (0..(costs.all.len() / width) as u32).collect();
    let tree = Node::build(costs, &mut points, 0);
    // In the tree's order, neighbours search the same nodes.
    let is_beaten = |rival: &[u32]| total(rival).checked_sub(1).is_some_and(|less| tree.has_within(rival, less));
    points.par_iter().copied().filter(|&point| !is_beaten(costs.of(point))).collect()
}

#[derive(Clone, Copy)]
struct Costs<'a> {
    all: &'a [u32],
    width: usize,
}

impl<'a> Costs<'a> {
    fn of(self, point: u32) -> &'a [u32] {
        &self.all[point as usize * self.width..][..self.width]
    }
}

/// A point that is no higher than another in any cost beats it exactly if this is lower.
/// Ranks are below the count of rows, so it takes hundreds of costs on the largest sweep to saturate.
fn total(costs: &[u32]) -> u32 {
    costs.iter().fold(0, |total, &cost| cost.saturating_add(total))
}

struct Node {
    /// A row for each cost and one for their total, with its lowest in each part. Spare places beat nothing.
    lowest: Box<[[u32; PARTS]]>,
    /// Empty where each part is one point.
    parts: Vec<Node>,
}

impl Node {
    fn build(costs: Costs<'_>, points: &mut [u32], depth: usize) -> Self {
        let rows = |lowest: &dyn Fn(usize, usize) -> Option<u32>| {
            (0..=costs.width).map(|axis| std::array::from_fn(|part| lowest(axis, part).unwrap_or(u32::MAX))).collect()
        };
        if points.len() <= PARTS {
            let own = |axis: usize, costs: &[u32]| costs.get(axis).copied().unwrap_or_else(|| total(costs));
            return Self {
                lowest: rows(&|axis, part| Some(own(axis, costs.of(*points.get(part)?)))),
                parts: Vec::new(),
            };
        }
        let part_points = PARTS.pow((points.len() - 1).ilog(PARTS));
        split(costs, points, part_points, depth);
        let build = |points| Self::build(costs, points, depth + PARTS.ilog2() as usize);
        let parts: Vec<Self> = points.par_chunks_mut(part_points).map(build).collect();
        Self { lowest: rows(&|axis, part| parts.get(part)?.lowest[axis].into_iter().min()), parts }
    }

    /// Whether any of this node's points is within these limits on each cost and on their total.
    fn has_within(&self, limits: &[u32], total_limit: u32) -> bool {
        let mut is_within = self.lowest[limits.len()].map(|total| u32::from(total <= total_limit));
        for (row, &limit) in self.lowest.iter().zip(limits) {
            (0..PARTS).for_each(|part| is_within[part] &= u32::from(row[part] <= limit));
        }
        let search = |(part, is_within): (&Self, u32)| is_within != 0 && part.has_within(limits, total_limit);
        is_within.iter().fold(0, |any, part| any | part) != 0
            && (self.parts.is_empty() || self.parts.iter().zip(is_within).any(search))
    }
}

/// Halves the points along one cost after another, until each run of `part_points` lies close together.
fn split(costs: Costs<'_>, points: &mut [u32], part_points: usize, depth: usize) {
    if points.len() <= part_points {
        return;
    }
    let middle = (points.len() / 2).next_multiple_of(part_points);
    // On a grid many points tie in one cost. The next cost parts them cleanly, so that the halves barely overlap.
    let (axis, next) = (depth % costs.width, (depth + 1) % costs.width);
    points.select_nth_unstable_by_key(middle, |&point| (costs.of(point)[axis], costs.of(point)[next]));
    let (low, high) = points.split_at_mut(middle);
    npusim_platform::parallel::join(
        || split(costs, low, part_points, depth + 1),
        || split(costs, high, part_points, depth + 1),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_agrees_with_comparing_every_pair() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let (width, count, levels) = (random.usize(1..6), random.usize(0..600), random.u32(1..40));
            let costs: Vec<u32> = (0..width * count).map(|_| random.u32(0..levels)).collect();
            let points: Vec<&[u32]> = costs.chunks(width).collect();
            let beaten = |b: &[u32]| points.iter().any(|&a| a != b && (0..width).all(|axis| a[axis] <= b[axis]));
            let expected: Vec<u32> = (0..count as u32).filter(|&point| !beaten(points[point as usize])).collect();
            let mut found = unbeaten(&costs, width);
            found.sort_unstable();
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn ranks_tie_equal_values_and_put_missing_ones_last() {
        assert_eq!(ranks([2.5, -f64::NAN, 0.0, 2.5, -0.0, -1.0].into_par_iter()), [2, 3, 1, 2, 1, 0]);
    }
}
