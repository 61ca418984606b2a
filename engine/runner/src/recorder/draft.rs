//! Writes a recording as the text of a test file.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rehearse_base::env::Env;
use rehearse_base::secrets::{Secrets, is_secret_name};
use rehearse_base::settings::{BaseUrl, Settings};
use rehearse_base::text::clip;
use rehearse_lang::yaml::{self, SpliceError};
use serde_json::{Map, Value, json};

use super::listing::EditError;
use super::logins::{LoginFile, NewLogin};
use super::recording::{MAX_STEPS, RecordedStep, Recording, RetryBlock};
use super::revision::{LoginMode, Revisions};
use super::substitution::SpeculativeCapture;
use super::writer::{DraftStep, StepWriter};
use crate::Verification;

/// All that a session knows about its steps, at the time when it is saved.
#[derive(Clone)]
pub struct SessionRecord {
    pub(crate) recording: Recording,
    pub(crate) base_url: Option<BaseUrl>,
    pub(crate) env: Env,
    pub(crate) secrets: Secrets,
    pub(crate) settings: Arc<Settings>,
    /// The names of the cookies that the browser has now, if the session signed in.
    pub(crate) cookie_names: Option<Vec<String>>,
    pub paused_test: Option<PausedTest>,
}

/// The test on whose page the steps were recorded, and into which they are saved.
#[derive(Clone)]
pub struct PausedTest {
    pub path: PathBuf,
    /// The text that the test was loaded from.
    pub source: String,
    pub name: String,
    /// How many top-level steps had passed. `None` if the test is paused inside a block or a flow.
    pub(crate) passed_step_count: Option<usize>,
    pub(crate) setup_step_count: usize,
    pub(crate) total_step_count: usize,
    /// The test's variables, with their values in this run.
    pub(crate) variables: IndexMap<String, String>,
}

#[derive(Clone, Default)]
pub struct DraftOptions {
    pub name: String,
    /// The first and the last recorded step to save, counted from 1.
    pub first_step: Option<usize>,
    pub last_step: Option<usize>,
    /// For a paused test: how many of its next steps the recorded ones replace.
    pub replaced_step_count: usize,
    /// The files in which a sign-in may be shared. Without any, it stays in the test.
    pub login_files: Vec<LoginFile>,
    /// The path from the test's directory to that of `login_files`, such as `../`.
    pub login_directory: String,
    /// Further top-level keys of the test.
    pub header: Map<String, Value>,
}

