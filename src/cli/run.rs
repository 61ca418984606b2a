//! `rehearse run`.

use std::error::Error;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rehearse_actors::Service;
use rehearse_base::paths::{self, Writing};
use rehearse_runner::Pausing;
use rehearse_runner::record::{Record, Status};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::changed::Across;
use super::suite::{Suite, follow};
use super::{FAILED, Outcome};
use crate::report::{self, Report, Terminal};

#[derive(clap::Args)]
pub struct Options {
    /// Further tries for a test that fails. One that then passes is reported as flaky.
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Exits with 1 if a test is flaky.
    #[arg(long)]
    fail_on_flaky: bool,
    /// Starts no more tests once one has failed.
    #[arg(long)]
    fail_fast: bool,
    /// Writes the baseline of each screenshot comparison instead of comparing.
    #[arg(long)]
    update_screenshots: bool,
    #[command(flatten)]
    suite: Suite,
    #[command(flatten)]
    across: Across,
    /// Writes a JUnit XML report.
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    junit: Option<PathBuf>,
    /// Writes a JSON report; to standard output if FILE is `-` or left out.
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-", help_heading = "Reports")]
    json: Option<PathBuf>,
    /// Writes an HTML report that needs no other file.
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    html: Option<PathBuf>,
    /// Records the passing tests' times in the durations file.
    #[arg(long, help_heading = "Reports")]
    update_durations: bool,
}

impl Options {
    fn write_reports(&self, report: &Report, json: impl Fn() -> Value) -> Result<(), Box<dyn Error>> {
        self.junit.iter().try_for_each(|path| write(path, report::junit(report, self.fail_on_flaky)?))?;
        self.html.iter().try_for_each(|path| write(path, report::html(report)?))?;
        self.json.iter().try_for_each(|path| write(path, format!("{:#}\n", json())))
    }

    fn json_is_on_stdout(&self) -> bool {
        self.json.as_deref() == Some(Path::new("-"))
    }
}

pub async fn run(options: Options) -> Outcome {
    let started = Instant::now();
    let service = options
        .suite
        .service(options.update_screenshots.then(|| ("run.update_screenshots", "true".into())).into_iter().collect())?;
    let _present = crate::http::offer_locally(&service, "run");
    // A run that never gets as far as its reports must not leave those of an earlier one to be taken for its own.
    for report in [&options.junit, &options.json, &options.html]
        .into_iter()
        .flatten()
        .filter(|path| path.is_file() && !path.is_symlink())
    {
        if rehearse_lang::load::is_yaml(report) {
            return Err(format!("{} is a test, not a place for a report", report.display()).into());
        }
        std::fs::remove_file(report).map_err(|error| format!("cannot replace {}: {error}", report.display()))?;
    }
    if options.across.is_wanted() {
        let mut request = options.suite.request(&service);
        request.policy.retries = options.retries;
        let ran = options.across.run(&service, request, options.json_is_on_stdout()).await;
        let (stored, cycle) = (service.shut_down(Duration::ZERO).await, ran?);
        options
            .write_reports(&Report { records: report::cycle::records(&cycle), elapsed: started.elapsed() }, || {
                json!(cycle)
            })?;
        return Ok(stored.map(|()| if cycle.has_failed() { FAILED } else { 0 })?);
    }
    let ran = run_tests(&options, &service).await;
    let stored = service.shut_down(Duration::ZERO).await;
    let report = Report { records: ran?, elapsed: started.elapsed() };

    Terminal::summarize(&report, options.json_is_on_stdout());
    options.write_reports(&report, || report::json(&report))?;
    if options.update_durations {
        let passed = report.records.iter().filter(|record| record.status == Status::Completed);
        options.suite.filters.save_durations(
            &service.settings(),
            passed.map(|record| (record.key.clone(), record.duration_ms as f64 / 1000.0)),
        )?;
    }
    stored?;
    let counts = report.counts();
    Ok(if counts.passed + if options.fail_on_flaky { 0 } else { counts.flaky } == counts.total { 0 } else { FAILED })
}

async fn run_tests(options: &Options, service: &Service) -> Result<Vec<Record>, Box<dyn Error>> {
    let Some((plan, app)) = options.suite.prepare(service).await? else { return Ok(Vec::new()) };
    let mut request = options.suite.request(service);
    (request.policy.retries, request.policy.fail_fast) = (options.retries, options.fail_fast);
    // A pause that was left in a file or in the settings must not hang a build.
    let is_watched =
        std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && std::env::var_os("CI").is_none();
    request.pausing = (is_watched || options.suite.plugins.names("pause")).then(Pausing::default);
    let records = follow(service, plan, request, options.json_is_on_stdout()).await?;
    app.stop().await;
    Ok(records)
}

pub fn write(path: &Path, contents: String) -> Result<(), Box<dyn Error>> {
    if path == Path::new("-") {
        return super::say(contents.trim_end()).map(drop);
    }
    // A device or link, such as /dev/stdout, is written through rather than replaced.
    let is_special = path.symlink_metadata().is_ok_and(|it| !it.is_file());
    let written = if is_special {
        std::fs::write(path, contents)
    } else {
        paths::write(path, contents.as_bytes(), Writing::Replace)
    };
    Ok(written.map_err(|error| format!("cannot write {}: {error}", path.display()))?)
}
