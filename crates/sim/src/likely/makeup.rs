//! What an estimate's time is made of, in the kinds of work by which a profile's evidence is told apart.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use npusim_hw::{Kernel, Precision};
use npusim_timing::{Command, precision_of};

use crate::{CommandOutcome, Metric};

/// A case exercises the kinds of work that take this share of its time or more.
const EXERCISING_SHARE: f64 = 0.05;

/// Its text is what `evidence.exercised` lists, so it must stay as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorkKind {
    Engine {
        on_host: bool,
        precision: Precision,
        window: Option<Window>,
        kernel: Kernel,
    },
    /// Marks a language model, however little of the time it takes.
    Attention,
    Spill,
    Cache,
    Weights,
}

/// The nearest of the windows that hardware treats differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Window {
    #[strum(serialize = "3x3")]
    Small,
    #[strum(serialize = "5x5")]
    Medium,
    #[strum(serialize = "7x7 or larger")]
    Large,
    #[strum(serialize = "1xN")]
    Line,
}

impl WorkKind {
    fn of(command: &Command) -> Self {
        let head = &command.works[0];
        if head.scores.is_some() {
            return Self::Attention;
        }
        let window = match head.window {
            [1, 1] => None,
            [..=3, ..=3] => Some(Window::Small),
            [1, _] | [_, 1] => Some(Window::Line),
            [..=5, ..=5] => Some(Window::Medium),
            _ => Some(Window::Large),
        };
        Self::Engine { on_host: command.on_host, precision: precision_of(head.dtype), window, kernel: head.kernel }
    }
}

impl fmt::Display for WorkKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Engine { on_host, precision, window, kernel } => {
                write!(f, "{precision} ")?;
                window.iter().try_for_each(|window| write!(f, "{window} "))?;
                write!(f, "{kernel}{}", if on_host { " on the host" } else { "" })
            }
            Self::Attention => f.write_str("attention"),
            Self::Spill => f.write_str("spill"),
            Self::Cache => f.write_str("waiting for the cache"),
            Self::Weights => f.write_str("waiting for weights"),
        }
    }
}

/// Each kind's share of one of the two times. Set-up, and what lies outside the graph, are of no kind.
#[derive(Clone, Debug)]
pub struct Makeup(pub BTreeMap<WorkKind, f64>);

impl Makeup {
    pub fn of(commands: &[Command], outcomes: &[CommandOutcome], metric: Metric, total_ms: f64) -> Self {
        let mut shares = BTreeMap::new();
        let counted =
            commands.iter().zip(outcomes).filter(|(command, _)| metric == Metric::Latency || !command.on_host);
        for (command, CommandOutcome { runtime_ms, time, .. }) in counted {
            let own_ms = runtime_ms - time.spill_ms - time.cache_ms - time.weights_ms - time.setup_ms;
            let parts = [
                (WorkKind::of(command), own_ms),
                (WorkKind::Spill, time.spill_ms),
                (WorkKind::Cache, time.cache_ms),
                (WorkKind::Weights, time.weights_ms),
            ];
            for (kind, ms) in parts.into_iter().filter(|&(_, ms)| ms > 0.0 && total_ms > 0.0) {
                *shares.entry(kind).or_default() += ms / total_ms;
            }
        }
        Self(shares)
    }

    pub fn exercised(&self) -> BTreeSet<WorkKind> {
        let counts = |&(&kind, &share): &(&WorkKind, &f64)| share >= EXERCISING_SHARE || kind == WorkKind::Attention;
        self.0.iter().filter(counts).map(|(kind, _)| *kind).collect()
    }
}
