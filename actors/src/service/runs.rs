//! Starting, following and cancelling test runs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use futures::future::select_all;
use futures::{Stream, stream};
use rehearse_base::env::Env;
use rehearse_base::settings::Settings;
use rehearse_runner::plan::Plan;
use rehearse_runner::record::{Progress, Record, Status, Verdict};
use rehearse_runner::{Answer, Cause, Failure, Pausing, RunOptions, UsageSink, Verification};
use tokio::sync::watch;
use uuid::Uuid;

use super::Service;
use crate::browser_session::Command;
use crate::events::{Feed, Topic};
use crate::scheduler::{Cancel, Enqueue, Find, Follow, SubmitAnswer};
use crate::{Error, Policy, Result, Watch};

/// How often the history is read for a run that another process owns.
const FOREIGN_POLL: Duration = Duration::from_millis(200);

/// How to run a plan.
#[derive(Clone)]
pub struct RunRequest {
    pub policy: Policy,
    pub settings: Arc<Settings>,
    pub vars: Vec<(String, String)>,
    /// Secret environment variables that are held only in memory.
    pub secret_env: Env,
    /// Hears of every event of the run.
    pub feed: Option<Feed>,
    /// `None` if nobody is there to continue a paused test.
    pub pausing: Option<Pausing>,
    /// Text to run in place of what these files hold, which makes the run a trial.
    pub drafts: HashMap<PathBuf, String>,
    pub usage: Option<UsageSink>,
    /// Set for the replay that verifies a recorded test.
    pub verification: Option<Arc<Verification>>,
}

/// The records of the tests that were started together, or of one of them.
#[derive(Clone)]
pub struct Run {
    pub id: Uuid,
    pub records: Vec<Watch>,
}

impl Run {
    pub fn snapshot(&self) -> Vec<Record> {
        self.records.iter().map(|record| record.borrow().clone()).collect()
    }

    /// The record of the first test that has not passed, or else the last.
    pub fn foremost(&self) -> Result<Record> {
        let found =
            self.records.iter().find(|record| record.borrow().status != Status::Completed).or(self.records.last());
        found.map(|record| record.borrow().clone()).ok_or(Error::Crashed)
    }

    /// A run is `completed` only if every test in it passed.
    pub fn status(&self) -> Status {
        use Status::{Completed, Failed, Paused, PausedWaitingForAi, Pending, Running, Skipped, Stopped};
        let all: Vec<_> = self.records.iter().map(|record| record.borrow().status).collect();
        match [Paused, PausedWaitingForAi, Running, Pending, Failed, Stopped, Skipped, Completed]
            .into_iter()
            .find(|status| all.contains(status))
        {
            Some(Pending) if all.iter().any(|status| *status != Pending) => Running,
            found => found.unwrap_or(Failed),
        }
    }

    /// Every test's final record. One that never got a verdict counts as failed.
    pub async fn finished(&mut self) -> Vec<Record> {
        futures::future::join_all(self.records.iter().cloned().map(Self::verdict)).await
    }

    pub async fn verdict(mut watch: Watch) -> Record {
        let _ = watch.wait_for(|record| record.status.is_final()).await;
        let mut record = watch.borrow().clone();
        record
            .apply(Progress::Finished(Verdict::Failed(Failure::new(Cause::Internal, "the test never got a verdict"))));
        record
    }

    /// A test's record each time that it pauses.
    pub fn pauses(&self) -> impl Stream<Item = Record> + Unpin + use<> {
        let next = async |(mut watch, seen): (Watch, u32)| {
            let is_new = |record: &Record| record.status == Status::Paused && record.pauses != seen;
            let record = watch.wait_for(is_new).await.ok()?.clone();
            Some((record.clone(), (watch, record.pauses)))
        };
        stream::select_all(self.records.iter().map(|watch| Box::pin(stream::unfold((watch.clone(), 0), next))))
    }

