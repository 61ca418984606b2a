//! Snapshots across frames, and the memory of which ref stood for what.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use rehearse_base::text::{clip, likeness};
use rehearse_lang::selector::{self, Selector};
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use super::locate::{Budget, op};
use super::{Page, Target};
use crate::{BrowserError, Frame, Handle, Result};

const MAX_REMEMBERED_REFS: usize = 200_000;
const MAX_FRAME_DEPTH: usize = 5;
/// A frame, often an advertisement, does not get to hold up the snapshot for longer than this.
pub(super) const FRAME_PATIENCE: Duration = Duration::from_secs(2);
/// How much of an open dialog is shown beyond the budget of a response.
pub(super) const DIALOG_BYTES: usize = 3000;
/// Longer text is continued on the next line, so that paging can reach all of it.
const MAX_LINE_CHARS: usize = 1000;

/// What the page shows, masked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub url: String,
    pub title: String,
    /// The tab and its count of documents, which tell a new page from a changed one.
    pub(super) document: (String, u64),
    pub(super) lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Line {
    pub depth: usize,
    pub text: String,
}

#[derive(Deserialize)]
struct Outline {
    url: String,
    title: String,
    lines: Vec<(usize, String, Option<Handle>)>,
    refs: Vec<(u64, String, String)>,
    next_ref: u64,
}

#[derive(Default)]
pub(super) struct Refs {
    known: BTreeMap<u64, Known>,
    next: u64,
}

struct Known {
    frame: Arc<Frame>,
    document: (String, u64),
    role: String,
    name: String,
}

impl Refs {
    pub fn frame(&self, id: u64) -> Option<Frame> {
        self.known.get(&id).map(|known| Frame::clone(&known.frame))
    }

    pub fn knows(&self, selector: Option<&Selector>) -> bool {
        selector.and_then(Selector::reference).is_some_and(|id| self.known.contains_key(&id))
    }

    /// A selector for what the ref last stood for.
    pub fn selector(&self, id: u64) -> Option<String> {
        let Known { role, name, .. } = self.known.get(&id).filter(|known| !known.name.is_empty())?;
        Some(if role == "clickable" { format!("text={}", selector::quote(name)) } else { by_role(role, name) })
    }
}

fn by_role(role: &str, name: &str) -> String {
    format!("role={role}[name={}]", selector::quote(name))
}

impl Page {
    /// All visible text and controls, with frames inline; or only those of one element.
    pub async fn snapshot(&mut self, scope: Option<Target<'_>>) -> Result<Snapshot> {
        let operation = op(if scope.is_some() { "outline" } else { "snapshot" }, json!({ "next_ref": self.refs.next }));
        let mut budget = Budget::new(scope.map_or(self.options.step_timeout, |target| target.timeout));
        let found = self.until::<Outline>(scope.map(|target| target.selector), &operation, &mut budget).await?;
        let (url, title) = (self.secrets.mask(&found.value.url), self.secrets.mask(&found.value.title));
        let mut snapshot = Snapshot { url, title, document: self.document(), lines: Vec::new() };
        self.splice(found.value, found.frame, 0, &mut snapshot.lines).await;
        while self.refs.known.len() > MAX_REMEMBERED_REFS {
            self.refs.known.pop_first();
        }
        Ok(snapshot)
    }

    fn document(&self) -> (String, u64) {
        self.tab(|tab| (tab.id.clone(), tab.documents))
    }

    fn splice<'a>(
        &'a mut self,
        outline: Outline,
        frame: Frame,
        indent: usize,
        out: &'a mut Vec<Line>,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let (frame, document) = (Arc::new(frame), self.document());
            self.refs.next = self.refs.next.max(outline.next_ref);
            for (id, role, name) in outline.refs {
                self.refs.known.insert(id, Known { frame: frame.clone(), document: document.clone(), role, name });
            }
            for (depth, text, owner) in outline.lines {
                let depth = indent + depth;
                out.extend(wrapped(depth, &self.secrets.mask(&text)));
                let Some(owner) = owner else { continue };
                match timeout(FRAME_PATIENCE, self.outline_of(&frame, owner)).await {
                    Ok(Ok((inner, child))) if frame.0.len() < MAX_FRAME_DEPTH => {
                        self.splice(inner, child, depth + 1, out).await
                    }
                    _ => out.push(Line { depth: depth + 1, text: "(this frame cannot be read now)".into() }),
                }
            }
        })
    }

    async fn outline_of(&self, parent: &Frame, owner: Handle) -> Result<(Outline, Frame)> {
        let frame = self.driver.enter(parent, owner).await?;
        Ok((self.inspect(&frame, &op("snapshot", json!({ "next_ref": self.refs.next }))).await?, frame))
    }

    /// Selectors for the controls on the page whose name is most like one that `selector` asks for.
    pub async fn lookalikes(&mut self, selector: &Selector) -> Vec<String> {
        let Some(wanted) = selector.name() else { return Vec::new() };
        let Ok(outline) =
            self.inspect::<Outline>(&self.frame, &op("snapshot", json!({ "next_ref": self.refs.next }))).await
        else {
            return Vec::new();
        };
        self.refs.next = self.refs.next.max(outline.next_ref);
        let scored = outline.refs.iter().map(|(_, role, name)| (likeness(wanted, name), role, name));
        let mut alike: Vec<_> = scored.filter(|(score, role, _)| *score >= 0.5 && *role != "clickable").collect();
        alike.sort_by(|a, b| b.0.total_cmp(&a.0));
        alike.dedup();
        alike.iter().take(3).map(|(_, role, name)| by_role(role, name)).collect()
    }

    /// The page's controls in OpenTester's `dom_snapshot` shape, masked.
    pub async fn inventory(&mut self) -> Result<serde_json::Value> {
        self.settle(super::Patience::Brief).await?;
        let mut inventory =
            self.until(None, &op("inventory", json!({})), &mut Budget::new(self.options.step_timeout)).await?.value;
        self.secrets.mask_json(&mut inventory);
        Ok(inventory)
    }

    /// The error for a ref whose element is gone: why, and what may have taken its place.
    pub(super) async fn stale(&mut self, id: u64) -> BrowserError {
        let Some(Known { document, role, name, .. }) = self.refs.known.get(&id) else {
            return BrowserError::Stale(format!(
                "no snapshot of this session has shown the ref e{id}; take a snapshot"
            ));
        };
        let cause = if *document == self.document() { "it was removed or rebuilt" } else { "it was on another page" };
        let was = self.secrets.mask(&format!("{role} {}", selector::quote(name)));
        let mut message = format!("the ref e{id} ({}) is stale: {cause}", clip(&was, 100));
        let now = self.snapshot(None).await.unwrap_or_default();
        let mut like = now.lines.iter().filter(|line| line.text.contains(&was)).take(5).peekable();
        message += if like.peek().is_some() { "; likely replacements:" } else { "; take a new snapshot" };
        like.for_each(|line| message += &format!("\n  {}", clip(&line.text, 160)));
        BrowserError::Stale(message)
    }
}

