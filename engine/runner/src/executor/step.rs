//! What surrounds every step: its record, its failure policy and the choice of who carries it out.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures::future::LocalBoxFuture;
use rehearse_base::secrets::MASK;
use rehearse_base::text::clip;
use rehearse_base::time::Seconds;
use rehearse_browser::observed::{Level, Topic};
use rehearse_lang::selector::Selector;
use rehearse_lang::{Action, Backoff, Claim, Expr, OnFailure, OptionalExpr, Retry, Step};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::{Ahead, Executor};
use crate::diagnosis::Culprit;
use crate::failure::Outcome;
use crate::plugins::Cue;
use crate::record::{Diagnostic, Progress, StepRecord, StepStatus};
use crate::{Cause, Failure, Origin};

/// How much of any one value, such as a command's output, a step's record keeps.
const MAX_DATA_CHARS: usize = 64 << 10;
const MAX_COMPLAINTS: usize = 50;

/// What a step leaves behind, whether or not it passes.
#[derive(Default)]
pub(crate) struct Notes {
    pub data: Map<String, Value>,
    pub children: Vec<StepRecord>,
    /// What a `capture` or `script` read.
    pub value: Option<Value>,
}

impl Notes {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.data.insert(key.into(), value.into());
    }
}

/// The step in hand.
#[derive(Clone, Copy)]
pub(super) struct Current<'a> {
    pub step: &'a Step,
    pub ahead: Ahead,
    /// Its own `timeout`.
    pub limit: Option<Duration>,
}

impl Executor {
    /// Runs a step, and reports its start and end.
    pub async fn run_top_level(&mut self, step: &Step, ahead: Ahead) -> Outcome<Notes> {
        self.pause_before(step, self.begun + 1).await?;
        self.begun += 1;
        let description = step.action.describe(|text| self.secrets().mask(text));
        self.screen.iter().for_each(|screen| screen.list(description.clone()));
        self.report_step(Progress::StepStarted { step_index: self.begun - 1, action: step.action.name(), description });
        let (origin, record, outcome) = self.run_step(step, self.begun - 1, ahead).await;
        self.report_diagnostics();
        let for_pause = self.breakpoints.is_some().then(|| record.clone());
        self.report_step(Progress::StepFinished(record));
        if let Some(record) = for_pause {
            self.pause_after(&origin, &record).await?;
        }
        outcome
    }

    fn report_step(&mut self, progress: Progress) {
        if !self.is_in_hook {
            self.host.report(progress);
        }
    }

    /// `number` is that of the top-level step that this is, or is part of.
    pub(super) fn origin(&self, step: &Step, number: usize) -> Origin {
        let file = self.file.as_ref().map(|file| file.label.clone()).unwrap_or_default();
        Origin { number, description: step.action.describe(|text| self.secrets().mask(text)), file, line: step.at.line }
    }

