//! Requests in plain English, carried out by the operations that already exist.

mod intent;

use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use rehearse_actors::review::Concern;
use rehearse_actors::watch::Project;
use rehearse_actors::{Error, Result};
use rehearse_base::logbook::Level;
use rehearse_base::paths;
use rehearse_base::text::{count, of_json};
use rehearse_store::{BoardFilter, Located};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use self::intent::Intent;
use super::runs::{self, Start};
use super::{executions, logs, metrics};
use crate::http::local::ask_others;
use crate::operation::{Call, NoArguments, with};
use crate::report::cycle::{self, Detail};
use crate::report::timeline::row;
use crate::tools::watch::project;
use crate::workflow;

const MAX_PROMPT_BYTES: usize = 2000;
const MAX_LISTED: u16 = 50;
const EXAMPLES: &str = "Try: run the failed tests; run all tests; run NAME; stop; what failed in the last hour; what is \
    running; which tests are flaky; pass rate; coverage; complexity; recent errors; git status; start watching.";

#[derive(Deserialize, JsonSchema)]
pub struct Prompt {
    prompt: String,
}

/// The answer in words, and the runs that it is about.
type Answer = (String, Vec<Value>);

async fn understand(call: &Call, prompt: &str) -> Result<(Intent, &'static str)> {
    let ruled = intent::by_rule(prompt);
    let is_sure = match &ruled {
        Intent::Run { test } => call.service.find_tests(test).await.is_ok(),
        other => *other != Intent::Unknown,
    };
    if is_sure {
        return Ok((ruled, "rule"));
    }
    let (settings, cases) = (call.service.settings(), call.service.cases(None).await?);
    let tests = Vec::from_iter(cases.iter().take(300).map(|case| paths::display(&settings.project, &case.path)));
    Ok(intent::by_model(&settings, prompt, &tests).await?.map_or((ruled, "rule"), |intent| (intent, "model")))
}

async fn run(call: &Call, wanted: Start) -> Result<Answer> {
    let Some(run) = runs::launch(call, wanted).await? else {
        return Ok(("No test is failing, so nothing was run.".into(), Vec::new()));
    };
    Ok((
        format!("Started {}.", count(run.records.len(), "test")),
        run.snapshot().iter().take(MAX_LISTED.into()).map(row).collect(),
    ))
}

async fn listed(call: &Call, status: &str, minutes: Option<u32>) -> Result<(String, Vec<Value>)> {
    let since = minutes.map(|minutes| Utc::now() - TimeDelta::minutes(minutes.into()));
    let workspace = Some(call.service.settings().project.display().to_string());
    let filter =
        BoardFilter { workspace, status: Some(status.into()), since, limit: MAX_LISTED, ..BoardFilter::default() };
    let found = call.service.store(move |storage| storage.history.board(&filter)).await?;
    let at_least = if found.len() == usize::from(MAX_LISTED) { "At least " } else { "" };
    Ok((
        format!("{at_least}{}", count(found.len(), "run")),
        found.iter().map(|Located(_, record)| row(record)).collect(),
    ))
}

fn lines(all: impl Iterator<Item = String>, otherwise: &str) -> String {
    Some(Vec::from_iter(all).join("\n")).filter(|text| !text.is_empty()).unwrap_or(otherwise.into())
}

