//! One try at one test: its variables, hooks, setup, steps and teardown, under its deadline.

use std::sync::Arc;
use std::time::Duration;

use rehearse_base::env::Env;
use rehearse_base::settings::{Hook, Settings};
use rehearse_base::time::Seconds;
use rehearse_browser::{BrowserError, Patience};
use rehearse_lang::vars::{Binding, Vars};
use rehearse_lang::{OptionalExpr, Step};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::pause::{Breakpoints, Pausing};
use super::{Ahead, Executor, Host, Verification};
use crate::diagnosis::{self, Notebook};
use crate::failure::{Outcome, also};
use crate::hooks::Hooks;
use crate::plan::Case;
use crate::plugins::usage::{Meter, UsageSink};
use crate::plugins::{self, Cue, Subject};
use crate::record::Progress;
use crate::{Cause, Failure};

const DIAGNOSIS_PATIENCE: Duration = Duration::from_secs(5);

/// What the tests of one run share, or what a session starts with.
#[derive(Clone)]
pub struct RunOptions {
    pub settings: Arc<Settings>,
    pub env: Arc<Env>,
    /// Variables from the caller. They win over the file's.
    pub vars: Vec<(String, String)>,
    /// Values to mask that no name gives away.
    pub secrets: Vec<String>,
    pub hooks: Arc<Hooks>,
    /// What the shared hooks captured.
    pub inherited: Option<Vars>,
    /// `None` if nobody is there to continue a paused test.
    pub pausing: Option<Pausing>,
    pub usage: Option<UsageSink>,
    /// Set for the replay that verifies a recorded test.
    pub verification: Option<Arc<Verification>>,
}

/// Runs a test. `cancel` ends its steps, but not its teardown.
pub async fn run_case(
    id: Uuid,
    case: &Case,
    options: &RunOptions,
    host: Box<dyn Host>,
    cancel: &CancellationToken,
) -> Outcome {
    let mut executor = Executor::new(id, host, options, Some(case.file.clone()));
    let chosen = &options.settings.plugins;
    executor.plugins = plugins::start(chosen, Subject { name: case.name(None), file: case.file.label.clone() });
    executor.plugins.extend(options.usage.clone().map(|sink| Box::new(Meter::new(id, sink)) as _));
    executor.breakpoints =
        options.pausing.clone().map(|asked| Breakpoints::new(asked, chosen.pause.clone().map(|it| it.on)));
    executor.notebook = Some(Notebook::default());

    let known_at_first = executor.secrets().count();
    let mut outcome = executor.run_test(case, options, cancel).await;
    executor.shell.stop_all().await;
    outcome.as_mut().err().into_iter().for_each(|failure| failure.seal(executor.secrets()));
    executor.cue(Cue::Closed(outcome.as_ref().err().map(AsRef::as_ref))).await;
    if executor.secrets().count() > known_at_first {
        let secrets = executor.secrets().clone();
        executor.host.report(Progress::Learned(secrets));
    }
    let learned = executor.notebook.take().filter(|_| outcome.is_ok());
    if let Some(memory) = learned.and_then(|notes| notes.finish(executor.secrets())) {
        executor.host.remember(memory);
    }
    outcome
}

