//! Learns how wide a likely range must be, from the cases that were left out of the fit.

use std::collections::{BTreeMap, BTreeSet};

use npusim_sim::likely::{COVERAGE, Exposure, LEAST_SPILL_DOUBT, WorkKind};

use super::FittedCase;
use crate::cases::family_weights;

const SPILL_DOUBTS: [f64; 5] = [LEAST_SPILL_DOUBT, 0.2, 0.4, 0.6, 1.0];

pub(super) fn exercised(cases: &[&FittedCase<'_>]) -> BTreeSet<WorkKind> {
    cases.iter().flat_map(|case| case.makeup.exercised()).collect()
}

/// The doubt of any network and that of a spill, for the narrowest ranges that hold enough of the left-out times.
pub(super) fn doubts(cases: &[&FittedCase<'_>]) -> Option<[f64; 2]> {
    let mut witnesses: BTreeMap<WorkKind, BTreeSet<_>> = BTreeMap::new();
    for case in cases {
        for kind in case.makeup.exercised() {
            witnesses.entry(kind).or_default().insert(case.trial.case.family());
        }
    }
    let weights = family_weights(cases.iter().map(|case| case.trial.case.family()));
    let miss = |(case, weight): (&&FittedCase<'_>, f64)| {
        let own = case.trial.case.family();
        let by_others = |kind| witnesses.get(&kind).is_some_and(|all| all.iter().any(|family| *family != own));
        Some(((case.left_out_ms? / case.trial.case.reference_ms).ln(), Exposure::of(&case.makeup, by_others), weight))
    };
    let misses: Vec<(f64, Exposure, f64)> = cases.iter().zip(weights).map(miss).collect::<Option<_>>()?;
    let candidates = SPILL_DOUBTS.map(|spill_doubt| {
        let unexplained = |&(miss, exposure, weight): &(f64, Exposure, f64)| {
            ((miss.powi(2) - exposure.doubt(spill_doubt).powi(2)).max(0.0).sqrt(), weight)
        };
        let own = covering(misses.iter().map(unexplained).collect());
        let width: f64 =
            misses.iter().map(|(_, exposure, weight)| weight * own.hypot(exposure.doubt(spill_doubt))).sum();
        (width, [own, spill_doubt])
    });
    candidates.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, doubts)| doubts)
}

/// The least size that covers enough of these, each with its weight. The next family counts as one that is not
/// covered, so that few families give a wide range.
fn covering(mut sizes: Vec<(f64, f64)>) -> f64 {
    sizes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut wanted = COVERAGE * (sizes.iter().map(|(_, weight)| weight).sum::<f64>() + 1.0);
    let enough = sizes.iter().find(|(_, weight)| {
        wanted -= weight;
        wanted < 1e-9
    });
    enough.or(sizes.last()).map_or(0.0, |(size, _)| *size)
}
