//! `ai_locator`: an element that the attached agent points out once, and that is remembered beside the test.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use chrono::Utc;
use rehearse_base::paths::{self, Writing};
use rehearse_base::text;
use rehearse_browser::Expectation;
use rehearse_lang::selector::Selector;
use rehearse_lang::{AiLocator, OptionalExpr};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::Executor;
use super::step::{Current, Notes};
use crate::failure::Outcome;
use crate::record::{Progress, Question};
use crate::{Cause, Failure};

/// The page has been standing still while the agent looked at it, so a right answer matches at once.
const TRIAL: Duration = Duration::from_millis(300);

#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    pub selector: String,
    /// `css` or `xpath`. Any other selector string is also accepted.
    pub selector_type: String,
    pub reasoning: String,
}

/// Selectors by description, in `NAME.locators.json`.
type Memory = BTreeMap<String, String>;

impl Executor {
    pub(super) async fn act_with_agent(
        &mut self,
        locator: &AiLocator,
        current: Current<'_>,
        notes: &mut Notes,
    ) -> Outcome {
        let (description, context) = (locator.description.eval(&self.vars)?, locator.context.eval(&self.vars)?);
        let key = self
            .secrets()
            .mask(&context.as_ref().map_or(description.clone(), |context| format!("{description} ({context})")));
        let mut outcome = Err(Failure::new(
            Cause::Missing,
            "no selector is remembered for this and no agent is attached; run the test once through MCP, or add `fallback_selector`",
        ));

        let remembered = self.recall()?.remove(&key).filter(|_| !(locator.force_refresh && self.host.has_agent()));
        if let Some(selector) = remembered {
            outcome = self.act_by("remembered", &selector.parse().map_err(Failure::error)?, current, notes).await;
        }
        let is_missing = |outcome: &Outcome| outcome.as_ref().is_err_and(|failure| failure.cause == Cause::Missing);
        if is_missing(&outcome) && self.host.has_agent() {
            let question = Question {
                step_index: self.begun - 1,
                action: current.step.action.name().into(),
                description: self.secrets().mask(&description),
                context: context.map(|context| self.secrets().mask(&context)),
                timeout_seconds: locator.timeout.eval(&self.vars)?.map_or(300.0, |seconds| seconds.0.as_secs_f64()),
                ..Question::default()
            };
            outcome = match self.consult(question, locator.include_screenshot != Some(false)).await? {
                Some(selector) => {
                    self.act_by("agent", &selector, current, notes).await.and_then(|()| self.remember(key, &selector))
                }
                None => Err(Failure::new(Cause::Missing, "the agent gave no selector that matches in time")),
            };
        }
        match locator.fallback_selector.eval(&self.vars)? {
            Some(fallback) if is_missing(&outcome) => self.act_by("fallback", &fallback, current, notes).await,
            _ => outcome,
        }
    }

    async fn act_by(&mut self, source: &str, selector: &Selector, current: Current<'_>, notes: &mut Notes) -> Outcome {
        notes.set("selector", selector.to_string());
        notes.set("selector_source", source);
        self.act_on(Some(selector), current, notes).await
    }

    /// Asks until an answer matches one visible element, or the time is up.
    async fn consult(&mut self, mut question: Question, with_picture: bool) -> Outcome<Option<Selector>> {
        let deadline = Instant::now() + Duration::from_secs_f64(question.timeout_seconds);
        loop {
            let page = self.page().await?;
            question.dom_snapshot = page.inventory().await?;
            if with_picture {
                question.screenshot_base64 =
                    Some(base64::engine::general_purpose::STANDARD.encode(page.screenshot(false).await?.png));
            }
            question.requested_at = Utc::now();
            self.host.report(Progress::Asked(Box::new(question.clone())));
            let answer = timeout_at(deadline, self.host.answer()).await.ok().flatten();
            let mask = |text: &str| self.secrets().mask(text);
            let masked = answer.as_ref().map(|it| Answer {
                selector: mask(&it.selector),
                reasoning: mask(&it.reasoning),
                ..it.clone()
            });
            self.host.report(Progress::Resumed(masked));
            let Some(answer) = answer else { return Ok(None) };
            match self.try_answer(&answer).await {
                Ok(selector) => return Ok(Some(selector)),
                Err(failure) if failure.cause == Cause::BrowserLost => return Err(failure),
                Err(failure) => {
                    question.rejected = Some(self.secrets().mask(&format!("{}: {}", answer.selector, failure.message)))
                }
            }
        }
    }

    async fn try_answer(&mut self, Answer { selector, selector_type, .. }: &Answer) -> Outcome<Selector> {
        let engine = if selector_type == "xpath" && !selector.starts_with("xpath=") { "xpath=" } else { "" };
        let selector: Selector = format!("{engine}{selector}").parse().map_err(Failure::error)?;
        self.page().await?.expect(Some(&selector), &Expectation::Visible, false, TRIAL).await?;
        Ok(selector)
    }

    fn memory_path(&self) -> Outcome<PathBuf> {
        let file = self.file.as_ref().ok_or_else(|| Failure::error("`ai_locator` works only in a test file"))?;
        paths::confine(&file.root, &file.path.with_extension("locators.json")).map_err(Failure::error)
    }

    fn recall(&self) -> Outcome<Memory> {
        let path = self.memory_path()?;
        let unreadable = |error: String| Failure::error(format!("cannot read {}: {error}", path.display()));
        match text::read(&path) {
            Ok(json) => serde_json::from_str(&json).map_err(|error| unreadable(error.to_string())),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Memory::new()),
            Err(error) => Err(unreadable(error.to_string())),
        }
    }

    fn remember(&self, key: String, selector: &Selector) -> Outcome {
        let selector = selector.to_string();
        if self.secrets().mask(&selector) != selector {
            return Ok(());
        }
        let (path, mut memory) = (self.memory_path()?, self.recall()?);
        memory.insert(key, selector);
        let json = format!("{:#}\n", serde_json::json!(memory));
        paths::write(&path, json.as_bytes(), Writing::Replace)
            .map_err(|error| Failure::error(format!("cannot write {}: {error}", path.display())))
    }
}
