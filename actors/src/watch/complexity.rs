//! The complexity of a project's files, now and at a revision.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rehearse_base::text;
use rehearse_changes::complexity::{self, Comparison, Function};
use rehearse_changes::git::Revision;
use rehearse_changes::kind::{self, Kind};
use serde::{Deserialize, Serialize};

use super::Project;
use crate::{Error, Result};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileComplexity {
    pub file_path: String,
    pub total_complexity: u32,
    pub nodes: Vec<Function>,
    /// Those at or over the warning threshold.
    pub high_complexity_nodes: Vec<Function>,
}

#[derive(Default, Serialize)]
pub struct ComplexityReport {
    pub reports: Vec<FileComplexity>,
    /// Of the files that could not be measured.
    pub errors: Vec<String>,
}

/// Of a whole project.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ComplexityTotals {
    /// The mean of its functions'.
    pub avg_complexity: f64,
    pub high_complexity_functions: usize,
    pub high_complexity_files: usize,
}

impl ComplexityReport {
    fn totals(&self) -> ComplexityTotals {
        let sum = |of: fn(&FileComplexity) -> usize| self.reports.iter().map(of).sum::<usize>();
        let mean = sum(|it| it.total_complexity as usize) as f64 / sum(|it| it.nodes.len()).max(1) as f64;
        ComplexityTotals {
            avg_complexity: (mean * 100.0).round() / 100.0,
            high_complexity_functions: sum(|it| it.high_complexity_nodes.len()),
            high_complexity_files: sum(|it| it.high_complexity_nodes.len().min(1)),
        }
    }
}

impl Project {
    /// Those of the files that have functions to measure, and that the settings do not leave out.
    pub fn measurable(&self, mut files: BTreeSet<String>) -> Result<BTreeSet<String>> {
        let rules = &self.service.settings().complexity;
        let (include, exclude) = (kind::globs(&rules.include)?, kind::globs(&rules.exclude)?);
        files.retain(|path| {
            let is_source =
                matches!(Kind::of(path), Kind::Script | Kind::Python | Kind::Rust) && !path.starts_with("../");
            is_source
                && self.root.join(path).is_file()
                && (include.is_empty() || include.is_match(path))
                && !exclude.is_match(path)
        });
        Ok(files)
    }

    /// The files that are named, those in the folders that are, or else those that have changed.
    pub async fn to_measure(&self, paths: Vec<PathBuf>, since: &str) -> Result<BTreeSet<String>> {
        let (since, named) =
            (paths.is_empty().then_some(since), paths.iter().filter(|path| !self.root.join(path).is_dir()));
        let named: Vec<_> = named.map(|path| self.relative(path)).collect::<Result<_>>()?;
        Ok(self.measurable(self.changes(paths, since).await?.unwrap_or_default())?.into_iter().chain(named).collect())
    }

    pub async fn all_measurable(&self) -> Result<BTreeSet<String>> {
        self.measurable(self.with_index(|index| index.files.keys().cloned().collect()).await?)
    }

    /// A measure of the whole project enters its history.
    pub async fn complexity(&self, files: BTreeSet<String>) -> Result<ComplexityReport> {
        let is_whole = !files.is_empty() && files == self.all_measurable().await?;
        let (warning, root) = (self.service.settings().complexity.warning, self.root.clone());
        let measured = tokio::task::spawn_blocking(move || complexity::measure_files(&root, files)).await;
        let mut report = ComplexityReport::default();
        for (file_path, functions) in measured.map_err(|_| Error::Crashed)? {
            match functions {
                Ok(nodes) => {
                    let high_complexity_nodes = nodes.iter().filter(|it| it.complexity >= warning).cloned().collect();
                    report.reports.push(FileComplexity {
                        file_path,
                        total_complexity: complexity::total(&nodes),
                        nodes,
                        high_complexity_nodes,
                    });
                }
                Err(error) => report.errors.push(error.to_string()),
            }
        }
        if is_whole {
            let (now, totals) = (chrono::Utc::now().timestamp_micros(), report.totals());
            self.store(move |storage, project| storage.history.save_complexity(project, now, &totals)).await?;
        }
        Ok(report)
    }

    pub async fn compare_complexity(&self, path: String, revision: &str) -> Result<Comparison> {
        let (before, name) =
            (Revision::named(&self.root, revision).await?.text(&path).await, format!("{revision}:{path}"));
        let now = text::read(&self.root.join(&path)).map_err(|error| Error::Invalid(format!("{path}: {error}")))?;
        let compare = move || {
            Ok(Comparison::new(
                &path,
                &complexity::measure(&name, &before.unwrap_or_default())?,
                &complexity::measure(&path, &now)?,
            ))
        };
        tokio::task::spawn_blocking(compare).await.map_err(|_| Error::Crashed)?
    }
}
