//! The check of git.

use rehearse_base::settings::Settings;
use rehearse_base::text::count;
use rehearse_changes::git::{self, Base, Standing};
use rehearse_outside::review::{Result, Unchecked};
use serde_json::json;

use super::{Check, MAX_LISTED, Status, unreachable};

fn some<'a>(paths: impl IntoIterator<Item = &'a String>) -> String {
    let paths: Vec<_> = paths.into_iter().map(String::as_str).collect();
    let more = if paths.len() > MAX_LISTED { format!(" and {} more", paths.len() - MAX_LISTED) } else { String::new() };
    paths[..paths.len().min(MAX_LISTED)].join(", ") + &more
}

pub fn repository(settings: &Settings) -> Result<&std::path::Path> {
    let none = || Unchecked::NotConfigured("The project is not in a git repository.".into());
    Some(settings.project.as_path()).filter(|folder| git::is_in_repository(folder)).ok_or_else(none)
}

pub async fn check(settings: &Settings) -> Result<Check> {
    repository(settings)?;
    let standing = Standing::of(settings).await.map_err(unreachable)?;
    let Standing { branch, upstream, main, edits, unmerged, has_remote, failure } = &standing;
    let (mut findings, mut conflicts) = (Vec::new(), Vec::from_iter(unmerged));
    findings
        .extend((!conflicts.is_empty()).then(|| format!("A merge has left conflicts in {}", some(conflicts.clone()))));
    for Base { name, behind, is_replaced, conflicts: files } in upstream.iter().chain(main) {
        findings.extend((*behind > 0).then(|| match is_replaced {
            true => format!("{name} has {} that this branch has rewritten", count(*behind, "commit")),
            false => format!("{} behind {name}", count(*behind, "commit")),
        }));
        findings.extend((!files.is_empty()).then(|| format!("Merging {name} would conflict in {}", some(files))));
        conflicts.extend(files.iter().filter(|file| !conflicts.contains(file)).collect::<Vec<_>>());
    }
    let is_up_to_date = findings.is_empty() && edits.is_empty() && failure.is_none();
    let uncommitted = edits.iter().map(|edit| &edit.path);
    findings.extend((!edits.is_empty()).then(|| format!("{UNCOMMITTED}: {}", some(uncommitted))));

    let bases: Vec<_> = upstream.iter().chain(main).map(|base| base.name.as_str()).collect();
    let message = format!(
        "{}, compared with {}{}.",
        branch.as_ref().map_or("A detached head".into(), |branch| format!("Branch {branch}")),
        if bases.is_empty() { "nothing".into() } else { bases.join(" and ") },
        match failure {
            Some(failure) => format!("; {failure}"),
            None if !has_remote => "; there is no remote".into(),

            None if !settings.git.fetch => " as of the last fetch".into(),
            None => String::new(),
        }
    );
    let is_behind = |base: &Option<Base>| base.as_ref().is_some_and(|base| base.behind > 0 && !base.is_replaced);
    let facts = json!({
        "branch": branch, "upToDate": is_up_to_date, "needsPull": is_behind(upstream), "needsMerge": is_behind(main),
        "hasConflicts": !conflicts.is_empty(), "conflicts": conflicts, "uncommitted": edits.len(), "details": findings,
    });
    let check = Check { blocks: is_behind(upstream) || !conflicts.is_empty(), ..Check::new(message, findings, facts) };
    Ok(Check { status: if failure.is_some() { Status::Unreachable } else { check.status }, ..check })
}

const UNCOMMITTED: &str = "Uncommitted";

impl Check {
    /// Before a commit, uncommitted work is no finding.
    pub fn expecting_work(mut self) -> Self {
        self.findings.retain(|finding| !finding.starts_with(UNCOMMITTED));
        if self.status == Status::Findings && self.findings.is_empty() {
            self.status = Status::Clean;
        }
        self
    }
}
