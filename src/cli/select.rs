//! Which tests a command is about.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};

use rehearse_actors::Service;
use rehearse_base::settings::Settings;
use rehearse_base::{paths, text};
use rehearse_lang::load::discover;
use rehearse_runner::plan::{Case, Plan};

#[derive(clap::Args)]
#[command(next_help_heading = "Choosing tests")]
pub struct Filters {
    /// Only tests with this text in their name or path, in any case.
    #[arg(long, short, value_name = "TEXT")]
    grep: Option<String>,
    /// Only tests with one of these tags.
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    tag: Vec<String>,
    /// Leaves out tests with one of these tags.
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    skip_tag: Vec<String>,
    /// Only tests that did not pass the last time they ran.
    #[arg(long, conflicts_with = "shard")]
    last_failed: bool,
    /// Only part I of N, counted from 1.
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
    /// The test durations that shards are balanced by. Default: durations.json in the tests folder.
    #[arg(long, value_name = "FILE")]
    durations: Option<PathBuf>,
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    numbers.filter(|(index, count)| (1..=*count).contains(index)).ok_or("write it as I/N, with I from 1 to N")
}

/// The test files in `paths`, or in the tests folder.
pub fn files(paths: &[PathBuf], settings: &Settings) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    if paths.is_empty() && !settings.tests.exists() {
        return Err(format!(
            "there is no tests folder {}; name a file or folder, or save a test through MCP",
            settings.tests.display()
        )
        .into());
    }
    let mut files = Vec::new();
    for path in if paths.is_empty() { std::slice::from_ref(&settings.tests) } else { paths } {
        match discover(path)? {
            found if found.is_empty() => {
                return Err(format!("there are no .yaml or .yml files in {}", path.display()).into());
            }
            found => files.extend(found),
        }
    }
    Ok(files)
}

impl Filters {
    /// Narrows the plan. It is an error if the filters leave nothing, though one shard of many may be empty.
    pub async fn apply(&self, plan: &mut Plan, service: &Service) -> Result<(), Box<dyn Error>> {
        let keys = plan.cases.iter().map(Case::key).collect();
        let failed = if self.last_failed {
            Some(service.store(|storage| storage.history.last_failed(keys)).await?)
        } else {
            None
        };
        let total = plan.cases.len();
        plan.retain(|_, case| {
            let tags = case.file.document.tags();
            self.grep.as_ref().is_none_or(|text| case.is_named(text))
                && (self.tag.is_empty() || self.tag.iter().any(|tag| tags.contains(tag)))
                && !self.skip_tag.iter().any(|tag| tags.contains(tag))
                && failed.as_ref().is_none_or(|failed| failed.contains(&case.key()))
        });
        if plan.cases.is_empty() {
            return Err(format!(
                "there is nothing to run: of {}, none is left by the filters",
                text::count(total, "test")
            )
            .into());
        }
        if let Some((index, count)) = self.shard {
            plan.shard(
                index - 1,
                count,
                &read_durations(&self.durations_path(&service.settings()), self.durations.is_some())?,
            );
        }
        Ok(())
    }

    fn durations_path(&self, settings: &Settings) -> PathBuf {
        self.durations.clone().unwrap_or_else(|| settings.tests.join("durations.json"))
    }

    /// Adds these tests' seconds to the durations file.
    pub fn save_durations(
        &self,
        settings: &Settings,
        seconds: impl Iterator<Item = (String, f64)>,
    ) -> Result<(), Box<dyn Error>> {
        let path = self.durations_path(settings);
        let mut durations = read_durations(&path, false)?;
        durations.extend(seconds);
        super::run::write(&path, format!("{:#}\n", serde_json::json!(durations)))
    }
}

/// A shard that lacks a file which the others have would split the suite differently, so a named file must exist.
fn read_durations(path: &Path, must_exist: bool) -> Result<BTreeMap<String, f64>, String> {
    if !must_exist && !path.exists() {
        return Ok(BTreeMap::new());
    }
    let read = text::read(path).and_then(|json| Ok(serde_json::from_str(&json)?));
    read.map_err(|error| format!("cannot read the durations in {}: {error}", paths::display(Path::new(""), path)))
}
