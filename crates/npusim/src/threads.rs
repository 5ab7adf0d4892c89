//! The worker threads. Left to start them itself, rayon panics where the system refuses one.

use std::num::NonZeroUsize;

use crate::failure::{Failure, Result};

const MAX_THREADS: usize = 1024;

/// Call it once, before any parallel work. Without `count`, there is a thread per core.
pub fn start(count: Option<NonZeroUsize>) -> Result {
    // Zero leaves the choice to rayon.
    let count = count.map_or(0, |count| count.get().min(MAX_THREADS));
    rayon::ThreadPoolBuilder::new().num_threads(count).build_global().map_err(|error| {
        Failure::Input(format!(
            "cannot start the worker threads: {error}\n  \
             help: ask for fewer with RAYON_NUM_THREADS or a sweep's --jobs, or raise `ulimit -v` or `-u`"
        ))
    })
}

/// Runs `aside` on a thread of its own while this one runs `here`, which costs less than starting the workers. Where
/// the system refuses a thread, they run in turn.
pub fn beside<A: Send, B>(aside: impl Fn() -> A + Sync, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (thread, own) = (std::thread::Builder::new().spawn_scoped(scope, &aside), here());
        let other = thread.map_or_else(|_| Ok(aside()), |thread| thread.join());
        (other.unwrap_or_else(|panic| std::panic::resume_unwind(panic)), own)
    })
}
