//! Compares a snapshot with the lines that a test expects in it.

use std::time::Duration;

use rehearse_lang::selector::Selector;

use super::locate::Budget;
use super::snapshot::Line;
use super::{Page, Patience, Target};
use crate::{Result, Unmet};

const POLL: Duration = Duration::from_millis(50);

impl Page {
    /// Waits until the snapshot has the `expected` lines or, with `negate`, until it does not.
    pub async fn expect_outline(
        &mut self,
        selector: Option<&Selector>,
        expected: &str,
        negate: bool,
        timeout: Duration,
    ) -> Result<()> {
        if negate {
            self.settle(Patience::Full).await?;
        }
        let line = |text: &str| {
            let content = text.trim_start();
            Line {
                depth: text.len() - content.len(),
                text: without_refs(content.trim_start_matches("- ").trim_end().trim_end_matches(':')),
            }
        };
        let expected: Vec<_> =
            self.secrets.mask(expected).lines().filter(|text| !text.trim().is_empty()).map(line).collect();
        let budget = Budget::new(timeout);
        loop {
            let mut snapshot = self.snapshot(selector.map(|selector| Target { selector, timeout })).await?;
            snapshot.lines.iter_mut().for_each(|line| line.text = without_refs(&line.text));
            let why = match (first_missing(&expected, &snapshot.lines), negate) {
                (None, false) | (Some(_), true) => return Ok(()),
                (Some(line), false) => format!("the snapshot lacks `{}` at that place", line.text),
                (None, true) => "the snapshot has those lines".into(),
            };
            budget.retry(Unmet { seen: Some(snapshot.render(0, 4000)), ..Unmet::because(why) })?;
            tokio::time::sleep(POLL).await;
        }
    }
}

fn without_refs(text: &str) -> String {
    let mut pieces = text.split(" [e");
    let first = pieces.next().unwrap_or_default().to_string();
    pieces.fold(first, |kept, piece| match piece.split_once(']') {
        Some((id, rest)) if id.parse::<u64>().is_ok() => kept + rest,
        _ => kept + " [e" + piece,
    })
}

/// The lines nested in the first one.
fn children(lines: &[Line]) -> &[Line] {
    let Some((parent, rest)) = lines.split_first() else { return &[] };
    &rest[..rest.iter().position(|line| line.depth <= parent.depth).unwrap_or(rest.len())]
}

/// Whether `actual` says what `expected` does, and perhaps then a name, marks or a value.
fn says(actual: &str, expected: &str) -> bool {
    let is_whole = |rest: &str| {
        rest.is_empty() || (!expected.contains(": ") && [" \"", " [", ":"].iter().any(|next| rest.starts_with(next)))
    };
    actual.strip_prefix(expected).is_some_and(is_whole)
}

/// The first expected line that is not found in order and in its parent. Other lines may come between.
fn first_missing<'a>(mut expected: &'a [Line], mut actual: &[Line]) -> Option<&'a Line> {
    while let Some(wanted) = expected.first() {
        let (inside, mut missing) = (children(expected), wanted);
        let mut candidates = (0..actual.len()).filter(|at| says(&actual[*at].text, &wanted.text));
        let Some(at) = candidates
            .find(|at| first_missing(inside, children(&actual[*at..])).inspect(|line| missing = line).is_none())
        else {
            return Some(missing);
        };
        actual = &actual[at + 1 + if inside.is_empty() { 0 } else { children(&actual[at..]).len() }..];
        expected = &expected[1 + inside.len()..];
    }
    None
}
