//! A project's coverage: its history, and how a report stands against the thresholds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use rehearse_changes::coverage::{self, Report, Standing, Totals, Trend};
use rehearse_changes::git::Revision;
use serde::Serialize;

use super::Project;
use crate::{Error, Result};

const SHOWN_HISTORY: usize = 20;
const POOR: f64 = 50.0;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CoverageView {
    /// Percentages, by measure.
    pub coverage: BTreeMap<&'static str, Option<f64>>,
    pub measured_at: DateTime<Utc>,
    /// Then its totals are not the project's.
    pub is_partial: bool,
    pub trend: Trend,
    /// Of lines, newest first.
    pub history: Vec<(DateTime<Utc>, Option<f64>)>,
    pub uncovered_changed_lines: BTreeMap<String, Vec<u32>>,
    pub shortfalls: Vec<String>,
    pub recommendations: Vec<String>,
}

impl Project {
    async fn history(&self) -> Result<Vec<(DateTime<Utc>, Totals)>> {
        let rows = self.store(|storage, project| storage.history.coverage_history(project)).await?;
        Ok(rows
            .into_iter()
            .map(|(micros, totals)| (DateTime::from_timestamp_micros(micros).unwrap_or_default(), totals))
            .collect())
    }

    pub(super) async fn standing(&self) -> Result<Option<Standing>> {
        let trend = Trend::of(self.history().await?.iter().map(|(_, totals)| totals));
        Ok(self
            .store(|storage, project| storage.history.latest_coverage(project))
            .await?
            .map(|report| Standing { report, trend }))
    }

    /// Of the report at `path`, or else the newer of the last whole run and the report in the project.
    pub async fn coverage(&self, path: Option<PathBuf>, since: &str) -> Result<CoverageView> {
        let (standing, stored_at) = (self.standing().await?, self.history().await?.first().map(|(time, _)| *time));
        let written = |path: &PathBuf| path.metadata().and_then(|it| it.modified()).map(DateTime::<Utc>::from).ok();
        let found = || coverage::find(&self.service.settings()).filter(|path| written(path) > stored_at);
        let (report, time, is_whole) = match (path.or_else(found), standing) {
            (Some(path), standing) => {
                let (time, root) = (written(&path).unwrap_or_default(), self.root.clone());
                let report = self.with_index(move |_| coverage::read(&path, &root, &root)).await??;
                // A run of a few tests leaves out the files that they do not load.
                let earlier = standing.map(|it| it.report.files).unwrap_or_default();
                let missing = earlier
                    .keys()
                    .filter(|path| !report.files.contains_key(*path) && self.root.join(path).exists())
                    .count();
                (report, time, missing * 5 <= earlier.len())
            }
            (None, Some(standing)) => (standing.report, stored_at.unwrap_or_default(), true),
            (None, None) => {
                return Err(Error::NotFound(
                    "there is no coverage yet; run the tests with coverage, or set coverage.path".into(),
                ));
            }
        };
        let files: Vec<_> = report.files.keys().cloned().collect();
        let is_newer = move |index: &mut rehearse_changes::index::Index| {
            files
                .into_iter()
                .find(|path| index.files.get(path).is_some_and(|file| DateTime::<Utc>::from(file.modified) > time))
        };
        let (stale, mut view) =
            (self.with_index(is_newer).await?, self.view_coverage(report, time, is_whole, since).await?);
        let rules = &self.service.settings().coverage;
        let has_totals =
            [rules.lines, rules.statements, rules.functions, rules.branches].iter().any(|least| *least > 0.0);
        let warnings =
            if has_totals || rules.changed_lines > 0.0 { &mut view.shortfalls } else { &mut view.recommendations };
        warnings.extend(
            stale.map(|path| format!("{path} has changed since this was measured; run the tests with coverage again")),
        );
        view.shortfalls.extend(
            (has_totals && !is_whole).then(|| "the report is of a partial run, so its totals cannot be judged".into()),
        );
        Ok(view)
    }

    /// Records it, if it is of a whole run.
    pub(super) async fn view_coverage(
        &self,
        report: Report,
        time: DateTime<Utc>,
        is_whole: bool,
        since: &str,
    ) -> Result<CoverageView> {
        let rules = self.service.settings().coverage.clone();
        let lines = async { Revision::forked_from(&self.root, since).await?.changed_lines().await }.await;
        // Outside a repository there are no changed lines, which matters only if they were asked about.
        let lines = lines.or_else(|error| {
            if since == "HEAD" && rules.changed_lines == 0.0 { Ok(BTreeMap::new()) } else { Err(error) }
        })?;
        let (count, uncovered_changed_lines) = report.of_lines(&lines);
        let mut shortfalls = if is_whole { report.shortfalls(&rules) } else { Vec::new() };
        shortfalls.extend(coverage::shortfall("changed lines", count, rules.changed_lines).filter(|_| count.total > 0));

        let measured: Vec<_> =
            report.files.iter().filter(|(_, file)| !file.lines.is_empty()).map(|(path, _)| path).collect();
        let is_missing = |path: &&String| !measured.contains(path) && report.could_hold(path);
        let missing: Vec<_> = lines
            .keys()
            .filter(is_missing)
            .map(|path| format!("{path} has changed, and the report has none of its lines"))
            .collect();
        let mut poor: Vec<_> = report
            .files
            .iter()
            .filter_map(|(path, file)| Some((file.percentage().filter(|it| *it < POOR && is_whole)?, path)))
            .collect();
        poor.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut recommendations: Vec<_> = poor
            .iter()
            .take(3)
            .map(|(covered, path)| format!("Add tests for {path}: {covered}% of its lines are covered"))
            .collect();
        recommendations.extend((poor.len() > 3).then(|| format!("{} more are below {POOR}%", poor.len() - 3)));
        if rules.changed_lines > 0.0 { &mut shortfalls } else { &mut recommendations }.extend(missing);

        let coverage = report.totals.each().into_iter().map(|(name, count)| (name, count.percentage())).collect();
        if is_whole {
            self.store(move |storage, project| storage.history.save_coverage(project, time, &report.totals, &report))
                .await?;
        }
        let history = self.history().await?;
        Ok(CoverageView {
            coverage,
            measured_at: time,
            is_partial: !is_whole,
            trend: Trend::of(history.iter().map(|(_, totals)| totals)),
            history: history
                .iter()
                .take(SHOWN_HISTORY)
                .map(|(time, totals)| (*time, totals.lines.percentage()))
                .collect(),
            uncovered_changed_lines,
            shortfalls,
            recommendations,
        })
    }
}
