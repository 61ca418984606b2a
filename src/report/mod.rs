//! The reports of a run, all made from its records.

pub mod cycle;
mod html;
mod junit;
mod terminal;
pub mod timeline;

use std::time::Duration;

use rehearse_runner::record::{Record, Status};
use serde::Serialize;
use serde_json::{Value, json};

pub use self::html::html;
pub use self::junit::junit;
pub use self::terminal::{Terminal, print};
use crate::operation::with;

pub struct Report {
    pub records: Vec<Record>,
    pub elapsed: Duration,
}

/// Each test is in exactly one of the first five.
#[derive(Default, Serialize)]
pub struct Counts {
    pub passed: usize,
    pub flaky: usize,
    pub failed: usize,
    pub stopped: usize,
    pub skipped: usize,
    pub total: usize,
}

/// The word for how a test went.
pub fn outcome(record: &Record) -> &'static str {
    match record.status {
        Status::Completed if record.is_flaky() => "flaky",
        Status::Completed => "passed",
        Status::Stopped => "stopped",
        Status::Skipped => "skipped",
        Status::Failed => "failed",
        Status::Paused | Status::PausedWaitingForAi => "paused",
        open => open.name(),
    }
}

/// Why a test did not pass.
pub fn explanation(record: &Record) -> Option<String> {
    record.failure.as_ref().map(ToString::to_string).or(record.error_message.clone())
}

impl Report {
    pub fn counts(&self) -> Counts {
        let count = |word| self.records.iter().filter(|record| outcome(record) == word).count();
        let [passed, flaky, failed, stopped, skipped] = ["passed", "flaky", "failed", "stopped", "skipped"].map(count);
        Counts { passed, flaky, failed, stopped, skipped, total: self.records.len() }
    }

    /// "3 passed, 1 failed".
    fn tally(&self) -> String {
        let Counts { passed, flaky, failed, stopped, skipped, .. } = self.counts();
        let others = [(flaky, "flaky"), (failed, "failed"), (stopped, "stopped"), (skipped, "skipped")]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        [(passed, "passed")]
            .into_iter()
            .chain(others)
            .map(|(count, word)| format!("{count} {word}"))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

pub fn json(report: &Report) -> Value {
    let tests: Vec<_> =
        report.records.iter().map(|record| with(json!({ "outcome": outcome(record) }), json!(record))).collect();
    json!({ "stats": with(json!(report.counts()), json!({ "duration_ms": report.elapsed.as_millis() })), "tests": tests })
}
