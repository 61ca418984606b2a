//! A page as the dashboard has it: a live picture, the steps so far, and the means for a person to take over.

mod act;

use std::collections::VecDeque;
use std::time::Duration;

use rehearse_browser::{Page, Point, Remote};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

pub use self::act::Act;
use crate::{Failure, Outcome, pictures};

/// A person who neither looks nor acts for this long has handed the page back. Fetching a second factor takes minutes.
const HOLD: Duration = Duration::from_secs(300);
const MAX_LISTED_STEPS: usize = 100;

/// Clones share one page.
#[derive(Clone)]
pub struct Screen {
    remote: Remote,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    held_until: Option<Instant>,
    /// What a person has done since the session last took it in.
    deeds: Vec<Deed>,
    is_touched: bool,
    steps: VecDeque<ListedStep>,
}

pub(crate) struct Deed {
    pub step: Value,
    /// What was typed, if it is a password.
    pub password: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct ListedStep {
    pub description: String,
    pub by_person: bool,
}

#[derive(Serialize)]
pub struct ScreenState {
    pub url: String,
    /// The message of an open alert, confirm or prompt.
    pub dialog: Option<String>,
    pub is_held: bool,
    pub steps: Vec<ListedStep>,
}

impl State {
    fn is_held(&self) -> bool {
        self.held_until.is_some_and(|until| until > Instant::now())
    }

    fn list(&mut self, description: String, by_person: bool) {
        self.steps.push_back(ListedStep { description, by_person });
        self.steps.drain(..self.steps.len().saturating_sub(MAX_LISTED_STEPS));
    }
}

impl Screen {
    pub(crate) fn of(page: &Page) -> Option<Self> {
        Some(Self { remote: page.remote()?, state: watch::Sender::default() })
    }

    fn page(&self) -> Outcome<Page> {
        self.remote.page().ok_or_else(|| Failure::error("the page is closed"))
    }

    fn masked<T>(&self, mut outcome: Outcome<T>) -> Outcome<T> {
        outcome.as_mut().err().into_iter().for_each(|failure| failure.seal(&self.remote.secrets));
        outcome
    }

    pub fn is_open(&self) -> bool {
        self.remote.page().is_some()
    }

    /// `None` once the page is closed.
    pub fn state(&self) -> Option<ScreenState> {
        let (page, state, mask) =
            (self.remote.page()?, self.state.borrow(), |text: &str| self.remote.secrets.mask(text));
        Some(ScreenState {
            url: mask(&page.url()),
            dialog: page.dialog().map(|dialog| mask(&dialog.message)),
            is_held: state.is_held(),
            steps: state
                .steps
                .iter()
                .map(|step| ListedStep { description: mask(&step.description), ..*step })
                .collect(),
        })
    }

    /// A PNG picture with secrets blanked out.
    pub async fn picture(&self) -> Outcome<Vec<u8>> {
        self.renew();
        let (png, secrets) = self.masked(self.page()?.glimpse().await.map_err(Into::into))?;
        if secrets.is_empty() { Ok(png) } else { pictures::encode(&pictures::covered(png, secrets).await?) }
    }

    /// A selector for the control at a point.
    pub async fn selector_at(&self, point: Point) -> Outcome<String> {
        let element = self.masked(self.page()?.element(Some(point), false).await.map_err(Into::into))?;
        Ok(self.remote.secrets.mask(&element.selector))
    }

    /// Takes the page over, or hands it back.
    pub fn hold(&self, is_held: bool) {
        self.state.send_modify(|state| state.held_until = is_held.then(|| Instant::now() + HOLD));
    }

    fn renew(&self) -> bool {
        let is_held = self.state.borrow().is_held();
        self.hold(is_held);
        is_held
    }

    /// Resolves once no person has the page.
    pub async fn handed_back(&self) {
        let mut state = self.state.subscribe();
        while let Some(until) = { state.borrow_and_update().held_until.filter(|until| *until > Instant::now()) } {
            let _ = timeout_at(until, state.changed()).await;
        }
    }

    /// Lists a step that was not a person's.
    pub(crate) fn list(&self, description: String) {
        self.state.send_modify(|state| state.list(description, false));
    }

    /// What a person has done since the last call.
    pub(crate) fn take_deeds(&self) -> Vec<Deed> {
        let mut deeds = Vec::new();
        self.state.send_modify(|state| deeds = std::mem::take(&mut state.deeds));
        deeds
            .iter()
            .filter_map(|deed| deed.password.as_ref())
            .for_each(|password| self.remote.secrets.add_typed(password));
        deeds
    }

    /// Whether a person has given any input since the last call.
    pub(crate) fn take_touch(&self) -> bool {
        self.state.send_if_modified(|state| std::mem::take(&mut state.is_touched))
    }
}