/// A test that has not been written yet.
#[derive(Clone, Default)]
pub struct Draft {
    pub name: String,
    pub yaml: String,
    /// The text to show to the caller. The rest of a paused test may hold secrets, so only its new steps are shown.
    pub shown_yaml: String,
    /// Whether a recorded test has an assertion of its own, apart from those of its sign-in.
    pub has_assertion: Option<bool>,
    /// The flows to add to a file of logins, and that file with them added.
    pub new_login: Option<(NewLogin, LoginFile)>,
    /// The environment variables that stand for secrets, with the values that the session used.
    pub env_values: IndexMap<String, String>,
    /// Every environment variable that the test reads.
    pub env_names: IndexSet<String>,
    /// What the recorder changed, and what a reviewer should look at.
    pub notes: Vec<String>,
    /// What the session checked or computed, but the test does not.
    pub omissions: Vec<String>,
    pub verification: Verification,
    /// For each top-level step of the test, the index of the recorded step that it comes from.
    pub(super) sources: Vec<Option<usize>>,
    pub(super) speculative_captures: Vec<SpeculativeCapture>,
    pub(super) login_mode: Option<LoginMode>,
    pub(super) has_stand_in_passwords: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum DraftError {
    #[error("no step has succeeded in this session, or all were dropped, so there is nothing to save")]
    Empty,
    #[error("no step has been run on the page of this paused test, so there is nothing to add to it")]
    EmptyPause,
    #[error("the test is paused inside a block or a flow; pause it after a top-level step, with a number as `pauseAt`")]
    NestedPause,
    #[error("the session has more steps than the limit of {MAX_STEPS}")]
    TooLong,
    #[error("step {0} has a secret inside its script; pass it as an argument of I.executeScript instead")]
    SecretInCode(usize),
    #[error("`from` is {first_step}, which is after `to`, {last_step}")]
    ReversedRange { first_step: usize, last_step: usize },
    #[error("`replace_steps` applies only to the session of a paused test")]
    NothingToReplace,
    #[error(transparent)]
    Index(#[from] EditError),
    #[error(transparent)]
    Splice(#[from] SpliceError),
}

impl Draft {
    /// Creates the draft of a test that the caller wrote.
    pub fn from_text(name: String, yaml: String) -> Self {
        Self { name, yaml, ..Self::default() }
    }
}

impl SessionRecord {
    /// Returns, for each recorded step, whether `options` selects it.
    fn select_steps(&self, options: &DraftOptions) -> Result<Vec<bool>, DraftError> {
        let steps = &self.recording.steps;
        if steps.len() > MAX_STEPS {
            return Err(DraftError::TooLong);
        }
        for index in [options.first_step, options.last_step].into_iter().flatten() {
            self.recording.check_index(index)?;
        }
        if let (Some(first_step), Some(last_step)) = (options.first_step, options.last_step)
            && first_step > last_step
        {
            return Err(DraftError::ReversedRange { first_step, last_step });
        }
        let range = options.first_step.unwrap_or(1)..=options.last_step.unwrap_or(steps.len());
        let is_selected: Vec<_> =
            steps.iter().zip(1..).map(|(step, index)| !step.is_dropped && range.contains(&index)).collect();
        let has_step =
            steps.iter().zip(&is_selected).any(|(step, is_selected)| *is_selected && step.get_action() != "capture");
        match &self.paused_test {
            None if options.replaced_step_count > 0 => Err(DraftError::NothingToReplace),
            _ if has_step => Ok(is_selected),
            Some(_) => Err(DraftError::EmptyPause),
            None => Err(DraftError::Empty),
        }
    }

    pub(super) fn create_draft(&self, options: &DraftOptions, revisions: &Revisions) -> Result<Draft, DraftError> {
        let mut is_selected = self.select_steps(options)?;
        let login_plan = self.plan_login(options, revisions, &mut is_selected);
        let mut writer = StepWriter::new(self, revisions, &is_selected, login_plan.as_ref());
        let mut draft = Draft { name: self.secrets.mask(&options.name), ..Draft::default() };
        let steps = writer.write_steps(&mut draft)?;
        let variables = writer.finish_draft(&mut draft);
        let (steps, sources): (Vec<_>, Vec<_>) = group_retries(&steps, 0).into_iter().unzip();
        draft.sources = sources;
        if let Some(test) = &self.paused_test {
            draft.yaml = test.insert_steps(&steps, &variables, options.replaced_step_count, &mut draft.sources)?;
            draft.shown_yaml = yaml::format_block(&steps.into());
        } else {
            draft.yaml = self.format_document(&draft, options, steps, variables);
            draft.shown_yaml = draft.yaml.clone();
            let is_assertion = |(step, is_selected): (&RecordedStep, &bool)| {
                *is_selected && step.is_assertion() && step.json["optional"] != true
            };
            draft.has_assertion = Some(self.recording.steps.iter().zip(&is_selected).any(is_assertion));
        }
        draft.notes.extend(self.recording.describe_detours(&is_selected));
        for line in draft.notes.iter_mut().chain(&mut draft.omissions) {
            *line = clip(&self.secrets.mask(line), 400).into();
        }
        Ok(draft)
    }

    /// Returns the base URL that a new file must state, because the settings have none.
    pub(super) fn get_own_base_url(&self) -> Option<String> {
        self.base_url.as_ref().filter(|_| self.settings.base_url.is_none()).map(|url| url.prefix().into())
    }

    fn format_document(
        &self,
        draft: &Draft,
        options: &DraftOptions,
        steps: Vec<Value>,
        variables: Map<String, Value>,
    ) -> String {
        let undeclared_secrets: Vec<_> = draft.env_values.keys().filter(|name| !is_secret_name(name)).collect();
        let mut document = Map::new();
        document.insert("meta".into(), json!({ "name": draft.name }));
        if let Some(base_url) = self.get_own_base_url() {
            document.insert("base_url".into(), base_url.into());
        }
        document.extend(options.header.clone());
        if !undeclared_secrets.is_empty() {
            document.insert("secrets".into(), json!(undeclared_secrets));
        }
        if !variables.is_empty() {
            document.insert("vars".into(), variables.into());
        }
        document.insert("steps".into(), steps.into());
        yaml::format_block(&document.into())
    }
}

impl PausedTest {
    /// Returns the test's text with `steps` at the pause. `sources` gets an entry for each step before them.
    fn insert_steps(
        &self,
        steps: &[Value],
        variables: &Map<String, Value>,
        replaced_count: usize,
        sources: &mut Vec<Option<usize>>,
    ) -> Result<String, DraftError> {
        let passed_count = self.passed_step_count.ok_or(DraftError::NestedPause)?;
        let (key, start, length) = match passed_count.checked_sub(self.setup_step_count) {
            Some(start) => ("steps", start, self.total_step_count - self.setup_step_count),
            None => ("setup", passed_count, self.setup_step_count),
        };
        sources.splice(0..0, std::iter::repeat_n(None, passed_count));
        let end = start.saturating_add(replaced_count).min(length);
        let edited = yaml::splice_list(&self.source, key, start..end, steps)?;
        Ok(yaml::extend_map(&edited, "vars", variables)?)
    }
}

/// Creates a step that runs `steps` again until they pass.
pub(super) fn create_retry_group(steps: Vec<Value>, retry_count: u32, interval_seconds: f64) -> Value {
    let interval = interval_seconds.to_string().parse::<serde_json::Number>().ok();
    json!({ "action": "group", "on_failure": "retry", "retry": { "count": retry_count, "interval": interval }, "steps": steps })
}

/// Nests the steps of each `retryTo` block at `depth` in a group. Returns each step with the index of its source.
fn group_retries(steps: &[DraftStep], depth: usize) -> Vec<(Value, Option<usize>)> {
    let get_block = |step: &DraftStep| step.retry_blocks.get(depth).copied();
    let mut grouped = Vec::new();
    for run in steps.chunk_by(|first, second| get_block(first) == get_block(second)) {
        match run.first().and_then(get_block) {
            Some(RetryBlock { retry_count, interval_seconds, .. }) => {
                let (inner_steps, sources): (Vec<_>, Vec<_>) = group_retries(run, depth + 1).into_iter().unzip();
                grouped.push((
                    create_retry_group(inner_steps, retry_count, interval_seconds),
                    sources.last().copied().flatten(),
                ));
            }
            None => grouped.extend(run.iter().map(|step| (step.json.clone(), Some(step.source)))),
        }
    }
    grouped
}
