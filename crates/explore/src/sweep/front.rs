//! The Pareto front of many points, each of which has a few costs.
//!
//! Comparing each point with the front so far is quadratic, and in a sweep most points can be on the front. So the
//! points go into a k-d tree whose nodes know their lowest costs, and each searches only the nodes that could beat it.

use rayon::prelude::*;

/// Points that are cheaper to scan than to split.
const LEAF_POINTS: usize = 16;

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
    points.par_iter().copied().filter(|&point| !tree.beats(costs, &points, costs.of(point))).collect()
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

fn beats(a: &[u32], b: &[u32]) -> bool {
    a.iter().zip(b).all(|(a, b)| a <= b) && a.iter().zip(b).any(|(a, b)| a < b)
}

struct Node {
    /// The lowest of each cost among its points.
    lowest: Vec<u32>,
    /// For the first and the second half of its points.
    halves: Option<Box<[Node; 2]>>,
}

impl Node {
    fn build(costs: Costs<'_>, points: &mut [u32], depth: usize) -> Self {
        if points.len() <= LEAF_POINTS {
            let lowest = |axis: usize| points.iter().map(|&point| costs.of(point)[axis]).min().unwrap_or(u32::MAX);
            return Self { lowest: (0..costs.width).map(lowest).collect(), halves: None };
        }
        let middle = points.len() / 2;
        // On a grid many points tie in one cost. The next cost parts them cleanly, so that the halves barely overlap.
        let (axis, next) = (depth % costs.width, (depth + 1) % costs.width);
        points.select_nth_unstable_by_key(middle, |&point| (costs.of(point)[axis], costs.of(point)[next]));
        let (low, high) = points.split_at_mut(middle);
        let (low, high) = rayon::join(|| Self::build(costs, low, depth + 1), || Self::build(costs, high, depth + 1));
        let lowest = low.lowest.iter().zip(&high.lowest).map(|(a, b)| *a.min(b)).collect();
        Self { lowest, halves: Some(Box::new([low, high])) }
    }

    /// Whether any of this node's `points` beats `rival`.
    fn beats(&self, costs: Costs<'_>, points: &[u32], rival: &[u32]) -> bool {
        beats(&self.lowest, rival)
            && match self.halves.as_deref() {
                None => points.iter().any(|&point| beats(costs.of(point), rival)),
                Some([low, high]) => {
                    let (low_points, high_points) = points.split_at(points.len() / 2);
                    low.beats(costs, low_points, rival) || high.beats(costs, high_points, rival)
                }
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_agrees_with_comparing_every_pair() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (width, count, levels) = (random.usize(1..6), random.usize(0..200), random.u32(1..40));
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
