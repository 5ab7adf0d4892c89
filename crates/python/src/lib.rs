//! `npusim._native`: the `npusim` crate as Python classes. `python/npusim` gives them their typed, documented face.

#![cfg(feature = "extension")]

mod error;
mod inputs;
mod results;
mod studies;
mod worker;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command, and returns its exit status.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| npusim::cli::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::inputs::{Graph, Profile, graph_toml};
    #[pymodule_export]
    use super::main;
    #[pymodule_export]
    use super::results::{Estimate, Explanation, simulate};
    #[pymodule_export]
    use super::studies::{Rows, calibrate, merge, sweep};
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
