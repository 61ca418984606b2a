//! A browser context as a user sees it, over any [`Driver`].

mod checks;
mod control;
mod diff;
mod evidence;
mod forms;
mod hydration;
mod locate;
mod login;
mod memory;
mod navigate;
mod outline;
mod pointer;
mod progress;
mod recorder;
mod remote;
mod select;
mod settle;
mod snapshot;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rehearse_base::secrets::Secrets;
use rehearse_base::settings::Settings;
use rehearse_lang::selector::Selector;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

pub use self::checks::{Expectation, Reading};
pub use self::control::Area;
pub use self::evidence::{Picture, WebStorage, Whereabouts};
pub use self::forms::Typing;
pub use self::login::SavedLogin;
pub use self::memory::{Fingerprint, Glance, Sighting, Survey};
pub use self::pointer::ClickOptions;
pub use self::recorder::{FieldDescription, FieldKind, PageState, PageStateRequest, SignInState, TargetDescription};
pub use self::remote::{Element, Gesture, Remote};
pub use self::select::Choice;
pub use self::settle::Patience;
pub use self::snapshot::Snapshot;
use crate::observed::{Dialog, Entry, Loss, Observed, Tab};
use crate::{BrowserError, Driver, Frame, Result, Rule};

/// How much longer than it was allowed a page may take to answer before it counts as stuck.
const GRACE: Duration = Duration::from_secs(10);

pub struct Page {
    driver: Arc<dyn Driver>,
    secrets: Secrets,
    options: PageOptions,
    /// The frame that selectors start from.
    frame: Frame,
    /// The tab's count of documents when that frame was chosen.
    frame_document: u64,
    /// The frame of the element that was last pointed at or focused, which is where input is meant to go.
    addressed: Frame,
    /// How many documents the tab had shown when the last action began.
    documents_before: u64,
    refs: snapshot::Refs,
    /// When the last action began. The requests since then are its effects.
    last_action: Option<Instant>,
    /// The last action whose timers have been waited for.
    timers_outlasted: Option<Instant>,
    /// The activity that the page had had a turn to answer, when last asked.
    answered_activity: u64,
    /// How long each endpoint that seems to hold its requests open has been waited for.
    outwaited: HashMap<String, Duration>,
    target_descriptions: Vec<Option<TargetDescription>>,
    known_values: Vec<String>,
    /// While recording: the selector of each ref that a step has used.
    ref_selectors: HashMap<u64, String>,
    is_timeout_extensible: bool,
    sightings: Vec<Sighting>,
    stuck_on: Option<Selector>,
    remarks: Vec<String>,
    rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
pub struct PageOptions {
    /// The attribute that recorded selectors prefer.
    pub test_id_attribute: String,
    pub step_timeout: Duration,
    pub navigation_timeout: Duration,
    /// Takes the first of several matches and dismisses dialogs, as OpenTester does.
    pub lax: bool,
    /// Keeps a [`TargetDescription`] of each element that is used.
    pub recording: bool,
    /// Keeps a [`Sighting`] of each element that is used, and of each check that holds.
    pub remembering: bool,
}

impl From<&Settings> for PageOptions {
    fn from(Settings { run, browser, .. }: &Settings) -> Self {
        Self {
            test_id_attribute: browser.test_id_attribute.clone(),
            step_timeout: run.step_timeout.0,
            navigation_timeout: run.navigation_timeout.0,
            lax: false,
            recording: false,
            remembering: false,
        }
    }
}

/// An element to wait for, and for how long.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub selector: &'a Selector,
    pub timeout: Duration,
}

impl Page {
    /// Passwords that the page turns out to hold are added to `secrets`.
    pub fn new(driver: Arc<dyn Driver>, secrets: Secrets, options: PageOptions) -> Self {
        Self {
            driver,
            secrets,
            options,
            frame: Frame::default(),
            frame_document: 0,
            addressed: Frame::default(),
            documents_before: 0,
            refs: snapshot::Refs::default(),
            last_action: None,
            timers_outlasted: None,
            answered_activity: 0,
            outwaited: HashMap::new(),
            target_descriptions: Vec::new(),
            known_values: Vec::new(),
            ref_selectors: HashMap::new(),
            is_timeout_extensible: false,
            sightings: Vec::new(),
            stuck_on: None,
            remarks: Vec::new(),
            rules: Vec::new(),
        }
    }

