//! Tries an operation on a selector's matches until it works, through frames and across navigations.

use std::time::Duration;

use rehearse_lang::selector::{Part, Selector};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::progress::LoadProgress;
use super::{GRACE, Page, Sighting, Target, TargetDescription, parse};
use crate::{BrowserError, Frame, Handle, Result, Unmet};

/// The longest that the page library waits in one call, and so the longest that it goes on after a cancellation.
const SLICE: Duration = Duration::from_millis(250);
/// Several matches may be an old and a new view during a transition. After this long they are a mistake.
const TRANSITION: Duration = Duration::from_millis(600);
/// The pause before looking again, where no event would say when to.
const RETRY: Duration = Duration::from_millis(15);
const MAX_FRAME_DEPTH: usize = 10;

#[derive(Deserialize)]
struct Look {
    verdict: Verdict,
    description: Option<TargetDescription>,
    sighting: Option<Sighting>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Ok(Box<RawValue>),
    Wait(Unmet),
    Several { count: usize, shown: Vec<String> },
    Enter { owner: Handle, parts: usize, description: Option<TargetDescription> },
    Fail(String),
    Stale,
}

/// What the page library is to do with the matches.
pub(super) struct Operation {
    pub name: &'static str,
    pub args: Value,
}

impl Operation {
    /// What is worth remembering when the operation succeeds.
    fn memorable(&self) -> Option<&'static str> {
        match self.name {
            "point" | "focus" | "type" | "select" | "check" | "upload" | "hold" | "frame" => Some("element"),
            "text" | "any_text" | "value" | "attribute" | "state" | "visible" | "any_visible" | "count"
            | "document" | "read" => Some("page"),
            _ => None,
        }
    }
}

pub(super) fn op(name: &'static str, args: Value) -> Operation {
    Operation { name, args }
}

/// An operation's result, and where it was found.
pub(super) struct Found<T> {
    pub frame: Frame,
    pub value: T,
    pub description: Option<TargetDescription>,
}

/// The time that a step has left. Waiting for a navigation, which has its own limit, does not use it up.
pub(super) struct Budget {
    started: Instant,
    deadline: Instant,
    excused: Duration,
}

impl Budget {
    pub fn new(timeout: Duration) -> Self {
        let started = Instant::now();
        Self { started, deadline: started + timeout, excused: Duration::ZERO }
    }

    fn left(&self) -> Duration {
        (self.deadline + self.excused).saturating_duration_since(Instant::now())
    }

    /// Starts the timeout again. Together with navigations, that adds at most `limit`.
    fn restart(&mut self, limit: Duration) {
        self.excused = self.started.elapsed().min(limit).max(self.excused);
    }

    /// Fails with `unmet` if the time is up.
    pub fn retry(&self, unmet: Unmet) -> Result<()> {
        if self.left().is_zero() {
            Err(BrowserError::Unmet(Unmet { waited: self.started.elapsed(), ..unmet }))
        } else {
            Ok(())
        }
    }

    /// The same, with a short pause.
    pub async fn pause(&self, why: impl Into<String>) -> Result<()> {
        self.pause_unmet(Unmet::because(why)).await
    }

    pub async fn pause_unmet(&self, unmet: Unmet) -> Result<()> {
        self.retry(unmet)?;
        tokio::time::sleep(RETRY).await;
        Ok(())
    }
}

impl Page {
    /// Runs an operation on a step's target, and records the target's description.
    pub(super) async fn find<T: DeserializeOwned>(
        &mut self,
        target: Target<'_>,
        operation: Operation,
    ) -> Result<Found<T>> {
        let found = self.until(Some(target.selector), &operation, &mut Budget::new(target.timeout)).await?;
        self.record_target(target.selector, found.description.clone());
        Ok(found)
    }

    pub(super) async fn until<T: DeserializeOwned>(
        &mut self,
        selector: Option<&Selector>,
        operation: &Operation,
        budget: &mut Budget,
    ) -> Result<Found<T>> {
        let found = self.keep_looking(selector, operation, budget).await;
        if found.is_err() {
            self.stuck_on = selector.cloned();
        }
        found
    }

    /// The selector of the latest search that failed.
    pub fn take_stuck(&mut self) -> Option<Selector> {
        self.stuck_on.take()
    }

