//! Uncommitted work.

use std::path::Path;

use super::{command, git, output, text};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Edit {
    /// From the top of the repository.
    pub path: String,
    /// Where it was renamed from.
    pub from: Option<String>,
    pub staged: Option<EditKind>,
    pub unstaged: Option<EditKind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EditKind {
    Add,
    Update,
    Rename,
    Remove,
    /// A merge left it in conflict.
    Conflict,
}

impl EditKind {
    fn of(code: u8) -> Option<Self> {
        match code {
            b' ' => None,
            b'A' | b'C' | b'?' => Some(Self::Add),
            b'R' => Some(Self::Rename),
            b'D' => Some(Self::Remove),
            _ => Some(Self::Update),
        }
    }
}

pub async fn uncommitted(folder: &Path) -> Result<Vec<Edit>> {
    let status = git(folder, &["status", "--porcelain=v1", "-z", "--untracked-files=all"]).await?;
    let (mut entries, mut edits) = (status.split_terminator('\0'), Vec::new());
    while let Some((code, path)) = entries.next().and_then(|entry| entry.split_at_checked(3)) {
        let (staged, unstaged) = match *code.as_bytes() {
            [b'U', ..] | [_, b'U', _] | [b'A', b'A', _] | [b'D', b'D', _] => (None, Some(EditKind::Conflict)),
            [b'?', ..] => (None, Some(EditKind::Add)),
            [staged, unstaged, _] => (EditKind::of(staged), EditKind::of(unstaged)),
            _ => continue,
        };
        let from = code.contains(['R', 'C']).then(|| entries.next().map(String::from)).flatten();
        edits.push(Edit { path: path.into(), from, staged, unstaged });
    }
    Ok(edits)
}

/// The files whose uncommitted lines have all three marks of a conflict.
pub(super) async fn marked(folder: &Path) -> Result<Vec<String>> {
    let checked = output(command(folder, &["diff", "--check", "--no-relative", "--no-color", "HEAD", "--"])).await?;
    let text = String::from_utf8_lossy(&checked.stdout);
    let marks =
        text.lines().filter_map(|line| Some(line.strip_suffix(": leftover conflict marker")?.rsplit_once(':')?.0));
    Ok(Vec::from_iter(marks)
        .chunk_by(|a, b| a == b)
        .filter(|marks| marks.len() >= 3)
        .map(|marks| marks[0].into())
        .collect())
}

/// A commit of the tracked files as they are, which no ref names. It is made through an index of its own.
pub(super) async fn snapshot(folder: &Path) -> Result<String> {
    let scratch = tempfile::tempdir().map_err(|error| Error::Git(error.to_string()))?;
    let (own, index) = (git(folder, &["rev-parse", "--git-path", "index"]).await?, scratch.path().join("index"));
    let own = folder.join(own.trim_end_matches('\n'));
    // git compares the contents of files that are as new as the index, so the copy keeps its time.
    let copy = || {
        std::fs::copy(&own, &index)?;
        std::fs::File::options().write(true).open(&index)?.set_modified(own.metadata()?.modified()?)
    };
    copy().map_err(|error| Error::at(&own, error))?;
    let run = async |arguments: &[&str]| {
        let mut command = command(folder, &[&["-c", "user.email=rehearse@localhost"], arguments].concat());
        command
            .env("GIT_INDEX_FILE", &index)
            .envs([("GIT_AUTHOR_NAME", "Rehearse"), ("GIT_COMMITTER_NAME", "Rehearse")]);
        Ok::<_, Error>(text(output(command).await?)?.trim().to_string())
    };
    run(&["add", "--update", ":/"]).await?;
    run(&["commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "work", &run(&["write-tree"]).await?]).await
}
