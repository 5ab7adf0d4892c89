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

#![warn(missing_docs)]

mod api;

pub use api::error::Error;
pub use api::estimate::{Command, Estimate, HostNode, Likely, Llm, Overflow};
pub use api::graph::{Graph, GraphOptions};
pub use api::profile::Profile;

/// Compiles the graph for the chip and plays one frame.
///
/// A model too large for the chip's memories is no error: see [`Estimate::fits`].
///
/// # Errors
///
/// If the program would pass npusim's limits on cycles or bytes.
pub fn simulate(graph: &Graph, profile: &Profile) -> Result<Estimate, Error> {
    let outcome = npusim_explore::simulate(&graph.graph, &profile.0, &graph.options).map_err(Error::new)?;
    Ok(Estimate::new(outcome))
}
