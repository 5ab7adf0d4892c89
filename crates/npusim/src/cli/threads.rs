//! A second thread for a short while.

/// Runs `aside` on a thread of its own while this one runs `here`, which costs less than starting the workers. Where
/// the system refuses a thread, they run in turn.
pub fn beside<A: Send, B>(aside: impl Fn() -> A + Sync, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (thread, own) = (std::thread::Builder::new().spawn_scoped(scope, &aside), here());
        let other = thread.map_or_else(|_| Ok(aside()), |thread| thread.join());
        (other.unwrap_or_else(|panic| std::panic::resume_unwind(panic)), own)
    })
}
