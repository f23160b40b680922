//! The arithmetic and parsing of the macOS backend, apart from its system calls so that they are tested anywhere.

pub mod counters;
pub mod kin;
pub mod text;
