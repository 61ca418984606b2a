//! How browser work fails.

use std::time::Duration;

use crate::observed::{Dialog, Loss};

pub type Result<T, E = BrowserError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum BrowserError {
    #[error(transparent)]
    Lost(#[from] Loss),
    /// The document that a call was meant for has been replaced. [`Page`](crate::Page) tries the new one.
    #[error("the page navigated away")]
    Gone,
    #[error("{0} is open and blocks the page; answer it with a `dialog` step, I.acceptPopup() or I.cancelPopup()")]
    Blocked(Dialog),
    #[error("the page does not respond; a script may be stuck in a loop")]
    Unresponsive,
    #[error("{}", .0.why)]
    Unmet(Unmet),
    #[error("{count} elements match; choose one:{}", shown.iter().map(|one| format!("\n  {one}")).collect::<String>())]
    Ambiguous { count: usize, shown: Vec<String> },
    #[error("{0}")]
    Stale(String),
    #[error("cannot open {url}: {cause}")]
    Navigation { url: String, cause: String },
    #[error("the script threw {0}")]
    Script(String),
    /// What was asked cannot be done, however long one waits.
    #[error("{0}")]
    Refused(String),
    #[error("this browser's driver cannot {0}")]
    Unsupported(&'static str),
    #[error("the browser refused {method}: {message}")]
    Protocol { method: &'static str, message: String },
}

/// A condition that did not come true in time.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default)]
pub struct Unmet {
    pub why: String,
    pub seen: Option<String>,
    /// The element was absent or invisible, which is what an optional step forgives.
    pub missing: bool,
    #[serde(skip)]
    pub waited: Duration,
}

impl Unmet {
    pub fn because(why: impl Into<String>) -> Self {
        Self { why: why.into(), ..Self::default() }
    }
}
