//! Why a step or a test failed.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rehearse_base::secrets::Secrets;
use rehearse_base::settings::PROJECT_FILE;
use rehearse_base::text::{clip, printable};
use rehearse_base::time::Seconds;
use rehearse_browser::BrowserError;
use rehearse_lang::ValueError;
use rehearse_lang::vars::ExpandError;
use serde::{Deserialize, Serialize};

use crate::diagnosis::{Culprit, Repair};

const MAX_SEEN_CHARS: usize = 400;
const MAX_MESSAGE_CHARS: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A condition did not hold.
    Unmet,
    /// An element did not appear.
    Missing,
    /// Several elements match where one must.
    Ambiguous,
    /// The step cannot be carried out as it is written.
    #[default]
    Error,
    TimedOut,
    Cancelled,
    BrowserLost,
    /// Rehearse itself failed, or was killed.
    Internal,
}

/// It is boxed wherever it is an error, as most results are not one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waited_ms: Option<u64>,
    /// Labelled lines that may explain it: pending requests, console errors, similar controls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clues: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<Origin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<PathBuf>,
    /// The `expected`, `actual` and `diff` pictures of a screenshot comparison.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub comparison: Vec<(String, PathBuf)>,
    /// How the page differs from that of the last passing run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<Box<Repair>>,
    #[serde(skip)]
    pub(crate) culprit: Option<Arc<Culprit>>,
    /// It is an earlier step's, so the `on_failure` of the step that came upon it does not apply.
    #[serde(skip)]
    pub is_belated: bool,
}

/// The innermost step that failed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The top-level step that it is, or is part of, counted from 1.
    pub number: usize,
    pub description: String,
    pub file: String,
    pub line: usize,
}

pub type Outcome<T = ()> = Result<T, Box<Failure>>;

/// The outcome of some work and of the clean-up after it. The first failure is the one that counts.
pub fn also(outcome: Outcome, late: Outcome) -> Outcome {
    match (outcome, late) {
        (Err(mut first), Err(late)) => {
            first.clues.push(format!("teardown: {}", late.headline()));
            Err(first)
        }
        (outcome, late) => outcome.and(late),
    }
}

impl Failure {
    pub fn new(cause: Cause, message: impl fmt::Display) -> Box<Self> {
        Box::new(Self { cause, message: message.to_string(), ..Self::default() })
    }

    pub fn error(message: impl fmt::Display) -> Box<Self> {
        Self::new(Cause::Error, message)
    }

    pub fn cancelled() -> Box<Self> {
        Self::new(Cause::Cancelled, "the run was cancelled")
    }

    pub fn expecting(mut self: Box<Self>, expected: Option<String>) -> Box<Self> {
        self.expected = expected;
        self
    }

    pub fn seeing(mut self: Box<Self>, seen: impl Into<String>) -> Box<Self> {
        self.seen = Some(seen.into());
        self
    }

    pub fn after(mut self: Box<Self>, waited: Duration) -> Box<Self> {
        self.waited_ms = Some(millis(waited)).filter(|waited| *waited >= 100);
        self
    }

    /// Whether the check was made and came out false, as opposed to not being possible.
    pub fn is_false(&self) -> bool {
        matches!(self.cause, Cause::Unmet | Cause::Missing)
    }

    /// Masks the failure and then cuts it down to what is worth reading.
    pub fn seal(&mut self, secrets: &Secrets) {
        let tidy = |text: &str, chars| printable(&clip(&secrets.mask(text), chars));
        self.message = tidy(&self.message, MAX_MESSAGE_CHARS);
        self.expected = self.expected.as_deref().map(|expected| tidy(expected, MAX_SEEN_CHARS));
        self.seen = self
            .seen
            .as_deref()
            .map(|seen| printable(&excerpt(&secrets.mask(seen), self.expected.as_deref(), MAX_SEEN_CHARS)));
        self.clues.iter_mut().chain(&mut self.changes).for_each(|line| *line = tidy(line, MAX_SEEN_CHARS));
        self.repair.iter_mut().for_each(|repair| repair.diff = tidy(&repair.diff, usize::MAX));
    }

