//! New designs from good ones.

use fastrand::Rng;

use crate::admitted::{Admitted, Tied};
use crate::grid::{Digit, Grid};

/// Tries for each child, since most may be known already or miss a condition.
const TRIES: usize = 8;

pub(super) struct Breeder<'a> {
    pub random: Rng,
    grid: &'a Grid,
    admitted: &'a Admitted,
    /// The digits that have a choice.
    digits: Vec<&'a Digit>,
}

impl<'a> Breeder<'a> {
    pub fn new(grid: &'a Grid, admitted: &'a Admitted, seed: u64) -> Self {
        // The first designs are drawn with the seed itself.
        let random = Rng::with_seed(seed).fork();
        Self { random, grid, admitted, digits: grid.digits.iter().filter(|digit| digit.radix() > 1).collect() }
    }

    /// Up to `count` that can be simulated, and that `is_new` takes.
    pub fn children(&mut self, parents: &[u128], count: usize, mut is_new: impl FnMut(u128) -> bool) -> Vec<u128> {
        let grid = self.grid;
        let tries = (0..count * TRIES).map(|_| {
            let child = self.child(parents);
            self.repaired(child)
        });
        tries.filter(|&child| is_new(child) && grid.point(child).obstacle().is_none()).take(count).collect()
    }

    /// Where tied digits miss their conditions, they take the nearest of a few combinations that do not.
    fn repaired(&mut self, mut design: u128) -> u128 {
        for Tied { digits, parts } in &self.admitted.tied {
            let digits = || digits.iter().map(|&digit| &self.grid.digits[digit]);
            let own: u128 = digits().map(|digit| digit.part_of(design)).sum();
            if parts.binary_search(&own).is_err() {
                let distance = |&part: &u128| {
                    let gaps = digits().map(|it| it.choice(part).abs_diff(it.choice(own)) as u128 * 1024 / it.radix());
                    gaps.sum::<u128>()
                };
                let tried = (0..TRIES).map(|_| parts[self.random.usize(..parts.len())]);
                design = design - own + tried.min_by_key(distance).unwrap_or(own);
            }
        }
        design
    }

    fn child(&mut self, parents: &[u128]) -> u128 {
        let Self { random, grid, digits, .. } = self;
        let mut parent = || random.choice(parents).copied();
        let (Some(first), Some(second), Some(third)) = (parent(), parent(), parent()) else {
            return random.u128(..grid.size);
        };
        let (method, changes) = (random.u8(..10), 1 + random.usize(..3).min(random.usize(..3)));
        let share = random.f64();
        let choice = |digit: &&Digit| {
            let [own, other, origin] = [first, second, third].map(|design| digit.choice(design) as f64);
            let last = digit.levels.len() as f64 - 1.0;
            let inherited = match method {
                0 => random.f64() * (last + 1.0) - 0.5,
                1 | 2 if random.bool() => other,
                3 => own + share * (other - own),
                4 => own + share * (other - origin),
                _ => own,
            };
            // Steps of every size, from one value to the whole range, are equally likely.
            let step = (last + 1.0).powf(random.f64()).floor() * if random.bool() { 1.0 } else { -1.0 };
            let moves = random.usize(..digits.len()) < if method < 5 { changes - 1 } else { changes };
            (inherited + if moves { step } else { 0.0 }).round().clamp(0.0, last) as u128 * digit.stride
        };
        digits.iter().map(choice).sum()
    }
}
