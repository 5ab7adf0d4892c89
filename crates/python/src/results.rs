//! One simulation, and its explanation.

use npusim::{Format, Interval, Report};
use pyo3::prelude::*;

use crate::error::raise;
use crate::inputs::{Graph, Profile};
use crate::worker;

#[pyclass(frozen, module = "npusim._native")]
pub struct Estimate(npusim::Estimate);

/// It is over too soon to be worth a thread.
#[pyfunction]
pub fn simulate(py: Python<'_>, graph: &Graph, profile: &Profile) -> PyResult<Estimate> {
    py.detach(|| npusim::simulate(&graph.0, &profile.0)).map(Estimate).map_err(raise)
}

#[pymethods]
impl Estimate {
    /// What a trial reads, without the cost of the JSON; then whether it fits, and its warnings.
    fn figures(&self) -> ([f64; 4], [Option<f64>; 4], bool, Vec<String>) {
        let it = &self.0;
        let (times, optional) = (
            [it.latency_ms, it.itc_ms, it.fps, it.inferences_per_s],
            [it.utilisation, it.energy_mj, it.power_w, it.area_mm2],
        );
        (times, optional, it.fits, it.warnings())
    }

    fn timeline(&self) -> Vec<(String, &str, f64, f64, f64)> {
        let row = |Interval { track, command, start_us, end_us, busy_us, .. }| {
            (track, self.0.commands[command].name.as_str(), start_us, end_us, busy_us)
        };
        self.0.timeline().into_iter().map(row).collect()
    }

    fn explain(&self, py: Python<'_>) -> PyResult<Explanation> {
        let estimate = self.0.clone();
        worker::finish(py, move |_| estimate.explain()).map(Explanation)
    }

    fn render(&self, py: Python<'_>, format: &str) -> PyResult<String> {
        match format.parse().map_err(raise)? {
            Format::Html => worker::render(py, self.0.clone().into(), format),
            format => py.detach(|| self.0.render(format)).map_err(raise),
        }
    }
}

#[pyclass(frozen, module = "npusim._native")]
pub struct Explanation(npusim::Explanation);

#[pymethods]
impl Explanation {
    fn render(&self, py: Python<'_>, format: &str) -> PyResult<String> {
        py.detach(|| self.0.render(format.parse()?)).map_err(raise)
    }
}
