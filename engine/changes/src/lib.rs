//! What a change affects, and what other test runners, coverage reports and source files have to say.

pub mod complexity;
pub mod coverage;
mod error;
pub mod footprint;
pub mod git;
mod graph;
mod imports;
pub mod index;
pub mod kind;
pub mod select;
pub mod suites;
mod syntax;
#[cfg(test)]
mod tests;

pub use self::error::{Error, Result};
