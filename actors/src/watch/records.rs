//! What is kept of a cycle, for the dashboard.

use chrono::{DateTime, TimeDelta, Utc};
use rehearse_base::settings::watch::Runner;
use rehearse_base::text::count;
use rehearse_changes::suites::{Status, SuiteResult, TestResult};
use rehearse_runner::record::{self, Record, StepRecord, StepStatus};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Cycle, Project};

/// The failed tests come first.
const MAX_KEPT_TESTS: usize = 500;

/// A suite as a run whose steps are its tests.
fn record(result: &SuiteResult, start_time: DateTime<Utc>) -> Record {
    let step = |(step_index, test): (usize, &TestResult)| StepRecord {
        step_index,
        description: test.name.clone(),
        line: test.line.unwrap_or(0) as usize,
        status: match test.status {
            Status::Passed => StepStatus::Passed,
            Status::Skipped => StepStatus::Skipped,
            _ => StepStatus::Failed,
        },
        message: test.message.clone(),
        duration_ms: test.duration_ms as f64,
        data: [("file".into(), test.file.as_str().into())].into_iter().collect(),
        ..StepRecord::default()
    };
    let (mut tests, failed, id) = (Vec::from_iter(&result.tests), result.with(Status::Failed).count(), Uuid::new_v4());
    tests.sort_by_key(|test| test.status != Status::Failed);
    Record {
        execution_id: id,
        run_id: id,
        project_id: result.suite.clone(),
        name: result.suite.clone(),
        status: match result.status {
            Status::Passed => record::Status::Completed,
            Status::Cancelled => record::Status::Stopped,
            _ => record::Status::Failed,
        },
        current_step: tests.len(),
        total_steps: tests.len(),
        start_time,
        end_time: Some(start_time + TimeDelta::milliseconds(result.duration_ms as i64)),
        duration_ms: result.duration_ms,
        error_message: result
            .with(Status::Failed)
            .next()
            .map(|first| format!("{} failed: {}", count(failed, "test"), first.name))
            .or(result.problem.clone()),
        output: Some(result.output.clone()),
        results: tests.into_iter().take(MAX_KEPT_TESTS).enumerate().map(step).collect(),
        ..Record::default()
    }
}

impl Cycle {
    /// Each suite's result in Test Running Agent's shape, as well as its own.
    pub fn views(&self) -> Vec<Value> {
        let view = |result: &SuiteResult| {
            let mut view = json!(result);
            (view["success"], view["duration"]) = ((result.status == Status::Passed).into(), result.duration_ms.into());
            (view["filesTriggered"], view["coverage"]) =
                (json!(self.selection.changed), json!(self.coverage.as_ref().map(|it| &it.coverage)));
            view
        };
        self.results.iter().map(view).collect()
    }
}

impl Project {
    /// `starts` has the time that each suite began.
    pub(super) async fn keep(&self, cycle: &Cycle, starts: Vec<DateTime<Utc>>) {
        let suites = cycle.selection.suites.iter().zip(&cycle.results).zip(cycle.views()).zip(starts);
        let rows = Vec::from_iter(suites.map(|(((choice, result), mut view), start)| {
            let record = record(result, start);
            (view["id"], view["timestamp"], view["tests"]) = (json!(record.execution_id), json!(start), Value::Null);
            view["filesTriggered"].as_array_mut().into_iter().for_each(|files| files.truncate(100));
            (record, view, choice.settings.runner != Runner::Rehearse)
        }));
        let kept = self.store(move |storage, project| {
            rows.iter().try_for_each(|(record, view, is_listed)| {
                storage.history.save_suite_run(project, record, view, *is_listed)
            })
        });
        if let Err(error) = kept.await {
            log::warn!("a suite's results could not be kept: {error}");
        }
    }
}
