//! Applies an offered repair: in memory first, and to the files only once a replay has passed.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use rehearse_base::paths;
use rehearse_base::text::{self, count};
use rehearse_lang::edit;
use rehearse_runner::diagnosis::{Repair, diff, hollowed_check};
use rehearse_runner::explore::Reply;
use rehearse_runner::record::{Record, Status};
use rehearse_runner::{Cause, Failure};
use tokio_util::sync::CancellationToken;

use super::{Job, RunRequest, Service};
use crate::{Error, Result};

/// Each stale locator after the first costs one more replay.
const MAX_REPAIRS: usize = 20;

pub struct RepairRequest {
    /// The run that failed.
    pub failed: Record,
    /// Which of its candidates to take, from 1.
    pub candidate: usize,
    /// Proves the repair, but changes no file.
    pub dry_run: bool,
    pub run: RunRequest,
}

/// The files that a repair changes, by label.
#[derive(Default)]
struct Drafts(BTreeMap<String, Draft>);

struct Draft {
    path: PathBuf,
    before: String,
    after: String,
    /// The selectors that have been replaced.
    replaced: Vec<String>,
}

fn offer(record: &Record) -> Option<&Repair> {
    record.failure.as_ref()?.repair.as_deref()
}

impl Drafts {
    fn apply(&mut self, project: &std::path::Path, repair: &Repair, candidate: usize) -> Result<()> {
        let Repair { file, step, old, candidates, .. } = repair;
        let invalid = |why: String| Error::Invalid(format!("{file}: {why}"));
        let new = candidate.checked_sub(1).and_then(|index| candidates.get(index));
        let new = new.ok_or_else(|| {
            invalid(format!("the repair has {}, counted from 1", count(candidates.len(), "candidate")))
        })?;
        if !self.0.contains_key(file) {
            let path = project.join(file);
            let before = text::read(&path).map_err(|error| invalid(error.to_string()))?;
            self.0.insert(file.clone(), Draft { path, after: before.clone(), before, replaced: Vec::new() });
        }
        if let Some(Draft { after, replaced, .. }) = self.0.get_mut(file) {
            replaced.push(old.clone());
            *after = edit::replace_selector(after, *step, old, new).map_err(|error| invalid(error.to_string()))?;
        }
        Ok(())
    }

    fn texts(&self) -> HashMap<PathBuf, String> {
        self.0.values().map(|draft| (draft.path.clone(), draft.after.clone())).collect()
    }

    fn diff(&self) -> String {
        self.0.iter().map(|(file, draft)| diff(file, &draft.before, &draft.after)).collect()
    }

    fn write(&self, project: &std::path::Path) -> Result<()> {
        for (file, Draft { path, before, .. }) in &self.0 {
            paths::confine(project, path).map_err(Error::invalid)?;
            if path.metadata().is_ok_and(|it| it.permissions().readonly()) {
                return Err(Error::Invalid(format!("{file} is read-only, so nothing was written")));
            }
            if text::read(path).ok().as_ref() != Some(before) {
                return Err(Error::Invalid(format!("{file} was edited during the replay, so nothing was written")));
            }
        }
        let write = |(file, draft): (&String, &Draft)| {
            text::rewrite(&draft.path, &draft.after)
                .map_err(|error| Error::Unavailable(format!("cannot write {file}: {error}")))
        };
        self.0.iter().try_for_each(write)
    }
}

