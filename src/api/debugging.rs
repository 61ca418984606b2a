//! Running a test to look into it, going on from a pause, and repairing it.

use std::sync::Arc;
use std::time::Duration;

use rehearse_actors::{Error, RepairRequest, Result, Run};
use rehearse_base::settings::plugins::PluginRequest;
use rehearse_base::text::of_json;
use rehearse_base::time::Seconds;
use rehearse_runner::explore::Reply;
use rehearse_runner::record::Record;
use rehearse_runner::{PauseAt, Pausing};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::executions::request;
use super::views::reported_view;
use crate::operation::{Call, uuid};

#[derive(Deserialize, JsonSchema)]
pub struct RunTest {
    /// A file or folder, a part of one file's path, or a case id.
    test: String,
    /// Runs only the tests with this in their name.
    grep: Option<String>,
    /// Variables that override the test's own.
    #[serde(default)]
    vars: Map<String, Value>,
    /// Milliseconds for each test. Pauses do not count.
    timeout: Option<u32>,
    /// For this call: aiTrace, screenshot, screencast, pause or browser, each true, false or options. Example: {"pause": {"on": "fail"}}
    #[serde(default)]
    plugins: PluginRequest,
}

#[derive(Deserialize, JsonSchema)]
pub struct RunTestUntil {
    #[serde(flatten)]
    run: RunTest,
    /// Pauses after this step: its number, a part of its text, or /regex/flags.
    #[serde(rename = "pauseAt")]
    pause_at: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Continue {
    /// Over stdio it may be left out while one test is paused.
    execution_id: Option<String>,
    /// Milliseconds until the next pause or the end, after which the run is stopped.
    timeout: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Repair {
    /// The failed run.
    execution_id: Option<String>,
    /// Or a test, whose latest run failed.
    test: Option<String>,
    /// Which candidate to take. Default 1.
    candidate: Option<usize>,
    /// true replays with the change, but does not write it.
    dry_run: Option<bool>,
    /// The variables and plugins that the failed run was given.
    #[serde(default)]
    vars: Map<String, Value>,
    #[serde(default)]
    plugins: PluginRequest,
}

/// Waits for a run for as long as the call may. A client that cancels the call cancels the run.
pub async fn finish(call: &Call, run: Run) -> Run {
    let waited = call.cancel.run_until_cancelled(call.service.await_run(run.clone(), call.time_left())).await;
    if waited.is_none() {
        let _ = call.service.cancel(Some(run.id)).await;
    }
    waited.unwrap_or(run)
}

pub async fn run(call: Call, RunTestUntil { run, pause_at }: RunTestUntil) -> Result<Value> {
    let at = pause_at
        .map(|at| of_json(&at).parse())
        .transpose()
        .map_err(|why| Error::Invalid(format!("`pauseAt`: {why}")))?;
    start(call, run, Pausing { at, after_every_step: false }).await
}

pub async fn step_by_step(call: Call, run: RunTest) -> Result<Value> {
    start(call, run, Pausing { at: None, after_every_step: true }).await
}

async fn start(call: Call, RunTest { test, grep, vars, timeout, plugins }: RunTest, pausing: Pausing) -> Result<Value> {
    let mut request = request(&call, vars);
    let mut settings = request.settings.with_plugins(plugins).map_err(Error::invalid)?;
    timeout.into_iter().for_each(|limit| settings.run.test_timeout = Seconds(Duration::from_millis(limit.into())));
    if pausing.at.is_some() || pausing.after_every_step || settings.plugins.pause.is_some() {
        request.policy.workers = 1;
    }
    let at = pausing.at.clone();
    (request.settings, request.pausing) = (Arc::new(settings), Some(pausing));

    let mut plan = call.service.plan(call.service.find_tests(&test).await?, &request).await?;
    plan.retain(|_, case| grep.as_ref().is_none_or(|grep| case.is_named(grep)));
    if let (Some(grep), true) = (grep, plan.cases.is_empty()) {
        return Err(Error::NotFound(format!("no test in `{test}` has `{grep}` in its name")));
    }
    let most = plan.cases.iter().map(|case| case.total_steps() - case.file.document.teardown.len()).max().unwrap_or(0);
    if matches!(at, Some(PauseAt::Number(number)) if number > most) {
        return Err(Error::Invalid(format!("`pauseAt`: the last step is number {most}")));
    }
    let run = finish(&call, call.service.run_plan(plan, request).await?).await;
    let mut view = reported_view(&run);
    if at.is_some() && run.status() == rehearse_runner::record::Status::Completed {
        view["note"] = "`pauseAt` matched no step; get_execution_log shows their texts.".into();
    }
    Ok(view)
}

pub async fn resume(call: Call, Continue { execution_id, timeout }: Continue) -> Result<Value> {
    let id = call.execution(execution_id)?;
    let run = call.in_time(call.service.resume(id, call.feed.clone())).await?;
    if let Some(limit) = timeout {
        let (service, run) = (call.service.clone(), run.clone());
        tokio::spawn(async move {
            let status = service.await_run(run.clone(), Duration::from_millis(limit.into())).await.status();
            if !status.is_paused() {
                let _ = service.cancel(Some(run.id)).await;
            }
        });
    }
    Ok(reported_view(&finish(&call, run).await))
}

async fn failed_run(call: &Call, execution_id: Option<String>, test: Option<String>) -> Result<Record> {
    match (execution_id, test) {
        (Some(id), None) => {
            let (id, has_offer) = (uuid("execution", &id)?, |record: &Record| {
                record.failure.as_ref().is_some_and(|it| it.repair.is_some())
            });
            let run = call.service.find_run(id).await?;
            if !run.status().is_final() {
                return Err(Error::Invalid(format!(
                    "execution {id} is still {}; let it end first",
                    run.status().name()
                )));
            }
            match run.snapshot().into_iter().find(has_offer) {
                Some(record) => Ok(record),
                None => call.service.execution(id).await,
            }
        }
        (None, Some(test)) => {
            let project = call.service.settings().project.clone();
            let [path] = &call.service.find_tests(&test).await?[..] else {
                return Err(Error::invalid("`test` must name one file"));
            };
            let file = rehearse_base::paths::display(&project, path);
            let failed = call.service.store(move |storage| storage.history.last_failure(&file)).await?;
            failed.ok_or_else(|| {
                Error::Invalid(format!(
                    "the latest run of `{test}` to have ended did not fail; continue a paused one, or call run_test"
                ))
            })
        }
        _ => Err(Error::invalid("give `execution_id` or `test`")),
    }
}

pub async fn repair(
    call: Call,
    Repair { execution_id, test, candidate, dry_run, vars, plugins }: Repair,
) -> Result<Reply> {
    let (failed, mut run) = (failed_run(&call, execution_id, test).await?, request(&call, vars));
    run.settings = run.settings.with_plugins(plugins).map_err(Error::invalid)?.into();
    let repair = RepairRequest { failed, candidate: candidate.unwrap_or(1), dry_run: dry_run == Some(true), run };
    call.await_job(call.service.repair(repair).await?).await
}
