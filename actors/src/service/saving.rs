//! Saves a test, and verifies it by replaying it. A file that exists is replaced only after a replay has passed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rehearse_base::paths::{self, Writing};
use rehearse_base::text;
use rehearse_runner::explore::Reply;
use rehearse_runner::record::Status;
use rehearse_runner::recorder::{Draft, DraftOptions, Drafter, LoginFile, NewLogin, PausedTest, Review, SessionRecord};
use rehearse_runner::{Cause, Failure};
use rehearse_store::{Case, CaseChange, DEFAULT_PROJECT};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{CaseSummary, Job, Run, RunRequest, Service};
use crate::{Error, Result};

/// How many notes, and how many omissions, a response lists.
const MAX_LISTED_LINES: usize = 30;

pub struct SaveRequest {
    pub source: TestSource,
    /// May be left out for a paused test, which keeps its name.
    pub name: Option<String>,
    pub project_id: Option<String>,
    pub case_id: Option<String>,
    /// `None` saves the test without a replay.
    pub replay: Option<RunRequest>,
}

pub enum TestSource {
    Text(String),
    Session(Box<SessionRecord>, DraftOptions),
}

/// A save whose replays may outlast the call that asked for it.
pub struct PendingSave {
    pub case: CaseSummary,
    pub job: Job,
    pub result: oneshot::Receiver<Result<SavedTest>>,
}

pub struct SavedTest {
    pub case: CaseSummary,
    pub draft: Draft,
    pub replay: Option<Run>,
    /// False if an existing file was kept, because the replay did not pass.
    pub is_written: bool,
}

/// What a save works on.
struct SaveTask {
    drafter: Option<Drafter>,
    draft: Draft,
    case: CaseSummary,
    /// The text of the file, if this save created it.
    created_source: Option<String>,
    /// The version of a paused test's file that the steps were added to.
    version: Option<Uuid>,
    replay: Option<RunRequest>,
}

impl SavedTest {
    /// Returns what the caller should know, besides the omissions.
    pub fn list_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.is_written && !self.draft.has_assertion.unwrap_or(self.case.asserts) {
            notes.push("This test asserts nothing, so it passes whenever its steps can be done. Add a check such as I.see(...) and save again with this case_id.".into());
        }
        let env_names: Vec<_> = self.draft.env_names.iter().map(String::as_str).collect();
        if !env_names.is_empty() {
            notes.push(format!(
                "Before running it, set {} in the environment or the project's .env.",
                env_names.join(", ")
            ));
        }
        notes.extend(limit_lines(&self.draft.notes));
        if !self.is_written {
            notes.push(
                "The replay did not pass, so the file was not changed. Pass replay: false to replace it anyway.".into(),
            );
        } else if self.replay.as_ref().is_some_and(|run| run.status() != Status::Completed) {
            notes.push("The file is saved, but it did not pass in a fresh browser.".into());
        }
        notes
    }

    /// Returns what the session checked or computed, but the test does not.
    pub fn list_omissions(&self) -> Vec<String> {
        limit_lines(&self.draft.omissions)
    }

    /// Creates the outcome of the job, for a caller whose call ended first.
    fn create_reply(&self) -> Reply {
        let failed_run = self.replay.as_ref().filter(|run| run.status() != Status::Completed);
        let get_failure =
            |run: &Run| run.foremost().ok().and_then(|record| record.failure).unwrap_or_else(Failure::cancelled);
        let headline = format!("{} {}.", if self.is_written { "Saved" } else { "Kept" }, self.case.relative_path);
        let omissions = self.list_omissions().into_iter().map(|omission| format!("Not saved: {omission}"));
        let lines: Vec<_> = [headline].into_iter().chain(self.list_notes()).chain(omissions).collect();
        Reply { text: lines.join("\n"), failure: failed_run.map(get_failure), ..Reply::default() }
    }
}

fn limit_lines(lines: &[String]) -> Vec<String> {
    let (shown, hidden) = lines.split_at(lines.len().min(MAX_LISTED_LINES));
    let remainder = (!hidden.is_empty()).then(|| format!("And {} more.", hidden.len()));
    shown.iter().cloned().chain(remainder).collect()
}

