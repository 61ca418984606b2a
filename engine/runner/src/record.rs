//! What is known of one run of one test. Everything in here has been masked.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use rehearse_base::secrets::Secrets;
use rehearse_browser::Whereabouts;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::{Cause, Failure};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    Running,
    /// Its page is open to `run_code` and `snapshot`, until it is continued.
    Paused,
    PausedWaitingForAi,
    /// Passed.
    Completed,
    Failed,
    #[serde(alias = "cancelled")]
    Stopped,
    /// Not run, because a test that it depends on did not pass, or the run stopped at its first failure.
    Skipped,
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::Running) && !self.is_paused()
    }

    /// Whether it is waiting for a client.
    pub fn is_paused(self) -> bool {
        matches!(self, Self::Paused | Self::PausedWaitingForAi)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::PausedWaitingForAi => "paused_waiting_for_ai",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Skipped => "skipped",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub execution_id: Uuid,
    /// Shared by the tests that were started together.
    pub run_id: Uuid,
    pub project_id: String,
    pub case_id: String,
    pub name: String,
    pub file: String,
    /// The file and data row, which name the test from one run to the next.
    pub key: String,
    pub status: Status,
    /// How many top-level steps have ended.
    pub current_step: usize,
    pub total_steps: usize,
    pub start_time: DateTime<Utc>,
    pub end_time: Option<DateTime<Utc>>,
    pub duration_ms: u64,
    pub error_message: Option<String>,
    pub failure: Option<Box<Failure>>,
    /// The failures of earlier tries. A test that has some and passed is flaky.
    pub earlier_failures: Vec<Failure>,
    pub results: Vec<StepRecord>,
    pub diagnostics: Vec<Diagnostic>,
    pub ai_pending_state: Option<Box<Question>>,
    /// The reply of a `run_code` call that outlasted its request.
    pub output: Option<String>,
    pub pause: Option<Box<Pause>>,
    /// How often it has paused.
    pub pauses: u32,
    /// Whether someone acted on the page during a pause, so that a pass is not the test's alone.
    pub assisted: bool,
    /// Whether it tried out a repair, rather than running the file as it is.
    pub trial: bool,
    pub artifacts: Vec<Artifact>,
}

/// Where a paused test stands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pause {
    /// `None` before the first step.
    pub after: Option<PausedAfter>,
    pub page: Option<Whereabouts>,
    /// The verdict that follows, if it is a failure that the test stopped at.
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PausedAfter {
    pub index: usize,
    pub name: String,
    pub status: String,
}

/// A file or folder that a plugin made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub kind: ArtifactKind,
    pub path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArtifactKind {
    Trace,
    Screenshot,
    /// The screenshot of a failure.
    Failure,
    Video,
    Subtitles,
    /// A folder of timed frames.
    Frames,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRecord {
    pub step_index: usize,
    pub action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub description: String,
    pub line: usize,
    pub status: StepStatus,
    pub message: String,
    pub duration_ms: f64,
    pub timestamp: DateTime<Utc>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub data: Map<String, Value>,
    /// The steps of a block, a flow or a fallback.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<StepRecord>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Passed,
    #[default]
    Failed,
    Skipped,
}

/// A console message, page error or failed request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    pub id: String,
    pub execution_id: Uuid,
    pub step_index: usize,
    pub event_type: String,
    pub severity: String,
    pub timestamp: DateTime<Utc>,
    pub message: String,
    pub metadata: Map<String, Value>,
}

/// What an `ai_locator` asks of the agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    pub step_index: usize,
    pub action: String,
    pub description: String,
    pub context: Option<String>,
    pub dom_snapshot: Value,
    pub screenshot_base64: Option<String>,
    pub requested_at: DateTime<Utc>,
    pub timeout_seconds: f64,
    /// Why the last answer was not accepted.
    pub rejected: Option<String>,
}

/// A change to a record while its test runs.
#[derive(Clone, Debug)]
pub enum Progress {
    /// A try begins.
    Started,
    StepStarted {
        step_index: usize,
        action: &'static str,
        description: String,
    },
    StepFinished(StepRecord),
    Diagnostic(Diagnostic),
    Asked(Box<Question>),
    Paused(Box<Pause>),
    Assisted,
    /// Secrets have become known that earlier steps may have shown.
    Learned(Secrets),
    Made(Artifact),
    Resumed(Option<crate::Answer>),
    /// A try failed, and another follows.
    Retrying(Box<Failure>),
    /// The reply of a `run_code` call.
    Output(String),
    Finished(Verdict),
}

