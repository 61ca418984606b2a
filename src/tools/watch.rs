//! The `watch` toolset.

use std::path::PathBuf;
use std::time::Duration;

use rehearse_actors::events::Topic;
use rehearse_actors::watch::{Choice, Project, Selection, Wanted};
use rehearse_actors::{Error, Result};
use rehearse_base::settings::Settings;
use rehearse_base::settings::watch::Runner;
use rehearse_base::text::advise;
use rehearse_changes::select::Scope;
use rehearse_changes::suites::scenarios;
use rehearse_runner::explore::Reply;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Tool, tool};
use crate::operation::{Call, NoArguments, Operation, with};
use crate::report::cycle::{self, Detail};

/// With more functions than this, a reply lists only the complex ones.
const MAX_LISTED_FUNCTIONS: usize = 200;

pub fn tools() -> Vec<Tool> {
    vec![
        tool(
            "start_watching",
            Operation::new(start_watching),
            "Runs the affected tests after each save. get_status has the results.",
        ),
        tool("stop_watching", Operation::new(stop_watching), "Stops watching, and cancels the watcher's run."),
        tool(
            "get_status",
            Operation::new(get_status),
            "The watcher's state and latest results, and the project's suites.",
        ),
        tool(
            "run_tests",
            Operation::new(run_tests),
            "Runs the unit and browser tests that files affect, or else every test.",
        ),
        tool("run_e2e", Operation::new(run_e2e), "Runs the project's plain-English scenarios in a browser."),
        tool(
            "analyze_coverage",
            Operation::new(analyze_coverage),
            "The latest coverage, its trend, and the changed lines that no test runs.",
        ),
        tool("analyze_complexity", Operation::new(analyze_complexity), "Each function's cyclomatic complexity."),
        tool("compare_complexity", Operation::new(compare_complexity), "A file's complexity against a git revision."),
    ]
}

pub async fn project(call: &Call) -> Result<Project> {
    Project::open(call.service.current().await?).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StartWatching {
    /// Default: the server's project.
    project_path: Option<PathBuf>,
}

pub async fn start_watching(call: Call, StartWatching { project_path }: StartWatching) -> Result<String> {
    let own = call.service.settings();
    let settings = match project_path {
        Some(path) => Settings::load_exactly(&own.project.join(path), Vec::new()),
        None => own.reload(),
    };
    let settings = settings.map_err(Error::invalid)?;
    let notices: String = settings.notices.iter().map(|notice| format!("\n{notice}")).collect();
    let project = Project::open(call.service.with_settings(settings)).await?;
    let (root, names) = (project.root.display().to_string(), project.suite_names().await?);
    call.service.start_watching(project).await?;
    Ok(format!("Watching {root} for {}. After a save, call get_status with wait: true.{notices}", names.join(", ")))
}

async fn stop_watching(call: Call, _: NoArguments) -> Result<String> {
    let watched = call.service.watch_state(Duration::ZERO).await?.project;
    call.service.stop_watching().await?;
    Ok(watched
        .map_or("Nothing was being watched.".into(), |project| format!("Stopped watching {}.", project.root.display())))
}

#[derive(Deserialize, JsonSchema)]
struct GetStatus {
    /// Waits, up to 20 seconds, until what has been saved is tested.
    #[serde(default)]
    wait: bool,
}

async fn get_status(call: Call, GetStatus { wait }: GetStatus) -> Result<Value> {
    let state = call.service.watch_state(Duration::from_secs(if wait { 20 } else { 0 })).await?;
    let project = match state.project.clone() {
        Some(project) => project,
        None => project(&call).await?,
    };
    let settings = project.service.settings();
    let features = [
        ("coverage", settings.coverage.enabled),
        ("complexity", settings.complexity.on_save),
        ("criticalPaths", !settings.watch.critical.is_empty()),
    ];
    let is_current = !state.is_testing && state.untested.is_empty();
    let last = state.last.map(|last| {
        let status = match (is_current, last.has_failed(), last.results.is_empty()) {
            (false, ..) => "outdated",
            (_, true, _) => "failed",
            (_, _, true) => "no_tests_affected",
            _ => "passed",
        };
        json!({ "status": status, "report": cycle::whole(&last, Detail::BRIEF) })
    });
    Ok(json!({
        "running": state.project.is_some(), "testing": state.is_testing, "untested": state.untested.iter().take(50).collect::<Vec<_>>(),
        "cursorConnected": call.service.editors.receiver_count() > 0, "projectRoot": project.root,
        "currentBranch": rehearse_changes::git::branch(&project.root).await, "testSuites": project.suite_names().await?,
        "enabledFeatures": features.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name).collect::<Vec<_>>(), "lastRun": last,
    }))
}

