//! Finds the model that a row names: at its path, among the bundled ones, or by name anywhere below a folder.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use npusim_ir::read::{ReadError, ReadResult};

use super::Case;

/// Files and folders searched below `--models`.
const MAX_ENTRIES: usize = 1_000_000;

/// Every file below a folder, by name.
pub(super) struct FileIndex(HashMap<OsString, Vec<PathBuf>>);

impl FileIndex {
    /// Hidden folders are passed over, and links to folders are not followed.
    pub fn below(root: &Path) -> ReadResult<Self> {
        let mut files: HashMap<OsString, Vec<PathBuf>> = HashMap::new();
        let mut folders = vec![root.to_owned()];
        let mut seen = 0;
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                seen += 1;
                if seen > MAX_ENTRIES {
                    return Err(ReadError::new(format!("it holds more files than the limit of {MAX_ENTRIES}"))
                        .remedy("give --models a folder nearer to the models")
                        .at(root.display()));
                }
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    files.entry(entry.file_name()).or_default().push(entry.path());
                } else if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                    folders.push(entry.path());
                }
            }
        }
        files.values_mut().for_each(|paths| paths.sort());
        Ok(Self(files))
    }

    /// The file with the row's name, or else the one at its published path within a clone of its repository.
    pub fn find(&self, case: &Case) -> ReadResult<Option<&Path>> {
        let within_repository = case.published.split_once(": ").map(|(_, path)| path);
        for wanted in std::iter::once(case.model.as_str()).chain(within_repository).map(Path::new) {
            let named = wanted.file_name().and_then(|name| self.0.get(name));
            let mut found = named.into_iter().flatten().filter(|path| path.ends_with(wanted));
            let Some(first) = found.next() else { continue };
            // Copies are common, and only shapes matter, so files of one size are taken to be one model.
            let size = |path: &Path| path.metadata().map(|metadata| metadata.len()).ok();
            return match found.find(|other| size(other) != size(first)) {
                None => Ok(Some(first)),
                Some(other) => Err(ReadError::new(format!("it could be {} or {}", first.display(), other.display()))
                    .remedy("give more of its path")),
            };
        }
        Ok(None)
    }
}
