//! `rehearse run --changed` and `--all`: one cycle of every kind of suite.

use std::error::Error;

use rehearse_actors::watch::{Cycle, Project, Wanted};
use rehearse_actors::{RunRequest, Service};
use rehearse_base::text::printable;

use super::until_interrupted;
use crate::report::cycle::{self, Detail};
use crate::report::print;

/// The flags that choose among test files, or are about them alone.
const OF_FILES: [&str; 9] =
    ["paths", "grep", "tag", "skip_tag", "last_failed", "shard", "update_durations", "fail_on_flaky", "fail_fast"];

#[derive(clap::Args)]
#[command(next_help_heading = "Every kind of suite")]
#[group(id = "across", conflicts_with_all = OF_FILES)]
pub struct Across {
    /// Runs the tests that the changes since a git revision affect. Default: HEAD.
    #[arg(long, value_name = "REF", num_args = 0..=1, default_missing_value = "HEAD", conflicts_with = "all")]
    changed: Option<String>,
    /// Runs every suite.
    #[arg(long)]
    all: bool,
    /// Only these suites.
    #[arg(long = "suite", value_name = "NAME", value_delimiter = ',')]
    suites: Vec<String>,
    /// Measures coverage, and fails below its thresholds.
    #[arg(long)]
    coverage: bool,
}

impl Across {
    pub fn is_wanted(&self) -> bool {
        self.changed.is_some() || self.all || self.coverage || !self.suites.is_empty()
    }

    pub async fn run(&self, service: &Service, request: RunRequest, on_stderr: bool) -> Result<Cycle, Box<dyn Error>> {
        let (cancel, mut project) = (until_interrupted()?, Project::open(service.clone()).await?);
        project.request = request;
        let (changed, since) =
            (project.changes(Vec::new(), self.changed.as_deref()).await?, self.changed.as_deref().unwrap_or("HEAD"));
        if changed.as_ref().is_some_and(|changed| changed.is_empty()) {
            return Err(format!(
                "nothing has changed since {since}, so nothing was run; name an earlier revision, or use --all"
            )
            .into());
        }
        let selection = project.select(Wanted { changed, suites: self.suites.clone(), ..Wanted::default() }).await?;
        if !selection.suites.is_empty() {
            print(&printable(&format!("{}\n", cycle::selection(&selection, Detail::FULL))), on_stderr);
        }
        let done = project.run(selection, self.coverage || service.settings().coverage.enabled, since, &cancel).await;
        print(&printable(&cycle::results(&done, Detail::FULL)), on_stderr);
        Ok(done)
    }
}
