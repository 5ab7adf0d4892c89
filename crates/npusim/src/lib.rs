//! A fast, cycle-approximate NPU performance simulator.
//!
//! [`simulate`] takes a network's [`Graph`] and a chip's [`Profile`], and gives the same [`Estimate`] as `npusim run`.
//!
//! ```
//! use npusim::{Graph, GraphOptions, Profile, simulate};
//!
//! // A bundled model's name, or the path of an ONNX, TFLite, Keras, ncnn or TOML file.
//! let graph = Graph::load("mobilenet-v2")?;
//! let chip = Profile::load("kdp720")?;
//! let estimate = simulate(&graph, &chip)?;
//! println!("{:.0} FPS in {} commands", estimate.fps, estimate.commands.len());
//! assert!(estimate.fits && estimate.host_nodes.is_empty());
//!
//! // What if the memory were slower, or the image smaller?
//! let slower = simulate(&graph, &chip.with("dma.*.gb_per_s", 1.0)?)?;
//! assert!(slower.latency_ms > estimate.latency_ms);
//! let small = Graph::load_with("mobilenet-v2", &GraphOptions::new().input_shape(&[1, 3, 96, 96]))?;
//! assert!(simulate(&small, &chip)?.latency_ms < estimate.latency_ms);
//! # Ok::<(), npusim::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Write a network in code | [`GraphBuilder`] |
//! | Read the timeline, energy by part, and the likely range | [`Estimate`] |
//! | Find what would make it faster | [`Estimate::explain`] |
//! | Try many designs, or search for the best | [`Sweep`] |
//! | Fit a profile to measured times | [`Calibrate`] |
//! | Write any result as the command does: JSON, CSV, HTML and so on | [`Report`] |
//! | Tell errors apart | [`Error::kind`] |
//!
//! # Features
//!
//! All are on by default. With none, the library works on bytes alone, and asks nothing of an operating system.
//!
//! | Feature | Without it |
//! |---|---|
//! | `files` | Names are those of bundled models and profiles. Others come from [`Graph::from_bytes`] and [`Profile::parse`]. |
//! | `threads` | All work is done on the calling thread, with the same results |
//! | `clock` | A sweep reports its progress by count, not by time |
//! | `cli` | There is no `npusim` command, nor any of its dependencies |

#![warn(missing_docs)]

mod api;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use api::builder::{GraphBuilder, Layer, Tensor};
pub use api::calibrate::{Calibrate, Calibration, FittedValue};
pub use api::error::{Error, ErrorKind};
pub use api::estimate::{Command, Estimate, HostNode, Likely, Llm, Overflow};
pub use api::explanation::{Explanation, Finding};
pub use api::graph::Graph;
pub use api::options::GraphOptions;
pub use api::profile::Profile;
pub use api::report::{Format, Report};
pub use api::simulation::{Breakdown, Interval};
pub use api::sweep::Sweep;
pub use api::sweep_results::{Column, SweepResults};

/// Compiles the graph for the chip and plays one frame.
///
/// A model too large for the chip's memories is no error: see [`Estimate::fits`].
///
/// # Errors
///
/// If the program would pass npusim's limits on cycles or bytes.
pub fn simulate(graph: &Graph, profile: &Profile) -> Result<Estimate, Error> {
    api::simulation::Simulation::run(graph, profile).map(Estimate::new)
}

/// Runs `work` with so many threads for npusim's sweeps, fits and explanations; with 0, one for each core. Otherwise
/// they use rayon's current pool.
///
/// # Errors
///
/// If the system refuses a thread.
pub fn with_threads<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
    npusim_platform::parallel::with_threads(count, work).map_err(|cause| {
        let help = "ask for fewer with RAYON_NUM_THREADS or a sweep's --jobs, or raise `ulimit -v` or `-u`";
        Error::new(ErrorKind::System, format!("cannot start the worker threads: {cause}\n  help: {help}"))
    })
}
