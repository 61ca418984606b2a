//! Task sessions, tests and runs on this machine.

use std::cmp::Reverse;
use std::sync::Arc;

use async_trait::async_trait;
use rehearse_base::secrets::MASK;
use rehearse_base::settings::Settings;
use rehearse_base::settings::app::AppConfig;
use rehearse_base::text::count;
use rehearse_outside::hosted::{
    Done, HistoryItem, Interaction, RunSearch, Search, Session, SessionData, State, TaskRequest,
};
use rehearse_runner::record::{Record, Status};
use rehearse_store::{Flakiness, RunFilter};
use serde_json::{Value, json};
use uuid::Uuid;

use super::board::{Begin, Find, Handle};
use super::task::{self, Task};
use super::{Backend, RunTests, Started};
use crate::events::{self, Topic};
use crate::{CaseSummary, Error, Result, Run, RunRequest, Service};

const APP_CONFIG_ID: &str = "local";

pub struct Local(pub Service);

/// The settings, with the base URL that `update_configuration` gave.
pub fn app_settings(service: &Service) -> Result<(Settings, AppConfig)> {
    let mut settings = Settings::clone(&service.settings());
    let app = settings.app_config().map_err(Error::invalid)?;
    settings.base_url = app.base_url.as_ref().and_then(|url| url.parse().ok()).or(settings.base_url);
    Ok((settings, app))
}

fn run_status(status: Status) -> &'static str {
    match status {
        Status::Completed => "passed",
        Status::Stopped => "cancelled",
        Status::Paused | Status::PausedWaitingForAi => "running",
        other => other.name(),
    }
}

fn run_view((record, flakiness): (Record, Flakiness)) -> Value {
    let status = run_status(record.status);
    let mut view = json!({
        "id": record.execution_id, "name": record.name, "test_id": record.case_id, "test_suite_run_id": record.run_id,
        "run_status": status, "final_run_status": record.status.is_final().then_some(status), "error_message": record.error_message,
        "start_time": record.start_time, "end_time": record.end_time, "created_at": record.start_time,
        "duration_seconds": record.duration_ms as f64 / 1000.0,
    });
    json!(flakiness).as_object().into_iter().flatten().for_each(|(name, value)| view[name] = value.clone());
    view
}

/// A run of tests, as a session that can be monitored.
fn run_session(run: &Run) -> Session {
    let (records, status) = (run.snapshot(), run.status());
    let item = |record: &Record| HistoryItem {
        task: record.name.clone(),
        status: record.status.name().into(),
        error: record.error_message.clone(),
        intents: Vec::new(),
    };
    let passed = records.iter().filter(|record| record.status == Status::Completed).count();
    let problems =
        records.iter().filter_map(|record| Some(format!("\n{}: {}", record.key, record.error_message.as_ref()?)));
    let done = Done {
        status: if status == Status::Completed { "success" } else { "failure" }.into(),
        message: format!(
            "{passed} of {} passed.{}",
            count(records.len(), "test"),
            problems.take(20).collect::<String>()
        ),
        ..Done::default()
    };
    let data = SessionData {
        status: Some(if status.is_final() { State::Closed } else { State::Running }.name().into()),
        history: records.iter().map(item).collect(),
        last_done: status.is_final().then_some(done),
        ..SessionData::default()
    };
    Session { id: run.id.to_string(), data, ..Session::default() }
}

fn page<T>(all: impl IntoIterator<Item = T>, search: &Search) -> Vec<T> {
    all.into_iter().skip(search.offset as usize).take(search.limit as usize).collect()
}

impl Local {
    fn id(&self, id: &str) -> Result<Uuid> {
        id.trim().parse().map_err(|_| Self::unknown(id))
    }

    fn unknown(id: &str) -> Error {
        Error::NotFound(format!(
            "There is no session `{}`; search_sessions lists them.",
            rehearse_base::text::clip(id, 60)
        ))
    }

    async fn open(&self, id: &str) -> Result<Option<Handle>> {
        Ok(self.0.tasks.send(Find(Some(self.id(id)?))).await?.pop())
    }

