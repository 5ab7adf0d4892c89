//! All that npusim takes from an operating system: files, threads and a clock. Each is a feature, and without it has
//! a stand-in, so that the other crates need no conditions of their own.
//!
//! An internal crate: the stable interface is the `npusim` crate.

pub mod clock;
pub mod files;
#[cfg_attr(not(feature = "threads"), path = "serial.rs")]
pub mod parallel;
