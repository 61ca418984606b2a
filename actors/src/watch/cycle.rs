//! One run of the chosen suites, each in turn.

use std::collections::BTreeMap;
use std::path::Path;

use rehearse_base::settings::watch::Runner;
use rehearse_base::text::count;
use rehearse_changes::coverage::Report;
use rehearse_changes::select::Scope;
use rehearse_changes::suites::{Launch, Status, SuiteResult, drop_stale_bytecode};
use serde::Serialize;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Choice, CoverageView, Project, Selection};
use crate::Result;
use crate::events::{Level, Notice, Notification};

pub(crate) const TESTS_FAILED: &str = "Tests failed";

#[derive(Clone, Serialize)]
pub struct Cycle {
    pub selection: Selection,
    pub results: Vec<SuiteResult>,
    pub coverage: Option<CoverageView>,
    /// The coverage thresholds that were missed.
    pub shortfalls: Vec<String>,
}

impl std::fmt::Debug for Cycle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.results.fmt(f)
    }
}

impl Cycle {
    pub fn has_failed(&self) -> bool {
        !self.shortfalls.is_empty() || self.results.iter().any(|result| result.status != Status::Passed)
    }

    pub fn was_cancelled(&self) -> bool {
        self.results.iter().any(|result| result.status == Status::Cancelled)
    }

    /// How the tests went, and whether coverage is low.
    pub(super) fn notifications(&self) -> impl Iterator<Item = Notification> {
        const MOST_NAMES: usize = 5;
        let line = |result: &SuiteResult| {
            let failed: Vec<_> = result.with(Status::Failed).map(|test| test.name.as_str()).collect();
            let outcome = match &result.problem {
                _ if !failed.is_empty() => {
                    format!(
                        "{} failed: {}",
                        count(failed.len(), "test"),
                        failed[..failed.len().min(MOST_NAMES)].join("; ")
                    )
                }
                Some(problem) => problem.clone(),
                None => format!("{} passed", count(result.with(Status::Passed).count(), "test")),
            };
            format!("{}: {outcome}", result.suite)
        };
        let (level, title) = match self.results.iter().all(|result| result.status == Status::Passed) {
            true => (Level::Success, "Tests passed"),
            false => (Level::Error, TESTS_FAILED),
        };
        let low = self.shortfalls.iter().chain(self.coverage.iter().flat_map(|view| &view.recommendations));
        [
            (level, title, Vec::from_iter(self.results.iter().map(line))),
            (Level::Warning, "Low coverage", low.cloned().collect()),
        ]
        .into_iter()
        .filter(|(.., lines)| !lines.is_empty())
        .map(|(level, title, lines)| Notification { level, title, message: lines.join("\n") })
    }

    /// What has to run again, whatever changes next, before the project can be called green.
    pub(super) fn failures(&self, root: &Path) -> BTreeMap<String, Scope> {
        let failed =
            self.selection.suites.iter().zip(&self.results).filter(|(_, result)| result.status != Status::Passed);
        let again = |(choice, result): (&Choice, &SuiteResult)| {
            let by_file = choice.settings.runner.selects_by_imports() || choice.settings.runner == Runner::Rehearse;
            let files: Vec<_> = result.with(Status::Failed).map(|test| test.file.clone()).filter(|_| by_file).collect();
            let reason = || "it failed last time".to_string();
            let scope = match &choice.scope {
                _ if !files.is_empty() && files.iter().all(|it| root.join(it).is_file()) => {
                    Scope::Tests(files.into_iter().map(|file| (file, reason())).collect())
                }
                Scope::Tests(tests) => Scope::Tests(tests.keys().map(|test| (test.clone(), reason())).collect()),
                Scope::Whole(_) => Scope::Whole(reason()),
            };
            (choice.suite.clone(), scope)
        };
        failed.map(again).collect()
    }
}

