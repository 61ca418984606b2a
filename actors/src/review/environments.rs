//! The check of what is deployed.

use rehearse_base::settings::Settings;
use rehearse_base::text::count;
use rehearse_changes::git;
use rehearse_outside::review::Result;
use rehearse_outside::review::environments::{self, Environment, State};
use serde_json::json;

use super::Check;

pub async fn check(settings: &Settings) -> Result<Check> {
    let (all, current) = (environments::read(settings).await?, git::branch(&settings.project).await);
    let main = git::main_branch(settings).await.ok().flatten().or(settings.git.main.clone()).unwrap_or_default();
    let own = [main.as_str(), main.split_once('/').unwrap_or_default().1];
    let is_main = |branch: &str| matches!(branch, "main" | "master") || (!branch.is_empty() && own.contains(&branch));
    let others: Vec<_> = all.iter().filter(|it| it.status != State::Down && !is_main(&it.branch)).collect();
    let warning = |Environment { name, branch, .. }: &&Environment| match branch.as_str() {
        "" => format!("{name} does not say which branch it has"),
        _ if Some(branch) == current.as_ref() => format!("{name} has this branch, {branch}"),
        _ => format!("{name} has {branch}"),
    };
    let findings: Vec<_> = others.iter().map(warning).collect();
    let facts = json!({ "allEnvironments": all, "nonMasterEnvironments": others, "warnings": findings.join("\n") });
    Ok(Check::new(
        format!("{}; {} off the main branch.", count(all.len(), "environment"), others.len()),
        findings,
        facts,
    ))
}