    pub fn options_mut(&mut self) -> &mut PageOptions {
        &mut self.options
    }

    fn tab<T: Default>(&self, read: impl FnOnce(&Tab) -> T) -> T {
        self.driver.observed().borrow().tab().map(read).unwrap_or_default()
    }

    pub fn url(&self) -> String {
        self.tab(|tab| tab.url.clone())
    }

    /// Whether the context has shown anything but the blank page that it starts with.
    pub fn has_navigated(&self) -> bool {
        let observed = self.driver.observed().borrow();
        observed.lost.is_some()
            || observed.tabs.iter().any(|tab| !matches!(&*tab.url, "" | "about:blank") || tab.navigation.is_some())
    }

    pub fn status(&self) -> Option<u16> {
        self.tab(|tab| tab.status)
    }

    pub fn dialog(&self) -> Option<Dialog> {
        self.tab(|tab| tab.dialog.clone())
    }

    /// Waits for a dialog, and leaves it open.
    pub async fn await_dialog(&self, limit: Duration) -> Result<Dialog> {
        let mut observed = self.driver.observed().subscribe();
        let _ = timeout(
            limit,
            observed.wait_for(|seen| seen.lost.is_some() || seen.tab().is_some_and(|tab| tab.dialog.is_some())),
        )
        .await;
        let unmet = crate::Unmet { missing: true, waited: limit, ..crate::Unmet::because("no dialog opened") };
        self.dialog().ok_or_else(|| self.lost().map_or(BrowserError::Unmet(unmet), BrowserError::Lost))
    }

    pub fn lost(&self) -> Option<Loss> {
        self.driver.observed().borrow().lost
    }

    /// Resolves when the context is lost.
    pub fn on_loss(&self) -> impl Future<Output = Loss> + use<> {
        let mut observed = self.driver.observed().subscribe();
        async move {
            observed.wait_for(|seen| seen.lost.is_some()).await.ok().and_then(|seen| seen.lost).unwrap_or(Loss::Closed)
        }
    }

    /// A number that changes whenever a request or navigation starts or ends.
    pub fn activity(&self) -> u64 {
        self.driver.observed().borrow().activity
    }

    /// The journal's entries after `cursor`, masked. The cursor moves to the end.
    pub fn journal(&self, cursor: &mut u64) -> Vec<Entry> {
        let entries = self.driver.observed().borrow().journal.read(cursor);
        let mask = |mut entry: Entry| {
            self.secrets.mask_json(&mut entry.details);
            Entry { text: self.secrets.mask(&entry.text), ..entry }
        };
        entries.into_iter().map(mask).collect()
    }

    /// The method, masked URL and status of each request after the one whose id is `last`, which moves to the end.
    pub fn requests_after(&self, last: &mut String) -> Vec<(String, String, Option<u16>)> {
        let observed = self.driver.observed().borrow();
        let fresh = observed.exchanges.iter().rposition(|it| it.id == *last).map_or(0, |at| at + 1);
        observed.exchanges.back().into_iter().for_each(|latest| last.clone_from(&latest.id));
        observed.exchanges.range(fresh..).map(|it| (it.method.clone(), self.secrets.mask(&it.url), it.status)).collect()
    }

    /// What was odd about the steps since the last call, though they passed.
    pub fn take_remarks(&mut self) -> Vec<String> {
        std::mem::take(&mut self.remarks)
    }

    /// Runs driver work, giving up if the page is lost, blocked by a dialog or silent for longer than `limit`.
    async fn guarded<T>(&self, limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut observed = self.driver.observed().subscribe();
        let obstacle = |seen: &Observed| {
            seen.lost.map(BrowserError::Lost).or_else(|| seen.tab()?.dialog.clone().map(BrowserError::Blocked))
        };
        let mut work = std::pin::pin!(timeout(limit, work));
        loop {
            let found = tokio::select! {
                biased;
                seen = observed.wait_for(|seen| obstacle(seen).is_some()) => seen.ok().and_then(|seen| obstacle(&seen)),
                done = &mut work => return done.unwrap_or(Err(BrowserError::Unresponsive)),
            };
            match found.unwrap_or(Loss::Browser.into()) {
                BrowserError::Blocked(dialog) if self.options.lax => {
                    self.answer_dialog(dialog.kind == "beforeunload", None).await?
                }
                error => return Err(error),
            }
        }
    }

