//! The commands that look at a project and run nothing: `init`, `affected`, `coverage` and `complexity`.

use std::error::Error;
use std::path::{Path, PathBuf};

use rehearse_actors::Service;
use rehearse_actors::watch::{Project, Wanted};
use rehearse_base::paths::{self, Writing};
use rehearse_base::settings::test_agent::{self, TestAgent};
use rehearse_base::settings::{Flags, PROJECT_FILE, Settings};
use rehearse_base::text::printable;
use serde_json::json;

use super::{FAILED, Outcome, UNUSABLE, logging, say};
use crate::report::cycle::{self, Detail};

#[derive(clap::Args)]
pub struct ProjectFlags {
    /// The project's folder. Default: the one that the working directory is in.
    #[arg(long, short, value_name = "FOLDER")]
    project: Option<PathBuf>,
    /// A test-agent.config.json.
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ProjectFlags {
    pub fn settings(&self, mut flags: Flags) -> Result<Settings, Box<dyn Error>> {
        let folder = std::path::absolute(self.project.as_deref().unwrap_or(Path::new(".")))?;
        let file = TestAgent::find(&folder, self.config.as_deref())?;
        flags.extend(file.iter().map(|file| (test_agent::FLAG, file.path.display().to_string())));
        let settings = match self.project.clone().or(file.and_then(|file| file.project_root())) {
            Some(root) => Settings::load_exactly(&root, flags)?,
            None => Settings::load(&folder, flags)?,
        };
        logging::start(&settings);
        settings.notices.iter().for_each(|notice| crate::report::print(notice, true));
        Ok(settings)
    }

    async fn open(&self, flags: Flags) -> Result<Project, Box<dyn Error>> {
        Ok(Project::open(Service::start(self.settings(flags)?)).await?)
    }

    /// Paths are typed from the working directory, unless a project is named.
    pub fn paths(&self, paths: impl IntoIterator<Item = PathBuf>) -> std::io::Result<Vec<PathBuf>> {
        paths
            .into_iter()
            .map(|path| if self.project.is_some() && !path.exists() { Ok(path) } else { std::path::absolute(path) })
            .collect()
    }
}

pub fn show(is_json: bool, value: &impl serde::Serialize, text: impl FnOnce() -> String) -> Outcome {
    say(if is_json { format!("{:#}", json!(value)) } else { printable(&text()) })
}

#[derive(clap::Args)]
pub struct Init {
    /// Default: the working directory.
    #[arg(long, short, value_name = "FOLDER", default_value = ".", hide_default_value = true)]
    project: PathBuf,
}

pub async fn init(Init { project }: Init) -> Outcome {
    let path = project.join(PROJECT_FILE);
    if path.symlink_metadata().is_ok() {
        return Err(format!("{} is already there, and was left as it is", path.display()).into());
    }
    let suites = Project::open(Service::start(Settings::load_exactly(&project, Vec::new())?)).await?.detected().await?;
    let mut text =
        String::from("# Where the app runs, for the browser tests in qa/.\n# base_url = \"http://localhost:3000\"\n");
    for suite in &suites {
        let fields = [
            ("name", json!(suite.name)),
            ("runner", json!(suite.runner)),
            ("folder", json!(suite.folder)),
            ("command", json!(suite.command)),
            ("collections", json!(suite.collections)),
        ];
        text += "\n[[suites]]\n";
        text.extend(
            fields
                .iter()
                .filter(|(_, value)| ![json!(null), json!(""), json!([])].contains(value))
                .map(|(key, value)| format!("{key} = {value}\n")),
        );
    }
    paths::write(&path, text.as_bytes(), Writing::New)
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    let names: Vec<_> = suites.iter().map(|suite| suite.name.as_str()).collect();
    let found =
        if names.is_empty() { "No other test runner was found".into() } else { format!("Found {}", names.join(", ")) };
    say(format!("Wrote {PROJECT_FILE}. {found}. Next: rehearse watch"))
}

#[derive(clap::Args)]
pub struct Affected {
    /// Default: those that differ from --since.
    files: Vec<PathBuf>,
    /// A git revision, such as origin/main. Default, without files: HEAD.
    #[arg(long, value_name = "REF")]
    since: Option<String>,
    /// Only these suites.
    #[arg(long = "suite", value_name = "NAME", value_delimiter = ',')]
    suites: Vec<String>,
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
}

pub async fn affected(Affected { files, since, suites, json, project: flags }: Affected) -> Outcome {
    let (project, since) = (flags.open(Vec::new()).await?, since.or(files.is_empty().then(|| "HEAD".into())));
    let changed = project.changes(flags.paths(files)?, since.as_deref()).await?;
    let selection = project.select(Wanted { changed, suites, ..Wanted::default() }).await?;
    // The process is about to end, and freeing a large index takes time.
    std::mem::forget(project);
    show(json, &selection, || cycle::selection(&selection, Detail::FULL))
}

#[derive(clap::Args)]
pub struct Coverage {
    /// Istanbul JSON, LCOV or Cobertura. Default: the latest.
    report: Option<PathBuf>,
    /// The git revision that lines count as changed from.
    #[arg(long, value_name = "REF", default_value = "HEAD")]
    since: String,
    /// Exits with 1 if fewer of the lines are covered.
    #[arg(long, value_name = "PERCENT")]
    fail_under: Option<f64>,
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
}

pub async fn coverage(Coverage { report, since, fail_under, json, project: flags }: Coverage) -> Outcome {
    let project =
        flags.open(fail_under.map(|least| ("coverage.lines", least.to_string())).into_iter().collect()).await?;
    let view = project.coverage(report, &since).await?;
    show(json, &view, || cycle::coverage(&view, Detail::FULL))?;
    Ok(if view.shortfalls.is_empty() { 0 } else { FAILED })
}

#[derive(clap::Args)]
pub struct Complexity {
    /// Files or folders. Default: those that have changed.
    paths: Vec<PathBuf>,
    #[arg(long, short, num_args = 1.., hide = true)]
    files: Vec<PathBuf>,
    /// Compares each file with a git revision. Default: HEAD.
    #[arg(long, value_name = "REF", num_args = 0..=1, default_missing_value = "HEAD")]
    compare: Option<String>,
    /// Exits with 1 if a function reaches this. Default: 20.
    #[arg(long, value_name = "N")]
    threshold: Option<u32>,
    /// Lists every function, as it does for one file.
    #[arg(long)]
    all: bool,
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectFlags,
}

pub async fn complexity(
    Complexity { paths, files, compare, threshold, all, json, project: flags }: Complexity,
) -> Outcome {
    let project =
        flags.open(threshold.map(|most| ("complexity.error", most.to_string())).into_iter().collect()).await?;
    let files =
        project.to_measure(flags.paths(paths.into_iter().chain(files))?, compare.as_deref().unwrap_or("HEAD")).await?;
    let (report, rules) = (project.complexity(files).await?, project.service.settings().complexity.clone());
    let (mut lines, mut comparisons) = (Vec::new(), Vec::new());
    for file in &report.reports {
        let is_shown = |score| all || report.reports.len() == 1 || score >= rules.warning.min(rules.error);
        for function in file.nodes.iter().filter(|it| is_shown(it.complexity)) {
            let mark = [(rules.error, "  too complex"), (rules.warning, "  high")]
                .into_iter()
                .find(|(least, _)| function.complexity >= *least);
            lines.push(format!(
                "{:4}  {}:{} {}{}",
                function.complexity,
                file.file_path,
                function.line,
                function.name,
                mark.unwrap_or_default().1
            ));
        }
        if let Some(revision) = &compare {
            let comparison = project.compare_complexity(file.file_path.clone(), revision).await?;
            lines.extend(
                [comparison.summary.clone()].into_iter().chain(comparison.functions.iter().map(|it| format!("  {it}"))),
            );
            comparisons.push(comparison);
        }
    }
    lines.extend(
        report
            .errors
            .iter()
            .map(|error| format!("error: {error}"))
            .chain([cycle::complexity_summary(&report, rules.warning)]),
    );
    show(json, &crate::operation::with(json!(report), json!({ "comparisons": comparisons })), || lines.join("\n"))?;
    let is_too_complex = report.reports.iter().flat_map(|it| &it.nodes).any(|it| it.complexity >= rules.error);
    Ok(if is_too_complex {
        FAILED
    } else if report.errors.is_empty() {
        0
    } else {
        UNUSABLE
    })
}
