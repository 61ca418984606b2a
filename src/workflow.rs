//! The workflows: several checks and a cycle of tests, with one verdict.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use rehearse_actors::review::{Check, Concern, Status};
use rehearse_actors::watch::{Project, Wanted};
use rehearse_actors::{Error, Result, Service};
use rehearse_base::settings::watch::Runner;
use rehearse_changes::git;
use rehearse_changes::select::Scope;
use rehearse_runner::Failure;
use rehearse_runner::explore::Reply;
use tokio_util::sync::CancellationToken;

use crate::report::cycle::{self, Detail};

const MAX_LISTED: usize = 10;

/// From best to worst.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    #[default]
    Clean,
    /// There is something to read, which stops nothing.
    Findings,
    /// Something that is configured could not be checked.
    Unverified,
    Failed,
}

#[derive(Default)]
pub struct Summary {
    pub verdict: Verdict,
    parts: Vec<String>,
    /// Makes findings fail.
    is_strict: bool,
}

pub fn describe(Check { title, status, message, findings, .. }: &Check) -> String {
    let status = match status {
        Status::Clean => "clean",
        Status::Findings => "findings",
        Status::NotConfigured => "not configured",
        Status::Unreachable => "UNREACHABLE",
    };
    findings.iter().fold(format!("{title}: {status}. {message}"), |text, finding| text + "\n  " + finding)
}

impl Summary {
    pub fn add(&mut self, verdict: Verdict, text: String) {
        let is_fatal = self.is_strict && verdict == Verdict::Findings;
        self.verdict = self.verdict.max(if is_fatal { Verdict::Failed } else { verdict });
        self.parts.push(text);
    }

    pub fn add_checks(&mut self, checks: impl IntoIterator<Item = Check>) {
        for check in checks {
            let verdict = match check.status {
                _ if check.blocks => Verdict::Failed,
                Status::Clean | Status::NotConfigured => Verdict::Clean,
                Status::Findings => Verdict::Findings,
                Status::Unreachable => Verdict::Unverified,
            };
            self.add(verdict, describe(&check));
        }
    }

    fn add_outcome(&mut self, title: &str, outcome: Result<(Verdict, String)>) {
        let (verdict, text) = outcome.unwrap_or_else(|error| (Verdict::Unverified, format!("NOT CHECKED. {error}")));
        self.add(verdict, format!("{title}: {text}"));
    }

    pub fn text(&self) -> String {
        let headline = match self.verdict {
            Verdict::Clean => "PASSED",
            Verdict::Findings => "PASSED, with findings to read",
            Verdict::Unverified => "NOT VERIFIED: not everything could be checked",
            Verdict::Failed => "FAILED",
        };
        format!("{headline}\n\n{}", self.parts.join("\n"))
    }
}

impl From<Summary> for Reply {
    fn from(summary: Summary) -> Self {
        let failure = (summary.verdict >= Verdict::Unverified).then(|| Failure::error("the workflow did not pass"));
        Self { text: summary.text(), failure, ..Self::default() }
    }
}

async fn test(project: &Project, wanted: Wanted, since: &str, cancel: &CancellationToken) -> Result<(Verdict, String)> {
    let done =
        project.run(project.select(wanted).await?, project.service.settings().coverage.enabled, since, cancel).await;
    Ok((if done.has_failed() { Verdict::Failed } else { Verdict::Clean }, cycle::whole(&done, Detail::BRIEF)))
}

/// What has changed since the main branch, with its name. `None` if this clone cannot tell.
async fn branch_changes(project: &Project) -> Option<(BTreeSet<String>, String)> {
    let main = git::main_branch(&project.service.settings()).await.ok()??;
    Some((project.changes(Vec::new(), Some(&main)).await.ok()??, main))
}

/// Tests run on the work tree, so they say nothing of a commit that leaves out a file that they may use.
async fn staging(project: &Project) -> Result<(Verdict, String)> {
    let left_out = git::unstaged(&project.root).await.unwrap_or_default();
    if left_out.is_empty() {
        return Ok((Verdict::Clean, String::new()));
    }
    let paths = Vec::from_iter(left_out.iter().take(MAX_LISTED).cloned()).join(", ");
    Ok(match project.select(Wanted { changed: Some(left_out), ..Wanted::default() }).await?.suites.is_empty() {
        true => (Verdict::Findings, format!("\nNot staged: {paths}")),
        false => (
            Verdict::Unverified,
            format!("\nThe tests saw changes that are not staged: {paths}. Stage, stash or ignore them."),
        ),
    })
}

