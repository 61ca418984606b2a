//! How `HEAD` stands against its remote branch and the main one.
//!
//! The remote's commits are fetched into no ref. Moving `origin/BRANCH` behind the user's back would make
//! `git push --force-with-lease` overwrite work that they have never seen.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use rehearse_base::process::ProcessTree;
use rehearse_base::settings::Settings;
use rehearse_base::time::Seconds;
use tokio::io::AsyncReadExt;

use super::work::{self, Edit, EditKind};
use super::{branch, command, git, output, remotes, text, tracked, value};
use crate::{Error, Result};

const USUAL_MAINS: [&str; 2] = ["main", "master"];

#[derive(Default)]
pub struct Standing {
    pub branch: Option<String>,
    /// The same branch on the remote, if it is there.
    pub upstream: Option<Base>,
    /// `None` if there is none, or if it is `upstream`.
    pub main: Option<Base>,
    pub edits: Vec<Edit>,
    /// The files that a merge has left in conflict, or with its marks.
    pub unmerged: Vec<String>,
    pub has_remote: bool,
    /// Why the rest cannot be relied on.
    pub failure: Option<String>,
}

/// A branch that will be merged with this one.
pub struct Base {
    pub name: String,
    /// How many of its commits are not here.
    pub behind: usize,
    /// Whether this branch once had them, and has been amended or rebased since.
    pub is_replaced: bool,
    pub conflicts: Vec<String>,
}

/// The branches of a remote, or of this repository.
#[derive(Default)]
struct Tips {
    remote: Option<String>,
    default: Option<String>,
    commits: HashMap<String, String>,
}

impl Tips {
    /// As of the last fetch.
    async fn known(folder: &Path, remote: Option<&String>) -> Result<Self> {
        let prefix = remote.map_or("refs/heads/".into(), |remote| format!("refs/remotes/{remote}/"));
        let listed = git(folder, &["for-each-ref", "--format=%(objectname) %(refname)", &prefix]).await?;
        let tips = listed.lines().filter_map(|line| line.split_once(' '));
        let commits =
            tips.filter_map(|(commit, name)| Some((name.strip_prefix(&prefix)?.into(), commit.into()))).collect();
        let default = value(folder, &["symbolic-ref", &format!("{prefix}HEAD")]).await;
        Ok(Self { remote: remote.cloned(), default: default.map(|name| name.replacen(&prefix, "", 1)), commits })
    }

    /// As the remote has them now, with the commits of its main branch and the `wanted` ones fetched.
    async fn asked(settings: &Settings, remote: &str, wanted: &[Option<&str>]) -> Result<Self> {
        let folder = &settings.project;
        let listed = online(folder, &["ls-remote", "--symref", "--", remote, "HEAD", "refs/heads/*"]).await?;
        let mut tips = Self { remote: Some(remote.into()), ..Self::default() };
        for (target, name) in listed.lines().filter_map(|line| line.split_once('\t')) {
            match (target.strip_prefix("ref: refs/heads/"), name.strip_prefix("refs/heads/")) {
                (Some(default), None) => tips.default = Some(default.into()),
                (None, Some(name)) => drop(tips.commits.insert(name.into(), target.into())),
                _ => {}
            }
        }
        let mut missing = Vec::new();
        for (name, commit) in
            wanted.iter().chain([&tips.main(settings)]).filter_map(|it| tips.commits.get_key_value((*it)?))
        {
            if git(folder, &["cat-file", "-e", commit]).await.is_err() {
                missing.push(format!("refs/heads/{name}"));
            }
        }
        if !missing.is_empty() {
            let quietly = "fetch --quiet --refmap= --no-write-fetch-head --no-tags --no-prune --no-recurse-submodules --no-auto-gc --";
            online(
                folder,
                &Vec::from_iter(quietly.split(' ').chain([remote]).chain(missing.iter().map(String::as_str))),
            )
            .await?;
        }
        Ok(tips)
    }

