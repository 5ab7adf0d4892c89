//! Ctrl-C and SIGTERM. They end the process without leaving a draft, but first give a sweep the chance to keep its rows.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, PoisonError};

use crate::cli::stderr;

/// The shell's status for a command that Ctrl-C ended.
pub const STATUS: i32 = 130;

static SPARES_ONE: AtomicBool = AtomicBool::new(false);
static WAS_ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);
static DRAFT: Mutex<Option<PathBuf>> = Mutex::new(None);

/// From now on, the first signal only makes [`was_asked_to_stop`] true.
pub fn spare_one() {
    SPARES_ONE.store(true, Ordering::Relaxed);
    listen();
}

pub fn was_asked_to_stop() -> bool {
    WAS_ASKED_TO_STOP.load(Ordering::Relaxed)
}

/// Calls `create`, and removes what it made at `path` if the process is ended. No signal comes between the two.
pub fn create_draft<T>(path: &Path, create: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<T> {
    listen();
    let path = path.to_owned();
    let mut draft = DRAFT.lock().unwrap_or_else(PoisonError::into_inner);
    create().inspect(|_| *draft = Some(path))
}

/// Ends the process at once, and leaves no draft. It allocates nothing, so it also serves when memory runs out.
pub fn abandon(status: i32) -> ! {
    let draft = DRAFT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(path) = &*draft {
        _ = std::fs::remove_file(path);
    }
    std::process::exit(status)
}

fn listen() {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        let on_signal = || {
            if !SPARES_ONE.swap(false, Ordering::Relaxed) {
                abandon(STATUS);
            }
            WAS_ASKED_TO_STOP.store(true, Ordering::Relaxed);
            stderr::note("writing the finished rows; a second Ctrl-C drops them");
        };
        if let Err(error) = keeping_nohup(|| ctrlc::set_handler(on_signal)) {
            stderr::warning(format_args!("Ctrl-C will end npusim with no chance to tidy up: {error}"));
        }
    });
}

/// `ctrlc` takes SIGHUP over too, which would end a sweep under `nohup` when its user logs out.
#[cfg(unix)]
#[allow(unsafe_code)]
fn keeping_nohup<T>(install: impl FnOnce() -> T) -> T {
    // SAFETY: to ignore a signal runs no code.
    let ignore = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let (before, installed) = (ignore(), install());
    if before == libc::SIG_IGN {
        ignore();
    }
    installed
}

#[cfg(not(unix))]
fn keeping_nohup<T>(install: impl FnOnce() -> T) -> T {
    install()
}