    async fn all_tests(&self) -> Result<Vec<Value>> {
        let mut cases = self.0.summarize(self.0.cases(None).await?).await?;
        cases.retain(|case| !case.is_library);
        cases.sort_by_key(|case| Reverse(case.created_at));
        let (secrets, ids) = (
            self.0.secrets(),
            cases.iter().map(|case| (&case.path, &case.id)).collect::<std::collections::HashMap<_, _>>(),
        );
        let view = |case: &CaseSummary| {
            let mut view = json!({
                "id": case.id, "name": case.name, "description": case.description, "task": case.description, "url": case.base_url,
                "status": if case.error.is_some() { "invalid" } else { "active" }, "created_at": case.created_at, "updated_at": case.updated_at,
                "app_config_id": APP_CONFIG_ID, "tags": case.tags, "path": case.relative_path,
                "dependency_test_ids": case.depends_on.iter().filter_map(|path| ids.get(path)).collect::<Vec<_>>(),
            });
            secrets.mask_json(&mut view);
            view
        };
        Ok(cases.iter().map(view).collect())
    }
}

#[async_trait]
impl Backend for Local {
    fn url(&self) -> Option<String> {
        None
    }

    async fn account(&self) -> Result<Value> {
        let (settings, app) = app_settings(&self.0)?;
        let mut config = json!({
            "id": APP_CONFIG_ID, "name": settings.project.file_name().map(|name| name.to_string_lossy()), "cfg_type": "local",
            "base_url": settings.base_url.as_ref().map(|url| url.prefix()), "login_url": app.login_url, "login_username": app.login_username,
            "login_password": app.login_password.map(|_| MASK), "vp_type": app.vp_type.as_deref().unwrap_or("desktop"),
        });
        self.0.secrets().mask_json(&mut config);
        Ok(
            json!({ "message": "Sessions run on this machine, with no account.", "data": { "api_key": null, "app_config": config } }),
        )
    }

    async fn prepare(&self) -> Result<String> {
        self.0.launch_browser().await
    }

    async fn configure(&self, change: AppConfig) -> Result<()> {
        let settings = self.0.settings();
        self.0.store(move |_| Ok(settings.change_app_config(change))).await?.map_err(Error::invalid)
    }

    async fn start(&self, request: TaskRequest) -> Result<Started> {
        let (task, handle) = Task::new(self.0.clone(), request).await?;
        let id = task.id.to_string();
        self.0.tasks.send(Begin(task, handle)).await?;
        Ok(Started { id, app_config_id: APP_CONFIG_ID.into() })
    }

    async fn session(&self, id: &str) -> Result<Session> {
        let (open, uuid) = (self.open(id).await?, self.id(id)?);
        let _lease = self.0.borrow(Some(uuid)).await;
        if let Some(handle) = open {
            return Ok(handle.state.borrow().clone());
        }
        match self.0.store(move |storage| storage.history.task(&uuid.to_string())).await? {
            Some(session) => Ok(session),
            None => Ok(run_session(&self.0.find_run(uuid).await.map_err(|_| Self::unknown(id))?)),
        }
    }

    async fn changed(&self, id: &str, known: &Session) -> Result<Session> {
        let (open, uuid) = (self.open(id).await?, self.id(id)?);
        let _lease = self.0.borrow(Some(uuid)).await;
        if let Some(mut handle) = open {
            return handle.state.wait_for(|now| now != known).await.map(|now| now.clone()).map_err(|_| Error::Crashed);
        }
        let (feed, mut events) = events::feed();
        self.0.subscribe(vec![Topic::Id(uuid)], None, feed).await?;
        loop {
            match self.session(id).await? {
                // Another process's run sends no events here.
                session if session == *known => {
                    drop(tokio::time::timeout(std::time::Duration::from_secs(1), events.recv()).await)
                }
                session => return Ok(session),
            }
        }
    }