    fn main<'a>(&'a self, settings: &'a Settings) -> Option<&'a str> {
        let mut usual = self.default.as_deref().into_iter().chain(USUAL_MAINS);
        settings.git.main.as_deref().or_else(|| usual.find(|name| self.commits.contains_key(*name)))
    }

    /// Its name as people say it, and its commit.
    fn tip(&self, branch: Option<&str>) -> Option<(String, String)> {
        let (name, commit) = self.commits.get_key_value(branch?)?;
        Some((self.remote.as_ref().map_or(name.clone(), |remote| format!("{remote}/{name}")), commit.clone()))
    }
}

/// Runs a command that reaches a remote. Its helpers, such as ssh, end with it.
async fn online(folder: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = command(folder, arguments);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let run = async {
        let (mut tree, mut stdout, mut stderr) = (ProcessTree::spawn(command)?, Vec::new(), Vec::new());
        let (mut out, mut err) = tree.stdout().zip(tree.stderr()).ok_or(std::io::ErrorKind::BrokenPipe)?;
        tokio::select! {
            read = out.read_to_end(&mut stdout) => drop(read?),
            // An ssh master that stays behind keeps this open, so its end is not waited for.
            () = err.read_to_end(&mut stderr).then(|_| std::future::pending()) => {}
        }
        let status = tree.exited().await?;
        if !status.success() {
            let _ = tokio::time::timeout(Duration::from_millis(100), err.read_to_end(&mut stderr)).await;
        }
        std::io::Result::Ok(Output { status, stdout, stderr })
    };
    text(run.await.map_err(|error| Error::Git(error.to_string()))?)
}

