//! The checks before a commit: git, the pull request, the ticket and the environments.

mod environments;
mod git;
mod message;
mod pull;
mod resolution;
mod ticket;
mod wording;

use futures::future::join_all;
use rehearse_base::settings::Settings;
use rehearse_base::text::{clip, one_line};
use rehearse_outside::review::Unchecked;
use serde::Serialize;
use serde_json::Value;

use crate::Service;
use crate::events::Level;

/// Of the entries in any list of a reply. Counts are of them all.
const MAX_LISTED: usize = 30;

/// What to check.
#[derive(Clone)]
pub enum Concern {
    Git,
    /// Of this branch, or else the current one.
    PullRequest(Option<String>),
    /// Counting only changes to these files, if there are any.
    Resolutions(Vec<String>),
    /// This one, or else the one in the branch's name.
    Ticket(Option<String>),
    Environments,
}

impl Concern {
    pub const ALL: &[Self] = &[Self::Git, Self::PullRequest(None), Self::Ticket(None), Self::Environments];
    pub const AT_START: &[Self] = &[Self::Git, Self::Ticket(None), Self::Environments];

    fn title(&self) -> &'static str {
        match self {
            Self::Git => "Git",
            Self::PullRequest(_) | Self::Resolutions(_) => "Pull request",
            Self::Ticket(_) => "Jira",
            Self::Environments => "Environments",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Clean,
    Findings,
    NotConfigured,
    /// It is configured, but gave no answer that can be relied on.
    #[default]
    Unreachable,
}

#[derive(Default, Serialize)]
pub struct Check {
    #[serde(skip)]
    pub title: &'static str,
    pub status: Status,
    pub message: String,
    pub findings: Vec<String>,
    /// Whether a finding should stop a commit, and not only be read.
    #[serde(skip)]
    pub blocks: bool,
    /// Fields particular to the check.
    #[serde(flatten)]
    pub facts: serde_json::Map<String, Value>,
}

impl Check {
    fn new(message: String, mut findings: Vec<String>, facts: Value) -> Self {
        let status = if findings.is_empty() { Status::Clean } else { Status::Findings };
        let more = findings.len().saturating_sub(MAX_LISTED);
        findings.truncate(MAX_LISTED);
        findings.extend((more > 0).then(|| format!("and {more} more")));
        let facts = if let Value::Object(facts) = facts { facts } else { Default::default() };
        Self { status, message, findings, facts, ..Self::default() }
    }
}

impl From<Unchecked> for Check {
    fn from(why: Unchecked) -> Self {
        let status = if let Unchecked::NotConfigured(_) = why { Status::NotConfigured } else { Status::Unreachable };
        Self { status, message: why.to_string(), ..Self::default() }
    }
}

fn unreachable(why: impl ToString) -> Unchecked {
    Unchecked::Unreachable(why.to_string())
}

/// The start of what someone wrote, on one line. Secrets are masked first, as half of one would not be found.
fn quote(secrets: &rehearse_base::secrets::Secrets, text: &str, chars: usize) -> String {
    clip(&one_line(&secrets.mask(text)), chars).into()
}

async fn in_time<T>(settings: &Settings, work: impl Future<Output = Result<T, Unchecked>>) -> Result<T, Unchecked> {
    let limit = settings.checks.timeout;
    tokio::time::timeout(limit.0, work).await.map_err(|_| unreachable(format!("No answer came within {limit}.")))?
}

impl Service {
    pub async fn check(&self, concern: &Concern) -> Check {
        let (settings, secrets) = (&self.settings(), self.secrets());
        let work = async {
            match concern {
                Concern::Git => git::check(settings).await,
                Concern::PullRequest(branch) => pull::check(settings, branch.as_deref()).await,
                Concern::Resolutions(files) => pull::check_resolutions(settings, files).await,
                Concern::Ticket(key) => ticket::check(settings, key.as_deref()).await,
                Concern::Environments => environments::check(settings).await,
            }
        };
        let mut check = in_time(settings, work).await.unwrap_or_else(Check::from);
        check.findings.iter_mut().chain([&mut check.message]).for_each(|text| *text = secrets.mask(text));
        check.facts.values_mut().for_each(|fact| secrets.mask_json(fact));
        Check { title: concern.title(), ..check }
    }

    /// All at once.
    pub async fn check_all(&self, concerns: &[Concern]) -> Vec<Check> {
        join_all(concerns.iter().map(|concern| self.check(concern))).await
    }

    /// Notifies of each check that has findings or no answer, as it ends.
    pub async fn notify_of(self, concerns: &[Concern]) {
        let is_wanted = |it: &&Concern| !matches!(it, Concern::Environments) || self.settings().environments.notify;
        let tell = async |concern| {
            let check = self.check(concern).await;
            let message =
                if check.status == Status::Findings { check.findings.join("\n") } else { check.message.clone() };
            let (title, is_told) = (check.title, matches!(check.status, Status::Findings | Status::Unreachable));
            // Uncommitted work alone is nothing to tell a team's channel.
            let level = if check.expecting_work().status == Status::Clean { Level::Info } else { Level::Warning };
            is_told.then(|| self.notify(level, title, message))
        };
        join_all(concerns.iter().filter(is_wanted).map(tell)).await;
    }
}
