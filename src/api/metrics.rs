//! What a project's stored history adds up to.

use std::collections::HashMap;

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use rehearse_actors::watch::ComplexityTotals;
use rehearse_actors::{Error, Result};
use rehearse_changes::coverage::{Totals, Trend};
use rehearse_store::Storage;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::system;
use crate::operation::{Call, NoArguments, pick, with};
use crate::report::cycle;
use crate::tools::watch::project;

#[derive(Default, Deserialize, JsonSchema)]
pub struct Period {
    /// A project's folder. Default: this server's.
    workspace: Option<String>,
    /// 14 by default, 366 at most. Up to 2 are counted by the hour.
    days: Option<u16>,
    /// Minutes east of UTC, for where days begin.
    zone: Option<i16>,
}

/// A percentage. `None` of nothing.
pub fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| (part as f64 / whole as f64 * 1000.0).round() / 10.0)
}

fn dated<T>(history: &[(i64, T)], since: i64, view: impl Fn(&T) -> Value) -> Vec<Value> {
    let recent = history.iter().rev().filter(|(micros, _)| *micros >= since);
    recent.map(|(micros, it)| with(json!({ "time": DateTime::from_timestamp_micros(*micros) }), view(it))).collect()
}

fn file_changes(results: &[Value]) -> Value {
    let changes = Vec::from_iter(
        results.iter().filter_map(|it| it["filesTriggered"].as_array()).filter(|files| !files.is_empty()),
    );
    let mut counts = HashMap::<_, usize>::new();
    changes.iter().copied().flatten().for_each(|file| *counts.entry(file.as_str()).or_default() += 1);
    let mut ranked = Vec::from_iter(counts);
    ranked.sort_by_key(|(file, count)| (std::cmp::Reverse(*count), *file));
    let mean = ranked.iter().map(|(_, count)| count).sum::<usize>() as f64 / changes.len().max(1) as f64;
    let most = Vec::from_iter(ranked.iter().take(10).map(|(file, count)| json!({ "file": file, "changes": count })));
    json!({ "totalChanges": changes.len(), "avgFilesPerChange": mean, "mostActiveFiles": most })
}

/// `count` stretches of `width`, from `start`.
fn sums(
    storage: &mut Storage,
    project: &str,
    start: DateTime<Utc>,
    width: TimeDelta,
    count: u16,
) -> rehearse_store::Result<Value> {
    let (history, since) = (&storage.history, start.timestamp_micros());
    let buckets = history.buckets(project, since, width.num_microseconds().unwrap_or(1))?;
    let (passed, failed) =
        buckets.iter().fold((0, 0), |(passed, failed), it| (passed + it.passed as usize, failed + it.failed as usize));
    let (total, total_ms) =
        (passed + failed, buckets.iter().map(|it| it.mean_ms * f64::from(it.passed + it.failed)).sum::<f64>());
    let stretch = |index: u16| {
        let counts = buckets.iter().find(|it| it.index == u32::from(index)).map(|it| pick(it, "passed failed mean_ms"));
        with(
            json!({ "time": start + width * index.into(), "passed": 0, "failed": 0, "mean_ms": null }),
            counts.unwrap_or_default(),
        )
    };
    let errors = history.commonest_errors(project, since)?.into_iter();
    let flaky = history.flakiest(project, since)?.into_iter();
    let coverage: Vec<(i64, Totals)> = history.coverage_history(project)?;
    let complexity: Vec<(i64, ComplexityTotals)> = history.complexity_history(project)?;
    Ok(json!({
        "testExecution": {
            "totalTests": total, "avgDuration": (total > 0).then(|| (total_ms / total as f64).round()), "successRate": share(passed, total),
            "throughput": total as f64 / (width * count.into()).num_hours() as f64,
        },
        "history": Vec::from_iter((0..count).map(stretch)),
        "errors": {
            "totalErrors": failed, "errorRate": share(failed, total),
            "topErrors": Vec::from_iter(errors.map(|(message, count, id)| json!({ "message": message, "count": count, "execution_id": id }))),
        },
        "flakiest": Vec::from_iter(flaky.map(|(record, flakiness)| with(pick(&record, "execution_id name file"), json!(flakiness)))),
        "coverage": {
            "overall": coverage.first().map(|(_, totals)| totals.lines.percentage()), "trend": Trend::of(coverage.iter().map(|(_, it)| it)),
            "history": dated(&coverage, since, |totals| json!({ "lines": totals.lines.percentage() })),
        },
        "complexity": with(json!({ "history": dated(&complexity, since, |it| json!(it)) }), json!(complexity.first().map(|(_, it)| it))),
        "fileChanges": file_changes(&history.suite_results(project, 100)?),
    }))
}

pub async fn of_history(call: &Call, Period { workspace, days, zone }: Period) -> Result<Value> {
    let (width, count) = match days.unwrap_or(14) {
        days @ 1..=2 => (TimeDelta::hours(1), days * 24),
        days @ 3..=366 => (TimeDelta::days(1), days),
        _ => return Err(Error::invalid("`days` must be from 1 to 366")),
    };
    let zone = TimeDelta::minutes(zone.unwrap_or(0).into());
    let start = (Utc::now() + zone).duration_trunc(width).map_err(Error::invalid)? - zone - width * (count - 1).into();
    let project = workspace.unwrap_or_else(|| call.service.settings().project.display().to_string());
    call.service.store(move |storage| sums(storage, &project, start, width, count)).await
}

pub async fn get(call: Call, period: Period) -> Result<Value> {
    let (sums, usage) = tokio::try_join!(of_history(&call, period), system::usage(&call.service))?;
    Ok(with(sums, json!({ "system": usage })))
}

pub async fn measure(call: Call, _: NoArguments) -> Result<String> {
    let project = project(&call).await?;
    let report = project.complexity(project.all_measurable().await?).await?;
    Ok(cycle::complexity_summary(&report, project.service.settings().complexity.warning))
}
