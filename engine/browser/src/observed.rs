//! What a browser context has reported. A driver writes it as events arrive, and waits wake when it changes.

use std::collections::{HashMap, VecDeque};
use std::fmt;

use serde::Serialize;
use tokio::time::Instant;

const MAX_JOURNAL: usize = 1000;
/// Longer text is left out, not cut: it has not been masked yet.
const MAX_ENTRY_BYTES: usize = 16 << 10;

#[derive(Debug, Default)]
pub struct Observed {
    pub tabs: Vec<Tab>,
    /// The id of the tab that calls act on.
    pub current: String,
    pub lost: Option<Loss>,
    pub journal: Journal,
    /// The latest requests, finished or not.
    pub exchanges: VecDeque<Exchange>,
    pub downloads: Vec<Download>,
    /// Grows with every request and navigation that starts or ends.
    pub activity: u64,
    /// How many WebSocket messages were sent or received. No step waits for them, as a socket may never be silent.
    pub websocket_message_count: u64,
    pub last_websocket_send: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Loss {
    #[error("the tab crashed, and its page is lost")]
    Crashed,
    #[error("the last tab was closed")]
    Closed,
    #[error("the browser ended, and its tabs, cookies and storage are lost")]
    Browser,
}

#[derive(Debug, Default)]
pub struct Tab {
    pub id: String,
    pub opener: Option<String>,
    pub url: String,
    /// When a script last changed the URL without loading a document.
    pub route_change_time: Option<Instant>,
    /// The HTTP status of the current document.
    pub status: Option<u16>,
    /// Why the browser shows its own error page.
    pub failure: Option<String>,
    pub navigation: Option<Navigation>,
    pub stage: Stage,
    /// How many documents the tab has shown.
    pub documents: u64,
    /// The unfinished requests whose answer may change the page.
    pub requests: HashMap<String, Request>,
    pub dialog: Option<Dialog>,
}

impl Tab {
    /// Whether the browser is fetching the next document.
    pub fn is_leaving(&self) -> bool {
        matches!(self.navigation, Some(Navigation::Started { .. }))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Navigation {
    /// The page asked for one. The browser may yet decline, without a word.
    Requested(Instant),
    Started {
        url: String,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Stage {
    Parsing,
    Parsed,
    #[default]
    Loaded,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub is_script: bool,
    pub started: Instant,
    /// When data last came for a `fetch`, which never finishes if the page does not read it.
    pub answered: Option<Instant>,
}

#[derive(Clone, Debug)]
pub struct Exchange {
    pub id: String,
    pub method: String,
    pub url: String,
    pub status: Option<u16>,
    pub started: Instant,
}

impl Exchange {
    /// Whether the request may change data on the server.
    pub fn is_write(&self) -> bool {
        !matches!(self.method.as_str(), "GET" | "HEAD" | "OPTIONS")
    }
}

#[derive(Clone, Debug)]
pub struct Download {
    pub id: String,
    pub name: String,
    /// The file, or why there is none. `None` while it is under way.
    pub outcome: Option<Result<std::path::PathBuf, String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dialog {
    pub kind: String,
    pub message: String,
}

impl fmt::Display for Dialog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} dialog {:?}", self.kind, self.message)
    }
}

impl Observed {
    pub fn tab(&self) -> Option<&Tab> {
        self.tabs.iter().find(|tab| tab.id == self.current)
    }

    pub fn tab_mut(&mut self, id: &str) -> Option<&mut Tab> {
        self.tabs.iter_mut().find(|tab| tab.id == id)
    }

    pub fn add_tab(&mut self, tab: Tab) {
        if self.tabs.is_empty() {
            self.current = tab.id.clone();
        } else if tab.opener.is_some() {
            self.journal.push(Topic::Notice, Level::Info, format!("The page opened tab {}.", self.tabs.len() + 1));
        }
        self.tabs.push(tab);
    }

    /// When the current tab closes, its opener takes over, or else the tab before it.
    pub fn remove_tab(&mut self, id: &str) {
        let Some(index) = self.tabs.iter().position(|tab| tab.id == id) else { return };
        let closed = self.tabs.remove(index);
        let opener = self.tabs.iter().position(|tab| Some(&tab.id) == closed.opener.as_ref());
        let next = opener.unwrap_or(index.saturating_sub(1));
        match self.tabs.get(next) {
            Some(tab) if self.current == id => {
                self.current = tab.id.clone();
                self.journal.push(Topic::Notice, Level::Info, format!("The tab closed; now on tab {}.", next + 1));
            }
            Some(_) => {}
            None => self.lost = self.lost.or(Some(Loss::Closed)),
        }
    }
}

/// The latest console messages, page errors, failed requests and notices.
#[derive(Debug, Default)]
pub struct Journal {
    entries: VecDeque<Entry>,
    total: u64,
    /// The distinct console errors and exceptions, which a flood of other messages must not push out.
    pub errors: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub topic: Topic,
    pub level: Level,
    pub text: String,
    /// The same facts as data, where there are several.
    pub details: serde_json::Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Console,
    PageError,
    RequestFailed,
    /// Something that the browser did, such as opening a tab.
    Notice,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warn,
    Info,
    Log,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.topic {
            Topic::Console => write!(f, "console: {:?}", self.text),
            Topic::PageError => write!(f, "page error: {:?}", self.text),
            Topic::RequestFailed => write!(f, "request: {}", self.text),
            Topic::Notice => f.write_str(&self.text),
        }
    }
}

impl Journal {
    pub fn push(&mut self, topic: Topic, level: Level, text: String) {
        self.push_detailed(topic, level, text, serde_json::Value::Null);
    }

    pub fn push_detailed(&mut self, topic: Topic, level: Level, text: String, details: serde_json::Value) {
        if self.entries.len() == MAX_JOURNAL {
            self.entries.pop_front();
        }
        let text = if text.len() > MAX_ENTRY_BYTES { format!("({} bytes of text)", text.len()) } else { text };
        let is_error = level == Level::Error && topic != Topic::RequestFailed;
        if is_error && self.errors.len() < MAX_JOURNAL && !self.errors.contains(&text) {
            self.errors.push(text.clone());
        }
        self.entries.push_back(Entry { topic, level, text, details });
        self.total += 1;
    }

    /// The entries after `cursor`, which is moved to the end.
    pub fn read(&self, cursor: &mut u64) -> Vec<Entry> {
        let unread = usize::try_from(self.total - std::mem::replace(cursor, self.total)).unwrap_or(usize::MAX);
        self.entries.iter().skip(self.entries.len().saturating_sub(unread)).cloned().collect()
    }
}
