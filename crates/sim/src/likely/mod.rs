//! An estimate's likely range: four times in five, the real time is inside.
//!
//! A doubt is the logarithm of a factor by which the time may be off. Doubts are independent, so their squares add.

mod makeup;

use npusim_hw::{Evidence, Profile};

pub use makeup::Makeup;
pub use makeup::WorkKind;

pub const COVERAGE: f64 = 0.8;

// These are assumed. Only a profile's own doubt and that of its spills are learnt from its cases.
/// Work of a kind that no case exercises may be off by a factor of two.
const UNEXERCISED_DOUBT: f64 = std::f64::consts::LN_2;
const HOST_DOUBT: f64 = 0.2;
pub const LEAST_SPILL_DOUBT: f64 = 0.1;
/// Of any change to the hardware, and of each doubling of the value that changed most.
const CHANGE_DOUBTS: [f64; 2] = [0.05, 0.1];
/// The doubt of a profile with too few cases to leave one out, and the least of any.
const FEW_CASES_DOUBT: f64 = 0.25;
const LEAST_DOUBT: f64 = 0.02;
/// Four in five normally distributed errors are within this many times their mean size.
const PER_MEAN_ERROR: f64 = 1.6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Likely {
    /// Each is `[low, high]`.
    pub latency_ms: [f64; 2],
    pub itc_ms: [f64; 2],
    /// What widens the range of `latency_ms` most, if that is much wider than for a network like the cases.
    pub reason: Option<Reason>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// The largest kind of work that no case exercises with its share of the time, and the share of all such kinds.
    Unexercised {
        kind: WorkKind,
        share: f64,
        all_share: f64,
    },
    /// It is a language model, and no case is one. Their runtimes are others, so all the time is in doubt.
    NoLanguageModel,
    Spill {
        share: f64,
    },
    Host {
        share: f64,
    },
    ChangedHardware,
}

/// The shares of a time that add to its doubt.
#[derive(Clone, Copy, Default)]
pub struct Exposure {
    unexercised: f64,
    largest_unexercised: Option<(WorkKind, f64)>,
    is_first_language_model: bool,
    spill: f64,
    host: f64,
}

impl Exposure {
    pub fn of(makeup: &Makeup, is_exercised: impl Fn(WorkKind) -> bool) -> Self {
        let mut exposure = Self::default();
        for (&kind, &share) in &makeup.0 {
            match kind {
                _ if !is_exercised(kind) => {
                    exposure.is_first_language_model |= kind == WorkKind::Attention;
                    exposure.unexercised += share;
                    let larger = exposure.largest_unexercised.filter(|largest| largest.1 >= share);
                    exposure.largest_unexercised = larger.or(Some((kind, share)));
                }
                WorkKind::Spill => exposure.spill += share,
                WorkKind::Engine { on_host: true, .. } => exposure.host += share,
                WorkKind::Engine { .. } | WorkKind::Attention | WorkKind::Weights | WorkKind::Cache => {}
            }
        }
        exposure
    }

    fn doubts(&self, spill_doubt: f64) -> impl Iterator<Item = (Reason, f64)> + Clone {
        let Self { unexercised: all_share, spill, host, .. } = *self;
        let unexercised = self
            .largest_unexercised
            .map(|(kind, share)| (Reason::Unexercised { kind, share, all_share }, all_share * UNEXERCISED_DOUBT));
        [(Reason::Spill { share: spill }, spill * spill_doubt), (Reason::Host { share: host }, host * HOST_DOUBT)]
            .into_iter()
            .chain(self.is_first_language_model.then_some((Reason::NoLanguageModel, UNEXERCISED_DOUBT)).or(unexercised))
    }

    pub fn doubt(&self, spill_doubt: f64) -> f64 {
        self.doubts(spill_doubt).fold(0.0, |all, (_, doubt)| f64::hypot(all, doubt))
    }
}

/// The doubt of a network like the cases.
pub fn own_doubt(evidence: &Evidence) -> f64 {
    let of_mean = |pct: f64| (pct / 100.0 * PER_MEAN_ERROR).ln_1p();
    let learnt = evidence.likely_pct.map(|pct| (pct / 100.0).ln_1p());
    let left_out = learnt.or(evidence.unseen_error_pct.or(evidence.leave_one_out_pct).map(of_mean));
    left_out.unwrap_or(of_mean(evidence.mean_error_pct).max(FEW_CASES_DOUBT)).max(LEAST_DOUBT)
}

impl Likely {
    /// Takes `[latency, itc]`, and the time below which the array's peak allows nothing. `None` without evidence.
    pub fn of(profile: &Profile, times: [(f64, &Makeup); 2], least_ms: f64) -> Option<Self> {
        let evidence = profile.about().evidence.as_ref()?;
        let is_exercised = |kind: WorkKind| match &evidence.exercised {
            Some(kinds) => kinds.contains(&kind.to_string()),
            None => !matches!(kind, WorkKind::Engine { on_host: true, .. } | WorkKind::Attention),
        };
        let (own, spill_doubt) =
            (own_doubt(evidence), evidence.likely_spill_pct.map_or(LEAST_SPILL_DOUBT, |pct| (pct / 100.0).ln_1p()));
        let changed = profile
            .doublings_since_evidence()
            .map(|doublings| (Reason::ChangedHardware, CHANGE_DOUBTS[0] + CHANGE_DOUBTS[1] * doublings));
        let [(latency_ms, reason), (itc_ms, _)] = times.map(|(ms, makeup)| {
            let exposure = Exposure::of(makeup, is_exercised);
            let doubts = exposure.doubts(spill_doubt).chain(changed);
            let doubt = doubts.clone().fold(own, |all, (_, doubt)| all.hypot(doubt));
            let largest = doubts.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|largest| largest.1 > own);
            ([(ms / doubt.exp()).max(least_ms.min(ms)), ms * doubt.exp()], largest.map(|(reason, _)| reason))
        });
        Some(Self { latency_ms, itc_ms, reason })
    }
}
