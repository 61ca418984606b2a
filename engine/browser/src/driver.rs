//! The primitives that a browser protocol must supply.

use std::path::PathBuf;

use async_trait::async_trait;
use rehearse_base::usage::Usage;
pub use rehearse_lang::Size;
use rehearse_lang::keys::Key;
use rehearse_lang::{Button, ColorScheme};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use url::Url;

use crate::observed::Observed;
use crate::{BrowserError, Result, Rule};

/// One isolated browser context. Calls act on its current tab, and dropping it closes the context.
///
/// No method has a deadline of its own, and any may be dropped half way.
#[async_trait]
pub trait Driver: Send + Sync {
    /// What the browser has reported so far. A reply is never ahead of the events that came before it.
    fn observed(&self) -> &watch::Sender<Observed>;

    /// Starts a navigation, whose progress shows in [`observed`](Self::observed).
    async fn navigate(&self, to: &Destination) -> Result<()>;

    /// Gives JSON text to the page library's `call`, and returns its answer.
    async fn call(&self, frame: &Frame, request: String) -> Result<String>;

    /// Evaluates an expression among the page's own scripts, and awaits its value. With `as_console` it also sees the
    /// DevTools console's helpers, where there are any.
    async fn evaluate(&self, frame: &Frame, expression: &str, as_console: bool) -> Result<Value>;

    /// The frame inside the iframe that `owner` is a handle of.
    async fn enter(&self, parent: &Frame, owner: Handle) -> Result<Frame>;

    /// Sends trusted input. Either all of it is sent or none, so no key is left held.
    /// It is meant for `frame`, but its points are those of the tab.
    async fn input(&self, frame: &Frame, events: &[Input]) -> Result<()>;

    async fn drag(&self, from: Point, to: Point) -> Result<()>;

    async fn set_files(&self, frame: &Frame, input: Handle, files: &[PathBuf]) -> Result<()>;

    /// Sends `click`, and answers the file chooser that it opens.
    async fn choose_files(&self, click: &[Input], files: &[PathBuf]) -> Result<()>;

    async fn answer_dialog(&self, accept: bool, text: Option<&str>) -> Result<()>;

    /// A PNG picture.
    async fn screenshot(&self, full_page: bool) -> Result<Vec<u8>>;

    /// Sends `film` a picture whenever the current tab changes, until its receiver is dropped.
    async fn film(&self, _: Film) -> Result<()> {
        Err(BrowserError::Unsupported("film the page"))
    }

    /// Adds what has been fetched, and what has run since the last call.
    async fn add_usage(&self, _: &mut Usage) -> Result<()> {
        Err(BrowserError::Unsupported("tell which scripts ran"))
    }

    /// Applies the fields that are set.
    async fn emulate(&self, emulation: &Emulation) -> Result<()>;

    /// Replaces the rules for requests. The last one that matches applies.
    async fn route(&self, rules: &[Rule]) -> Result<()>;

    /// Lets documents load only from these origins, until it is called with none.
    async fn confine(&self, _: &[String]) -> Result<()> {
        Err(BrowserError::Unsupported("keep a model to the app's origins"))
    }

    /// Fails if the driver cannot observe this, so that a check of it does not pass for lack of evidence.
    fn require(&self, _: Observation) -> Result<()> {
        Ok(())
    }

    async fn cookies(&self) -> Result<Vec<Cookie>>;

    async fn set_cookies(&self, cookies: &[Cookie]) -> Result<()>;

    /// Opens a blank tab, which appears in [`observed`](Self::observed), and returns its id.
    async fn open_tab(&self) -> Result<String>;

    /// Called once the current tab has changed.
    async fn show_tab(&self) -> Result<()>;

    async fn close_tab(&self) -> Result<()>;
}

/// PNG pictures, each with the time that it was drawn. Those that do not fit are dropped.
pub type Film = mpsc::Sender<(Instant, Vec<u8>)>;

/// The page library's name for an element, valid in one document.
pub type Handle = u64;

/// The iframes that lead to a document, outermost first. The default is the tab's own document.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame(pub Vec<Hop>);

#[derive(Clone, Debug, PartialEq)]
pub struct Hop {
    /// The iframe element, in its parent's document.
    pub owner: Handle,
    /// The driver's name for the frame.
    pub id: String,
}

impl Frame {
    pub fn child(&self, hop: Hop) -> Self {
        Self(self.0.iter().cloned().chain([hop]).collect())
    }

    /// Each iframe element with the frame that holds it, innermost first.
    pub fn owners(&self) -> impl Iterator<Item = (Self, Handle)> {
        self.0.iter().enumerate().rev().map(|(depth, hop)| (Self(self.0[..depth].to_vec()), hop.owner))
    }
}

#[derive(Clone, Debug)]
pub enum Destination {
    Url(Url),
    Reload,
    /// Steps through the history: -1 is back.
    History(i64),
}

/// CSS pixels from the top left corner of a viewport or element.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Clone, Debug)]
pub enum Input {
    Move(Point),
    Down {
        at: Point,
        button: Button,
        count: u16,
    },
    Up {
        at: Point,
        button: Button,
        count: u16,
    },
    KeyDown(Key),
    KeyUp(Key),
    /// Inserts text at the caret in one go, as a virtual keyboard does.
    Text(String),
    /// Shows text as an IME does before it is committed.
    Compose(String),
}

/// A cookie in the DevTools protocol's shape, which is also Playwright's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cookie {
    pub name: String,
    pub value: String,
    #[serde(flatten)]
    pub attributes: Map<String, Value>,
}

impl Cookie {
    /// Whether the page's scripts cannot read it.
    pub fn is_private(&self) -> bool {
        self.attributes.get("httpOnly") == Some(&Value::Bool(true))
    }
}

/// How a new context differs from the browser's defaults.
#[derive(Clone, Debug, PartialEq)]
pub struct ContextOptions {
    pub viewport: Size,
    pub ignore_https_errors: bool,
    pub allowed_origins: Vec<String>,
    /// Shares the cookies and storage of an attached browser's user.
    pub is_shared: bool,
    pub records_usage: bool,
}

impl From<&rehearse_base::settings::BrowserSettings> for ContextOptions {
    fn from(settings: &rehearse_base::settings::BrowserSettings) -> Self {
        Self {
            viewport: Size { width: settings.width.get(), height: settings.height.get() },
            ignore_https_errors: settings.ignore_https_errors,
            allowed_origins: settings.allowed_origins.clone(),
            is_shared: false,
            records_usage: settings.records_usage,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Emulation {
    pub viewport: Option<Size>,
    pub locale: Option<String>,
    pub timezone: Option<String>,
    pub color_scheme: Option<ColorScheme>,
    pub permissions: Vec<String>,
    /// Latitude and longitude.
    pub geolocation: Option<[f64; 2]>,
}

/// What only some drivers can see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observation {
    Console,
    Requests,
    Downloads,
    /// The page while a step is at work on it.
    Live,
}
