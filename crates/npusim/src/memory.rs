//! Running out of memory is an error with a remedy, where Rust would abort with a core dump.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

const MESSAGE: &str = "error: out of memory\n  \
    help: raise the cap (`ulimit -d` or `-v`), cut the graph with --outputs, or sweep fewer points\n";

struct Reporting;

#[global_allocator]
static ALLOCATOR: Reporting = Reporting;

fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        // Standard error has no buffer, so this allocates nothing.
        _ = std::io::stderr().write_all(MESSAGE.as_bytes());
        npusim::cli::abandon(1);
    }
    block
}

// SAFETY: every call goes to the system's allocator unchanged, and none unwinds.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Reporting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        or_exit(unsafe { System.realloc(block, layout, new_size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
