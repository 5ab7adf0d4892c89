//! Long work runs on threads of its own, while the calling thread waits without the GIL and looks out for Ctrl-C.
//!
//! Each call has a new pool. A global one would hang in a child that `multiprocessing` forks, which lacks its threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use pyo3::prelude::*;

use crate::error::{Error, raise};

const POLL: Duration = Duration::from_millis(50);

/// What the work and its caller tell each other.
#[derive(Default)]
pub struct Shared {
    should_stop: AtomicBool,
    done: AtomicUsize,
    planned: AtomicUsize,
}

impl Shared {
    pub fn should_stop(&self) -> bool {
        self.should_stop.load(Relaxed)
    }

    pub fn report(&self, done: usize, planned: usize) {
        self.done.store(done, Relaxed);
        self.planned.store(planned, Relaxed);
    }
}

pub struct Worker<T> {
    shared: Arc<Shared>,
    result: Receiver<Result<T, npusim::Error>>,
}

impl<T: Send + 'static> Worker<T> {
    /// With `threads` 0, the work has one for each core.
    pub fn start(
        threads: usize,
        work: impl FnOnce(&Shared) -> Result<T, npusim::Error> + Send + 'static,
    ) -> PyResult<Self> {
        let (shared, (sender, result)) = (Arc::<Shared>::default(), mpsc::channel());
        let told = shared.clone();
        // The send fails only if the caller has given up.
        let run = move || _ = sender.send(npusim::with_threads(threads, || work(&told)).flatten());
        std::thread::Builder::new()
            .spawn(run)
            .map_err(|cause| Error::new_err(format!("cannot start a thread: {cause}")))?;
        Ok(Self { shared, result })
    }

    /// The outer error is Ctrl-C, or what `progress` raised. The work has then been asked to stop, and may be waited for
    /// again.
    pub fn wait(&mut self, py: Python<'_>, progress: Option<&Bound<'_, PyAny>>) -> PyResult<PyResult<T>> {
        loop {
            let result = &mut self.result;
            let ended = match py.detach(move || result.recv_timeout(POLL)) {
                Ok(result) => Some(result.map_err(raise)),
                Err(RecvTimeoutError::Disconnected) => Some(Err(Error::new_err("npusim failed, which is a bug in it"))),
                Err(RecvTimeoutError::Timeout) => None,
            };
            let counts = (self.shared.done.load(Relaxed), self.shared.planned.load(Relaxed));
            let tell = || progress.filter(|_| counts.1 > 0).map_or(Ok(()), |progress| progress.call1(counts).map(drop));
            if let Some(result) = ended {
                return Ok(tell().and(result));
            }
            py.check_signals().and_then(|()| tell()).inspect_err(|_| self.shared.should_stop.store(true, Relaxed))?;
        }
    }
}

/// Work that has no use for a part of its result. After Ctrl-C it ends by itself.
pub fn finish<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Shared) -> Result<T, npusim::Error> + Send + 'static,
) -> PyResult<T> {
    Worker::start(0, work)?.wait(py, None)?
}

pub fn render(
    py: Python<'_>,
    report: Arc<impl npusim::Report + Send + Sync + 'static>,
    format: &str,
) -> PyResult<String> {
    let format = format.parse().map_err(raise)?;
    finish(py, move |_| report.render(format))
}