#[derive(Deserialize, JsonSchema)]
struct RunTests {
    /// The files that changed.
    #[serde(default)]
    files: Vec<PathBuf>,
    /// Takes the files that differ from this git revision, such as HEAD.
    since: Option<String>,
    /// Only these, by name.
    #[serde(default)]
    suites: Vec<String>,
    /// Default: the coverage.enabled setting.
    coverage: Option<bool>,
}

async fn run_tests(call: Call, RunTests { files, since, suites, coverage }: RunTests) -> Result<Reply> {
    let project = project(&call).await?;
    let selection = project
        .select(Wanted { changed: project.changes(files, since.as_deref()).await?, suites, ..Wanted::default() })
        .await?;
    let with_coverage = coverage.unwrap_or(project.service.settings().coverage.enabled);
    run(call, project, selection, with_coverage, since.unwrap_or("HEAD".into())).await
}

async fn run(call: Call, project: Project, selection: Selection, with_coverage: bool, since: String) -> Result<Reply> {
    let work = async move |cancel| cycle::reply(&project.run(selection, with_coverage, &since, &cancel).await);
    cycle_job(&call, "run_tests", work).await
}

/// Runs work that may outlast the call, with the events of its cycle as progress.
pub async fn cycle_job<F>(call: &Call, name: &str, work: impl FnOnce(CancellationToken) -> F) -> Result<Reply>
where
    F: Future<Output = Reply> + Send + 'static,
{
    if let Some(feed) = call.feed.clone() {
        call.service.subscribe(vec![Topic::Watch], None, feed).await?;
    }
    call.await_job(call.service.start_job(name, None, |_, cancel| work(cancel)).await?).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RunE2e {
    /// One scenario's name. Default: all.
    scenario: Option<String>,
    base_url: Option<String>,
}

async fn run_e2e(call: Call, RunE2e { scenario, base_url }: RunE2e) -> Result<Reply> {
    let (project, mut selection, mut names) = (project(&call).await?, Selection::default(), Vec::new());
    for mut suite in project.suites().await?.into_iter().filter(|suite| suite.runner == Runner::Stagehand) {
        let own: Vec<_> = scenarios::load(&suite, &project.root)?.into_iter().map(|it| it.name).collect();
        let chosen = own.iter().filter(|name| scenario.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(name)));
        let scope = Scope::Tests(chosen.map(|name| (name.clone(), "it was asked for".into())).collect());
        suite.base_url = base_url.clone().or(suite.base_url);
        selection.suites.extend((!scope.is_empty()).then(|| Choice {
            suite: suite.name.clone(),
            settings: suite,
            scope,
        }));
        names.extend(own);
    }
    match (&selection.suites[..], scenario.filter(|_| !names.is_empty())) {
        ([], Some(name)) => Err(Error::NotFound(format!(
            "there is no scenario `{name}`; {}",
            advise(&name, &Vec::from_iter(names.iter().map(String::as_str)))
        ))),
        ([], None) => {
            Err(Error::invalid("The project has no scenarios. Its test files run with run_tests or run_test."))
        }
        _ => run(call, project, selection, false, String::new()).await,
    }
}

#[derive(Deserialize, JsonSchema)]
struct AnalyzeCoverage {
    /// The git revision that lines count as changed from. Default: HEAD.
    since: Option<String>,
}

async fn analyze_coverage(call: Call, AnalyzeCoverage { since }: AnalyzeCoverage) -> Result<Value> {
    Ok(json!(project(&call).await?.coverage(None, since.as_deref().unwrap_or("HEAD")).await?))
}

#[derive(Deserialize, JsonSchema)]
struct AnalyzeComplexity {
    /// Files or folders. Default: those with uncommitted changes.
    #[serde(default)]
    files: Vec<PathBuf>,
}

async fn analyze_complexity(call: Call, AnalyzeComplexity { files }: AnalyzeComplexity) -> Result<Value> {
    let project = project(&call).await?;
    let mut report = project.complexity(project.to_measure(files, "HEAD").await?).await?;
    let head = json!({ "files": report.reports.len(), "summary": cycle::complexity_summary(&report, project.service.settings().complexity.warning) });
    if report.reports.iter().map(|it| it.nodes.len()).sum::<usize>() > MAX_LISTED_FUNCTIONS {
        report.reports.retain(|it| !it.high_complexity_nodes.is_empty());
        report.reports.iter_mut().for_each(|it| it.nodes.clear());
    }
    Ok(with(head, json!(report)))
}

#[derive(Deserialize, JsonSchema)]
struct CompareComplexity {
    file: PathBuf,
    /// Default: HEAD.
    revision: Option<String>,
}

async fn compare_complexity(call: Call, CompareComplexity { file, revision }: CompareComplexity) -> Result<Value> {
    let project = project(&call).await?;
    Ok(json!(project.compare_complexity(project.relative(&file)?, revision.as_deref().unwrap_or("HEAD")).await?))
}
