//! Errors as the exceptions of `npusim._errors`.

use npusim::ErrorKind;
use pyo3::PyErr;

mod kinds {
    pyo3::import_exception!(npusim._errors, Error);
    pyo3::import_exception!(npusim._errors, ProfileError);
    pyo3::import_exception!(npusim._errors, ReadError);
    pyo3::import_exception!(npusim._errors, RequestError);
    pyo3::import_exception!(npusim._errors, ScheduleError);
}

pub use kinds::{Error, ReadError};

pub fn raise(error: npusim::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Read => ReadError::new_err(message),
        ErrorKind::Profile => kinds::ProfileError::new_err(message),
        ErrorKind::Schedule => kinds::ScheduleError::new_err(message),
        ErrorKind::Request => kinds::RequestError::new_err(message),
        _ => Error::new_err(message),
    }
}