impl Project {
    /// `since` is the revision whose changed lines the coverage is judged on. Cycles take turns.
    pub async fn run(
        &self,
        selection: Selection,
        with_coverage: bool,
        since: &str,
        cancel: &CancellationToken,
    ) -> Cycle {
        let _turn = cancel.run_until_cancelled(self.service.turn.lock()).await;
        let (mut results, mut starts) = (Vec::new(), Vec::new());
        for choice in &selection.suites {
            let (started, suite) = (Instant::now(), choice.suite.clone());
            starts.push(chrono::Utc::now());
            let mut result = match cancel.is_cancelled() {
                true => SuiteResult::ended(Status::Cancelled, "it was cancelled"),
                false => self
                    .run_suite(choice, with_coverage, cancel)
                    .await
                    .unwrap_or_else(|error| SuiteResult::ended(Status::Failed, error)),
            };
            result.status = if cancel.is_cancelled() { Status::Cancelled } else { result.status };
            result.is_whole |= matches!(choice.scope, Scope::Whole(_));
            results.push(SuiteResult { suite, duration_ms: started.elapsed().as_millis() as u64, ..result });
        }
        let mut cycle = Cycle { selection, results, coverage: None, shortfalls: Vec::new() };
        if with_coverage && !cycle.results.is_empty() && !cycle.was_cancelled() {
            cycle.shortfalls =
                self.judge_coverage(&mut cycle, since).await.unwrap_or_else(|error| vec![error.to_string()]);
        }
        self.keep(&cycle, starts).await;
        self.service.announce(Notice::TestResult(Box::new(cycle.clone())));
        cycle
    }

    async fn run_suite(
        &self,
        Choice { settings: suite, scope, .. }: &Choice,
        with_coverage: bool,
        cancel: &CancellationToken,
    ) -> Result<SuiteResult> {
        self.service.announce(Notice::SuiteStart { suite: suite.name.clone(), scope: scope.clone() });
        let tests: Vec<_> = match scope {
            Scope::Whole(_) => Vec::new(),
            Scope::Tests(tests) => tests.keys().map(String::as_str).collect(),
        };
        match suite.runner {
            Runner::Rehearse => self.run_browser(&tests, cancel).await,
            Runner::Stagehand => self.run_scenarios(suite, &tests, cancel).await,
            _ => {
                if suite.runner == Runner::Pytest {
                    self.with_index(|index| drop_stale_bytecode(index)).await?;
                }
                let on_line = &|line| self.service.announce(Notice::SuiteOutput { suite: suite.name.clone(), line });
                let (settings, env) = (&self.service.settings(), &self.service.env()?);
                Ok(Launch { settings, suite, env, with_coverage, cancel, on_line }.run(&tests).await)
            }
        }
    }

    async fn judge_coverage(&self, cycle: &mut Cycle, since: &str) -> Result<Vec<String>> {
        let mut expected = self.suites().await?;
        expected.retain(|suite| suite.runner.selects_by_imports() || suite.coverage_command.is_some());
        let result_of = |name: &str| cycle.results.iter().find(|result| result.suite == name);
        let silent = expected
            .iter()
            .filter_map(|suite| result_of(&suite.name))
            .filter(|it| it.status == Status::Passed && it.coverage.is_none());
        let mut shortfalls: Vec<_> =
            silent.map(|result| format!("{} wrote no coverage report", result.suite)).collect();
        let is_complete =
            |result: &SuiteResult| result.is_whole && result.status == Status::Passed && result.coverage.is_some();
        let is_whole = expected.iter().all(|suite| result_of(&suite.name).is_some_and(is_complete));

        let report: Report = cycle
            .results
            .iter_mut()
            .filter_map(|result| result.coverage.take())
            .flat_map(|report| report.files)
            .collect();
        if !report.files.is_empty() {
            let view = self.view_coverage(report, chrono::Utc::now(), is_whole, since).await?;
            shortfalls.extend(view.shortfalls.clone());
            cycle.coverage = Some(view);
        }
        Ok(shortfalls)
    }
}