    async fn keep_looking<T: DeserializeOwned>(
        &mut self,
        selector: Option<&Selector>,
        operation: &Operation,
        budget: &mut Budget,
    ) -> Result<Found<T>> {
        let mut several_since = None;
        let mut progress = LoadProgress::default();
        loop {
            let paused = Instant::now();
            self.await_document().await?;
            budget.excused = (budget.excused + paused.elapsed()).min(self.options.navigation_timeout);

            let reference = selector.and_then(Selector::reference);
            let wait = budget.left().min(SLICE);
            let expected_time = Instant::now() + wait;
            let (frame, look) = match self.look(selector, operation, wait).await {
                Err(BrowserError::Gone) if reference.is_some() && self.tab(|tab| tab.navigation.is_none()) => {
                    (Frame::default(), Look { verdict: Verdict::Stale, description: None, sighting: None })
                }
                Err(BrowserError::Gone)
                    if self.tab(|tab| tab.navigation.is_some()) && budget.excused < self.options.navigation_timeout =>
                {
                    continue;
                }
                Err(BrowserError::Gone) => {
                    budget.pause("the page or frame keeps navigating, or has not loaded").await?;
                    continue;
                }
                other => other?,
            };
            let is_waiting = matches!(look.verdict, Verdict::Wait(_) | Verdict::Several { .. });
            if is_waiting && self.check_progress(&mut progress, expected_time.elapsed()) {
                several_since = None;
                if self.is_timeout_extensible {
                    budget.restart(self.options.navigation_timeout);
                }
            }
            match look.verdict {
                Verdict::Ok(value) => {
                    if ["point", "check", "type", "focus"].contains(&operation.name) {
                        self.addressed = frame.clone();
                    }
                    let selector = selector.map(ToString::to_string).unwrap_or_default();
                    self.sightings.extend(look.sighting.map(|seen| Sighting { selector, ..seen }));
                    return Ok(Found {
                        frame,
                        value: parse(operation.name, serde_json::from_str(value.get()))?,
                        description: look.description,
                    });
                }
                Verdict::Wait(unmet) => budget.retry(unmet)?,
                Verdict::Several { count, shown } => {
                    several_since = several_since.filter(|_| !self.is_view_changing());
                    if several_since.get_or_insert_with(Instant::now).elapsed() > TRANSITION
                        || budget.pause("").await.is_err()
                    {
                        return Err(BrowserError::Ambiguous { count, shown });
                    }
                }
                Verdict::Fail(message) => return Err(BrowserError::Refused(message)),
                Verdict::Stale => return Err(Box::pin(self.stale(reference.unwrap_or_default())).await),
                Verdict::Enter { .. } => {
                    return Err(BrowserError::Refused(format!("frames are nested deeper than {MAX_FRAME_DEPTH}")));
                }
            }
        }
    }

    /// One look, which follows the selector into each iframe that it names.
    async fn look(&self, selector: Option<&Selector>, operation: &Operation, wait: Duration) -> Result<(Frame, Look)> {
        let mut parts: &[Part] = selector.map_or(&[], |selector| &selector.parts);
        let mut part_texts =
            selector.filter(|_| self.options.recording).map(Selector::get_part_texts).unwrap_or_default();
        let mut frame = self.frame.clone();
        let mut path = Vec::new();
        if let Some(id) = selector.and_then(Selector::reference) {
            frame = self.refs.frame(id).ok_or(BrowserError::Gone)?;
            path = if self.options.recording { self.path_to(&frame).await? } else { path };
        }
        loop {
            let mut look = self.attempt(&frame, parts, &part_texts, operation, wait).await?;
            match look.verdict {
                Verdict::Enter { owner, parts: used, description } if frame.0.len() < MAX_FRAME_DEPTH => {
                    frame = self.guarded(GRACE, self.driver.enter(&frame, owner)).await?;
                    parts = parts.get(used..).unwrap_or_default();
                    part_texts.drain(..used.min(part_texts.len()));
                    path.extend(description.map(|description| description.selectors));
                }
                _ => {
                    look.description = look.description.map(|description| description.prefix_frames(&path));
                    return Ok((frame, look));
                }
            }
        }
    }

    async fn attempt(
        &self,
        frame: &Frame,
        parts: &[Part],
        part_texts: &[&str],
        operation: &Operation,
        wait: Duration,
    ) -> Result<Look> {
        let describe =
            self.options.recording.then(|| json!({ "part_texts": part_texts, "known_values": self.known_values }));
        let request = json!({
            "parts": parts, "op": operation.name, "args": operation.args,
            "first": self.options.lax, "describe": describe, "wait_ms": wait.as_millis(),
            "remember": operation.memorable().filter(|_| self.options.remembering),
        });
        self.ask_within(frame, "attempt", request, wait).await
    }

    /// One look at a frame's whole document.
    pub(super) async fn inspect<T: DeserializeOwned>(&self, frame: &Frame, operation: &Operation) -> Result<T> {
        match self.attempt(frame, &[], &[], operation, Duration::ZERO).await?.verdict {
            Verdict::Ok(value) => parse(operation.name, serde_json::from_str(value.get())),
            Verdict::Fail(message) => Err(BrowserError::Refused(message)),
            _ => Err(BrowserError::Gone),
        }
    }

    /// The selectors of each iframe between the current frame and `frame`, best first.
    pub(super) async fn path_to(&self, frame: &Frame) -> Result<Vec<Vec<String>>> {
        let mut path = Vec::new();
        for (parent, owner) in frame.owners().filter(|(parent, _)| parent.0.len() >= self.frame.0.len()) {
            path.insert(0, self.ask(&parent, "selectors_of", json!({ "handle": owner })).await?);
        }
        Ok(path)
    }
}
