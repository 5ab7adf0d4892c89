//! Whatever can stop a simulation.

use npusim_hw::ProfileError;
use npusim_ir::read::ReadError;
use npusim_scheduler::ScheduleError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Profile(#[from] ProfileError),
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    /// A request that cannot be met; the message has the cause and the remedy.
    #[error("{0}")]
    Request(String),
    #[error("the work was stopped")]
    Stopped,
}
