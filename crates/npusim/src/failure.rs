//! Why a command stopped, and the exit status that tells a script.

use std::io;
use std::process::ExitCode;

use npusim_explore::ScheduleError;
use npusim_hw::ProfileError;
use npusim_ir::read::ReadError;

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub const USAGE_STATUS: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Bad input; the message has the cause and the remedy.
    #[error("{0}")]
    Input(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Options that do not go together.
    #[error("{0}")]
    Usage(String),
    /// The result was written, and misses a budget.
    #[error("{0}")]
    Budget(String),
}

impl Failure {
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Input(_) | Self::Io(_) => 1,
            Self::Usage(_) => USAGE_STATUS,
            Self::Budget(_) => 3,
        })
    }
}

macro_rules! bad_input {
    ($($error:ty),+) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::Input(error.to_string())
            }
        }
    )+};
}

bad_input!(npusim_explore::Error, ReadError, ProfileError, ScheduleError);
