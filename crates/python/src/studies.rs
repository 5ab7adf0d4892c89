//! Sweeps and fits.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use npusim::{Calibrate, Column, Format, Report, Sweep, SweepResults};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::error::raise;
use crate::inputs::{Graph, Profile};
use crate::worker::{self, Worker};

/// The attributes of `npusim._sweep.Request`.
#[derive(FromPyObject)]
pub struct SweepRequest {
    file: Option<PathBuf>,
    graphs: Vec<Py<Graph>>,
    profiles: Vec<Py<Profile>>,
    vary: Vec<(String, String)>,
    link: Vec<(String, String)>,
    conditions: Vec<String>,
    objectives: Vec<String>,
    aggregate: Option<String>,
    samples: Option<u64>,
    search: Option<u64>,
    seed: Option<u64>,
    shard: Option<(u32, u32)>,
    front_only: bool,
    jobs: usize,
}

impl SweepRequest {
    fn build(&self) -> Sweep {
        let mut sweep = self.file.iter().fold(Sweep::new(), Sweep::file);
        sweep = self.graphs.iter().fold(sweep, |sweep, graph| sweep.graph(&graph.get().0));
        sweep = self.profiles.iter().fold(sweep, |sweep, profile| sweep.profile(&profile.get().0));
        sweep = self.vary.iter().fold(sweep, |sweep, (key, values)| sweep.vary(key, values));
        sweep = self.link.iter().fold(sweep, |sweep, (key, expression)| sweep.link(key, expression));
        sweep = self.conditions.iter().map(String::as_str).fold(sweep, Sweep::require);
        sweep = self.objectives.iter().map(String::as_str).fold(sweep, Sweep::objective);
        sweep = self.aggregate.as_deref().into_iter().fold(sweep, Sweep::aggregate);
        sweep = self.samples.into_iter().fold(sweep, Sweep::samples);
        sweep = self.search.into_iter().fold(sweep, Sweep::search);
        sweep = self.seed.into_iter().fold(sweep, Sweep::seed);
        sweep = self.shard.into_iter().fold(sweep, |sweep, (number, count)| sweep.shard(number, count));
        if self.front_only { sweep.front_only() } else { sweep }
    }
}

/// The rows, and what interrupted them if anything did.
#[pyfunction]
pub fn sweep(py: Python<'_>, request: SweepRequest, progress: &Bound<'_, PyAny>) -> PyResult<(Rows, Option<PyErr>)> {
    let sweep = request.build();
    let mut worker = Worker::start(request.jobs, move |shared| {
        sweep.run_with(|done, planned| {
            shared.report(done, planned);
            if shared.should_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    })?;
    let (results, interruption) = match worker.wait(py, Some(progress)) {
        Ok(results) => (results?, None),
        // A second Ctrl-C gives up the rows too.
        Err(interruption) => (worker.wait(py, None)??, Some(interruption)),
    };
    Ok((Rows(results.into()), interruption))
}

#[pyfunction]
pub fn merge(
    py: Python<'_>,
    parts: Vec<(String, Vec<u8>)>,
    objectives: Vec<String>,
    conditions: Vec<String>,
) -> PyResult<Rows> {
    worker::finish(py, move |_| {
        let [objectives, conditions] =
            [&objectives, &conditions].map(|texts| Vec::from_iter(texts.iter().map(String::as_str)));
        Ok(Rows(SweepResults::merge(parts, &objectives, &conditions)?.into()))
    })
}

#[pyclass(frozen, module = "npusim._native")]
pub struct Rows(Arc<SweepResults>);

/// The name of a NumPy type, the values in it, and the texts that those number.
type Packed<'py> = (&'static str, Bound<'py, PyByteArray>, Option<Vec<String>>);

#[pymethods]
impl Rows {
    #[staticmethod]
    fn restore(py: Python<'_>, snapshot: &[u8]) -> PyResult<Self> {
        py.detach(|| SweepResults::restore(snapshot)).map(|results| Self(results.into())).map_err(raise)
    }

    fn snapshot(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| self.0.snapshot())
    }

    fn count(&self) -> usize {
        self.0.len()
    }

    fn names(&self) -> Vec<&str> {
        self.0.column_names()
    }

    fn column<'py>(&self, py: Python<'py>, name: &str) -> Option<Packed<'py>> {
        let (dtype, bytes, texts): (_, Vec<u8>, _) = py.detach(|| match self.0.column(name)? {
            Column::Numbers(numbers) => {
                Some(("float64", numbers.iter().flat_map(|it| it.to_ne_bytes()).collect(), None))
            }
            Column::Texts(texts, places) => {
                Some(("uint32", places.iter().flat_map(|it| it.to_ne_bytes()).collect(), Some(texts)))
            }
            Column::Flags(flags) => Some(("bool", flags.into_iter().map(u8::from).collect(), None)),
            _ => None,
        })?;
        Some((dtype, PyByteArray::new(py, &bytes), texts))
    }

    fn front(&self, py: Python<'_>) -> Vec<usize> {
        py.detach(|| self.0.front())
    }

    fn is_interrupted(&self) -> bool {
        self.0.is_interrupted()
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes()
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings().into()
    }

    fn render(&self, py: Python<'_>, format: &str) -> PyResult<String> {
        worker::render(py, self.0.clone(), format)
    }
}

/// The attributes of `npusim._calibrate.Request`.
#[derive(FromPyObject)]
pub struct FitRequest {
    profile: Py<Profile>,
    cases: Vec<(Py<Graph>, f64)>,
    file: Option<PathBuf>,
    models: Option<PathBuf>,
    keys: Vec<String>,
    from_scratch: bool,
    quick: bool,
}

/// The fitted profile; its file's text, the table and the JSON; and warnings.
#[pyfunction]
pub fn calibrate(py: Python<'_>, request: FitRequest) -> PyResult<(Profile, [String; 3], Vec<String>)> {
    let mut fit = Calibrate::new(&request.profile.get().0);
    fit = request.cases.iter().fold(fit, |fit, (graph, latency_ms)| fit.case(&graph.get().0, *latency_ms));
    fit = request.file.iter().fold(fit, Calibrate::cases_file);
    fit = request.models.iter().fold(fit, Calibrate::models_folder);
    fit = request.keys.iter().map(String::as_str).fold(fit, Calibrate::fit);
    fit = if request.from_scratch { fit.from_scratch() } else { fit };
    fit = if request.quick { fit.quick() } else { fit };
    worker::finish(py, move |shared| {
        let done = fit.run_until(|| shared.should_stop())?;
        let (table, json) = (done.render(Format::Table)?, done.render(Format::Json)?);
        Ok((Profile(done.profile), [done.toml, table, json], done.warnings))
    })
}
