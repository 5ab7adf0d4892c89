//! Why a command stopped, and the exit status that tells a script.

use std::io;

use npusim_hw::ProfileError;
use npusim_ir::read::ReadError;
use npusim_sim::ScheduleError;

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
    pub fn status(&self) -> u8 {
        match self {
            Self::Input(_) | Self::Io(_) => 1,
            Self::Usage(_) => USAGE_STATUS,
            Self::Budget(_) => 3,
        }
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        if error.is_usage { Self::Usage(error.to_string()) } else { Self::Input(error.to_string()) }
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

bad_input!(npusim_sim::Error, ReadError, ProfileError, ScheduleError);