/// The name of the main branch, as of the last fetch.
pub async fn main_branch(settings: &Settings) -> Result<Option<String>> {
    let folder = &settings.project;
    for remote in remotes(folder).await?.iter().map(Some).chain([None]) {
        let tips = Tips::known(folder, remote).await?;
        if let Some((name, _)) = tips.tip(tips.main(settings)) {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

impl Standing {
    pub async fn of(settings: &Settings) -> Result<Self> {
        let folder = &settings.project;
        let (edits, remotes, marked) =
            tokio::try_join!(work::uncommitted(folder), remotes(folder), work::marked(folder))?;
        let unmerged =
            edits.iter().filter(|edit| edit.unstaged == Some(EditKind::Conflict)).map(|edit| edit.path.clone());
        let unmerged = BTreeSet::from_iter(unmerged.chain(marked)).into_iter().collect();
        let branch = branch(folder).await;
        let mut standing =
            Self { branch: branch.clone(), edits, unmerged, has_remote: !remotes.is_empty(), ..Self::default() };

        let listed = |name: &str| remotes.iter().find(|it| *it == name);
        let tracked = OptionFuture::from(branch.as_ref().map(|branch| tracked(folder, branch))).await.flatten();
        let (own_remote, tracked) =
            tracked.as_ref().and_then(|(remote, name)| Some((listed(remote)?, name.as_str()))).unzip();
        let own_remote = own_remote.or(listed("origin")).or(remotes.first());
        let names = [branch.as_deref(), tracked];
        let own = standing.tips(settings, own_remote, &names).await?;
        let other = match remotes.first() == own_remote {
            true => None,
            false => Some(standing.tips(settings, remotes.first(), &[]).await?),
        };
        // A branch that was started from main tracks it until it is pushed.
        let is_own = |name: &&str| Some(*name) == branch.as_deref() || Some(*name) != own.main(settings);
        let upstream = names.into_iter().rev().flatten().filter(is_own).find_map(|name| own.tip(Some(name)));
        let home = other.as_ref().unwrap_or(&own);
        let main = home.tip(home.main(settings));
        if let (None, Some(name)) = (&main, &settings.git.main) {
            return Err(Error::Invalid(format!("git.main is `{name}`, but there is no such branch")));
        }
        let upstream = upstream.filter(|_| standing.has_remote);
        standing.main = standing.compare(folder, main.filter(|main| Some(main) != upstream.as_ref()), false).await?;
        standing.upstream = standing.compare(folder, upstream, true).await?;
        Ok(standing)
    }

    async fn tips(&mut self, settings: &Settings, remote: Option<&String>, wanted: &[Option<&str>]) -> Result<Tips> {
        if let Some(remote) = remote.filter(|_| settings.git.fetch) {
            // Half, so that there is time left to go by the last fetch.
            let limit = settings.checks.timeout.0 / 2;
            let silent = |_| Error::Git(format!("{remote} gave no answer within {}", Seconds(limit)));
            match tokio::time::timeout(limit, Tips::asked(settings, remote, wanted)).await.map_err(silent).flatten() {
                Ok(tips) => return Ok(tips),
                Err(error) => {
                    self.failure =
                        Some(format!("the remote cannot be reached ({error}), so this goes by the last fetch"))
                }
            }
        }
        Tips::known(&settings.project, remote).await
    }

    async fn compare(&mut self, folder: &Path, tip: Option<(String, String)>, own: bool) -> Result<Option<Base>> {
        let Some((name, commit)) = tip else { return Ok(None) };
        // What a merge in progress is bringing in counts as here. Either may be missing: HEAD is, before the first commit.
        let count =
            git(folder, &["rev-list", "--count", "--ignore-missing", &commit, "^HEAD", "^MERGE_HEAD", "--"]).await?;
        let behind = count.trim().parse().map_err(|_| Error::Git(format!("{name} could not be compared")))?;
        let mut base = Base { name, behind, is_replaced: false, conflicts: Vec::new() };
        if behind == 0 || !self.unmerged.is_empty() || value(folder, &["rev-parse", "--verify", "HEAD"]).await.is_none()
        {
            return Ok(Some(base));
        }
        if let Some(branch) = self.branch.as_ref().filter(|_| own) {
            let earlier = git(folder, &["rev-list", "--walk-reflogs", &format!("refs/heads/{branch}"), "--"]).await;
            // A branch that was only moved back has nothing of its own to put in their place.
            let has_own = git(folder, &["merge-base", "--is-ancestor", "HEAD", &commit]).await.is_err();
            base.is_replaced = has_own && earlier.is_ok_and(|earlier| earlier.contains(&commit));
        }
        if !base.is_replaced {
            base.conflicts = self.conflicts(folder, &commit).await.unwrap_or_else(|error| {
                let hint = "a shallow clone needs `git fetch --unshallow`";
                self.failure = Some(format!("a merge with {} could not be tried ({error}); {hint}", base.name));
                Vec::new()
            });
        }
        Ok(Some(base))
    }

    /// The files that would conflict if the work, committed or not, were merged with `commit`.
    async fn conflicts(&self, folder: &Path, commit: &str) -> Result<Vec<String>> {
        let ours = if self.edits.is_empty() { "HEAD".into() } else { work::snapshot(folder).await? };
        let top = git(folder, &["rev-parse", "--show-toplevel"]).await?;
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &ours, commit];
        let merged = output(command(Path::new(top.trim_end_matches('\n')), &merge)).await?;
        // The tree's id, and then the files. An error may end with 1 too, but prints no tree.
        let listed: Vec<_> =
            String::from_utf8_lossy(&merged.stdout).split_terminator('\0').skip(1).map(String::from).collect();
        if merged.status.code() != Some(1) || listed.is_empty() {
            text(merged)?;
        }
        let untracked = self.edits.iter().filter(|edit| edit.unstaged == Some(EditKind::Add));
        let untracked = BTreeSet::from_iter(untracked.map(|edit| edit.path.as_str()));
        let added =
            ["diff", "--no-relative", "--no-renames", "--name-only", "--diff-filter=A", "-z", "HEAD", commit, "--"];
        let added = git(folder, &added).await?;
        Ok(listed
            .into_iter()
            .chain(added.split_terminator('\0').filter(|it| untracked.contains(it)).map(String::from))
            .collect())
    }
}
