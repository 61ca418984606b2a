//! `rehearse check`, `workflow` and `commit-message`.

use std::path::PathBuf;
use std::time::Duration;

use rehearse_actors::Service;
use rehearse_actors::review::{Concern, Status};
use rehearse_base::text::printable;

use super::project::{ProjectFlags, show};
use super::{FAILED, Outcome, UNUSABLE, say, until_interrupted, watch};
use crate::workflow::{self, Verdict};

#[derive(clap::Args)]
pub struct Shown {
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
}

/// Exits with 0 if it is clean, 1 for findings, and 2 if it is not configured or cannot be reached.
#[derive(clap::Subcommand)]
pub enum Subject {
    /// Commits behind the remote and main, merge conflicts and uncommitted work.
    Git(Shown),
    /// The open comments and reviews of a branch's pull request.
    Pr {
        /// Default: the current one.
        branch: Option<String>,
        #[command(flatten)]
        shown: Shown,
    },
    /// Whether the lines of each review comment have changed since.
    Resolutions {
        /// Counts only changes to these.
        files: Vec<String>,
        #[command(flatten)]
        shown: Shown,
    },
    /// A ticket's missing requirements and open requests.
    Jira {
        /// Default: the one in the branch's name.
        ticket: Option<String>,
        #[command(flatten)]
        shown: Shown,
    },
    /// The environments that have a branch other than main.
    Environments(Shown),
}

pub async fn check(subject: Subject) -> Outcome {
    let (concern, Shown { json, project }) = match subject {
        Subject::Git(shown) => (Concern::Git, shown),
        Subject::Pr { branch, shown } => (Concern::PullRequest(branch), shown),
        Subject::Resolutions { files, shown } => (Concern::Resolutions(files), shown),
        Subject::Jira { ticket, shown } => (Concern::Ticket(ticket), shown),
        Subject::Environments(shown) => (Concern::Environments, shown),
    };
    let check = Service::start(project.settings(Vec::new())?).check(&concern).await;
    let confidence = check.facts.get("overallConfidence").and_then(|it| it.as_str());
    let confidence = confidence.map(|it| format!("\nConfidence, by a heuristic: {it}")).unwrap_or_default();
    show(json, &check, || workflow::describe(&check) + &confidence)?;
    Ok(match check.status {
        Status::Clean => 0,
        Status::Findings => FAILED,
        Status::NotConfigured | Status::Unreachable => UNUSABLE,
    })
}

pub async fn commit_message(project: ProjectFlags) -> Outcome {
    let message = Service::start(project.settings(Vec::new())?).commit_message().await?;
    say(printable(&message.ok_or("there is nothing to commit")?))
}

/// Exits with 1 if it failed, and 2 if something that is configured could not be checked.
#[derive(clap::Subcommand)]
pub enum Workflow {
    /// Runs the tests that the branch affects and every check, and drafts a commit message.
    PreCommit {
        /// The git revision that changes count from. Default: the main branch.
        #[arg(long, value_name = "REF")]
        since: Option<String>,
        /// Fails on any finding.
        #[arg(long)]
        strict: bool,
        #[command(flatten)]
        project: ProjectFlags,
    },
    /// Runs the tests that files affect, and measures the files' complexity.
    TestSuite {
        /// Default: every test runs.
        files: Vec<PathBuf>,
        /// Also runs the browser tests that they do not affect.
        #[arg(long)]
        include_e2e: bool,
        #[command(flatten)]
        project: ProjectFlags,
    },
    /// Runs every check, and reports the latest coverage.
    HealthCheck(ProjectFlags),
    /// Runs every check, and watches.
    DevSetup(watch::Options),
}

pub async fn workflow(workflow: Workflow) -> Outcome {
    let service = match &workflow {
        Workflow::PreCommit { project, .. } | Workflow::TestSuite { project, .. } | Workflow::HealthCheck(project) => {
            Service::start(project.settings(Vec::new())?)
        }
        Workflow::DevSetup(options) => return watch::watch(options, Concern::ALL).await,
    };
    let summary = match workflow {
        Workflow::PreCommit { since, strict, .. } => {
            workflow::pre_commit(service.clone(), since, strict, until_interrupted()?).await
        }
        Workflow::TestSuite { files, include_e2e, project } => {
            workflow::test_suite(service.clone(), project.paths(files)?, include_e2e, until_interrupted()?).await
        }
        _ => workflow::health_check(service.clone()).await?,
    };
    say(printable(&summary.text()))?;
    service.shut_down(Duration::ZERO).await?;
    Ok(match summary.verdict {
        Verdict::Clean | Verdict::Findings => 0,
        Verdict::Failed => FAILED,
        Verdict::Unverified => UNUSABLE,
    })
}
