//! Questions to git. None changes the work tree, the index or a ref.

mod revision;
mod standing;
mod work;

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use rehearse_base::env::OF_GIT_HOOKS;
use tokio::process::Command;

pub use self::revision::{Revision, unstaged};
pub use self::standing::{Base, Standing, main_branch};
pub use self::work::{Edit, EditKind, uncommitted};
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(20);
/// Neither git, ssh nor a credential manager may wait for a person.
const UNATTENDED: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("SSH_ASKPASS", "false"),
];

fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.args(["-c", "core.quotepath=off"]).args(arguments).current_dir(folder).kill_on_drop(true);
    command.envs(UNATTENDED).stdin(Stdio::null());
    // In a hook, the index is that of the commit in hand. The rest would make `folder` the top of the work tree.
    for name in OF_GIT_HOOKS.into_iter().filter(|name| *name != "GIT_INDEX_FILE") {
        command.env_remove(name);
    }
    command
}

async fn output(mut command: Command) -> Result<Output> {
    let output = tokio::time::timeout(PATIENCE, command.output()).await;
    output.map_err(|_| Error::Git("it gave no answer".into()))?.map_err(|it| Error::Git(it.to_string()))
}

fn text(output: Output) -> Result<String> {
    match output.status.success() {
        true => Ok(String::from_utf8_lossy_owned(output.stdout)),
        false => Err(Error::Git(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().into())),
    }
}

async fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    text(output(command(folder, arguments)).await?)
}

/// The one line that git prints, if it succeeds.
async fn value(folder: &Path, arguments: &[&str]) -> Option<String> {
    Some(git(folder, arguments).await.ok()?.trim().to_string()).filter(|value| !value.is_empty())
}

/// `None` on a detached head.
pub async fn branch(folder: &Path) -> Option<String> {
    Some(value(folder, &["symbolic-ref", "HEAD"]).await?.trim_start_matches("refs/heads/").into())
}

/// The remote that `branch` tracks, and its name there.
pub async fn tracked(folder: &Path, branch: &str) -> Option<(String, String)> {
    let setting = async |key| value(folder, &["config", "--get", &format!("branch.{branch}.{key}")]).await;
    Some((setting("remote").await?, setting("merge").await?.strip_prefix("refs/heads/")?.into()))
}

/// A repository that git refuses to read, as for its owner, is one too.
pub fn is_in_repository(folder: &Path) -> bool {
    folder.ancestors().any(|it| it.join(".git").exists())
}

/// Their names, starting with where work is most likely merged.
async fn remotes(folder: &Path) -> Result<Vec<String>> {
    let mut names: Vec<_> = git(folder, &["remote"]).await?.lines().map(String::from).collect();
    names.sort_by_key(|name| (name != "upstream", name != "origin"));
    Ok(names)
}

/// In the same order, as they are written and as `insteadOf` rewrites them.
pub async fn remote_urls(folder: &Path) -> Result<Vec<String>> {
    let mut urls = Vec::new();
    for name in remotes(folder).await? {
        urls.extend(value(folder, &["config", "--get", &format!("remote.{name}.url")]).await);
        urls.extend(value(folder, &["remote", "get-url", "--", &name]).await);
    }
    Ok(urls)
}
