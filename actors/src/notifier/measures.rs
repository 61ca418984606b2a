//! What PostHog is told: counts, times and kinds, and never a name, a path or a message.

use std::collections::BTreeSet;

use rehearse_base::settings::Settings;
use rehearse_base::settings::notify::Tracked;
use rehearse_changes::kind::Kind;
use rehearse_changes::suites::Status;
use rehearse_outside::notify::Measure;
use serde_json::{Value, json};

use crate::events::{Level, Notice};

fn measure(kind: Tracked, event: &'static str, properties: Value) -> Measure {
    Measure { kind, event, properties }
}

pub fn of_start(settings: &Settings) -> Measure {
    let Settings { coverage, complexity, jira, environments, .. } = settings;
    let features = json!({
        "coverage": coverage.enabled, "complexity": complexity.on_save, "jira": jira.url.is_some(), "environments": environments.url.is_some(),
    });
    measure(Tracked::Usage, "agent_start", features)
}

pub fn of(notice: &Notice) -> Vec<Measure> {
    match notice {
        Notice::FileChange { files } => {
            let kinds = BTreeSet::from_iter(files.iter().map(|file| format!("{:?}", Kind::of(file)).to_lowercase()));
            vec![measure(Tracked::Usage, "file_change", json!({ "files": files.len(), "kinds": kinds }))]
        }
        Notice::TestResult(cycle) if !cycle.was_cancelled() => {
            let suites = cycle.selection.suites.iter().zip(&cycle.results).map(|(choice, result)| {
                let properties = json!({
                    "test_type": choice.settings.runner, "success": result.status == Status::Passed,
                    "duration_ms": result.duration_ms, "files_triggered": cycle.selection.changed.len(),
                });
                measure(Tracked::Tests, "test_execution", properties)
            });
            let coverage = cycle.coverage.iter().filter(|view| !view.is_partial).map(|view| view.coverage.get("lines"));
            suites
                .chain(
                    coverage.map(|lines| {
                        measure(Tracked::Tests, "coverage_analysis", json!({ "overall_coverage": lines }))
                    }),
                )
                .collect()
        }
        Notice::Notification(notification) if notification.level == Level::Error => {
            vec![measure(Tracked::Errors, "error_occurred", json!({ "title": notification.title }))]
        }
        _ => Vec::new(),
    }
}
