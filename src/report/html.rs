//! The HTML report: one file with the dashboard's view of each run, and its pictures and videos inside.

use std::path::Path;

use base64::Engine;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, context};
use rehearse_base::time::Seconds;
use serde_json::json;

use super::timeline::timeline;
use super::{Report, outcome};
use crate::api::traces::mime;
use crate::dashboard;

pub fn html(report: &Report) -> Result<String, minijinja::Error> {
    let mut records: Vec<_> = report.records.iter().collect();
    records.sort_by_key(|record| {
        ["failed", "stopped", "flaky", "skipped", "passed"].iter().position(|word| *word == outcome(record))
    });
    let runs: Vec<_> = records.into_iter().map(|record| timeline(record, &embedded)).collect();
    // Without a `<`, no text can end the element that holds it.
    let data = json!(runs).to_string().replace('<', "\\u003c");
    let mut templates = Environment::new();
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    let page = context! {
        tally => report.tally(), elapsed => Seconds(report.elapsed).to_string(), runs => Serde(&runs), data,
        style => dashboard::REPORT_STYLE, script => dashboard::report_script(), nonce => uuid::Uuid::new_v4().simple().to_string(),
    };
    templates.render_str(include_str!("report.html"), page)
}

fn embedded(path: &Path) -> Option<String> {
    Some(format!(
        "data:{};base64,{}",
        mime(path),
        base64::engine::general_purpose::STANDARD.encode(std::fs::read(path).ok()?)
    ))
}
