//! The runs of suites.

use rehearse_runner::record::Record;
use rusqlite::params;
use serde_json::Value;

use super::History;
use crate::Result;

/// Over all projects.
const KEPT: u16 = 5000;

impl History {
    /// `is_listed` is false for a suite whose tests are executions of their own.
    pub fn save_suite_run(&mut self, project: &str, record: &Record, result: &Value, is_listed: bool) -> Result<()> {
        let (id, started) = (record.execution_id.to_string(), record.start_time.timestamp_micros());
        let (summary, whole) = (serde_json::to_string(&record.summary())?, serde_json::to_string(record)?);
        let row = params![
            id,
            project,
            record.project_id,
            record.status.name(),
            started,
            is_listed,
            summary,
            result.to_string(),
            whole
        ];
        self.database.execute("INSERT INTO suite_runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)", row)?;
        self.database.execute("DELETE FROM suite_runs WHERE rowid <= last_insert_rowid() - ?1", [KEPT])?;
        Ok(())
    }

    /// Newest first.
    pub fn suite_results(&self, project: &str, limit: u16) -> Result<Vec<Value>> {
        self.rows(
            "SELECT result FROM suite_runs WHERE workspace = ?1 ORDER BY started_us DESC LIMIT ?2",
            params![project, limit],
        )
    }
}
