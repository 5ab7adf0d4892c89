//! Work on rayon's current pool. `serial.rs` takes this file's place in a build without threads.

pub use rayon::{current_num_threads, in_place_scope, join, prelude};

/// As a main thread usually has.
const STACK_BYTES: usize = 8 << 20;
const MAX_THREADS: usize = 1024;

/// Runs `work` with a pool of its own; with a count of 0, of a thread for each core. Left to start its threads itself,
/// rayon panics where the system refuses one.
pub fn with_threads<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> Result<T, String> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count.min(MAX_THREADS)).stack_size(STACK_BYTES).build();
    Ok(pool.map_err(|error| error.to_string())?.install(work))
}
