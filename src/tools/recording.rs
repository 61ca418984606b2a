//! The tools that edit a session's recording and save it as a test.

use rehearse_actors::{Error, PendingSave, Result, SaveRequest, SavedTest, TestSource};
use rehearse_runner::recorder::{DraftOptions, RecordingEdit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::time::timeout_at;

use super::browser;
use crate::api::executions;
use crate::api::views::run_view;
use crate::operation::{Call, pick};

#[derive(Deserialize, JsonSchema)]
pub struct SaveArguments {
    /// Required, except for a paused test.
    name: Option<String>,
    /// The session whose steps to save. Those of a paused test go into its file, at the pause.
    session: Option<String>,
    /// The test's text, instead of a session.
    dsl_yaml: Option<String>,
    project_id: Option<String>,
    /// Replaces this case if the replay passes. Without it, a new file is written.
    case_id: Option<String>,
    /// false skips the replay, for a flow that cannot be repeated.
    replay: Option<bool>,
    /// The first step to save, by its index in edit_recording.
    from: Option<usize>,
    /// The last step to save.
    to: Option<usize>,
    /// For a paused test: how many of its next steps to remove.
    replace_steps: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct EditArguments {
    session: Option<String>,
    /// The indexes of steps to drop.
    #[serde(default)]
    drop: Vec<usize>,
    /// true drops all steps so far. The saved test still signs in, and opens the current page.
    clear: Option<bool>,
}

#[derive(Serialize)]
struct SaveResponse {
    case_id: String,
    path: std::path::PathBuf,
    name: String,
    project_id: String,
    step_count: usize,
    /// The environment variables that a recorded test reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    variables: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    yaml: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replay: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_saved: Vec<String>,
    notes: Vec<String>,
}

impl From<rehearse_actors::CaseSummary> for SaveResponse {
    fn from(case: rehearse_actors::CaseSummary) -> Self {
        Self {
            case_id: case.id,
            path: case.path,
            name: case.name,
            project_id: case.project_id,
            step_count: case.step_count,
            variables: None,
            yaml: None,
            replay: None,
            not_saved: Vec::new(),
            notes: Vec::new(),
        }
    }
}

pub async fn edit_recording(call: Call, EditArguments { session, drop, clear }: EditArguments) -> Result<String> {
    let edit = RecordingEdit { drop, clear: clear == Some(true) };
    call.in_time(call.service.edit_recording(browser::session(&call, session)?, edit)).await
}

pub async fn save_case(call: Call, arguments: SaveArguments) -> Result<Value> {
    let SaveArguments { name, session, dsl_yaml, project_id, case_id, replay, from, to, replace_steps } = arguments;
    let is_recorded = dsl_yaml.is_none();
    let source = match dsl_yaml {
        Some(_) if session.is_some() => return Err(Error::invalid("give `session` or `dsl_yaml`, not both")),
        Some(_) if from.or(to).or(replace_steps).is_some() => {
            return Err(Error::invalid("`from`, `to` and `replace_steps` apply to a session, not to `dsl_yaml`"));
        }
        Some(yaml) => TestSource::Text(yaml),
        None => {
            let record = call.in_time(call.service.get_session_record(browser::session(&call, session)?)).await?;
            let replaced_step_count = replace_steps.unwrap_or(0);
            let options =
                DraftOptions { first_step: from, last_step: to, replaced_step_count, ..DraftOptions::default() };
            TestSource::Session(Box::new(record), options)
        }
    };
    let replay = replay.unwrap_or(is_recorded).then(|| executions::request(&call, Map::new()));
    let pending = call.service.save_test(SaveRequest { source, name, project_id, case_id, replay }).await?;
    let PendingSave { case, job, result } = pending;
    let response = match call.cancel.run_until_cancelled(timeout_at(call.deadline, result)).await {
        Some(Ok(saved)) => create_response(saved.map_err(|_| Error::Crashed)??, is_recorded),
        Some(Err(_)) => {
            call.service.keep(&job);
            let note = "The replay is still running, and may revise the file. Call get_execution_status with wait: true for the outcome.";
            SaveResponse {
                replay: Some(json!({ "execution_id": job.id, "status": "running" })),
                notes: vec![note.into()],
                ..case.into()
            }
        }
        None => {
            job.cancel.cancel();
            return Err(Error::Unavailable("The call was cancelled.".into()));
        }
    };
    Ok(json!(response))
}

fn create_response(saved: SavedTest, is_recorded: bool) -> SaveResponse {
    let notes = saved.list_notes();
    let not_saved = saved.list_omissions();
    SaveResponse {
        variables: is_recorded.then(|| saved.draft.env_names.into_iter().collect()),
        yaml: is_recorded.then_some(saved.draft.shown_yaml),
        replay: saved.replay.map(|run| pick(&run_view(&run), "execution_id status duration_ms error")),
        not_saved,
        notes,
        ..saved.case.into()
    }
}
