//! One run of a suite, as a child that ends with it.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use rehearse_base::env::Env;
use rehearse_base::process::{self, ProcessTree};
use rehearse_base::secrets::{Secrets, is_secret_name};
use rehearse_base::settings::Settings;
use rehearse_base::settings::watch::{Runner, Suite};
use rehearse_base::text;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::command::{Invocation, invocations};
use super::reports::{self, CargoOutput};
use super::{Status, SuiteResult, TestResult};
use crate::{Error, Result, coverage};

const MAX_LINE_BYTES: u64 = 16 << 10;
const KEPT_LINES: usize = 60;
const MAX_STREAMED_LINES: usize = 2000;
const MAX_REPORT_BYTES: usize = 256 << 20;
const MAX_MESSAGE_CHARS: usize = 4000;
/// More would not fit on a command line, so the whole suite runs.
const MAX_ARGUMENT_BYTES: usize = if cfg!(windows) { 6000 } else { 200_000 };
/// How long the output may stay open after the runner has ended, held by something that it left behind.
const LINGER: Duration = Duration::from_millis(300);

pub struct Launch<'a> {
    pub settings: &'a Settings,
    pub suite: &'a Suite,
    pub env: &'a Env,
    pub with_coverage: bool,
    pub cancel: &'a CancellationToken,
    pub on_line: &'a (dyn Fn(String) + Sync),
}

struct Output {
    secrets: Secrets,
    lines: usize,
    last: VecDeque<String>,
    cargo: CargoOutput,
}

impl Output {
    fn clean(&self, text: &str) -> String {
        self.secrets.mask(&console::strip_ansi_codes(text))
    }
}