/// The checks, the tests that the branch's changes affect, and a commit message.
pub async fn pre_commit(
    service: Service,
    since: Option<String>,
    is_strict: bool,
    cancel: CancellationToken,
) -> Summary {
    let mut summary = Summary { is_strict, ..Summary::default() };
    let tests = async {
        let project = Project::open(service.clone()).await?;
        // Before the tests, whose output would count as work.
        let staging = staging(&project).await?;
        let (changed, since) = match since {
            Some(since) => (project.changes(Vec::new(), Some(&since)).await?, since),
            None => {
                branch_changes(&project).await.map_or((None, "HEAD".into()), |(changed, main)| (Some(changed), main))
            }
        };
        // With nothing to narrow by, only running everything is evidence.
        let wanted = Wanted { changed: changed.filter(|changed| !changed.is_empty()), ..Wanted::default() };
        let (verdict, text) = test(&project, wanted, &since, &cancel).await?;
        Ok((verdict.max(staging.0), text + &staging.1))
    };
    let (checks, message, tests) = tokio::join!(service.check_all(Concern::ALL), service.commit_message(), tests);
    summary.add_outcome("Tests", tests);
    summary.add_checks(checks.into_iter().map(Check::expecting_work));
    summary.parts.extend(message.ok().flatten().map(|message| format!("\nCommit message:\n{message}")));
    summary
}

async fn complexity(project: &Project, files: Vec<PathBuf>) -> Result<(Verdict, String)> {
    let report = project.complexity(project.measurable(project.to_measure(files, "HEAD").await?)?).await?;
    let high = report.reports.iter().flat_map(|file| file.high_complexity_nodes.iter().map(move |it| (file, it)));
    let lines = high.map(|(file, it)| format!("\n  {}:{} {}: {}", file.file_path, it.line, it.name, it.complexity));
    let lines: String =
        lines.chain(report.errors.iter().map(|error| format!("\n  {error}"))).take(MAX_LISTED).collect();
    let verdict = if lines.is_empty() { Verdict::Clean } else { Verdict::Findings };
    Ok((verdict, cycle::complexity_summary(&report, project.service.settings().complexity.warning) + &lines))
}

/// The tests that `files` affect, or else all of them; and those files' complexity.
pub async fn test_suite(service: Service, files: Vec<PathBuf>, with_e2e: bool, cancel: CancellationToken) -> Summary {
    let mut summary = Summary::default();
    let tests = async {
        let project = Project::open(service).await?;
        let mut wanted = Wanted { changed: project.changes(files.clone(), None).await?, ..Wanted::default() };
        let browsers =
            project.suites().await?.into_iter().filter(|it| matches!(it.runner, Runner::Rehearse | Runner::Stagehand));
        wanted.also.extend(browsers.filter(|_| with_e2e).map(|it| (it.name, Scope::Whole("it was asked for".into()))));
        if !files.is_empty() {
            summary.add_outcome("Complexity", complexity(&project, files).await);
        }
        test(&project, wanted, "HEAD", &cancel).await
    };
    let tests = tests.await;
    summary.add_outcome("Tests", tests);
    summary
}

/// The watcher's last results, the checks and the latest coverage. It runs no test.
pub async fn health_check(service: Service) -> Result<Summary> {
    let (mut summary, state) = (Summary::default(), service.watch_state(Duration::ZERO).await?);
    let (verdict, text) = match (&state.project, &state.last) {
        (None, _) => (Verdict::Clean, "off. No test was run by this check.".into()),
        (_, Some(last)) if last.has_failed() => (Verdict::Failed, cycle::results(last, Detail::BRIEF)),
        _ if state.is_testing || !state.untested.is_empty() => {
            (Verdict::Findings, "the latest changes are not yet tested.".into())
        }
        (_, Some(last)) => (Verdict::Clean, cycle::results(last, Detail::BRIEF)),
        (_, None) => (Verdict::Clean, "on, and nothing has been saved yet.".into()),
    };
    summary.add(verdict, format!("Watcher: {text}"));
    let coverage = async { Project::open(service.clone()).await?.coverage(None, "HEAD").await };
    let (checks, coverage) = tokio::join!(service.check_all(Concern::ALL), coverage);
    summary.add_checks(checks);
    match coverage {
        Ok(view) => {
            let advised = if view.recommendations.is_empty() { Verdict::Clean } else { Verdict::Findings };
            summary.add(
                if view.shortfalls.is_empty() { advised } else { Verdict::Failed },
                cycle::coverage(&view, Detail::BRIEF),
            );
        }
        Err(Error::NotFound(why)) => summary.add(Verdict::Clean, format!("Coverage: {why}")),
        Err(error) => summary.add_outcome("Coverage", Err(error)),
    }
    Ok(summary)
}
