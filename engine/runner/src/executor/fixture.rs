//! Runs hooks: inside a test or session, or by themselves for many.

use std::sync::Arc;

use rehearse_base::settings::Hook;
use rehearse_lang::vars::Vars;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Executor, Host, RunOptions};
use crate::failure::Outcome;
use crate::hooks::Hooks;

/// Runs a pair of hooks that many tests share. What the first launches and captures lasts until the second has run.
pub struct Fixture {
    executor: Executor,
    hooks: Arc<Hooks>,
}

impl Fixture {
    pub fn new(options: &RunOptions, host: Box<dyn Host>) -> Self {
        Self { executor: Executor::new(Uuid::new_v4(), host, options, None), hooks: options.hooks.clone() }
    }

    /// Returns the variables that are now known.
    pub async fn set_up(&mut self, hook: Hook, cancel: &CancellationToken) -> Outcome<Vars> {
        let outcome = self.executor.run_hook(&self.hooks, hook, cancel).await;
        self.executor.page = None;
        outcome.map(|()| self.executor.vars.clone())
    }

    pub async fn tear_down(mut self, hook: Hook) -> Outcome {
        let outcome = self.executor.run_hook(&self.hooks, hook, &CancellationToken::new()).await;
        let mut outcome = outcome.and(self.executor.check_launched());
        outcome.as_mut().err().into_iter().for_each(|failure| failure.seal(self.executor.secrets()));
        self.executor.shell.stop_all().await;
        outcome
    }
}

impl Executor {
    /// A hook's steps are not among a test's own: they are neither counted, reported nor paused at.
    pub async fn run_hook(&mut self, hooks: &Hooks, hook: Hook, cancel: &CancellationToken) -> Outcome {
        let Some(file) = hooks.get(hook) else { return Ok(()) };
        self.forget_unchecked();
        self.guard_outputs_of(file);
        let (own_file, begun) = (self.file.clone(), std::mem::take(&mut self.begun));
        self.use_file(Some(file.clone()));
        self.is_in_hook = true;
        let steps: Vec<_> = file.document.define.values().flat_map(|flow| flow.steps.iter()).collect();
        let mut outcome = self.run_phase(&steps, self.settings.run.test_timeout, cancel).await;
        (self.is_in_hook, self.begun) = (false, begun);
        self.use_file(own_file);
        // A test must not be able to check what a hook printed or fetched.
        (self.shell.last, self.http.last) = (None, None);
        outcome.as_mut().err().into_iter().for_each(|failure| failure.seal(self.secrets()));
        outcome
    }
}
