//! Why a request to the actors was not carried out.

use rehearse_outside::hosted::ApiError;
use rehearse_store::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NotFound(String),
    /// The request, or a file that it names, is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The request was made of an older state.
    #[error("{0}")]
    Conflict(String),
    /// The request is right, but cannot be met now.
    #[error("{0}")]
    Unavailable(String),
    #[error("part of Rehearse crashed during this call; its log has the cause")]
    Crashed,
}

impl Error {
    pub fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }
}

impl From<actix::MailboxError> for Error {
    fn from(_: actix::MailboxError) -> Self {
        Self::Crashed
    }
}

impl From<rehearse_changes::Error> for Error {
    fn from(error: rehearse_changes::Error) -> Self {
        Self::invalid(error)
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        let kind = match error {
            ApiError::NotFound(_) => Self::NotFound,
            ApiError::Outage(_) => Self::Unavailable,
            _ => Self::Invalid,
        };
        kind(error.to_string())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::NotFound(..) => Self::NotFound(error.to_string()),
            StoreError::Invalid(message) => Self::Invalid(message),
            StoreError::Changed => Self::Conflict(error.to_string()),
            other => Self::Unavailable(other.to_string()),
        }
    }
}