    /// The whole explanation in `bytes` of JSON text. Its lines are shortened before any is left out.
    pub fn within(&self, bytes: usize) -> String {
        let shortened = |chars: usize| {
            let mut failure = self.clone();
            failure.seen = self.seen.as_deref().map(|seen| excerpt(seen, self.expected.as_deref(), chars));
            let mut lines: Vec<_> = failure.to_string().lines().map(String::from).collect();
            let keeps = |line: &&mut String| !line.starts_with("  screenshot: ");
            lines.iter_mut().filter(keeps).for_each(|line| *line = clip(line, chars + 20).into());
            lines.join("\n")
        };
        let fits = |text: &String| serde_json::Value::from(text.as_str()).to_string().len() <= bytes;
        let shorter = [200, 120, 80, 50, 30].into_iter().map(shortened);
        let cut = (0..8).map(|halvings| clip(&shortened(30), bytes >> halvings).into());
        [self.to_string()].into_iter().chain(shorter).chain(cut).find(fits).unwrap_or_default()
    }

    /// One line: which step, and what went wrong.
    pub fn headline(&self) -> String {
        let first_line = self.message.lines().next().unwrap_or_default();
        match &self.step {
            Some(step) if step.file.starts_with(PROJECT_FILE) => {
                format!("{} failed: {}: {first_line}", step.file, step.description)
            }
            Some(step) => format!("Step {} failed: {}: {first_line}", step.number, step.description),
            None => first_line.into(),
        }
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// The part of a long text that most resembles what was expected in it.
fn excerpt(seen: &str, expected: Option<&str>, chars: usize) -> String {
    if seen.chars().count() <= chars + 2 {
        return seen.into();
    }
    let expected = expected.unwrap_or_default();
    let prefixes = expected.char_indices().map(|(at, c)| &expected[..at + c.len_utf8()]).skip(3).take(40);
    let found = prefixes.map_while(|prefix| seen.find(prefix)).last().unwrap_or(0);
    match seen[..found].char_indices().rev().nth(chars / 4) {
        Some((start, _)) => format!("…{}", clip(&seen[start..], chars)),
        None => clip(seen, chars).into(),
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.step {
            Some(Origin { line: 0, number, description, .. }) => write!(f, "Step {number} failed: {description}\n  ")?,
            Some(Origin { number, description, file, line }) => {
                write!(f, "{file}:{line}: step {number} failed: {description}\n  ")?
            }
            None => {}
        }
        let (first, rest) = self.message.split_once('\n').unwrap_or((&self.message, ""));
        f.write_str(first)?;
        if let Some(waited) = self.waited_ms {
            write!(f, " (waited {})", Seconds(Duration::from_millis(waited)))?;
        }
        let quoted = |label: &str, text: &Option<String>| text.as_ref().map(|text| format!("{label} {text:?}"));
        let picture = self.screenshot.as_ref().map(|path| format!("screenshot: {}", path.display()));
        let details = [quoted("expected:", &self.expected), quoted("seen:    ", &self.seen)].into_iter().flatten();
        let changes = Some(&self.changes).filter(|lines| !lines.is_empty());
        let changes = changes.map(|lines| format!("since the last passing run:\n{}", lines.join("\n")));
        let repair = self.repair.as_ref().map(|repair| {
            let others =
                repair.candidates.iter().zip(1..).skip(1).map(|(other, number)| format!("candidate {number}: {other}"));
            let lines: Vec<_> = repair.diff.lines().skip(3).map(String::from).chain(others).collect();
            format!("repair on offer, for repair_test or `rehearse repair`:\n{}", lines.join("\n"))
        });
        let mut lines = rest
            .lines()
            .map(String::from)
            .chain(details)
            .chain(self.clues.iter().cloned())
            .chain(changes)
            .chain(repair)
            .chain(picture);
        lines.try_for_each(|line| write!(f, "\n  {}", line.replace('\n', "\n    ")))
    }
}

impl From<BrowserError> for Box<Failure> {
    fn from(error: BrowserError) -> Self {
        match error {
            BrowserError::Unmet(unmet) => {
                let mut failure = Failure::new(if unmet.missing { Cause::Missing } else { Cause::Unmet }, unmet.why);
                failure.seen = unmet.seen;
                failure.after(unmet.waited)
            }
            several @ BrowserError::Ambiguous { .. } => Failure::new(Cause::Ambiguous, several),
            BrowserError::Lost(loss) => Failure::new(Cause::BrowserLost, loss),
            other => Failure::error(other),
        }
    }
}

impl From<ValueError> for Box<Failure> {
    fn from(error: ValueError) -> Self {
        Failure::error(error)
    }
}

impl From<ExpandError> for Box<Failure> {
    fn from(error: ExpandError) -> Self {
        Failure::error(error)
    }
}
