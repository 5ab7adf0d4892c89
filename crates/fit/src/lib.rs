//! Profiles against measured times: their errors, and the values that lessen those.
//!
//! An internal crate: the stable interface is the `npusim` crate.

mod calibrate;
mod cases;
mod validate;

pub use calibrate::{
    Calibration, FitErrors, FitKey, FitOptions, FittedCase, FittedValue, LeaveOneOut, MIN_CASES_TO_LEAVE_OUT,
    Parameter, Verdict, calibrate,
};
pub use cases::{Case, Cases, Selection, Suite, Trial};
pub use validate::{Errors, Score, error_pct};
