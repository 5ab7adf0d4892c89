use std::fmt::Display;

use npusim_hw::ProfileError;
use npusim_ir::read::ReadError;

/// Bad input. Its message names the file, the place and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// Whether it is of options that do not go together, for which the command has an exit status of its own.
    pub(crate) is_usage: bool,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A model, or a file of cases or results, cannot be found or read.
    Read,
    /// A profile cannot be found or read, or a value does not suit it.
    Profile,
    /// The graph cannot be compiled for the chip within npusim's limits, or against the profile's pins.
    Schedule,
    /// An option, an expression or a combination of them makes no sense.
    Request,
    /// The system refused something, such as a thread.
    System,
    /// The caller stopped the work.
    Stopped,
}

impl Error {
    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), is_usage: false }
    }

    pub(crate) fn request(message: impl Display) -> Self {
        Self::new(ErrorKind::Request, message)
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self { is_usage: true, ..Self::request(message) }
    }

    // These are no `From`, which would make the internal types a part of the interface.
    pub(crate) fn read(error: ReadError) -> Self {
        Self::new(ErrorKind::Read, error)
    }

    pub(crate) fn profile(error: ProfileError) -> Self {
        Self::new(ErrorKind::Profile, error)
    }

    pub(crate) fn of_work(error: npusim_sim::Error) -> Self {
        let kind = match error {
            npusim_sim::Error::Read(_) => ErrorKind::Read,
            npusim_sim::Error::Profile(_) => ErrorKind::Profile,
            npusim_sim::Error::Schedule(_) => ErrorKind::Schedule,
            npusim_sim::Error::Request(_) => ErrorKind::Request,
            npusim_sim::Error::Stopped => ErrorKind::Stopped,
        };
        Self::new(kind, error)
    }
}
