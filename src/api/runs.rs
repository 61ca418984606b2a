//! Runs as the dashboard lists, shows and starts them.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use rehearse_actors::watch::Wanted;
use rehearse_actors::{Error, Result, Run};
use rehearse_base::paths;
use rehearse_base::settings::plugins::PluginRequest;
use rehearse_runner::Pausing;
use rehearse_store::{BoardFilter, Located};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::time::timeout_at;

use super::executions::{page_size, request};
use super::traces;
use crate::operation::{Call, File, NoArguments, uuid, with};
use crate::report::cycle;
use crate::report::timeline::{row, timeline};
use crate::tools::watch::project;

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    /// A project's folder.
    workspace: Option<String>,
    /// A project's id, or the name of another runner's suite.
    suite: Option<String>,
    /// A status, `flaky`, or `open` for any that is not final.
    status: Option<String>,
    /// A part of the name or the file.
    search: Option<String>,
    #[schemars(with = "Option<String>")]
    since: Option<DateTime<Utc>>,
    /// The `next` of the page before.
    #[schemars(with = "Option<String>")]
    before: Option<DateTime<Utc>>,
    /// 100 by default, 1000 at most.
    limit: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RunId {
    id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct RunFile {
    id: String,
    /// Its path among the run's files.
    name: PathBuf,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Start {
    /// Files, folders or case ids. Default: every test.
    pub tests: Vec<String>,
    /// Takes the tests whose latest run failed instead.
    pub failed: bool,
    pub video: bool,
    /// Pauses after each step.
    pub step: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Suites {
    /// Names. Default: all.
    #[serde(default)]
    suites: Vec<String>,
    /// Runs only what these affect.
    #[serde(default)]
    files: Vec<PathBuf>,
}

pub async fn list(
    call: Call,
    Filter { workspace, suite, status, search, since, before, limit }: Filter,
) -> Result<Value> {
    let filter = BoardFilter { workspace, suite, status, search, since, before, limit: page_size(limit, 100)? };
    let last = usize::from(filter.limit) - 1;
    let found = call.service.store(move |storage| storage.history.board(&filter)).await?;
    let rows = found.iter().map(|Located(workspace, record)| with(row(record), json!({ "workspace": workspace })));
    Ok(json!({ "runs": Vec::from_iter(rows), "next": found.get(last).map(|Located(_, record)| record.start_time) }))
}

pub async fn suites(call: Call, _: NoArguments) -> Result<Value> {
    let (all, projects) =
        call.service.store(|storage| Ok((storage.history.suites()?, storage.library.projects()?))).await?;
    let name = |suite: &str| projects.iter().find(|project| project.id == suite).map(|project| &project.name);
    Ok(all.iter().map(|(workspace, suite)| json!({ "workspace": workspace, "suite": suite, "name": name(suite).unwrap_or(suite) })).collect())
}

/// Only the process that runs a test has its steps before it ends, and says so with `is_live`.
pub async fn get(call: Call, RunId { id }: RunId) -> Result<Value> {
    let (id, open) = (uuid("run", &id)?, call.service.open_runs().await?);
    let live = open.records.iter().map(|record| record.borrow()).find(|it| it.execution_id == id).map(|it| it.clone());
    let stored = call.service.store(move |storage| storage.history.locate(id)).await?;
    let Located(workspace, stored) =
        stored.ok_or_else(|| Error::NotFound(format!("there is no run with the id `{id}`")))?;
    let (more, folder) =
        (json!({ "workspace": workspace, "is_live": live.is_some() }), call.service.settings().artifacts_of(id));
    let link = move |path: &Path| {
        let name = paths::display(&folder, Some(path).filter(|path| path.starts_with(&folder))?);
        Some(format!(
            "/api/runs/{id}/file?name={}",
            String::from_iter(url::form_urlencoded::byte_serialize(name.as_bytes()))
        ))
    };
    let view = tokio::task::spawn_blocking(move || timeline(&live.unwrap_or(stored), &link));
    Ok(with(view.await.map_err(|_| Error::Crashed)?, more))
}

pub async fn file(call: Call, RunFile { id, name }: RunFile) -> Result<File> {
    let path = paths::confine(&call.service.settings().artifacts_of(uuid("run", &id)?), &name);
    traces::load(&path.map_err(|_| Error::NotFound("the run has no such file".into()))?).await
}

/// `None` if only failed tests are wanted, and there are none.
pub async fn launch(call: &Call, Start { tests, failed, video, step }: Start) -> Result<Option<Run>> {
    let (mut request, settings, mut files) = (request(call, Map::new()), call.service.settings(), Vec::new());
    if failed {
        let failing = call.service.store(|storage| storage.history.failing_files()).await?;
        files.extend(failing.iter().map(|file| settings.project.join(file)).filter(|path| path.is_file()));
        if files.is_empty() {
            return Ok(None);
        }
    } else if tests.is_empty() {
        files.extend(call.service.cases(None).await?.into_iter().map(|case| case.path));
    }
    for test in &tests {
        files.extend(call.service.find_tests(test).await?);
    }
    let mut plugins =
        PluginRequest::from_iter(settings.plugins.ai_trace.is_none().then(|| ("aiTrace".into(), true.into())));
    plugins.extend(video.then(|| ("screencast".into(), json!({ "on": "test" }))));
    request.settings = settings.with_plugins(plugins).map_err(Error::invalid)?.into();
    request.pausing = Some(Pausing { at: None, after_every_step: step });
    call.service.run_with_app(call.service.plan(files, &request).await?, request).await.map(Some)
}

pub async fn start(call: Call, wanted: Start) -> Result<Value> {
    let run = launch(&call, wanted).await?.ok_or_else(|| Error::invalid("No test is failing."))?;
    Ok(json!({ "run_id": run.id, "runs": Vec::from_iter(run.snapshot().iter().map(row)) }))
}

/// A cycle that outlasts the call is answered with its id.
pub async fn run_suites(call: Call, Suites { suites, files }: Suites) -> Result<Value> {
    let (project, (results, ended)) = (project(&call).await?, tokio::sync::oneshot::channel());
    let selection =
        project.select(Wanted { changed: project.changes(files, None).await?, suites, ..Wanted::default() }).await?;
    let work = async move |_, cancel| {
        let done = project.run(selection, project.service.settings().coverage.enabled, "HEAD", &cancel).await;
        let _ = results.send(done.views());
        cycle::reply(&done)
    };
    let job = call.service.start_job("run_tests", None, work).await?;
    Ok(match timeout_at(call.deadline, ended).await {
        Ok(results) => results.map_err(|_| Error::Crashed)?.into(),
        Err(_) => {
            call.service.keep(&job);
            json!({ "execution_id": job.id, "status": "running" })
        }
    })
}

pub async fn suite_results(call: Call, _: NoArguments) -> Result<Value> {
    let project = call.service.settings().project.display().to_string();
    Ok(call.service.store(move |storage| storage.history.suite_results(&project, 100)).await?.into())
}
