//! A commit message in the Conventional Commits form. It lists what changed, and never says that something is solved.

use std::collections::BTreeSet;
use std::fmt::Write;

use rehearse_base::settings::Settings;
use rehearse_base::text::{count, one_line};
use rehearse_changes::git::{self, Edit, EditKind};
use rehearse_changes::kind::{self, Kind, TEST_FOLDERS};
use rehearse_lang::load::is_yaml;
use rehearse_outside::review::jira::{Jira, Ticket};

use super::{MAX_LISTED, in_time, pull, ticket};
use crate::{Error, Result, Service};

const MAX_HEADER_CHARS: usize = 72;
const TYPES: [&str; 10] = ["feat", "fix", "docs", "style", "refactor", "perf", "test", "build", "ci", "chore"];
const MANIFESTS: [&str; 6] =
    ["package.json", "package-lock.json", "Cargo.toml", "pyproject.toml", "Dockerfile", "Makefile"];
/// Folders whose names say nothing about what is in them.
const PLAIN_FOLDERS: [&str; 9] = ["src", "lib", "app", "packages", "crates", "docs", "qa", ".github", "workflows"];

/// The type of a change to this file alone, if the file decides it.
fn type_of(path: &str, settings: &Settings) -> Option<&'static str> {
    let tests = settings.tests.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    match kind::name(path) {
        _ if kind::is_named_a_test(path) || kind::is_in(path, &TEST_FOLDERS) => Some("test"),
        _ if kind::is_in(path, &[tests]) && is_yaml(path.as_ref()) => Some("test"),
        name if path.starts_with(".github/workflows/") || matches!(name, ".gitlab-ci.yml" | "Jenkinsfile") => {
            Some("ci")
        }
        name if MANIFESTS.contains(&name) || name.ends_with(".lock") => Some("build"),
        name => (Kind::of(path) == Kind::Document && !name.starts_with('.')).then_some("docs"),
    }
}

/// The type that a ticket's kind, or the start of a title or a branch's name, stands for.
fn stated_type(text: &str) -> Option<&'static str> {
    match text.split(['/', ':', '(', '!']).next()?.to_lowercase().as_str() {
        "bug" | "defect" | "bugfix" | "hotfix" => Some("fix"),
        "story" | "feature" | "new feature" => Some("feat"),
        word => TYPES.into_iter().find(|known| *known == word),
    }
}

/// The innermost telling folder that holds every file.
fn scope<'a>(paths: &[&'a str]) -> Option<&'a str> {
    let shared = kind::ancestors(paths.first()?).filter(|it| paths.iter().all(|path| kind::below(it, path).is_some()));
    let is_word =
        |name: &str| (1..=20).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    shared.map(kind::name).find(|name| is_word(name) && !PLAIN_FOLDERS.contains(name) && !TEST_FOLDERS.contains(name))
}

fn verb(kind: EditKind) -> String {
    format!("{:?}", if kind == EditKind::Conflict { EditKind::Update } else { kind })
}

/// Such as "add cart.js and cart.test.js", if that fits, or else "update 5 files".
fn summary(edits: &[(EditKind, Edit)], room: usize) -> String {
    let kinds = BTreeSet::from_iter(edits.iter().map(|(kind, _)| *kind));
    let verb = verb(kinds.first().copied().filter(|_| kinds.len() == 1).unwrap_or(EditKind::Update)).to_lowercase();
    let names = Vec::from_iter(edits.iter().take(4).map(|(_, edit)| kind::name(&edit.path)));
    let listed = match &names[..] {
        [rest @ .., last] if (2..4).contains(&names.len()) => Some(format!("{} and {last}", rest.join(", "))),
        [only] => Some(only.to_string()),
        _ => None,
    };
    let named = listed.map(|names| one_line(&format!("{verb} {names}"))).filter(|text| text.chars().count() <= room);
    named.unwrap_or_else(|| format!("{verb} {}", count(edits.len(), "file")))
}

async fn ticket_of_branch(settings: &Settings) -> Option<Ticket> {
    let found = in_time(settings, ticket::of_branch(&Jira::new(settings).ok()?, settings)).await;
    found.inspect_err(|why| log::warn!("the ticket is left out: {why}")).ok()?
}

impl Service {
    /// For what is staged or, if nothing is, for all that is uncommitted. `None` if there is nothing to commit.
    pub async fn commit_message(&self) -> Result<Option<String>> {
        let settings = &*self.settings();
        let all = git::uncommitted(super::git::repository(settings).map_err(Error::invalid)?).await?;
        let is_staging = all.iter().any(|edit| edit.staged.is_some());
        let edits: Vec<_> = all
            .into_iter()
            .filter_map(|edit| Some((if is_staging { edit.staged } else { edit.unstaged }?, edit)))
            .collect();
        if edits.is_empty() {
            return Ok(None);
        }
        let branch = git::branch(&settings.project).await.unwrap_or_default();
        let (ticket, pull) = tokio::join!(ticket_of_branch(settings), in_time(settings, pull::find(settings, &branch)));
        let pull = pull.ok().and_then(|(_, found)| found).map(|(_, pull)| pull);

        let paths = Vec::from_iter(edits.iter().map(|(_, edit)| edit.path.as_str()));
        let types = BTreeSet::from_iter(paths.iter().map(|path| type_of(path, settings)));
        let stated = [ticket.as_ref().map(|it| &it.kind), pull.as_ref().map(|it| &it.title), Some(&branch)];
        let by_intent =
            stated.into_iter().flatten().find_map(|text| stated_type(text)).filter(|_| types.contains(&None));
        let kind = by_intent.or(types.first().copied().flatten().filter(|_| types.len() == 1)).unwrap_or("chore");
        let start = format!("{kind}{}: ", scope(&paths).map(|scope| format!("({scope})")).unwrap_or_default());
        let room = MAX_HEADER_CHARS.saturating_sub(start.chars().count());
        // The ticket's own words are a fair subject only for a change to the product.
        let title = ticket.as_ref().filter(|_| types.contains(&None)).map(|ticket| one_line(&ticket.summary));
        let subject =
            title.filter(|it| (1..=room).contains(&it.chars().count())).unwrap_or_else(|| summary(&edits, room));

        let mut message = format!("{start}{}\n\n", subject.trim_end_matches('.'));
        for (kind, Edit { path, from, .. }) in edits.iter().take(MAX_LISTED) {
            let from = from
                .as_ref()
                .filter(|_| *kind == EditKind::Rename)
                .map(|from| format!("{from} to "))
                .unwrap_or_default();
            let _ = writeln!(message, "- {}", one_line(&format!("{} {from}{path}", verb(*kind))));
        }
        message.extend((edits.len() > MAX_LISTED).then(|| format!("- and {} more\n", edits.len() - MAX_LISTED)));
        let refs = Vec::from_iter(
            ticket.map(|it| it.key.to_string()).into_iter().chain(pull.map(|it| format!("#{}", it.number))),
        );
        message.extend((!refs.is_empty()).then(|| format!("\nRefs: {}", refs.join(", "))));
        Ok(Some(self.secrets().mask(message.trim_end())))
    }
}
