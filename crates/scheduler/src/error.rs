//! Why a graph has no program on a chip.

/// All activations together, all weights or all scratch space: far above any real network, and low enough that sums of
/// sizes are exact.
const MAX_TOTAL_BYTES: f64 = (1u64 << 52) as f64;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ScheduleError {
    #[error("the program's {0} are too many to count\n  help: check the input size and the profile's values")]
    TooLarge(&'static str),
    #[error("the profile's `pins.{pin}` cannot hold: {cause}\n  help: {remedy}")]
    Pin { pin: String, cause: String, remedy: String },
    #[error(
        "the model cannot go on after its prompt: {0}\n  help: give fewer tokens, or sizes that follow the token axis"
    )]
    Binding(npusim_ir::ShapeError),
    /// Only a search for a runner-up can be left with nothing.
    #[error("there is no other mapping")]
    NoMapping,
}

pub(crate) fn check_total_bytes(bytes: f64, what: &'static str) -> Result<(), ScheduleError> {
    if bytes > MAX_TOTAL_BYTES { Err(ScheduleError::TooLarge(what)) } else { Ok(()) }
}
