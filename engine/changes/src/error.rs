//! Why a project could not be looked at.

use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{path}: {problem}")]
    File { path: String, problem: String },
    #[error("git: {0}")]
    Git(String),
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub(crate) fn at(path: impl AsRef<Path>, problem: impl ToString) -> Self {
        Self::File { path: path.as_ref().display().to_string(), problem: problem.to_string() }
    }
}
