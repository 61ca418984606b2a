//! `rehearse repair`.

use std::collections::HashSet;
use std::time::Duration;

use console::style;
use rehearse_actors::{RepairRequest, Service};
use rehearse_base::text::{count, printable};
use rehearse_runner::record::{Record, Status};

use super::suite::{Suite, follow};
use super::{FAILED, Outcome, interrupted, say};
use crate::report::explanation;

#[derive(clap::Args)]
pub struct Options {
    /// Shows each change and proves it by replay, but writes nothing.
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    suite: Suite,
}

pub async fn repair(options: Options) -> Outcome {
    let service = options.suite.service(Vec::new())?;
    let outcome = repair_all(&options, &service).await;
    service.shut_down(Duration::ZERO).await?;
    outcome
}

async fn repair_all(Options { dry_run, suite }: &Options, service: &Service) -> Outcome {
    let Some((plan, app)) = suite.prepare(service).await? else { return Ok(0) };
    let mut failures = follow(service, plan, suite.request(service), false).await?;
    if failures.iter().any(|record| record.status == Status::Stopped) {
        return Ok(FAILED);
    }
    let mut files = HashSet::new();
    failures.retain(|record| record.status != Status::Completed && files.insert(record.file.clone()));

    let (mut repaired, mut failing) = (0, 0);
    for record in failures {
        say(format!("\n{}", style(printable(&record.name)).bold()))?;
        let mend = async {
            // An earlier repair may have been to a flow that this test shares, or to a test that it depends on.
            match if repaired > 0 { rerun(&record, suite, service).await? } else { Some(record) } {
                None => Ok(("It passes now.".into(), true)),
                Some(failed) => mend(failed, *dry_run, suite, service).await,
            }
        };
        let (text, is_mended) = tokio::select! {
            mended = mend => mended?,
            _ = interrupted()? => {
                service.cancel(None).await?.finished().await;
                return Ok(FAILED);
            }
        };
        say(printable(&text))?;
        *if is_mended { &mut repaired } else { &mut failing } += 1;
    }
    app.stop().await;
    say(match (repaired, failing) {
        (0, 0) => "\nEvery test passed, so there is nothing to repair.".into(),
        _ => format!("\n{} repaired, {failing} still failing", count(repaired, "test")),
    })?;
    Ok(if failing == 0 { 0 } else { FAILED })
}

/// The first test of the record's file that does not pass now.
async fn rerun(record: &Record, suite: &Suite, service: &Service) -> rehearse_actors::Result<Option<Record>> {
    let mut run =
        service.run_files(vec![service.settings().project.join(&record.file)], suite.request(service)).await?;
    Ok(run.finished().await.into_iter().find(|record| record.status != Status::Completed))
}

/// What to say, and whether the test passes from now on.
async fn mend(
    failed: Record,
    dry_run: bool,
    suite: &Suite,
    service: &Service,
) -> rehearse_actors::Result<(String, bool)> {
    let why = explanation(&failed).unwrap_or_default();
    match service.repair(RepairRequest { failed, candidate: 1, dry_run, run: suite.request(service) }).await {
        Ok(job) => {
            let reply = job.reply.await.map_err(|_| rehearse_actors::Error::Crashed)?;
            Ok((reply.text, reply.failure.is_none() && !dry_run))
        }
        Err(error) => Ok((format!("{why}\n{error}"), false)),
    }
}