    async fn interact(&self, id: &str, interaction: Interaction) -> Result<()> {
        let session = self.session(id).await?;
        match (self.open(id).await?.filter(|_| session.state() != State::Closed), interaction) {
            (Some(mut handle), Interaction::Close) => {
                handle.close.cancel();
                drop(handle.state.wait_for(|session| session.state() == State::Closed).await);
            }
            (Some(handle), Interaction::Respond(_)) if handle.is_automated && session.is_working() => {
                return Err(Error::invalid(
                    "The session is working, and has asked nothing. Wait with monitor_session, or pause it first.",
                ));
            }
            (Some(handle), interaction) => {
                let (taken, is_taken) = tokio::sync::oneshot::channel();
                let _ = handle.inbox.send((interaction, taken));
                is_taken.await.map_err(|_| Error::invalid("The session closed first."))?;
            }
            (None, Interaction::Close) if session.state() == State::Closed => {}
            (None, Interaction::Close) => drop(self.0.cancel(Some(self.id(id)?)).await?.finished().await),
            (None, _) if session.state() == State::Closed => {
                return Err(Error::invalid("The session is closed; monitor_session has its verdict."));
            }
            (None, _) => return Err(Error::invalid("A run of tests can only be closed.")),
        }
        Ok(())
    }

    async fn sessions(&self, search: Search) -> Result<Vec<Session>> {
        let query = search.query.clone().unwrap_or_default().to_lowercase();
        let mut all = self.0.open_tasks().await?;
        all.retain(|session| task::words(session).to_lowercase().contains(&query));
        let most = search.offset.saturating_add(search.limit);
        all.extend(self.0.store(move |storage| storage.history.tasks::<Session>(&query, most)).await?);
        all.sort_by(|a, b| (&b.created_at, &b.id).cmp(&(&a.created_at, &a.id)));
        all.dedup_by(|a, b| a.id == b.id);
        Ok(page(all, &search))
    }

    async fn test(&self, id: &str, _: bool) -> Result<Value> {
        let case = self.0.case(None, id.into()).await?;
        let mut test = self
            .all_tests()
            .await?
            .into_iter()
            .find(|test| test["id"] == id)
            .ok_or_else(|| Error::invalid("this file is no test"))?;
        test["yaml"] = self.0.secrets().mask(&case.source()?).into();
        Ok(test)
    }

    async fn tests(&self, search: Search, _: bool) -> Result<Vec<Value>> {
        let query = search.query.clone().unwrap_or_default().to_lowercase();
        let has =
            |test: &Value, field: &str| test[field].as_str().is_some_and(|text| text.to_lowercase().contains(&query));
        let matches = |test: &Value| ["name", "description", "url", "path"].iter().any(|field| has(test, field));
        Ok(page(self.all_tests().await?.into_iter().filter(matches), &search))
    }

    async fn run(&self, RunTests { test_ids, app_config_id, ws_url }: RunTests) -> Result<Value> {
        if ws_url.is_some() || app_config_id.is_some_and(|id| id != APP_CONFIG_ID) {
            return Err(Error::invalid("`ws_url` and other app configurations need the hosted service"));
        }
        let cases = self.0.cases(None).await?;
        let path_of = |id: &String| {
            let unknown =
                || Error::NotFound(format!("there is no test with the id `{id}`; search_automated_tests lists them"));
            cases.iter().find(|case| case.entry.id == *id).map(|case| case.path.clone()).ok_or_else(unknown)
        };
        let mut request = RunRequest { settings: Arc::new(app_settings(&self.0)?.0), ..self.0.run_request() };
        request.policy.has_agent = false;
        let run = self.0.run_files(test_ids.iter().map(path_of).collect::<Result<_>>()?, request).await?;
        let sessions: Vec<_> = run
            .snapshot()
            .iter()
            .map(|it| json!({ "id": it.execution_id, "test_id": it.case_id, "name": it.name }))
            .collect();
        Ok(json!({ "test_run_id": run.id, "app_config_id": APP_CONFIG_ID, "sessions": sessions }))
    }

    async fn runs(&self, RunSearch { test_id, run_id, page }: RunSearch) -> Result<Vec<Value>> {
        let project = self.0.settings().project.clone();
        let found = self.0.store(move |storage| {
            let case = test_id.map(|id| storage.library.case(None, &id)).transpose()?;
            let file = case.map(|case| rehearse_base::paths::display(&project, &case.path));
            storage.history.runs(&RunFilter { file, run_id, limit: page.limit, offset: page.offset })
        });
        Ok(found.await?.into_iter().map(run_view).collect())
    }
}