impl Launch<'_> {
    /// Without `tests`, or if the runner takes none of them for a test, the whole suite runs.
    pub async fn run(&self, tests: &[&str]) -> SuiteResult {
        let result = self.run_some(tests).await;
        let ran: HashSet<_> = result.tests.iter().map(|test| test.file.as_str()).collect();
        let is_by_file = self.suite.runner.selects_by_imports() && result.status == Status::Passed;
        let passed_over =
            tests.iter().filter(|test| is_by_file && !ran.contains(*test)).map(ToString::to_string).collect();
        SuiteResult { passed_over, ..result }
    }

    async fn run_some(&self, tests: &[&str]) -> SuiteResult {
        let size: usize = tests.iter().map(|test| test.len() + self.settings.project.as_os_str().len() + 2).sum();
        if (1..MAX_ARGUMENT_BYTES).contains(&size) {
            let result = self.run_once(tests).await;
            if !(result.tests.is_empty() && result.status == Status::NothingRan) {
                return result;
            }
        }
        SuiteResult { is_whole: true, ..self.run_once(&[]).await }
    }

    async fn run_once(&self, tests: &[&str]) -> SuiteResult {
        let mut output =
            Output { secrets: self.secrets(), lines: 0, last: VecDeque::new(), cargo: CargoOutput::default() };
        let limit = self.suite.timeout;
        let mut result = match self.cancel.run_until_cancelled(timeout(limit.0, self.judge(tests, &mut output))).await {
            Some(Ok(result)) => result.unwrap_or_else(|error| SuiteResult::ended(Status::Failed, error)),
            Some(Err(_)) => SuiteResult::ended(Status::TimedOut, format!("it did not end within {limit}")),
            None => SuiteResult::ended(Status::Cancelled, "it was cancelled"),
        };
        for test in &mut result.tests {
            let message = output.clean(&test.message);
            let lines: Vec<_> = message.lines().filter(|line| !is_foreign_frame(line)).collect();
            (test.name, test.message) =
                (output.clean(&test.name), text::clip(lines.join("\n").trim(), MAX_MESSAGE_CHARS).into());
            // pytest counts from zero.
            test.line = test.line.map(|line| line.saturating_add((self.suite.runner == Runner::Pytest).into()));
        }
        SuiteResult { output: Vec::from(output.last).join("\n"), ..result }
    }

    /// The project's, the suite's, and those in Postman's files of variables.
    fn secrets(&self) -> Secrets {
        let secrets = self.settings.known_secrets();
        Secrets::from_env(&self.suite.env, &[]).values().iter().for_each(|value| secrets.add(value));
        let read = |path| serde_json::from_str::<Value>(&text::read(&self.settings.project.join(path)).ok()?).ok();
        for file in self.suite.files().filter_map(read) {
            let variables = ["values", "variable"].iter().filter_map(|list| file[list].as_array()).flatten();
            let secret =
                variables.filter(|it| it["type"] == "secret" || it["key"].as_str().is_some_and(is_secret_name));
            secret.filter_map(|it| it["value"].as_str()).for_each(|value| secrets.add(value));
        }
        secrets
    }

    fn folder(&self) -> PathBuf {
        self.settings.project.join(&self.suite.folder)
    }

    async fn judge(&self, tests: &[&str], output: &mut Output) -> Result<SuiteResult> {
        let out = tempfile::tempdir().map_err(|error| Error::at(std::env::temp_dir(), error))?;
        let stamps = |files: Vec<PathBuf>| files.into_iter().map(|path| (modified(&path), path)).collect::<Vec<_>>();
        let left = || stamps(self.own_reports().into_iter().chain(coverage::find(self.settings)).collect());
        let (before, mut code) = (left(), 0);
        for invocation in invocations(self.suite, &self.settings.project, tests, self.with_coverage, out.path()) {
            let exit =
                self.follow(invocation, out.path(), output).await.map_err(|error| Error::at(self.folder(), error))?;
            code = if exit == 0 { code } else { exit };
        }
        // An earlier run's report must not pass for this one's.
        let is_fresh = |path: &PathBuf| !before.contains(&(modified(path), path.clone()));
        let reports: Vec<_> =
            files_in(out.path()).into_iter().chain(self.own_reports().into_iter().filter(is_fresh)).collect();
        let mut tests = std::mem::take(&mut output.cargo.tests);
        for report in &reports {
            tests.extend(self.read(report).map_err(|problem| Error::at(report, problem))?);
        }
        let mut result = SuiteResult::of(tests);
        let found_none = match self.suite.runner {
            Runner::Pytest => code == 5,
            Runner::Jest | Runner::Vitest => output.last.iter().any(|line| line.contains("No test")),
            _ => false,
        };
        if result.status != Status::Failed && !(found_none && result.tests.is_empty()) {
            if code != 0 {
                (result.status, result.problem) =
                    (Status::Failed, Some(format!("the runner ended with exit code {code}")));
            } else if reports.is_empty() && self.suite.runner != Runner::Cargo {
                result.problem = Some("the runner wrote no report".into());
            }
        }
        let covered = files_in(&out.path().join("coverage")).pop().or(coverage::find(self.settings).filter(is_fresh));
        result.coverage = covered.and_then(|path| coverage::read(&path, &self.folder(), &self.settings.project).ok());
        Ok(result)
    }

    /// Those at the place that the settings name.
    fn own_reports(&self) -> Vec<PathBuf> {
        let place = self.suite.report.iter().map(|path| self.folder().join(path));
        let all = place.flat_map(|place| if place.is_dir() { files_in(&place) } else { vec![place] });
        all.filter(|path| {
            path.is_file()
                && (path.extension().is_some_and(|it| it == "xml")
                    || self.suite.report.as_ref().is_some_and(|it| path.ends_with(it)))
        })
        .collect()
    }

    fn read(&self, report: &Path) -> Result<Vec<TestResult>, String> {
        let text = text::read_up_to(report, MAX_REPORT_BYTES).map_err(|error| error.to_string())?;
        match self.suite.runner {
            Runner::Jest | Runner::Vitest => reports::jest(&text, &self.settings.project),
            _ => reports::junit(&text, &self.folder(), &self.settings.project),
        }
    }

    /// Returns the exit code.
    async fn follow(
        &self,
        Invocation { script, arguments }: Invocation,
        out: &Path,
        output: &mut Output,
    ) -> std::io::Result<i32> {
        let folder = self.folder();
        let local = folder
            .ancestors()
            .flat_map(|it| ["node_modules/.bin", ".venv/bin"].map(|tools| it.join(tools)))
            .filter(|it| it.is_dir());
        let path = std::env::join_paths(local.chain(self.env.get("PATH").iter().flat_map(std::env::split_paths)));
        let mut command = process::shell_with(&script, &arguments);
        command
            .current_dir(&folder)
            .envs(self.env)
            .env("PATH", path.map_err(std::io::Error::other)?)
            .env("NO_COLOR", "1");
        command.envs(["REHEARSE_JUNIT", "JEST_JUNIT_OUTPUT_FILE"].map(|name| (name, out.join("report.xml"))));
        command.envs(&self.suite.env).stdin(Stdio::null()).stdout(Stdio::piped());
        let mut tree = ProcessTree::spawn(command)?;
        let mut stream = BufReader::new(tree.stdout().ok_or(std::io::ErrorKind::BrokenPipe)?);
        let read = async {
            let mut bytes = Vec::new();
            while let Ok(1..) = (&mut stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await {
                self.hear(output.clean(String::from_utf8_lossy(&bytes).trim_end()), output);
                bytes.clear();
            }
        };
        tokio::select! {
            () = read => {}
            _ = async { (tree.exited().await, sleep(LINGER).await) } => {}
        }
        Ok(process::exit_code(tree.exited().await?))
    }

    fn hear(&self, line: String, output: &mut Output) {
        if self.suite.runner == Runner::Cargo {
            output.cargo.read(&line);
        }
        let line = text::clip(&line, 500).to_string();
        output.lines += 1;
        match output.lines {
            ..MAX_STREAMED_LINES => (self.on_line)(line.clone()),
            MAX_STREAMED_LINES => (self.on_line)("(the rest is not shown)".into()),
            _ => {}
        }
        output.last.push_back(line);
        output.last.drain(..output.last.len().saturating_sub(KEPT_LINES));
    }
}

fn is_foreign_frame(line: &str) -> bool {
    line.trim_start().starts_with("at ") && ["node_modules", "node:", "<anonymous>)"].iter().any(|it| line.contains(it))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path())
        .filter(|it| it.is_file())
        .collect();
    files.sort();
    files
}
