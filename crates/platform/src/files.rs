//! Every file is first looked for here. A build without files finds none.

use std::fs::Metadata;
use std::io;
use std::path::Path;

pub fn metadata(path: &Path) -> io::Result<Metadata> {
    if cfg!(feature = "files") { path.metadata() } else { Err(no_files()) }
}

pub fn exists(path: &Path) -> bool {
    metadata(path).is_ok()
}

pub fn is_file(path: &Path) -> bool {
    metadata(path).is_ok_and(|found| found.is_file())
}

pub fn is_dir(path: &Path) -> bool {
    metadata(path).is_ok_and(|found| found.is_dir())
}

/// A file's content, of which only what is read is paged in. The outer error is in opening it, and the inner in
/// mapping it.
#[cfg(feature = "files")]
pub fn map(path: &Path) -> io::Result<io::Result<impl AsRef<[u8]> + Send + use<>>> {
    let file = std::fs::File::open(path)?;
    // SAFETY: the map is only read. As with any mapped file, another process must not shorten it meanwhile.
    #[allow(unsafe_code)]
    Ok(unsafe { memmap2::Mmap::map(&file) })
}

#[cfg(not(feature = "files"))]
pub fn map(_: &Path) -> io::Result<io::Result<Vec<u8>>> {
    Err(no_files())
}

fn no_files() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "this npusim was built without its `files` feature; give the content")
}
