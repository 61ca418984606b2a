//! How the state of a run is told to a client.

use rehearse_actors::Run;
use rehearse_base::text::clip;
use rehearse_runner::artifacts::SUMMARY;
use rehearse_runner::record::{ArtifactKind, Record, Status};
use serde_json::{Value, json};

use super::traces;
use crate::operation::{pick, with};

/// The reply about one failed test fits in this. That about several gives the first failure at least half of it.
const MAX_REPLY_BYTES: usize = 1950;
const MAX_HEADLINE_CHARS: usize = 120;
const MAX_LISTED: usize = 200;

fn headline(record: &Record) -> Option<String> {
    record.error_message.as_deref().map(|message| clip(message, MAX_HEADLINE_CHARS).into())
}

pub fn status_view(record: &Record) -> Value {
    let message = headline(record).unwrap_or_else(|| {
        String::from(match record.status {
            Status::Pending => "Waiting for its turn",
            Status::Paused => "Paused",
            Status::PausedWaitingForAi => "Waiting for a selector: call request_dom_analysis, then submit_ai_selector",
            Status::Completed if record.assisted => {
                "Passed with help from run_code during a pause; run it again to prove it"
            }
            Status::Completed if record.is_flaky() => "Passed on a retry",
            Status::Completed => "Passed",
            _ => "Running",
        })
    });
    let fields = pick(record, "execution_id project_id case_id name status current_step total_steps");
    with(fields, json!({ "message": message, "progress_percentage": record.percentage() }))
}

/// The state of a run of one or several tests, with why the first failure happened.
pub fn run_view(run: &Run) -> Value {
    explained(state(run), run)
}

/// The same, with CodeceptJS's report of the tests.
pub fn reported_view(run: &Run) -> Value {
    let records = run.snapshot();
    let row = |record: &Record| {
        let status = if record.status == Status::Completed { "passed" } else { record.status.name() };
        let row = json!({ "title": record.name, "file": record.file, "status": status, "error": headline(record), "duration": record.duration_ms });
        with(row, trace_folder(record).map(|folder| json!({ "traceFile": folder.join(SUMMARY) })).unwrap_or_default())
    };
    let passes = records.iter().filter(|record| record.status == Status::Completed).count();
    let failures = records.iter().filter(|record| record.status.is_final()).count() - passes;
    let tests: Vec<_> = records
        .iter()
        .filter(|record| records.len() <= 50 || record.status == Status::Failed)
        .take(50)
        .map(row)
        .collect();
    let report = json!({ "stats": { "tests": records.len(), "passes": passes, "failures": failures }, "tests": tests });
    let is_paused = run.status() == Status::Paused;
    explained(with(state(run), if is_paused { Value::Null } else { json!({ "reporterJson": report }) }), run)
}

fn state(run: &Run) -> Value {
    let records = run.snapshot();
    let pause = records.iter().find_map(pause_view).unwrap_or_default();
    if let [record] = &records[..] {
        let mut view = with(status_view(record), pick(record, "file duration_ms"));
        record.output.iter().for_each(|output| view["output"] = output.as_str().into());
        return with(with(view, pause), recordings(record));
    }
    let sum = |count: fn(&Record) -> usize| records.iter().map(count).sum::<usize>();
    let mut listed: Vec<_> = records.iter().collect();
    listed.sort_by_key(|record| record.status == Status::Completed);
    let row =
        |record: &Record| with(pick(record, "execution_id case_id name file status error_message"), recordings(record));
    let view = json!({
        "execution_id": run.id, "status": run.status(),
        "current_step": sum(|record| record.current_step), "total_steps": sum(|record| record.total_steps),
        "executions": listed.into_iter().take(MAX_LISTED).map(row).collect::<Vec<_>>(),
    });
    with(view, pause)
}

fn pause_view(record: &Record) -> Option<Value> {
    let pause = record.pause.as_ref()?;
    Some(json!({
        "file": record.file, "session": record.execution_id, "pausedAfter": pause.after, "page": pause.page,
        "suggestions": ["snapshot and run_code act on the test's page", "continue goes on; cancel ends it"],
    }))
}

fn trace_folder(record: &Record) -> Option<&std::path::Path> {
    record.artifacts.iter().find(|it| it.kind == ArtifactKind::Trace && it.path.exists()).map(|it| it.path.as_path())
}

/// What plugins left, and whether the test had help.
fn recordings(record: &Record) -> Value {
    let mut view = json!({});
    if record.assisted {
        view["assisted"] = true.into();
    }
    if !record.artifacts.is_empty() {
        view["trace"] = format!("{}{}", traces::URI, record.execution_id).into();
    }
    for artifact in &record.artifacts {
        match artifact.kind {
            ArtifactKind::Trace => trace_folder(record).iter().for_each(|folder| view["aiTraceDir"] = json!(folder)),
            ArtifactKind::Screenshot | ArtifactKind::Failure => view["screenshots"] = json!(artifact.path.parent()),
            kind => view[rehearse_base::text::of_json(&json!(kind))] = json!(artifact.path),
        }
    }
    view
}

/// Adds the first failure, in the room that is left.
fn explained(mut view: Value, run: &Run) -> Value {
    let room = MAX_REPLY_BYTES
        .saturating_sub(view.to_string().len())
        .max(MAX_REPLY_BYTES / if run.records.len() > 1 { 2 } else { 8 });
    let explain = |record: &Record| {
        let failure = record.failure.as_deref().or(record.pause.as_ref().and_then(|pause| pause.failure.as_ref()));
        failure
            .map(|failure| failure.within(room))
            .or(record.error_message.clone().filter(|_| record.status != Status::Skipped))
    };
    view["error"] = run.records.iter().find_map(|record| explain(&record.borrow())).into();
    view
}
