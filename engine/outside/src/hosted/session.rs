//! A task session in the hosted service's shape, which local ones have too.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ApiError, Result, Search};

#[derive(Clone)]
pub struct TaskRequest {
    pub task: String,
    pub url: Option<String>,
    /// The id of a test to run first.
    pub dependency: Option<String>,
    pub headless: bool,
    /// Whether it carries out its task by itself, rather than waiting to be told each step.
    pub is_automated: bool,
}

#[derive(Clone, Debug)]
pub enum Interaction {
    Respond(String),
    Pause,
    Close,
}

#[derive(Clone, Debug)]
pub struct RunSearch {
    pub test_id: Option<String>,
    pub run_id: Option<String>,
    pub page: Search,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub id: String,
    /// Only that of the row. See [`Session::state`].
    pub status: String,
    pub source: String,
    pub created_at: String,
    pub data: SessionData,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionData {
    pub agent_id: Option<String>,
    pub status: Option<String>,
    pub liveview_url: Option<String>,
    pub page_url: Option<String>,
    pub test_id: Option<String>,
    pub blocks: Vec<Value>,
    pub history: Vec<HistoryItem>,
    pub last_done: Option<Done>,
    pub pending_user_input: Option<Question>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HistoryItem {
    pub task: String,
    pub status: String,
    pub error: Option<String>,
    /// Each has its `short_name` or `type` under `intent`.
    pub intents: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Done {
    /// `success` or `failure`.
    pub status: String,
    pub message: String,
    pub reasoning: String,
    pub explanation: String,
    pub is_positive: Option<bool>,
    pub issues: Vec<Issue>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Issue {
    pub title: String,
    pub description: String,
    pub url: String,
    pub severity: String,
    pub issue_type: String,
    pub recommendations: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    pub question: String,
    pub priority: String,
    pub reasoning: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Pending,
    Running,
    Idle,
    Paused,
    NeedUserInput,
    Closed,
}

impl State {
    const ALL: [Self; 6] = [Self::Pending, Self::Running, Self::Idle, Self::Paused, Self::NeedUserInput, Self::Closed];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Idle => "idle",
            Self::Paused => "paused",
            Self::NeedUserInput => "need_user_input",
            Self::Closed => "closed",
        }
    }
}

impl Session {
    /// Any field may be null.
    pub(super) fn read(mut json: Value) -> Result<Self> {
        fn drop_nulls(json: &mut Value) {
            json.as_array_mut().into_iter().flatten().for_each(drop_nulls);
            if let Some(fields) = json.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
                fields.values_mut().for_each(drop_nulls);
            }
        }
        drop_nulls(&mut json);
        serde_json::from_value(json).map_err(|error| ApiError::Outage(format!("its session cannot be read: {error}")))
    }

    /// The status as the service words it.
    pub fn status(&self) -> &str {
        self.data.status.as_deref().unwrap_or(&self.status)
    }

    /// One that is not known counts as still to come.
    pub fn state(&self) -> State {
        let status = self.status().replace("needs_", "need_").replace("deleted", "closed");
        State::ALL.into_iter().find(|state| state.name() == status).unwrap_or(State::Pending)
    }

    /// Whether it will change without anyone's help.
    pub fn is_working(&self) -> bool {
        matches!(self.state(), State::Pending | State::Running)
    }

    pub fn task(&self) -> &str {
        self.data.history.first().map_or("", |item| &item.task)
    }
}
