//! A guess at whether an inline comment has been dealt with, from whether its lines have changed since.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use rehearse_changes::git::Revision;
use rehearse_outside::review::github::InlineComment;

/// A change this close may be the answer to a comment.
const NEAR: u32 = 3;

#[derive(Clone, Copy)]
pub struct Resolution {
    pub confidence: f64,
    pub reasoning: &'static str,
}

impl Resolution {
    pub const LIKELY: f64 = 0.8;
    pub const POSSIBLE: f64 = 0.5;

    pub const fn new(confidence: f64, reasoning: &'static str) -> Self {
        Self { confidence, reasoning }
    }
}

/// Compares the commits that were reviewed with one later state.
pub struct Judge<'a> {
    pub folder: &'a Path,
    pub later: Later<'a>,
    /// If there are any, other files count as unchanged.
    pub only: &'a [String],
    /// `None` for one that is not in this clone.
    pub commits: HashMap<String, Option<Revision<'a>>>,
    /// By commit and file.
    pub diffs: HashMap<(String, String), Option<Vec<Range<u32>>>>,
}

pub enum Later<'a> {
    WorkTree,
    /// `None` if it is not in this clone.
    Commit(Option<Revision<'a>>),
}

impl Judge<'_> {
    async fn diff(&mut self, commit: &str, path: &str) -> Option<Vec<Range<u32>>> {
        let later = if let Later::Commit(commit) = &self.later { Some(commit.as_ref()?) } else { None };
        if !self.commits.contains_key(commit) {
            self.commits.insert(commit.into(), Revision::named(self.folder, commit).await.ok());
        }
        self.commits.get(commit)?.as_ref()?.rewritten(path, later).await.ok()
    }

    pub async fn judge(&mut self, comment: &InlineComment) -> Resolution {
        if !self.only.is_empty()
            && !self
                .only
                .iter()
                .any(|file| Path::new(&comment.path).ends_with(file) || Path::new(file).ends_with(&comment.path))
        {
            return Resolution::new(0.0, "its file is not among the changed ones");
        }
        let key = (comment.original_commit_id.clone(), comment.path.clone());
        if !self.diffs.contains_key(&key) {
            let diff = self.diff(&key.0, &key.1).await;
            self.diffs.insert(key.clone(), diff);
        }
        // Lines on the left are the base's, so they say nothing of a place in the reviewed commit.
        let last = comment.original_line.filter(|_| comment.side.as_deref() != Some("LEFT"));
        let lines = last.map(|last| (comment.original_start_line.unwrap_or(last), last));
        let (confidence, reasoning) = match (self.diffs.get(&key).and_then(Option::as_ref), lines) {
            (None, _) if comment.line.is_none() && last.is_some() => {
                (Resolution::POSSIBLE, "GitHub marks it outdated, but its commit is not in this clone")
            }
            (None, _) => (0.0, "its commit is not in this clone; fetch to compare it"),
            (Some(hunks), _) if hunks.is_empty() => (0.0, "its file has not changed since the comment"),
            (Some(_), None) => (Resolution::POSSIBLE, "its file has changed since the comment"),
            (Some(hunks), Some((first, last))) => {
                let is_within = |margin: u32| {
                    hunks.iter().any(|it| {
                        it.start <= last.saturating_add(margin)
                            && it.end.saturating_add(margin) > first
                            && (margin > 0 || !it.is_empty())
                    })
                };
                match (is_within(0), is_within(NEAR)) {
                    (true, _) => (Resolution::LIKELY, "its lines have changed since the comment"),
                    (_, true) => (Resolution::POSSIBLE, "lines next to it have changed since the comment"),
                    _ => (0.1, "its file has changed since the comment, but not near its lines"),
                }
            }
        };
        Resolution { confidence, reasoning }
    }
}