/// Creates the next draft off the actors' thread, which a long recording would block.
async fn create_draft(drafter: Drafter) -> Result<(Drafter, Draft)> {
    let work = tokio::task::spawn_blocking(move || drafter.create_draft().map(|draft| (drafter, draft)));
    work.await.map_err(|_| Error::Crashed)?.map_err(Error::invalid)
}

/// Returns `path` as the loader names it. The file need not exist.
fn resolve_directory(path: &Path) -> PathBuf {
    let directory = path.parent().and_then(|directory| directory.canonicalize().ok());
    directory.zip(path.file_name()).map_or_else(|| path.into(), |(directory, name)| directory.join(name))
}

impl Service {
    /// Reads the project's files of shared logins. The last of them does not exist yet.
    pub(super) async fn read_login_files(&self) -> Result<Vec<LoginFile>> {
        let tests_directory = self.settings().tests.clone();
        self.store(move |_| Ok(LoginFile::read_all(&tests_directory))).await?.map_err(Error::invalid)
    }

    /// Creates the file of a new test, and starts the job that replays and completes it.
    pub async fn save_test(&self, request: SaveRequest) -> Result<PendingSave> {
        let task = self.prepare_save(request).await?;
        let case = task.case.clone();
        let (result_sender, result) = oneshot::channel();
        let service = self.clone();
        let work = move |_, cancel| async move {
            let saved = service.complete_save(task, &cancel).await;
            let reply =
                saved.as_ref().map_or_else(|error| Failure::new(Cause::Error, error).into(), SavedTest::create_reply);
            let _ = result_sender.send(saved);
            reply
        };
        Ok(PendingSave { case, job: self.start_job("save_case", None, work).await?, result })
    }

    async fn prepare_save(&self, request: SaveRequest) -> Result<SaveTask> {
        let SaveRequest { source, name, project_id, case_id, replay } = request;
        let paused_test =
            if let TestSource::Session(session, _) = &source { session.paused_test.clone() } else { None };
        let existing_case = self.find_replaced_case(case_id.clone(), paused_test.as_ref()).await?;
        let name = paused_test.as_ref().map(|test| test.name.clone()).or(name).filter(|name| !name.trim().is_empty());
        let name = name.ok_or_else(|| Error::invalid("`name` is missing or empty; give the name of the test"))?;
        let (drafter, draft) = match source {
            TestSource::Text(yaml) => (None, Draft::from_text(name, yaml)),
            TestSource::Session(session, options) => {
                let login_directory = self.get_login_directory(existing_case.as_ref(), project_id.clone()).await?;
                let options =
                    DraftOptions { name, login_files: self.read_login_files().await?, login_directory, ..options };
                let drafter = Drafter::new(*session, options, replay.is_some());
                let (drafter, draft) = create_draft(drafter).await?;
                (Some(drafter), draft)
            }
        };
        let version = paused_test.map(|test| Case::version_of(&test.source));
        if let Some(case) = existing_case {
            if project_id.is_some_and(|id| id != case.project_id) {
                return Err(Error::invalid("that case belongs to another project"));
            }
            return Ok(SaveTask {
                drafter,
                draft,
                case: self.summary(case).await?,
                created_source: None,
                version,
                replay,
            });
        }
        // The flows of a new account are written only when the replay has shown that they work.
        let created_source = match drafter.as_ref().filter(|_| draft.new_login.is_some()) {
            Some(drafter) => drafter.create_standalone_draft().map_err(Error::invalid)?.yaml,
            None => draft.yaml.clone(),
        };
        let change = CaseChange {
            name: Some(draft.name.clone()),
            source: Some(created_source.clone()),
            ..CaseChange::default()
        };
        let case = self.save_case(project_id, case_id, change).await?;
        Ok(SaveTask { drafter, draft, case, created_source: Some(created_source), version, replay })
    }

    /// Returns the case whose file the save would replace.
    async fn find_replaced_case(
        &self,
        case_id: Option<String>,
        paused_test: Option<&PausedTest>,
    ) -> Result<Option<Case>> {
        if case_id.is_none() && paused_test.is_none() {
            return Ok(None);
        }
        let mut cases = self.cases(None).await?.into_iter();
        let Some(test) = paused_test else { return Ok(cases.find(|case| Some(&case.entry.id) == case_id.as_ref())) };
        let case = cases.find(|case| case.path.canonicalize().is_ok_and(|path| path == test.path));
        let case =
            case.ok_or_else(|| Error::Invalid(format!("{} is outside the tests directory", test.path.display())))?;
        if case_id.is_some_and(|id| id != case.entry.id) {
            return Err(Error::invalid("the steps of a paused test are saved into that test; leave out `case_id`"));
        }
        Ok(Some(case))
    }