    /// Resolves when the run is over, or a test in it needs the agent.
    async fn rested(&self) {
        let rest = |mut watch: Watch| {
            Box::pin(async move {
                let rested = watch.wait_for(|record| record.status.is_final() || record.status.is_paused()).await;
                rested.is_ok_and(|record| !record.status.is_final())
            })
        };
        let mut open: Vec<_> = self.records.iter().cloned().map(rest).collect();
        while !open.is_empty() {
            let (is_paused, _, others) = select_all(open).await;
            open = if is_paused { Vec::new() } else { others };
        }
    }
}

impl Service {
    /// The usual way to run tests for a client that can answer questions.
    pub fn run_request(&self) -> RunRequest {
        let settings = self.settings();
        let policy = Policy { workers: settings.run.workers(), retries: 0, fail_fast: false, has_agent: true };
        RunRequest {
            policy,
            settings,
            vars: Vec::new(),
            secret_env: Env::new(),
            feed: None,
            pausing: None,
            drafts: HashMap::new(),
            usage: None,
            verification: None,
        }
    }

    /// Reads the files, with what they depend on.
    pub async fn plan(&self, files: Vec<PathBuf>, request: &RunRequest) -> Result<Plan> {
        let mut loader = self.loader(request.vars.iter().map(|(name, _)| name.clone()).collect());
        loader.drafts.clone_from(&request.drafts);
        let plan =
            tokio::task::spawn_blocking(move || Plan::load(&files, &mut loader)).await.map_err(|_| Error::Crashed)?;
        plan.map_err(Error::invalid)
    }

    pub async fn run_files(&self, files: Vec<PathBuf>, request: RunRequest) -> Result<Run> {
        self.run_plan(self.plan(files, &request).await?, request).await
    }

    /// Records the plan, and only then starts it.
    pub async fn run_plan(&self, plan: Plan, request: RunRequest) -> Result<Run> {
        let RunRequest { policy, settings, vars, secret_env, feed, pausing, drafts, usage, verification } = request;
        if plan.cases.is_empty() {
            return Err(Error::invalid("there are no tests to run"));
        }
        let secrets = secret_env.values().cloned().collect();
        let mut options = RunOptions { vars, secrets, pausing, usage, verification, ..self.run_options(settings)? };
        Arc::make_mut(&mut options.env).extend(secret_env);

        let (id, now, masks) = (Uuid::new_v4(), Utc::now(), self.secrets());
        let tests = self.store(move |storage| {
            let projects = storage.library.projects()?;
            let planned = plan.cases.iter().zip(0..).map(|(case, position)| {
                let known = storage.library.case_at(&projects, case.file.path.clone());
                Record {
                    execution_id: if plan.cases.len() == 1 { id } else { Uuid::new_v4() },
                    run_id: id,
                    project_id: known.project_id,
                    case_id: known.entry.id,
                    name: masks.mask(&case.name(known.entry.name)),
                    file: case.file.label.clone(),
                    key: case.key(),
                    trial: !drafts.is_empty(),
                    total_steps: case.total_steps(),
                    // Distinct times let the history be paged by time.
                    start_time: now + TimeDelta::microseconds(position),
                    ..Record::default()
                }
            });
            let records: Vec<_> = planned.collect();
            storage.history.save(&records)?;
            Ok(records.into_iter().zip(plan.cases).collect())
        });
        let tests = tests.await?;
        if let Some(feed) = feed {
            self.subscribe(vec![Topic::Id(id)], None, feed).await?;
        }
        let records = self.scheduler.send(Enqueue { tests, options, policy }).await?;
        Ok(Run { id, records })
    }

    /// The execution or run with this id, whether it is running here, running in another process, or over.
    pub async fn find_run(&self, id: Uuid) -> Result<Run> {
        let mut records = self.scheduler.send(Find(Some(id))).await?;
        if records.is_empty() {
            let stored = self.store(move |storage| storage.history.find(id)).await?;
            records = stored.into_iter().map(|record| watch::channel(record).1).collect();
        }
        if records.is_empty() {
            Err(Error::NotFound(format!("there is no execution with the id `{id}`")))
        } else {
            Ok(Run { id, records })
        }
    }