    /// Calls the page library, which may itself wait for up to `patience`.
    async fn ask_within<T: DeserializeOwned>(
        &self,
        frame: &Frame,
        method: &'static str,
        args: Value,
        patience: Duration,
    ) -> Result<T> {
        #[derive(Deserialize)]
        struct Answer<T> {
            value: T,
            passwords: Vec<String>,
        }

        let request =
            json!({ "method": method, "args": args, "test_id_attribute": self.options.test_id_attribute }).to_string();
        let mut observed = self.driver.observed().subscribe();
        let tab = observed.borrow().current.clone();
        let leaving = |seen: &Observed| seen.current != tab || seen.tab().is_some_and(Tab::is_leaving);
        // The browser holds a call back during a navigation, and its answer would be about the old page anyway.
        let call = async {
            tokio::select! {
                biased;
                answer = self.driver.call(frame, request) => answer,
                _ = observed.wait_for(leaving) => Err(BrowserError::Gone),
            }
        };
        let text = self.guarded(patience + GRACE, call).await?;
        let answer: Answer<T> = parse(method, serde_json::from_str(&text))?;
        answer.passwords.iter().for_each(|password| self.secrets.add(password));
        Ok(answer.value)
    }

    async fn ask<T: DeserializeOwned>(&self, frame: &Frame, method: &'static str, args: Value) -> Result<T> {
        self.ask_within(frame, method, args, Duration::ZERO).await
    }

    /// Does something to the page, once. It has worked if a dialog or a navigation is what cuts it short.
    async fn deliver(&self, effect: impl Future<Output = Result<()>>) -> Result<()> {
        self.guarded(GRACE, async { Ok(()) }).await?;
        interrupted(self.guarded(self.options.navigation_timeout, effect).await).map(drop)
    }

    /// Runs an expression, or calls a function with `args`, among the page's own scripts.
    pub async fn evaluate(&mut self, code: &str, args: &[Value], limit: Duration) -> Result<Value> {
        self.begin_action().await?;
        let value = interrupted(self.guarded(limit, self.run_script(code, Value::from(args))).await)?;
        self.end_action().await?;
        Ok(value.unwrap_or_default())
    }

    async fn run_script(&self, code: &str, args: Value) -> Result<Value> {
        let call = format!(
            "(value => typeof value === 'function' ? value(...{args}) : value)(({}\n))",
            code.trim().trim_end_matches(';')
        );
        match self.driver.evaluate(&self.frame, &call, false).await {
            // Nothing has run: the code is statements, not an expression. A thrown SyntaxError would have a stack.
            Err(BrowserError::Script(error)) if error.starts_with("SyntaxError") && !error.contains(" at ") => {
                self.driver.evaluate(&self.frame, &format!("(async () => {{{code}\n}})()"), false).await
            }
            ran => ran,
        }
    }

    pub async fn answer_dialog(&self, accept: bool, text: Option<&str>) -> Result<()> {
        timeout(GRACE, self.driver.answer_dialog(accept, text)).await.unwrap_or(Err(BrowserError::Unresponsive))?;
        Ok(())
    }

    /// Waits for a dialog, answers it, and returns it.
    pub async fn expect_dialog(&mut self, accept: bool, text: Option<&str>, limit: Duration) -> Result<Dialog> {
        let dialog = self.await_dialog(limit).await?;

        self.answer_dialog(accept, text).await?;
        self.end_action().await?;
        Ok(dialog)
    }
}

/// `None` where a dialog or a navigation cut the work short.
fn interrupted<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(BrowserError::Blocked(_) | BrowserError::Gone) => Ok(None),
        other => other.map(Some),
    }
}

fn parse<T>(method: &'static str, parsed: serde_json::Result<T>) -> Result<T> {
    parsed.map_err(|error| BrowserError::Protocol { method, message: error.to_string() })
}