impl Service {
    pub async fn repair(&self, request: RepairRequest) -> Result<Job> {
        let none = || {
            let (file, status) = (&request.failed.file, request.failed.status.name());
            Error::Invalid(format!(
                "No repair is on offer for this {status} run of {file}. One is made only when an action's locator that \
                 matched in an earlier passing run has a likely successor on the page."
            ))
        };
        let mut drafts = Drafts::default();
        drafts.apply(&self.settings().project, offer(&request.failed).ok_or_else(none)?, request.candidate)?;
        let service = self.clone();
        let work = move |_, cancel| async move {
            let outcome = service.prove(&mut drafts, &request, &cancel).await;
            let (verdict, failure) = match outcome {
                Ok(Ok(verdict)) => (verdict, None),
                Ok(Err(failure)) => (
                    format!(
                        "Not repaired, and no file was changed. With this diff the replay failed:\n{}",
                        failure.within(1000)
                    ),
                    Some(failure),
                ),
                Err(error) => (format!("Not repaired: {error}"), Some(Failure::error(error))),
            };
            Reply {
                text: service.secrets().mask(format!("{verdict}\n{}", drafts.diff()).trim_end()),
                failure,
                ..Reply::default()
            }
        };
        self.start_job("repair_test", None, work).await
    }

    /// The failed test, and each other that uses a changed file and was not failing already.
    async fn affected(&self, failed: &Record, trial: &RunRequest) -> Result<Vec<PathBuf>> {
        let (own, changed): (_, Vec<_>) =
            (self.settings().project.join(&failed.file), trial.drafts.keys().cloned().collect());
        let mut loader = self.loader(trial.vars.iter().map(|(name, _)| name.clone()).collect());
        self.store(move |storage| {
            let mut files = vec![own];
            for file in storage.library.all_cases()?.iter().filter_map(|case| loader.file(&case.path).ok()) {
                if file.uses(&|path| changed.iter().any(|it| it == path))
                    && storage.history.last_failure(&file.label)?.is_none()
                {
                    files.push(file.path.clone());
                }
            }
            Ok(files)
        })
        .await
    }

    /// Replays with the drafts, adding each further repair that a replay offers, until one passes.
    async fn prove(
        &self,
        drafts: &mut Drafts,
        request: &RepairRequest,
        cancel: &CancellationToken,
    ) -> Result<Result<String, Box<Failure>>> {
        let project = self.settings().project.clone();
        for locators in 1..=MAX_REPAIRS {
            let trial = RunRequest { drafts: drafts.texts(), ..request.run.clone() };
            let plan = self.plan(self.affected(&request.failed, &trial).await?, &trial).await?;
            let asserts =
                plan.cases.iter().any(|case| case.file.label == request.failed.file && case.file.document.asserts());
            let mut replaced = drafts.0.values().flat_map(|draft| &draft.replaced);
            if let Some(place) =
                replaced.find_map(|old| plan.cases.iter().find_map(|case| hollowed_check(&case.file, old)))
            {
                let why = "still names the old element, so it could no longer fail. Edit it, and repair again";
                return Err(Error::Invalid(format!("the check at {place} {why}.")));
            }
            let mut run = self.run_with_app(plan, trial).await?;
            let Some(records) = cancel.run_until_cancelled(run.finished()).await else {
                let _ = self.cancel(Some(run.id)).await;
                return Ok(Err(Failure::cancelled()));
            };
            if let Some(failed) = records.iter().find(|record| record.status != Status::Completed) {
                match offer(failed).filter(|_| failed.file == request.failed.file) {
                    Some(next) => drafts.apply(&project, next, 1)?,
                    None => {
                        let mut failure = failed.failure.clone().unwrap_or_else(|| Failure::error("it did not run"));
                        failure.repair = None;
                        failure.clues.insert(0, format!("test: {}", failed.key));
                        return Ok(Err(failure));
                    }
                }
                continue;
            }
            let proof = if asserts { "a replay passed" } else { "a replay passed, though the test asserts nothing" };
            if request.dry_run {
                return Ok(Ok(format!(
                    "With {} changed, {proof}. No file was changed, so the test still fails.",
                    count(locators, "locator")
                )));
            }
            drafts.write(&project)?;
            self.store(move |storage| storage.history.adopt_trial(run.id)).await?;
            return Ok(Ok(format!("Repaired {}, and {proof} (execution_id: {}).", count(locators, "locator"), run.id)));
        }
        Ok(Err(Failure::new(Cause::Unmet, format!("more locators are stale than the limit of {MAX_REPAIRS}"))))
    }
}
