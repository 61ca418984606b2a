//! A line for each test as it ends, under them a progress bar, and at the end every failure in full.

use std::io::Write;
use std::time::Duration;

use console::{Term, style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rehearse_actors::events::{Event, Notice};
use rehearse_base::text::printable;
use rehearse_base::time::Seconds;
use rehearse_runner::artifacts::SUMMARY;
use rehearse_runner::record::{ArtifactKind, Record, Status, StepRecord, StepStatus};

use super::{Report, explanation, outcome};

pub struct Terminal {
    /// It draws only where standard error is a terminal.
    bar: ProgressBar,
    on_stderr: bool,
}

pub fn print(text: &str, on_stderr: bool) {
    let _ = if on_stderr { writeln!(Term::stderr(), "{text}") } else { writeln!(std::io::stdout(), "{text}") };
}

impl Terminal {
    /// `on_stderr` leaves standard output to another report.
    pub fn new(tests: usize, on_stderr: bool) -> Self {
        let style = ProgressStyle::with_template("{bar:24.cyan/blue} {pos}/{len} {wide_msg:.dim}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        if on_stderr {
            console::set_colors_enabled(console::colors_enabled_stderr());
        }
        Self { bar: ProgressBar::new(tests as u64).with_style(style), on_stderr }
    }

    pub fn is_live(&self) -> bool {
        !self.bar.is_hidden()
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| print(line, self.on_stderr));
    }

    pub fn heard(&self, event: &Event) {
        if let Notice::StepStart { step, .. } = &event.notice {
            self.bar.set_message(printable(&step.description));
        }
    }

    /// Puts the bar away for good, to leave room for a prompt.
    pub fn paused(&self, record: &Record) {
        let Some(pause) = &record.pause else { return };
        let place = pause
            .after
            .as_ref()
            .map_or("before its first step".into(), |step| format!("after step {}, {}", step.index, step.name));
        let failure = pause.failure.as_ref().map(|failure| format!("\n{failure}")).unwrap_or_default();
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
        self.say(&printable(&format!(
            "{} is paused {place}.{failure}\nType I.* commands, snapshot, continue or help.",
            record.name
        )));
    }

    pub fn finished(&self, record: &Record) {
        let word = match outcome(record) {
            "passed" => style("PASS").green(),
            "flaky" => style("FLAKY").yellow(),
            "skipped" => style("SKIP").yellow(),
            "stopped" => style("STOP").yellow(),
            _ => style("FAIL").red().bold(),
        };
        let detail = match (record.status, &record.error_message) {
            (Status::Skipped, Some(why)) => why.clone(),
            _ => Seconds(Duration::from_millis(record.duration_ms)).to_string(),
        };
        let help = if record.assisted { "; helped by hand during a pause" } else { "" };
        let about = printable(&format!("{}, {detail}{help}{}", record.file, excused(&record.results)));
        self.bar.inc(1);
        self.say(&format!("{word:5} {} {}", printable(&record.name), style(format!("({about})")).dim()));
        let mut places: Vec<_> = record
            .artifacts
            .iter()
            .filter(|it| it.path.exists())
            .map(|it| match it.kind {
                ArtifactKind::Trace => it.path.join(SUMMARY),
                ArtifactKind::Screenshot => it.path.with_file_name(""),
                _ => it.path.clone(),
            })
            .collect();
        places.sort();
        places.dedup();
        places.iter().for_each(|place| self.say(&format!("      {}", style(place.display()).dim())));
    }

    pub fn summarize(report: &Report, on_stderr: bool) {
        for record in &report.records {
            let text = match record.status {
                Status::Failed => explanation(record),
                _ => record.earlier_failures.first().map(|first| {
                    format!("passed on try {}; the first failed:\n{first}", record.earlier_failures.len() + 1)
                }),
            };
            if let Some(text) = text.filter(|_| record.status != Status::Stopped) {
                let heading = style(printable(&record.name)).bold();
                print(
                    &format!(
                        "\n{}\n{}",
                        if record.is_flaky() { heading.yellow() } else { heading.red() },
                        printable(&text)
                    ),
                    on_stderr,
                );
            }
        }
        print(&format!("\n{} in {}", style(report.tally()).bold(), Seconds(report.elapsed)), on_stderr);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Names the steps that did not pass but were allowed not to, so that a pass hides nothing.
fn excused(steps: &[StepRecord]) -> String {
    let note = |step: &StepRecord| match step.status {
        StepStatus::Skipped => format!("; optional step at line {} skipped", step.line),
        StepStatus::Failed if step.data.contains_key("ignored") => format!("; failure at line {} ignored", step.line),
        _ => excused(&step.children),
    };
    let mut notes: Vec<_> = steps.iter().map(note).filter(|note| !note.is_empty()).collect();
    notes.dedup();
    notes.into_iter().take(3).collect()
}
