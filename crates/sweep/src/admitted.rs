//! The designs that meet the conditions on settings, which may be a vanishing share of the grid.
//!
//! Conditions mostly tie a few digits each. The combinations of those that hold are listed, so that drawing a design
//! does not depend on luck.

use std::collections::BTreeSet;

use super::grid::Grid;

/// The most combinations of tied digits that are listed.
const MAX_LISTED: u128 = 1 << 22;

#[derive(Debug)]
pub(super) struct Admitted {
    /// The designs that [`Admitted::design`] numbers.
    pub count: u128,
    /// Whether all of those are admitted. If not, each must still be held to the conditions.
    pub is_exact: bool,
    pub tied: Vec<Tied>,
    /// The places of the other digits.
    free: Vec<usize>,
}

/// Digits that conditions tie together.
#[derive(Debug)]
pub(super) struct Tied {
    pub digits: Vec<usize>,
    /// What each combination that holds adds to a design's number, in rising order.
    pub parts: Vec<u128>,
}

impl Admitted {
    pub fn of(grid: &Grid) -> Self {
        let mut groups: Vec<(BTreeSet<usize>, Vec<_>)> = Vec::new();
        for filter in grid.filters() {
            let mut group = (grid.digits_behind(filter.operands.iter()), vec![filter]);
            let own = group.0.clone();
            for (digits, filters) in groups.extract_if(.., |(digits, _)| !digits.is_disjoint(&own)) {
                group.0.extend(digits);
                group.1.extend(filters);
            }
            groups.push(group);
        }
        let (mut tied, mut is_exact) = (Vec::new(), true);
        for (digits, filters) in groups {
            let digits = Vec::from_iter(digits);
            let combinations: u128 = digits.iter().map(|&digit| grid.digits[digit].radix()).product();
            if combinations > MAX_LISTED {
                is_exact = false;
                continue;
            }
            let holds = |&part: &u128| {
                let point = grid.point(part);
                filters.iter().all(|filter| filter.holds(&point))
            };
            let mut parts: Vec<u128> =
                (0..combinations).map(|index| grid.combination(&digits, index)).filter(holds).collect();
            parts.sort_unstable();
            tied.push(Tied { digits, parts });
        }
        let mut free: Vec<usize> =
            (0..grid.digits.len()).filter(|digit| tied.iter().all(|it| !it.digits.contains(digit))).collect();
        // Without conditions, an index is then the design's own number.
        free.sort_by_key(|&digit| (grid.digits[digit].stride, grid.digits[digit].radix()));
        let sizes = free.iter().map(|&digit| grid.digits[digit].radix());
        Self { count: sizes.chain(tied.iter().map(|it| it.parts.len() as u128)).product(), is_exact, tied, free }
    }

    /// `index` is below `count`.
    pub fn design(&self, grid: &Grid, mut index: u128) -> u128 {
        let mut design = 0;
        for Tied { parts, .. } in &self.tied {
            design += parts[(index % parts.len() as u128) as usize];
            index /= parts.len() as u128;
        }
        design + grid.combination(&self.free, index)
    }
}