    pub(super) fn run_step<'a>(
        &'a mut self,
        step: &'a Step,
        index: usize,
        ahead: Ahead,
    ) -> LocalBoxFuture<'a, (Origin, StepRecord, Outcome<Notes>)> {
        Box::pin(async move {
            let origin = self.origin(step, self.begun);
            self.running.push(origin.clone());
            self.cue(Cue::Starting(&origin)).await;
            let (started, mut notes) = (Instant::now(), Notes::default());
            let mut outcome = self.run_with_policy(step, ahead, &mut notes).await;
            // Described again, as the step may have come upon a secret.
            let origin = self.origin(step, self.begun);
            self.take_note(step, &origin, &mut outcome);

            let (mut status, mut message) = (StepStatus::Passed, String::new());
            if let Err(failure) = &mut outcome {
                // `optional` is about the step's own element, not about those of the steps inside it.
                let is_excused = step.optional && failure.cause == Cause::Missing && failure.step.is_none();
                failure.step.get_or_insert_with(|| origin.clone());
                failure.seal(self.secrets());
                (status, message) =
                    (if is_excused { StepStatus::Skipped } else { StepStatus::Failed }, failure.message.clone());
                if is_excused || (step.on_failure == Some(OnFailure::Ignore) && !failure.is_belated) {
                    notes.set(if is_excused { "optional" } else { "ignored" }, true);
                    outcome = Ok(());
                }
            }
            if self.confidential.contains(&(origin.file.clone(), step.at)) {
                notes
                    .data
                    .iter_mut()
                    .filter(|(key, _)| ["stdout", "stderr", "body"].contains(&key.as_str()))
                    .for_each(|(_, value)| *value = MASK.into());
            }
            let record = StepRecord {
                step_index: index,
                action: step.action.name().into(),
                name: step
                    .name
                    .as_ref()
                    .map(|name| self.secrets().mask(&name.eval(&self.vars).unwrap_or_else(|_| name.to_string()))),
                description: origin.description.clone(),
                line: origin.line,
                status,
                message,
                duration_ms: (started.elapsed().as_secs_f64() * 1e5).round() / 100.0,
                timestamp: Utc::now(),
                data: notes.data.iter().map(|(key, value)| (key.clone(), self.for_record(value))).collect(),
                children: std::mem::take(&mut notes.children),
            };
            if record.children.is_empty() && (!self.is_in_hook || outcome.is_err()) {
                self.cue(Cue::Finished(&origin, &record)).await;
            }
            self.running.pop();
            (origin, record, outcome.map(|()| notes))
        })
    }

    /// Remembers what a passing step saw, or what a failing one was stuck on.
    fn take_note(&mut self, step: &Step, origin: &Origin, outcome: &mut Outcome) {
        let (Some(page), Some(notebook), Some(file)) = (&mut self.page, &mut self.notebook, &self.file) else { return };
        let (sightings, selector) = (page.take_sightings(), page.take_stuck());
        match outcome {
            Ok(()) => notebook.note(origin, sightings),
            Err(failure) if failure.step.is_none() => {
                let is_lost = matches!(failure.cause, Cause::Missing | Cause::Ambiguous) && !self.is_in_hook;
                let is_stuck = |written: &&Expr<Selector>| is_lost && written.eval(&self.vars).ok() == selector;
                let repairable = step.action.targets().find(is_stuck).map(|it| it.written().trim().into());
                failure.culprit = Some(Arc::new(Culprit { file: file.clone(), at: step.at, selector, repairable }));
            }
            Err(_) => {}
        }
        page.options_mut().remembering = !notebook.is_full();
    }

    fn for_record(&self, value: &Value) -> Value {
        let mut value = value.clone();
        self.secrets().mask_json(&mut value);
        value.as_str().map(|text| clip(text, MAX_DATA_CHARS).into()).unwrap_or(value)
    }

    /// Accounts for steps whose future was dropped half way, and blames `failure` on the innermost.
    pub fn interrupt(&mut self, mut failure: Box<Failure>) -> Box<Failure> {
        self.take_back();
        self.alternative_selector = None;
        self.unwind_to(0);
        failure.step = self.running.last().cloned();
        if let Some(top) = std::mem::take(&mut self.running).into_iter().next() {
            self.report_diagnostics();
            self.report_step(Progress::StepFinished(StepRecord {
                step_index: top.number - 1,
                action: top.description.split(' ').next().unwrap_or_default().into(),
                description: top.description,
                line: top.line,
                message: failure.message.clone(),
                timestamp: Utc::now(),
                ..StepRecord::default()
            }));
        }
        failure
    }

    async fn run_with_policy(&mut self, step: &Step, ahead: Ahead, notes: &mut Notes) -> Outcome {
        let current = Current { step, ahead, limit: step.timeout.eval(&self.vars)?.map(|limit| limit.0) };
        let mut outcome = self.perform(current, notes).await;
        if outcome.as_ref().is_err_and(|failure| failure.cause == Cause::Missing && failure.step.is_none())
            && self.perform_alternative(current, notes).await
        {
            return Ok(());
        }
        match (&outcome, step.on_failure) {
            (Err(failure), _) if failure.is_belated => outcome,
            (Err(_), Some(OnFailure::Retry)) => {
                let default = Retry::default();
                let Retry { count, interval, backoff } = step.retry.as_ref().unwrap_or(&default);
                let mut interval = interval.eval(&self.vars)?.map_or(Duration::from_secs(2), |seconds| seconds.0);
                for attempt in 1..=count.eval(&self.vars)?.unwrap_or(3) {
                    sleep(interval).await;
                    *notes = Notes::default();
                    outcome = self.perform(current, notes).await;
                    notes.set("retry_attempts", attempt);
                    if outcome.as_ref().err().is_none_or(|failure| failure.is_belated) {
                        notes.set("recovered_after_retry_attempts", outcome.is_ok());
                        break;
                    }
                    interval = interval.saturating_mul(if *backoff == Some(Backoff::Exponential) { 2 } else { 1 });
                }
                outcome
            }
            (Err(first), Some(OnFailure::Fallback)) => {
                notes.set("fallback_executed", true);
                notes.set("original_error", first.message.as_str());
                self.run_block(&step.fallback, ahead, notes).await
            }
            _ => outcome,
        }
    }

    /// The futures are boxed because blocks nest, and each level would otherwise hold the largest of them on the stack.
    pub(super) fn perform<'a>(&'a mut self, current: Current<'a>, notes: &'a mut Notes) -> LocalBoxFuture<'a, Outcome> {
        match &current.step.action {
            Action::Login(login) => Box::pin(self.login(login, current, notes)),
            Action::If { .. }
            | Action::Loop { .. }
            | Action::ForEach { .. }
            | Action::Group { .. }
            | Action::Call { .. } => Box::pin(self.run_control(current, notes)),
            _ => Box::pin(self.perform_single_step(current, notes)),
        }
    }

    /// Performs a step that has no steps inside it.
    async fn perform_single_step(&mut self, current: Current<'_>, notes: &mut Notes) -> Outcome {
        let default_wait = Duration::from_secs(10);
        self.set_timeout_extensible(current);
        match &current.step.action {
            Action::Exec(exec) => self.exec(exec, current, notes).await,
            Action::Launch(launch) if launch.command.is_some() => self.launch_command(launch, current, notes).await,
            Action::Close => {
                self.check_launched()?;
                self.page = None;
                self.shell.stop_all().await;
                Ok(())
            }
            Action::Pause => self.pause_here(notes).await,
            Action::Http(request) => self.request(request, current, notes).await,
            Action::Capture(capture) => self.capture(capture, current, notes).await,
            Action::Assert { assertion } => {
                // A condition may ask whether a variable is set at all; in an assertion an unknown name is a mistake.
                assertion.claim.variable().map(|name| self.variable(name)).transpose()?;
                self.verify(assertion, current.limit.unwrap_or(self.element_timeout())).await
            }
            Action::Wait { idle: Some(idle), .. } => {
                let Seconds(duration) = idle.eval(&self.vars)?;
                Ok(self.opened_page()?.wait_until_idle(duration).await?)
            }
            Action::Wait { duration: None, condition: Some(check), .. } => match &check.claim {
                Claim::Duration { value } => sleep_for(value.eval(&self.vars)?, notes).await,
                _ => self.verify(check, current.limit.unwrap_or(default_wait)).await,
            },
            Action::Wait { duration, .. } => sleep_for(duration.eval(&self.vars)?, notes).await,
            _ => self.browse(current, notes).await,
        }
    }

    /// A default timeout starts again while the page is still loading. One that the test states is exact.
    fn set_timeout_extensible(&mut self, Current { step, limit, .. }: Current) {
        let has_own_timeout = match &step.action {
            Action::Assert { assertion: check } | Action::Wait { condition: Some(check), .. } => {
                check.timeout.is_some()
            }
            _ => false,
        };
        if let Some(page) = &mut self.page {
            page.set_timeout_extensible(limit.is_none() && !has_own_timeout && !step.optional);
        }
    }

    /// How long a step waits for its element. OpenTester's files expect Playwright's 30 seconds.
    pub(super) fn element_timeout(&self) -> Duration {
        self.settings.run.step_timeout.0.max(Duration::from_secs(if self.is_lax() { 30 } else { 0 }))
    }

    fn report_diagnostics(&mut self) {
        let Some(page) = &self.page else { return };
        let limits = &self.settings.diagnostics;
        let room = limits.max_events_per_step.min(limits.max_events_per_execution.saturating_sub(self.diagnostics));
        for (index, entry) in
            page.journal(&mut self.journal_cursor).into_iter().filter(|it| it.topic != Topic::Notice).enumerate()
        {
            if entry.level == Level::Error {
                let complaint = entry.to_string();
                self.notebook.iter_mut().for_each(|notebook| notebook.note_error(&complaint));
                self.complaints.retain(|earlier| *earlier != complaint);
                self.complaints.push(complaint);
                self.complaints.drain(..self.complaints.len().saturating_sub(MAX_COMPLAINTS));
            }
            if limits.enabled && index < room {
                self.diagnostics += 1;
                let word = |value: Value| value.as_str().unwrap_or_default().to_string();
                self.host.report(Progress::Diagnostic(Diagnostic {
                    id: Uuid::new_v4().to_string(),
                    execution_id: self.id,
                    step_index: self.begun.saturating_sub(1),
                    event_type: word(json!(entry.topic)),
                    severity: word(json!(entry.level)),
                    timestamp: Utc::now(),
                    message: clip(&entry.text, limits.max_message_length).into(),
                    metadata: entry.details.as_object().cloned().unwrap_or_default(),
                }));
            }
        }
    }
}

async fn sleep_for(duration: Option<Seconds>, notes: &mut Notes) -> Outcome {
    let duration = duration.map_or(Duration::from_secs(1), |seconds| seconds.0);
    sleep(duration).await;
    notes.set("waited", duration.as_secs_f64());
    Ok(())
}
