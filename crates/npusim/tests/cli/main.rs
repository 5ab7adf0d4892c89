//! The `npusim` binary, run as users run it. One test binary, since each costs a link.

mod calibrate;
mod choices;
mod cliffs;
mod compare;
mod epochs;
mod explain;
mod formats;
mod hints;
mod hostile;
mod language;
mod likely;
mod limits;
mod listings;
mod nodes;
mod outputs;
mod partitions;
mod released;
mod sandbox;
#[cfg(unix)]
mod signals;
mod statuses;
mod sweeps;
mod uncounted;
mod validate;
mod vela;
