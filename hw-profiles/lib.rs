//! hw-profiles