    /// Returns the path from the directory of the test to the tests directory, which has the shared logins.
    async fn get_login_directory(&self, existing_case: Option<&Case>, project_id: Option<String>) -> Result<String> {
        let case_directory = existing_case.and_then(|case| case.path.parent()).map(Path::to_path_buf);
        self.store(move |storage| {
            let project = storage.library.project(project_id.as_deref().unwrap_or(DEFAULT_PROJECT))?;
            let directory = case_directory.unwrap_or(project.folder);
            let tests_directory = storage.library.project(DEFAULT_PROJECT)?.folder;
            Ok("../".repeat(directory.strip_prefix(tests_directory).map_or(0, |path| path.components().count())))
        })
        .await
    }

    async fn complete_save(&self, mut task: SaveTask, cancel: &CancellationToken) -> Result<SavedTest> {
        let replay = match task.replay.take() {
            Some(request) => Some(self.replay_until_final(&mut task, &request, cancel).await?),
            None => None,
        };
        let SaveTask { draft, mut case, created_source, version, .. } = task;
        let is_written =
            created_source.is_some() || replay.as_ref().is_none_or(|run| run.status() == Status::Completed);
        if is_written {
            if let Some((login, file)) = draft.new_login.clone() {
                self.store(move |_| Ok(write_login(file.path, &login))).await??;
            }
            if created_source.as_ref() != Some(&draft.yaml) {
                let name = version.is_none().then(|| draft.name.clone());
                let change = CaseChange { name, source: Some(draft.yaml.clone()), version, ..CaseChange::default() };
                case = self.save_case(None, Some(case.id), change).await?;
            }
            if let Some(run_id) = replay.as_ref().map(|run| run.id) {
                self.store(move |storage| storage.history.adopt_trial(run_id)).await?;
            }
        }
        Ok(SavedTest { case, draft, replay, is_written })
    }

    /// Replays the draft and revises it until the drafter is done. Returns the run that is its result.
    async fn replay_until_final(
        &self,
        task: &mut SaveTask,
        request: &RunRequest,
        cancel: &CancellationToken,
    ) -> Result<Run> {
        let mut runs = Vec::new();
        loop {
            let mut run = self.start_replay(&task.case.path, &task.draft, request.clone()).await?;
            if cancel.run_until_cancelled(run.finished()).await.is_none() {
                let _ = self.cancel(Some(run.id)).await;
                run.finished().await;
                return Ok(run);
            }
            let Some(mut drafter) = task.drafter.take() else { return Ok(run) };
            let review = drafter.review_replay(&task.draft, &run.foremost()?);
            let (drafter, draft) = create_draft(drafter).await?;
            task.drafter = Some(drafter);
            task.draft = draft;
            runs.push(run);
            if let Review::Done { replay_index } = review {
                return runs.into_iter().nth(replay_index).ok_or(Error::Crashed);
            }
        }
    }

    async fn start_replay(&self, path: &Path, draft: &Draft, mut request: RunRequest) -> Result<Run> {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        request.drafts = HashMap::from([(path.clone(), draft.yaml.clone())]);
        if let Some((_, file)) = &draft.new_login {
            request.drafts.insert(resolve_directory(&file.path), file.get_source().unwrap_or_default().into());
        }
        request.secret_env.extend(draft.env_values.clone());
        request.verification = Some(draft.verification.clone().into());
        self.run_files(vec![path], request).await
    }
}

/// Adds the flows of `login` to the file at `path` as it is now, unless another save has just done so.
fn write_login(path: PathBuf, login: &NewLogin) -> Result<()> {
    let file = LoginFile::read_file(path).map_err(Error::invalid)?;
    if file.find_account(&login.account).is_some() {
        return Ok(());
    }
    let extended = file.add_account(login).map_err(Error::invalid)?;
    let source = extended.get_source().unwrap_or_default();
    let written = match file.get_source() {
        Some(_) => text::rewrite(&file.path, source),
        None => paths::write(&file.path, source.as_bytes(), Writing::New),
    };
    written.map_err(|error| Error::Unavailable(format!("cannot write {}: {error}", file.path.display())))
}
