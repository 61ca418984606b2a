//! Starting and stopping runs, and reading their records.

use std::collections::HashMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use rehearse_actors::{Error, Result, Run, RunRequest};
use rehearse_runner::Answer;
use rehearse_runner::record::{Diagnostic, Record, Status};
use rehearse_store::HistoryPage;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::views::{run_view, status_view};
use crate::operation::{Call, NoArguments, pick, uuid, with};

#[derive(Deserialize, JsonSchema)]
pub struct ExecutionId {
    pub execution_id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct RunCase {
    project_id: String,
    case_id: String,
    /// Variables that override the test's own.
    #[serde(default)]
    vars: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RunProject {
    project_id: String,
    /// Default: all.
    #[serde(default)]
    case_ids: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct BatchId {
    batch_id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct DiagnosticsQuery {
    execution_id: String,
    step_index: Option<usize>,
    /// The newest 200 by default, 1000 at most.
    limit: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct HistoryQuery {
    project_id: Option<String>,
    /// 10 by default, 1000 at most.
    limit: Option<i64>,
    /// The `next` of the page before.
    before: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Submission {
    execution_id: String,
    selector: String,
    /// css (default) or xpath.
    selector_type: Option<String>,
    reasoning: Option<String>,
}

/// The request for a run with these variables, whose events the client may hear as progress.
pub fn request(call: &Call, vars: Map<String, Value>) -> RunRequest {
    let text = |(name, value): (String, Value)| (name, rehearse_base::text::of_json(&value));
    RunRequest { vars: vars.into_iter().map(text).collect(), feed: call.feed.clone(), ..call.service.run_request() }
}

/// The record that an id stands for, and for a run of several tests, fields that lead to the others.
async fn record(call: &Call, id: &str) -> Result<(Record, Value)> {
    let run = call.service.find_run(uuid("execution", id)?).await?;
    let note = "This is one test of the run. Ask for another by its own execution_id.";
    let others = (run.records.len() > 1).then(|| json!({ "note": note, "executions": listing(&run.snapshot()) }));
    Ok((run.foremost()?, others.unwrap_or_default()))
}

pub async fn run_case(call: Call, RunCase { project_id, case_id, vars }: RunCase) -> Result<Value> {
    let case = call.service.case(Some(project_id), case_id).await?;
    let run = call.service.run_files(vec![case.path], request(&call, vars)).await?;
    Ok(match &run.snapshot()[..] {
        [only] => status_view(only),
        several => with(
            status_view(&several[several.len() - 1]),
            json!({ "execution_id": run.id, "status": run.status(), "executions": listing(several) }),
        ),
    })
}

fn listing(records: &[Record]) -> Vec<Value> {
    records.iter().map(|record| pick(record, "case_id execution_id name status")).collect()
}

async fn start_project(
    call: &Call,
    RunProject { project_id, case_ids }: RunProject,
    request: RunRequest,
) -> Result<Run> {
    let cases = call.service.cases(Some(project_id)).await?;
    let path_of = |id: &String| {
        let case = cases.iter().find(|case| case.entry.id == *id);
        case.map(|case| case.path.clone())
            .ok_or_else(|| Error::NotFound(format!("the project has no case with the id `{id}`; nothing was started")))
    };
    let files = if case_ids.is_empty() {
        cases.iter().map(|case| case.path.clone()).collect()
    } else {
        case_ids.iter().map(path_of).collect::<Result<_>>()?
    };
    call.service.run_files(files, request).await
}

pub async fn run_project(call: Call, which: RunProject) -> Result<Value> {
    let run = start_project(&call, which, request(&call, Map::new())).await?;
    Ok(
        json!({ "execution_id": run.id, "status": run.status(), "started": run.records.len(), "failed": 0, "executions": listing(&run.snapshot()) }),
    )
}

/// Runs the cases one after another.
pub async fn run_batch(call: Call, which: RunProject) -> Result<Value> {
    if which.case_ids.is_empty() {
        return Err(Error::invalid("`case_ids` is empty"));
    }
    let (project_id, mut request) = (which.project_id.clone(), request(&call, Map::new()));
    request.policy.workers = 1;
    let run = start_project(&call, which, request).await?;
    Ok(
        json!({ "batch_id": run.id, "project_id": project_id, "case_count": run.records.len(), "status": "running", "message": "Started" }),
    )
}

pub async fn batch(call: Call, BatchId { batch_id }: BatchId) -> Result<Value> {
    let run = call.service.find_run(uuid("batch", &batch_id)?).await?;
    let (records, status) = (run.snapshot(), run.status());
    Ok(json!({
        "batch_id": run.id,
        "project_id": records.last().map(|record| &record.project_id),
        "status": if status.is_final() { status } else { Status::Running },
        "current_index": records.iter().filter(|record| record.status.is_final()).count(),
        "total_cases": records.len(),
        "start_time": records.iter().map(|record| record.start_time).min(),
        "end_time": records.iter().filter_map(|record| record.end_time).max().filter(|_| status.is_final()),
        "executions": listing(&records),
    }))
}

/// Cancels, and waits a little for the run to end, so that the next question about it finds it stopped.
pub async fn cancel(call: &Call, id: Option<uuid::Uuid>) -> Result<Run> {
    let mut run = call.service.cancel(id).await?;
    let _ = tokio::time::timeout(Duration::from_secs(3), run.finished()).await;
    Ok(run)
}

pub async fn stop(call: Call, ExecutionId { execution_id }: ExecutionId) -> Result<Value> {
    let stopped = async { cancel(&call, Some(uuid("execution", &execution_id)?)).await };
    let run = stopped.await.map_err(Error::invalid)?;
    let message = if run.status().is_final() { "The execution is stopped" } else { "The execution is stopping" };
    Ok(json!({ "id": run.id, "status": run.status(), "message": message }))
}

pub async fn status(call: Call, ExecutionId { execution_id }: ExecutionId) -> Result<Value> {
    Ok(run_view(&call.service.find_run(uuid("execution", &execution_id)?).await?))
}

pub async fn results(call: Call, ExecutionId { execution_id }: ExecutionId) -> Result<Value> {
    let (record, others) = record(&call, &execution_id).await?;
    let fields = "execution_id project_id case_id name file status current_step total_steps start_time end_time duration_ms \
        error_message failure earlier_failures assisted trial artifacts results";
    Ok(with(
        with(pick(&record, fields), others),
        json!({ "diagnostic_summary": summary(&record.diagnostics.iter().collect::<Vec<_>>()) }),
    ))
}

pub async fn diagnostics(
    call: Call,
    DiagnosticsQuery { execution_id, step_index, limit }: DiagnosticsQuery,
) -> Result<Value> {
    let ((record, others), limit) = (record(&call, &execution_id).await?, page_size(limit, 200)?);
    let events: Vec<_> =
        record.diagnostics.iter().filter(|event| step_index.is_none_or(|index| index == event.step_index)).collect();
    let newest = &events[events.len().saturating_sub(limit.into())..];
    let reply = json!({
        "execution_id": record.execution_id, "step_index": step_index, "total_events": events.len(), "returned_events": newest.len(),
        "events_truncated": newest.len() < events.len(), "events": newest, "diagnostic_summary": summary(&events),
    });
    Ok(with(reply, others))
}

pub fn page_size(limit: Option<i64>, default: u16) -> Result<u16> {
    let limit = limit.map_or(Some(default), |limit| u16::try_from(limit).ok());
    limit.filter(|limit| (1..=1000).contains(limit)).ok_or_else(|| Error::invalid("`limit` must be from 1 to 1000"))
}

fn summary(events: &[&Diagnostic]) -> Value {
    const ANALYZED: usize = 500;
    let recent = &events[events.len().saturating_sub(ANALYZED)..];
    let count = |severity: &str| events.iter().filter(|event| event.severity == severity).count();
    let commonest = |severity: &str| {
        let mut seen: HashMap<&str, (usize, &Diagnostic)> = HashMap::new();
        for event in recent.iter().filter(|event| event.severity == severity) {
            let entry = seen.entry(&event.message).or_insert((0, event));
            *entry = (entry.0 + 1, event);
        }
        let mut ranked: Vec<_> = seen.into_values().collect();
        ranked.sort_by_key(|(count, last)| std::cmp::Reverse((*count, last.timestamp)));
        let row = |(count, last): (usize, &Diagnostic)| json!({ "message": last.message, "count": count, "event_type": last.event_type, "last_timestamp": last.timestamp, "last_step_index": last.step_index });
        ranked.into_iter().take(5).map(row).collect::<Vec<_>>()
    };
    let counts @ [error, warn, info, log] = ["error", "warn", "info", "log"].map(count);
    json!({
        "total_events": events.len(), "analyzed_events": recent.len(), "analysis_truncated": recent.len() < events.len(),
        "severity_counts": { "error": error, "warn": warn, "info": info, "log": log, "other": events.len() - counts.iter().sum::<usize>() },
        "top_errors": commonest("error"), "top_warnings": commonest("warn"),
    })
}

pub async fn history(call: Call, HistoryQuery { project_id, limit, before }: HistoryQuery) -> Result<Value> {
    let before = before
        .map(|time| time.parse::<DateTime<Utc>>())
        .transpose()
        .map_err(|_| Error::invalid("`before` is not a time"))?;
    let page = HistoryPage { project_id, before, limit: page_size(limit, 10)? };
    let limit = usize::from(page.limit);
    let records = call.service.store(move |storage| storage.history.page(&page)).await?;
    let fields = "execution_id run_id project_id case_id name file status current_step total_steps start_time end_time duration_ms error_message trial";
    let rows: Vec<_> =
        records.iter().map(|record| with(pick(record, fields), json!({ "flaky": record.is_flaky() }))).collect();
    Ok(json!({ "executions": rows, "next": records.get(limit - 1).map(|last| last.start_time) }))
}

/// The test of a run that waits for a selector.
pub async fn paused_record(call: &Call, id: &str) -> Result<Record> {
    let records = call.service.find_run(uuid("execution", id)?).await?.snapshot();
    let paused = records.into_iter().find(|record| record.status == Status::PausedWaitingForAi);
    paused.ok_or_else(|| Error::Invalid(format!("execution {id} is not waiting for a selector")))
}

pub async fn question(call: Call, ExecutionId { execution_id }: ExecutionId) -> Result<Value> {
    Ok(pick(&paused_record(&call, &execution_id).await?, "execution_id status ai_pending_state"))
}

pub async fn submit(
    call: Call,
    Submission { execution_id, selector, selector_type, reasoning }: Submission,
) -> Result<Value> {
    let id = paused_record(&call, &execution_id).await.map_err(Error::invalid)?.execution_id;
    let answer = Answer {
        selector,
        selector_type: selector_type.unwrap_or_else(|| "css".into()),
        reasoning: reasoning.unwrap_or_default(),
    };
    let echo = pick(&answer, "selector selector_type");
    call.service.answer(id, answer).await?;
    Ok(with(
        json!({ "success": true, "message": "The run goes on. If the selector is wrong, it pauses again.", "execution_id": id }),
        echo,
    ))
}

pub async fn paused(call: Call, _: NoArguments) -> Result<Value> {
    let row = |record: &Record| {
        let question = pick(record.ai_pending_state.as_ref()?, "description action requested_at timeout_seconds");
        Some(with(pick(record, "execution_id project_id case_id status"), question))
    };
    let rows: Vec<_> =
        call.service.open_runs().await?.records.iter().filter_map(|record| row(&record.borrow())).collect();
    Ok(json!({ "count": rows.len(), "executions": rows }))
}