impl Executor {
    async fn run_test(&mut self, case: &Case, options: &RunOptions, cancel: &CancellationToken) -> Outcome {
        let document = &case.file.document;
        self.bind_variables(case, options);
        if self.base_url.is_none() {
            self.base_url = document.base_url.eval(&self.vars)?;
        }
        let limit = document.timeout.eval(&self.vars)?.unwrap_or(self.settings.run.test_timeout);

        let body: Vec<_> = document.setup.iter().chain(document.steps.iter()).collect();
        let mut outcome = self.run_hook(&options.hooks, Hook::BeforeTest, cancel).await;
        let has_begun = outcome.is_ok();
        if has_begun {
            outcome = self.run_phase(&body, limit, cancel).await;
        }
        match &mut outcome {
            Ok(()) => drop(self.cue(Cue::Ended(None)).await),
            Err(failure) => self.illustrate(failure).await,
        }
        let failure = outcome.as_ref().err().map(AsRef::as_ref);
        if failure.is_none_or(|failure| failure.cause != Cause::Cancelled) {
            cancel.run_until_cancelled(self.pause_at_end(failure)).await;
            self.take_back();
        }
        self.breakpoints = None;

        // Every teardown step gets its turn, whatever became of the one before.
        self.begun = body.len();
        let (teardown, endless): (Vec<_>, _) =
            (document.teardown.iter().filter(|_| has_begun).collect(), CancellationToken::new());
        while let Some(rest) = teardown.get(self.begun - body.len()..).filter(|rest| !rest.is_empty()) {
            self.forget_unchecked();
            let late = self.run_phase(rest, Seconds(limit.0.max(Duration::from_secs(30))), &endless).await;
            outcome = self.add_late(outcome, late).await;
        }
        let late = self.run_hook(&options.hooks, Hook::AfterTest, &endless).await;
        self.add_late(outcome, late).await
    }

    /// The test has failed already if an exit code or status is still unchecked, which must not keep a command from running.
    pub(super) fn forget_unchecked(&mut self) {
        let _ = (self.shell.take_unchecked(), self.http.take_unchecked());
    }

    async fn add_late(&mut self, outcome: Outcome, mut late: Outcome) -> Outcome {
        if let (Ok(()), Err(failure)) = (&outcome, &mut late) {
            self.illustrate(failure).await;
        }
        also(outcome, late)
    }

    fn bind_variables(&mut self, case: &Case, options: &RunOptions) {
        let document = &case.file.document;
        let row = case.row.and_then(|row| document.data.as_ref()?.get(row));
        let own = || document.vars.iter().chain(row.into_iter().flatten());
        own().for_each(|(name, value)| self.vars.define(name, value.clone()));
        document.inputs.iter().for_each(|(name, value)| self.vars.set(name, Binding::outside(value.clone())));
        self.bind_given(options);
    }

    pub(super) async fn run_phase(&mut self, steps: &[&Step], limit: Seconds, cancel: &CancellationToken) -> Outcome {
        let clock = self.clock.clone();
        let work = async {
            for (index, step) in steps.iter().enumerate() {
                self.run_top_level(step, Ahead::default().before(steps[index + 1..].iter().copied())).await?;
            }
            self.finish_phase().await
        };
        let cut_short = match cancel.run_until_cancelled(clock.within(limit.0, work)).await {
            Some(Some(outcome)) => return outcome,
            Some(None) => Failure::new(Cause::TimedOut, format!("the test took longer than its limit of {limit}")),
            None => Failure::cancelled(),
        };
        Err(self.interrupt(cut_short))
    }

    /// What is still owed when the last step has passed.
    async fn finish_phase(&mut self) -> Outcome {
        self.shell.take_unchecked()?;
        self.http.take_unchecked()?;
        self.check_launched()?;
        // The last action's request must not be cut off by closing the page.
        let Some(page) = &mut self.page else { return Ok(()) };
        match page.settle(Patience::Writes).await {
            Ok(()) | Err(BrowserError::Blocked(_) | BrowserError::Lost(rehearse_browser::observed::Loss::Closed)) => {
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Adds where the page was, what is new since the test last passed, and a picture.
    async fn illustrate(&mut self, failure: &mut Failure) {
        if let Some(page) = self.page.as_mut().filter(|_| failure.cause != Cause::Cancelled) {
            let memory = self.host.recall().await;
            failure.clues.insert(0, format!("page: {}", page.url()));
            failure.clues.extend(diagnosis::new_errors(std::mem::take(&mut self.complaints), memory.as_ref()));
            if let Some((memory, notes)) = memory.as_ref().zip(self.notebook.as_ref()) {
                let _ =
                    timeout(DIAGNOSIS_PATIENCE, diagnosis::compare(failure, page, memory, notes, self.vars.secrets()))
                        .await;
            }
        }
        failure.culprit = None;
        failure.seal(self.secrets());
        failure.screenshot = self.cue(Cue::Ended(Some(failure))).await;
    }
}