fn wrapped(depth: usize, text: &str) -> Vec<Line> {
    if text.len() <= MAX_LINE_CHARS {
        return vec![Line { depth, text: text.into() }];
    }
    let chars: Vec<char> = text.chars().collect();
    let continued = |(index, chunk): (usize, &[char])| Line {
        depth,
        text: (index > 0).then_some('…').iter().chain(chunk).collect(),
    };
    chars.chunks(MAX_LINE_CHARS).enumerate().map(continued).collect()
}

impl Line {
    /// Every line starts with a marker, so nothing that a page says can pass for the reply's own words.
    pub fn write(&self, marker: char, depth: usize, out: &mut String) {
        let _ = writeln!(out, "{:indent$}{marker} {}", "", self.text, indent = depth.min(20) * 2);
    }

    /// Whether the line is too important to leave out when the rest does not fit.
    pub fn is_urgent(&self) -> bool {
        ["alert", "status"].iter().any(|role| self.text.starts_with(role))
    }

    fn is_dialog(&self) -> bool {
        ["dialog", "alertdialog"].iter().any(|role| self.text.starts_with(role))
    }
}

impl Snapshot {
    /// The lines from `offset` on that fit in `budget` bytes, and how to get the rest.
    pub fn render(&self, offset: usize, budget: usize) -> String {
        let mut out = String::new();
        let mut rest = self.lines.iter().enumerate().skip(offset).peekable();
        while let Some((_, line)) = rest.next_if(|(_, line)| out.is_empty() || out.len() + line.text.len() < budget) {
            line.write('-', line.depth, &mut out);
        }
        if let Some(&(next, _)) = rest.peek() {
            let _ = writeln!(
                out,
                "({} more lines. Call snapshot with offset: {next}, or narrow it with selector or search.)",
                self.lines.len() - next
            );
            let is_in_dialog = self.mark_dialog_lines();
            let (dialog_lines, other_lines): (Vec<_>, Vec<_>) = rest.partition(|(index, _)| is_in_dialog[*index]);
            for (index, line) in other_lines.into_iter().filter(|(_, line)| line.is_urgent()).take(5) {
                let _ = writeln!(out, "- at offset {index}: {}", clip(&line.text, 200));
            }
            let dialog_limit = out.len() + DIALOG_BYTES;
            for (index, line) in dialog_lines {
                if line.is_dialog() && out.len() < dialog_limit + DIALOG_BYTES {
                    let _ = writeln!(out, "- at offset {index}: {}", line.text);
                } else if out.len() < dialog_limit {
                    line.write('-', line.depth, &mut out);
                }
            }
        }
        if self.lines.is_empty() { "(nothing to show)\n".into() } else { out }
    }

    /// Returns, for each line, whether it is a dialog or is nested in one.
    pub(super) fn mark_dialog_lines(&self) -> Vec<bool> {
        let mut dialog_depth = None;
        let is_in_dialog = |line: &Line| {
            dialog_depth = dialog_depth.filter(|depth| *depth < line.depth).or(line.is_dialog().then_some(line.depth));
            dialog_depth.is_some()
        };
        self.lines.iter().map(is_in_dialog).collect()
    }

    /// Only the lines that hold `text`, in any case, and the lines that they are nested in.
    pub fn search(mut self, text: &str) -> Self {
        let text = text.to_lowercase();
        let mut wanted_above = 0;
        self.lines.reverse();
        self.lines.retain(|line| {
            let keep = line.depth < wanted_above || line.text.to_lowercase().contains(&text);
            wanted_above = if keep { line.depth } else { wanted_above };
            keep
        });
        self.lines.reverse();
        self
    }
}
