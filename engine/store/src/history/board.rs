//! The runs of every project on the data folder.

use chrono::{DateTime, Utc};
use rehearse_runner::record::Record;
use rusqlite::params;
use serde::Deserialize;
use uuid::Uuid;

use super::History;
use crate::Result;

/// A record, with the folder of its project.
#[derive(Deserialize)]
pub struct Located(pub String, pub Record);

#[derive(Default)]
pub struct BoardFilter {
    pub workspace: Option<String>,
    /// A project's id, or the name of another runner's suite.
    pub suite: Option<String>,
    /// A status, `flaky`, or `open` for any that is not final.
    pub status: Option<String>,
    /// A part of the name or the file.
    pub search: Option<String>,
    pub since: Option<DateTime<Utc>>,
    pub before: Option<DateTime<Utc>>,
    pub limit: u16,
}

impl History {
    /// Newest first, without their steps.
    pub fn board(&mut self, filter: &BoardFilter) -> Result<Vec<Located>> {
        self.close_abandoned()?;
        let BoardFilter { workspace, suite, status, search, since, before, limit } = filter;
        let query = "SELECT '[' || json_quote(workspace) || ',' || summary || ']' FROM (
                SELECT workspace, summary, started_us FROM runs
                WHERE started_us >= ?1 AND started_us < ?2 AND (?3 IS NULL OR workspace = ?3) AND (?4 IS NULL OR project_id = ?4)
                AND CASE coalesce(?5, '')
                    WHEN '' THEN 1
                    WHEN 'open' THEN status NOT IN ('completed', 'failed', 'stopped', 'skipped')
                    WHEN 'flaky' THEN status = 'completed' AND json_array_length(summary, '$.earlier_failures')
                    ELSE status = ?5 END
                AND (?6 IS NULL OR instr(lower((summary ->> 'name') || ' ' || key), lower(?6)))
                ORDER BY started_us DESC LIMIT ?7
            ) ORDER BY started_us DESC";
        let micros = |time: &Option<DateTime<Utc>>, otherwise| time.map_or(otherwise, |time| time.timestamp_micros());
        self.rows(
            query,
            params![micros(since, i64::MIN), micros(before, i64::MAX), workspace, suite, status, search, limit],
        )
    }

    /// Each project's folder with each of its suites.
    pub fn suites(&self) -> Result<Vec<(String, String)>> {
        let query = "SELECT json_array(workspace, project_id) FROM (
                SELECT DISTINCT workspace, project_id FROM executions WHERE project_id != ''
                UNION SELECT workspace, project_id FROM suite_runs WHERE is_listed)";
        self.rows(query, [])
    }

    /// One execution, or one run of a suite.
    pub fn locate(&mut self, id: Uuid) -> Result<Option<Located>> {
        self.close_abandoned()?;
        let query = "SELECT '[' || json_quote(workspace) || ',' || record || ']' FROM (
                SELECT workspace, record FROM executions WHERE id = ?1 UNION ALL SELECT workspace, record FROM suite_runs WHERE id = ?1)";
        Ok(self.rows(query, [id.to_string()])?.pop())
    }

    /// This project's test files that have a test whose latest verdict is a failure.
    pub fn failing_files(&mut self) -> Result<Vec<String>> {
        self.close_abandoned()?;
        let query = "SELECT DISTINCT summary -> 'file' FROM (
                SELECT summary, status, max(started_us) FROM executions
                WHERE workspace = ?1 AND key > ' ' AND status IN ('completed', 'failed')
                AND NOT coalesce(summary ->> 'assisted', 0) GROUP BY key
            ) WHERE status = 'failed'";
        self.rows(query, [&self.workspace])
    }
}