#[derive(Clone, Debug)]
pub enum Verdict {
    Passed,
    Failed(Box<Failure>),
    Skipped(String),
}

impl From<Result<(), Box<Failure>>> for Verdict {
    fn from(outcome: Result<(), Box<Failure>>) -> Self {
        outcome.map_or_else(Self::Failed, |()| Self::Passed)
    }
}

impl StepRecord {
    fn mask(&mut self, secrets: &Secrets) {
        [&mut self.description, &mut self.message].into_iter().for_each(|text| *text = secrets.mask(text));
        self.data.values_mut().for_each(|value| secrets.mask_json(value));
        self.children.iter_mut().for_each(|child| child.mask(secrets));
    }
}

impl Record {
    pub fn is_flaky(&self) -> bool {
        self.status == Status::Completed && !self.earlier_failures.is_empty()
    }

    /// The record without its bulk.
    pub fn summary(&self) -> Self {
        Self {
            project_id: self.project_id.clone(),
            case_id: self.case_id.clone(),
            name: self.name.clone(),
            file: self.file.clone(),
            key: self.key.clone(),
            error_message: self.error_message.clone(),
            earlier_failures: self.earlier_failures.clone(),
            failure: None,
            results: Vec::new(),
            diagnostics: Vec::new(),
            ai_pending_state: None,
            output: None,
            pause: None,
            artifacts: Vec::new(),
            ..*self
        }
    }

    pub fn percentage(&self) -> f64 {
        (self.current_step * 1000).checked_div(self.total_steps).unwrap_or(0) as f64 / 10.0
    }

    /// Takes in a change. Nothing changes a record that has its verdict.
    pub fn apply(&mut self, progress: Progress) {
        if self.status.is_final() {
            return;
        }
        match progress {
            Progress::Started if self.status == Status::Pending => {
                (self.status, self.start_time) = (Status::Running, Utc::now())
            }
            Progress::Started | Progress::StepStarted { .. } => {}
            Progress::StepFinished(step) => {
                self.results.push(step);
                self.current_step = self.results.len();
            }
            Progress::Diagnostic(event) => self.diagnostics.push(event),
            Progress::Asked(question) => {
                (self.status, self.ai_pending_state) = (Status::PausedWaitingForAi, Some(question))
            }
            Progress::Paused(pause) => {
                (self.status, self.pause, self.pauses) = (Status::Paused, Some(pause), self.pauses + 1)
            }
            Progress::Resumed(_) => (self.status, self.ai_pending_state, self.pause) = (Status::Running, None, None),
            Progress::Learned(secrets) => {
                self.results.iter_mut().for_each(|step| step.mask(&secrets));
                for Diagnostic { message, metadata, .. } in &mut self.diagnostics {
                    *message = secrets.mask(message);
                    metadata.values_mut().for_each(|value| secrets.mask_json(value));
                }
            }
            Progress::Assisted => self.assisted = true,
            Progress::Made(artifact) if self.artifacts.contains(&artifact) => {}
            Progress::Made(artifact) => self.artifacts.push(artifact),
            Progress::Retrying(failure) => {
                self.earlier_failures.push(*failure);
                (self.current_step, self.results, self.diagnostics) = Default::default();
            }
            Progress::Output(text) => self.output = Some(text),
            Progress::Finished(verdict) => self.finish(verdict),
        }
    }

    fn finish(&mut self, verdict: Verdict) {
        let now = Utc::now();
        if self.status != Status::Pending {
            self.duration_ms = (now - self.start_time).num_milliseconds().try_into().unwrap_or(0);
        }
        (self.end_time, self.ai_pending_state, self.pause) = (Some(now), None, None);
        match verdict {
            Verdict::Passed => self.status = Status::Completed,
            Verdict::Skipped(why) => (self.status, self.error_message) = (Status::Skipped, Some(why)),
            Verdict::Failed(failure) => {
                self.status = if failure.cause == Cause::Cancelled { Status::Stopped } else { Status::Failed };
                (self.error_message, self.failure) = (Some(failure.headline()), Some(failure));
            }
        }
    }
}