async fn carry_out(call: &Call, intent: &Intent) -> Result<Answer> {
    let service = &call.service;
    let text = match intent {
        Intent::RunFailed => return run(call, Start { failed: true, ..Start::default() }).await,
        Intent::RunAll => return run(call, Start::default()).await,
        Intent::Run { test } => return run(call, Start { tests: vec![test.clone()], ..Start::default() }).await,
        Intent::Failures { minutes } => {
            let (how_many, rows) = listed(call, "failed", Some(*minutes)).await?;
            let (size, unit) = [(24 * 60, "day"), (60, "hour")]
                .into_iter()
                .find(|(size, _)| minutes % size == 0)
                .unwrap_or((1, "minute"));
            return Ok((
                format!(
                    "{how_many} failed in the last {}.",
                    count((minutes / size) as usize, unit).trim_start_matches("1 ")
                ),
                rows,
            ));
        }
        Intent::Status => {
            let (how_many, rows) = listed(call, "open", None).await?;
            let theirs = ask_others(service, "GET", "/api/sessions").await;
            let theirs: usize = theirs.iter().filter_map(|it| it["sessions"].as_array()).map(Vec::len).sum();
            let sessions = count(service.sessions().await?.len() + theirs, "session");
            return Ok((format!("{how_many} in progress, and {sessions} open."), rows));
        }
        Intent::Stop => {
            let (_, before) = listed(call, "open", None).await?;
            executions::cancel(call, None).await?;
            for run in BTreeSet::from_iter(before.iter().filter_map(|row| row["run_id"].as_str())) {
                ask_others(service, "POST", &format!("/api/execution/stop/{run}")).await;
            }
            let (how_many, left) = listed(call, "open", None).await?;
            let rest = if left.is_empty() { String::new() } else { format!(" {how_many} did not stop yet.") };
            return Ok((format!("Stopped {}.{rest}", count(before.len().saturating_sub(left.len()), "run")), left));
        }
        Intent::Flaky => {
            let sums = metrics::of_history(call, Default::default()).await?;
            let line = |it: &Value| {
                format!(
                    "{}: fails about {:.0}% of its tries",
                    of_json(&it["name"]),
                    it["pfs_score"].as_f64().unwrap_or(0.0) * 100.0
                )
            };
            lines(
                sums["flakiest"].as_array().into_iter().flatten().map(line),
                "No test has looked flaky in the last 14 days.",
            )
        }
        Intent::Metrics => match &metrics::of_history(call, Default::default()).await?["testExecution"] {
            sums if sums["totalTests"] == 0 => "Nothing has run in the last 14 days.".into(),
            sums => format!(
                "In the last 14 days, {}% of {} passed, in {:.1} s on average.",
                sums["successRate"].as_f64().unwrap_or(0.0),
                count(sums["totalTests"].as_u64().unwrap_or(0) as usize, "run"),
                sums["avgDuration"].as_f64().unwrap_or(0.0) / 1000.0
            ),
        },
        Intent::Coverage => cycle::coverage(&project(call).await?.coverage(None, "HEAD").await?, Detail::BRIEF),
        Intent::Complexity => metrics::measure(call.clone(), NoArguments {}).await?,
        Intent::Errors => {
            let errors = logs::latest(service, 10, |entry| entry.level == Level::Error).await?;
            lines(errors.into_iter().rev().map(|entry| entry.message), "The log has no errors.")
        }
        Intent::Git => workflow::describe(&service.check(&Concern::Git).await),
        Intent::Watch { on: true } => {
            service.start_watching(Project::open(service.current().await?).await?).await.map(|()| "Watching.".into())?
        }
        Intent::Watch { on: false } => service.stop_watching().await.map(|()| "No longer watching.".into())?,
        Intent::Help => EXAMPLES.into(),
        Intent::Unknown => format!("I did not understand that, and did nothing. {EXAMPLES}"),
    };
    Ok((text, Vec::new()))
}

pub async fn answer(call: Call, Prompt { prompt }: Prompt) -> Result<Value> {
    if prompt.len() > MAX_PROMPT_BYTES {
        return Err(Error::Invalid(format!("the prompt is longer than the limit of {MAX_PROMPT_BYTES} bytes")));
    }
    let (intent, by) = understand(&call, &prompt).await?;
    let (response, runs) = carry_out(&call, &intent).await?;
    let about = json!({ "understood": intent != Intent::Unknown, "by": by, "runs": runs });
    Ok(json!({ "response": response, "metadata": with(json!(intent), about) }))
}
