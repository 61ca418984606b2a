//! The `tests` toolset.

use std::time::Duration;

use rehearse_actors::events::Topic;
use rehearse_actors::{CaseSummary, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Tool, recording, tool};
use crate::api::cases::{self, Yaml};
use crate::api::debugging;
use crate::api::executions::{self, ExecutionId};
use crate::api::views::run_view;
use crate::operation::{Call, NoArguments, Operation, Output, pick, uuid, with};

pub fn tools() -> Vec<Tool> {
    vec![
        tool("list_tests", Operation::new(list), "Lists the project's test files."),
        tool(
            "validate_dsl",
            Operation::new(validate),
            "Checks the text of a YAML test, and reports every mistake with its line and likely fix.",
        ),
        tool(
            "save_case",
            Operation::new(recording::save_case),
            "Writes a YAML test from the steps that succeeded in a session, or from `dsl_yaml`. A session's test is replayed in a \
             fresh browser, and revised where values or selectors turn out to vary. A sign-in at its start becomes a shared flow, \
             and passwords become environment variables. Read `not_saved` in the reply: it lists checks that the test lacks.",
        ),
        tool(
            "edit_recording",
            Operation::new(recording::edit_recording),
            "Lists a session's recorded steps with their indexes, and points out detours. It can first drop steps, or clear them.",
        ),
        tool(
            "run_test",
            Operation::new(debugging::run),
            "Runs a test file or folder. The status is `completed` only if it passed; a failure comes with its cause. While it is \
             `paused`, run_code and snapshot act on its page, and save_case adds those steps to its file. A long run replies early with its execution_id.",
        ),
        tool("run_step_by_step", Operation::new(debugging::step_by_step), "Runs a test, pausing after each step."),
        tool("continue", Operation::new(debugging::resume), "Lets a paused test go on to its next pause or its end."),
        tool(
            "repair_test",
            Operation::new(debugging::repair),
            "Applies the repair that a failure offered, and any more that the replay needs. The file changes only if the replay passes; \
             assertions never do. Replies with the diff.",
        ),
        tool(
            "get_execution_status",
            Operation::new(status),
            "The state of any run whose id a tool returned, and why it failed.",
        ),
        tool(
            "cancel",
            Operation::new(cancel),
            "Stops a run. A session stays usable, and a test's teardown still runs.",
        ),
        tool(
            "request_dom_analysis",
            Operation::new(dom_analysis),
            "For a run that is paused_waiting_for_ai: the element that it is looking for, and the page's controls.",
        ),
        tool(
            "submit_ai_selector",
            Operation::new(executions::submit),
            "Gives a paused run its selector, which is remembered beside the test. A wrong one pauses it again.",
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct StatusQuery {
    execution_id: String,
    /// true waits up to 24 s for the run to end.
    #[schemars(with = "Option<bool>")]
    wait: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
struct Cancel {
    /// Over stdio it may be left out to stop everything.
    execution_id: Option<String>,
}

async fn list(call: Call, _: NoArguments) -> Result<Value> {
    let all = call.service.summarize(call.service.cases(None).await?).await?;
    let row = |case: &CaseSummary| {
        let mut row =
            json!({ "file": case.path, "relativePath": case.relative_path, "name": case.name, "case_id": case.id });
        case.error.iter().for_each(|error| row["error"] = error.as_str().into());
        row
    };
    let tests: Vec<_> = all.iter().filter(|case| !case.is_library).map(row).collect();
    Ok(json!({ "count": tests.len(), "tests": tests }))
}

async fn validate(call: Call, text: Yaml) -> Result<Output> {
    let verdict = pick(&cases::validate(call, text).await?, "valid step_count variables errors warnings");
    Ok(Output::Text { text: verdict.to_string(), is_error: verdict["valid"] != true, picture: None })
}

async fn status(call: Call, StatusQuery { execution_id, wait }: StatusQuery) -> Result<Value> {
    let run = call.service.find_run(uuid("execution", &execution_id)?).await?;
    let patience = match wait {
        Some(Value::Bool(true)) => call.time_left(),
        Some(Value::Number(seconds)) => {
            Duration::try_from_secs_f64(seconds.as_f64().unwrap_or(0.0)).unwrap_or_default().min(call.time_left())
        }
        _ => return Ok(run_view(&run)),
    };
    if let Some(feed) = call.feed.clone() {
        call.service.subscribe(vec![Topic::Id(run.id)], None, feed).await?;
    }
    Ok(run_view(&call.cancel.run_until_cancelled(call.service.await_run(run.clone(), patience)).await.unwrap_or(run)))
}

async fn cancel(call: Call, Cancel { execution_id }: Cancel) -> Result<Value> {
    let run = executions::cancel(&call, call.execution(execution_id)?).await?;
    let cancelled: Vec<_> = run.snapshot().iter().map(|record| record.execution_id).collect();
    Ok(
        json!({ "status": if cancelled.is_empty() { "nothing was running" } else { run.status().name() }, "cancelled": cancelled }),
    )
}

async fn dom_analysis(call: Call, ExecutionId { execution_id }: ExecutionId) -> Result<Value> {
    const MAX_ELEMENTS: usize = 30;
    let record = executions::paused_record(&call, &execution_id).await?;
    let question = record.ai_pending_state.unwrap_or_default();
    let all = question.dom_snapshot["elements"].as_array().map(Vec::as_slice).unwrap_or_default();
    let brief = |element: &Value| {
        let mut element = pick(element, "index tag id class text aria_label selector");
        element
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|_, value| !value.is_null() && value != ""));
        element
    };
    let asked = with(
        json!({ "execution_id": record.execution_id }),
        pick(&question, "action description context timeout_seconds rejected"),
    );
    let elements = json!({ "total_elements": all.len(), "elements": all.iter().take(MAX_ELEMENTS).map(brief).collect::<Vec<_>>() });
    Ok(with(with(asked, pick(&question.dom_snapshot, "url title viewport")), elements))
}