    /// The run once it is over or needs the agent, or as it is after `patience`.
    pub async fn await_run(&self, mut run: Run, patience: Duration) -> Run {
        let rested = async {
            run.rested().await;
            while matches!(run.status(), Status::Pending | Status::Running) {
                tokio::time::sleep(FOREIGN_POLL).await;
                let Ok(latest) = self.find_run(run.id).await else { break };
                run = latest;
            }
        };
        let _ = tokio::time::timeout(patience, rested).await;
        run
    }

    /// Everything that is unfinished in this process.
    pub async fn open_runs(&self) -> Result<Run> {
        Ok(Run { id: Uuid::nil(), records: self.scheduler.send(Find(None)).await? })
    }

    /// An execution's record, and the number of the last event in it. Every later event goes to `feed`.
    pub async fn follow(&self, id: Uuid, feed: Feed) -> Result<(Record, u64)> {
        match self.scheduler.send(Follow(id, feed)).await?? {
            (Some(record), seq) => Ok((record, seq)),
            (None, seq) => Ok((self.execution(id).await?, seq)),
        }
    }

    pub async fn execution(&self, id: Uuid) -> Result<Record> {
        self.find_run(id).await?.foremost()
    }

    /// Cancels an execution, a run or, without an id, everything. Returns what was still going.
    pub async fn cancel(&self, id: Option<Uuid>) -> Result<Run> {
        let records = self.scheduler.send(Cancel(id)).await?;
        if let (Some(id), true) = (id, records.is_empty()) {
            let status = self.find_run(id).await?.status();
            let why = if status.is_final() {
                format!("has already ended as {}", status.name())
            } else {
                "belongs to another Rehearse process".into()
            };
            return Err(Error::Invalid(format!("execution {id} {why}")));
        }
        Ok(Run { id: id.unwrap_or_default(), records })
    }

    /// Lets the paused tests of a run go on or, without an id, the only paused test. Returns the run once they have.
    pub async fn resume(&self, id: Option<Uuid>, feed: Option<Feed>) -> Result<Run> {
        let mut paused = self.scheduler.send(Find(id)).await?;
        paused.retain(|record| record.borrow().status == Status::Paused);
        let ids: Vec<_> = paused.iter().map(|record| record.borrow().execution_id.to_string()).collect();
        let run_id = match (&paused[..], id) {
            ([], None) => {
                return Err(Error::invalid("No test is paused. Call run_test with pauseAt, or run_step_by_step."));
            }
            ([], Some(id)) => {
                return Err(Error::Invalid(format!(
                    "execution {id} is {}, not paused here",
                    self.find_run(id).await?.status().name()
                )));
            }
            ([_, _, ..], None) => {
                return Err(Error::Invalid(format!(
                    "Several tests are paused; name one with `execution_id`: {}",
                    ids.join(", ")
                )));
            }
            ([first, ..], _) => first.borrow().run_id,
        };
        let run = self.find_run(run_id).await?;
        if let Some(feed) = feed {
            self.subscribe(vec![Topic::Id(run_id)], None, feed).await?;
        }
        for mut watch in paused {
            let (id, pauses) = {
                let record = watch.borrow();
                (record.execution_id, record.pauses)
            };
            self.borrow(Some(id)).await?.send(Command::Resume);
            let _ = watch.wait_for(|record| record.status != Status::Paused || record.pauses != pauses).await;
        }
        Ok(run)
    }

    /// Gives a paused `ai_locator` its selector, and waits until the run has taken it.
    pub async fn answer(&self, id: Uuid, answer: Answer) -> Result<()> {
        let watch = self.scheduler.send(Find(Some(id))).await?.pop();
        let asked = |record: &Record| record.ai_pending_state.as_ref().map(|question| question.requested_at);
        let question = watch.as_ref().and_then(|watch| asked(&watch.borrow()));
        self.scheduler.send(SubmitAnswer(id, answer)).await??;
        if let Some(mut watch) = watch {
            let _ = watch.wait_for(|record| asked(record) != question).await;
        }
        Ok(())
    }
}
