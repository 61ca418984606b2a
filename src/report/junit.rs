//! The JUnit XML report.

use std::time::Duration;

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestRerun, TestSuite};
use rehearse_runner::record::{Record, Status};
use rehearse_runner::{Cause, Failure};

use super::{Report, explanation};

pub fn junit(report: &Report, fail_on_flaky: bool) -> Result<String, SerializeError> {
    let mut suite = TestSuite::new("rehearse");
    suite.set_time(report.elapsed).add_test_cases(report.records.iter().map(|record| case(record, fail_on_flaky)));
    let mut xml = quick_junit::Report::new("rehearse");
    xml.set_time(report.elapsed).add_test_suite(suite);
    xml.to_string()
}

fn kind(failure: Option<&Failure>) -> NonSuccessKind {
    match failure.map(|failure| failure.cause) {
        Some(Cause::BrowserLost | Cause::Internal | Cause::Cancelled) => NonSuccessKind::Error,
        _ => NonSuccessKind::Failure,
    }
}

fn case(record: &Record, fail_on_flaky: bool) -> TestCase {
    let is_refused = fail_on_flaky && record.is_flaky();
    let mut status = match record.status {
        Status::Completed if !is_refused => TestCaseStatus::success(),
        Status::Skipped => TestCaseStatus::skipped(),
        _ => TestCaseStatus::non_success(kind(record.failure.as_deref())),
    };
    if let Some(message) = record.error_message.as_deref().or(is_refused.then_some("flaky: it passed only on a retry"))
    {
        status.set_message(message).set_description(explanation(record).unwrap_or_default());
    }
    for failure in &record.earlier_failures {
        let mut rerun = TestRerun::new(kind(Some(failure)));
        rerun.set_message(failure.headline()).set_description(failure.to_string());
        status.add_rerun(rerun);
    }
    let mut case = TestCase::new(record.name.as_str(), status);
    case.set_classname(record.file.as_str())
        .set_time(Duration::from_millis(record.duration_ms))
        .set_timestamp(record.start_time);
    if record.assisted {
        case.add_property(("assisted", "someone used the page during a pause"));
    }
    // Jenkins and GitLab show a file that is named like this.
    if let Some(path) = record.failure.as_ref().and_then(|failure| failure.screenshot.as_ref()) {
        case.set_system_out(format!("[[ATTACHMENT|{}]]", path.display()));
    }
    case
}
