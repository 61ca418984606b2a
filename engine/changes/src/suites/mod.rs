//! Other test runners: finding them, starting them, and reading their reports.

mod bytecode;
mod command;
mod detect;
pub(crate) mod reports;
mod run;
pub mod scenarios;

use serde::Serialize;

pub use self::bytecode::drop_stale_bytecode;
pub use self::detect::detect;
pub use self::run::Launch;
use crate::coverage::Report;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    #[default]
    Failed,
    Skipped,
    NothingRan,
    TimedOut,
    Cancelled,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct TestResult {
    pub name: String,
    pub file: String,
    pub line: Option<u64>,
    pub status: Status,
    pub duration_ms: u64,
    pub message: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct SuiteResult {
    pub suite: String,
    pub status: Status,
    /// What the tests' results do not say.
    pub problem: Option<String>,
    pub is_whole: bool,
    /// The chosen files that the runner did not take for tests.
    pub passed_over: Vec<String>,
    pub duration_ms: u64,
    pub tests: Vec<TestResult>,
    /// The end of it.
    pub output: String,
    #[serde(skip)]
    pub coverage: Option<Report>,
}

impl SuiteResult {
    pub fn ended(status: Status, problem: impl ToString) -> Self {
        Self { status, problem: Some(problem.to_string()), ..Self::default() }
    }

    /// It passes only if some test did and none failed.
    pub fn of(tests: Vec<TestResult>) -> Self {
        let has = |status| tests.iter().any(|test| test.status == status);
        let verdict = match [Status::Failed, Status::Cancelled, Status::Passed].into_iter().find(|status| has(*status))
        {
            Some(status) => Self { status, ..Self::default() },
            None => Self::ended(Status::NothingRan, "no test ran"),
        };
        Self { tests, ..verdict }
    }

    pub fn with(&self, status: Status) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(move |test| test.status == status)
    }
}
