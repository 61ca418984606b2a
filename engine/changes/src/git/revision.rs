//! What differs from a commit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use super::git;
use crate::{Error, Result};

const DIFF: [&str; 6] = ["diff", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--unified=0"];

/// The lines that each hunk of a diff has on one side: `-` for the old, `+` for the new.
fn hunks(diff: &str, side: char) -> impl Iterator<Item = Range<u32>> {
    diff.lines().filter_map(move |line| {
        let lines = line.strip_prefix("@@ ")?.split(' ').find_map(|part| part.strip_prefix(side))?;
        let (start, count) = lines.split_once(',').unwrap_or((lines, "1"));
        let start: u32 = start.parse().ok()?;
        Some(start..start.saturating_add(count.parse().ok()?))
    })
}

async fn untracked(folder: &Path) -> Result<String> {
    git(folder, &["ls-files", "-z", "--others", "--exclude-standard"]).await
}

/// `from` is a commit, or empty for the index.
async fn changed(folder: &Path, from: &[&str]) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
    let diff = [&["diff", "--no-relative", "--no-renames", "--name-only", "-z"], from, &["--"]].concat();
    let (tracked, untracked, prefix) =
        tokio::try_join!(git(folder, &diff), untracked(folder), git(folder, &["rev-parse", "--show-prefix"]))?;
    let prefix = prefix.trim_end_matches('\n');
    let up = "../".repeat(prefix.matches('/').count());
    let relative = |path: &str| path.strip_prefix(prefix).map_or_else(|| format!("{up}{path}"), String::from);
    Ok((
        tracked.split_terminator('\0').map(relative).collect(),
        untracked.split_terminator('\0').map(String::from).collect(),
    ))
}

/// The files that a commit of what is staged would not hold as they are now. None, if nothing is staged.
pub async fn unstaged(folder: &Path) -> Result<BTreeSet<String>> {
    let is_staging = git(folder, &["diff", "--cached", "--quiet", "--no-relative"]).await.is_err();
    let (tracked, untracked) = if is_staging { changed(folder, &[]).await? } else { Default::default() };
    Ok(tracked.into_iter().chain(untracked).collect())
}

/// A commit, seen from a folder of the work tree.
pub struct Revision<'a> {
    folder: &'a Path,
    commit: String,
}

impl<'a> Revision<'a> {
    pub async fn named(folder: &'a Path, name: &str) -> Result<Self> {
        let found = git(folder, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]).await;
        let commit = found.map_err(|error| Error::Invalid(format!("`{name}` is not a commit here ({error})")))?;
        Ok(Self { folder, commit: commit.trim().into() })
    }

    /// Where `HEAD` left `name`, so that what others have done there since does not count.
    pub async fn forked_from(folder: &'a Path, name: &str) -> Result<Self> {
        let named = Self::named(folder, name).await?;
        if name == "HEAD" {
            return Ok(named);
        }
        let base = git(folder, &["merge-base", &named.commit, "HEAD"]).await.map_err(|_| {
            Error::Invalid(format!(
                "`{name}` and HEAD have no commit in common; a shallow clone needs `git fetch --unshallow`"
            ))
        })?;
        Ok(Self { folder, commit: base.trim().into() })
    }

    /// The tracked files that differ from it now, and the untracked ones. One outside the folder starts with `../`.
    pub async fn changed(&self) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
        changed(self.folder, &[&self.commit]).await
    }

    /// The lines of each file that are new or changed.
    pub async fn changed_lines(&self) -> Result<BTreeMap<String, Vec<Range<u32>>>> {
        let diff = [&DIFF[..], &["--relative", "--no-prefix", &self.commit, "--"]].concat();
        let (diff, untracked) = tokio::try_join!(git(self.folder, &diff), untracked(self.folder))?;
        let whole = |path: &str| (path.into(), std::iter::once(1..u32::MAX).collect());
        let mut files: BTreeMap<String, Vec<_>> = untracked.split_terminator('\0').map(whole).collect();
        for section in diff.split("\ndiff --git ") {
            let Some(path) = section.lines().find_map(|line| line.strip_prefix("+++ ")) else { continue };
            files.insert(path.trim_end_matches('\t').into(), hunks(section, '+').collect());
        }
        Ok(files)
    }

    /// This commit's lines of a file that differ in `later`, or else in the work tree. `path` is from the top of the
    /// repository. An empty range stands for lines that were added after its start.
    pub async fn rewritten(&self, path: &str, later: Option<&Self>) -> Result<Vec<Range<u32>>> {
        let (path, later) = (format!(":(top,literal){path}"), Vec::from_iter(later.map(|it| it.commit.as_str())));
        let diff =
            git(self.folder, &[&DIFF[..], &["--no-relative", &self.commit], &later, &["--", &path]].concat()).await?;
        Ok(hunks(&diff, '-').collect())
    }

    /// `None` if the file was not there.
    pub async fn text(&self, path: &str) -> Option<String> {
        git(self.folder, &["cat-file", "blob", &format!("{}:./{path}", self.commit)]).await.ok()
    }
}
