//! Finds the JSON that describes the model in an `.h5` or `.keras` file. The weights are never read.

use std::io::{Cursor, Read};
use std::panic::catch_unwind;

use bytes::Bytes;
use hdf5_pure::ReadSeekSource;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::read::{ReadError, ReadResult};

pub(super) const HDF5_SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
pub(super) const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";

/// About 15,000 layers. Parsed JSON can take thirty times the space of its text.
const MAX_CONFIG_BYTES: usize = 16 << 20;

pub(super) fn model_config(bytes: &Bytes) -> ReadResult<String> {
    let read = if bytes.starts_with(HDF5_SIGNATURE) { from_hdf5 } else { from_zip };
    let content = std::panic::AssertUnwindSafe(bytes);
    // Both libraries parse whatever they are given; a fault in one is still only a bad file.
    let config = catch_unwind(move || read(*content)).unwrap_or_else(|_| Err(corrupt("it cannot be decoded")))?;
    if config.len() > MAX_CONFIG_BYTES {
        return Err(ReadError::new(format!("its description exceeds the limit of {} MiB", MAX_CONFIG_BYTES >> 20))
            .remedy("export the model to TFLite or ONNX"));
    }
    Ok(config)
}

pub(super) fn corrupt(cause: impl std::fmt::Display) -> ReadError {
    ReadError::new(format!("the Keras file is corrupt or cut short: {cause}"))
        .remedy("supply the whole file: copy it again, or write it again with model.save()")
}

fn from_hdf5(bytes: &Bytes) -> ReadResult<String> {
    let source = ReadSeekSource::new(Cursor::new(bytes.clone())).map_err(corrupt)?;
    let root = hdf5_pure::File::from_source(source).map_err(corrupt)?.root();
    match root.attrs().map_err(corrupt)?.get("model_config") {
        Some(config) => config.as_str().map(String::from).ok_or_else(|| corrupt("its model_config is not text")),
        None if root.attr_datatypes().map_err(corrupt)?.contains_key("model_config") => {
            Err(corrupt("its model_config cannot be read"))
        }
        None => Err(ReadError::new("this HDF5 file describes no model: it holds only weights or other data")
            .remedy("supply a file written by model.save(), not by model.save_weights()")),
    }
}

fn from_zip(bytes: &Bytes) -> ReadResult<String> {
    let mut archive = ZipArchive::new(Cursor::new(&bytes[..])).map_err(corrupt)?;
    let entry = archive.by_name("config.json").map_err(|error| match error {
        ZipError::FileNotFound => ReadError::new("this zip archive has no config.json, so it is not a Keras model")
            .remedy(
                "supply a .keras file written by model.save(); export a PyTorch model to ONNX; unpack other archives",
            ),
        error => corrupt(error),
    })?;
    // The size that the archive declares is not trusted.
    let mut config = String::new();
    entry.take(MAX_CONFIG_BYTES as u64 + 1).read_to_string(&mut config).map_err(corrupt)?;
    Ok(config)
}
