//! A model that can be read again, at another size, without its file being held.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use npusim_ir::read::{ReadError, ReadOptions, Source};
use npusim_load::Types;
use npusim_platform::files;
use npusim_report::provenance::Settings;

use crate::Error;

#[derive(Clone, Debug)]
pub struct Model {
    /// For a file, its name alone: a mapped file that is then overwritten would crash whatever reads it.
    unopened: npusim_load::Model,
    file: Option<(PathBuf, Stamp)>,
}

/// A file's size, and when it was last changed.
type Stamp = (u64, Option<SystemTime>);

fn stamp(path: &Path) -> Option<Stamp> {
    files::metadata(path).ok().filter(|found| found.is_file()).map(|found| (found.len(), found.modified().ok()))
}

impl Model {
    /// The file at `name` from `folder`, or else the bundled model of that name.
    pub fn find(name: &str, folder: &Path, (read, types): (ReadOptions, Types)) -> Result<Self, Error> {
        let found = npusim_load::Model::find(name, folder, read).map_err(Error::read)?;
        let path = Path::new(&found.source.name);
        let file = stamp(path).and_then(|stamp| Some((std::path::absolute(path).ok()?, stamp)));
        let source = if file.is_some() { Source::from_bytes(found.source.name, "") } else { found.source };
        Ok(Self { file, ..Self::of(source, (found.options, types)) })
    }

    pub fn of(source: Source, (options, types): (ReadOptions, Types)) -> Self {
        Self { unopened: npusim_load::Model { source, options, types }, file: None }
    }

    pub fn name(&self) -> &str {
        &self.unopened.source.name
    }

    pub fn open(&self) -> Result<npusim_load::Model, Error> {
        let Some((path, found)) = &self.file else { return Ok(self.unopened.clone()) };
        if stamp(path) != Some(*found) {
            let error = ReadError::new("the file has changed or gone since it was loaded").remedy("load it again");
            return Err(Error::read(error.at(self.name())));
        }
        let mut source = Source::open(path).map_err(Error::read)?;
        source.name = self.name().into();
        Ok(npusim_load::Model { source, ..self.unopened.clone() })
    }

    /// Its options, for a report to state.
    pub fn settings(&self) -> Settings {
        let Types { dtype, weight_dtype, kv_dtype } = self.unopened.types;
        Settings { read: self.unopened.options.clone(), dtype, weight_dtype, kv_dtype, ..Settings::default() }
    }
}
