//! Runs of tests, each with how flaky its test looked by then.

use rehearse_runner::Cause;
use rehearse_runner::record::Record;
use rusqlite::params;

use super::History;
use super::flakiness::{Flakiness, Tries, estimate};
use crate::Result;

/// How many of a test's latest runs count.
const WINDOW: u16 = 100;

#[derive(Clone, Debug)]
pub struct RunFilter {
    /// A test file's label.
    pub file: Option<String>,
    /// An execution's or a run's id.
    pub run_id: Option<String>,
    pub limit: u32,
    pub offset: u32,
}

impl History {
    /// Newest first, without their steps.
    pub fn runs(&mut self, RunFilter { file, run_id, limit, offset }: &RunFilter) -> Result<Vec<(Record, Flakiness)>> {
        self.close_abandoned()?;
        let scope = match (run_id, file) {
            (Some(_), _) => "(id = ?3 OR run_id = ?3) AND +workspace = ?1",
            (_, Some(_)) => "workspace = ?1 AND key >= ?2 AND key <= ?2 || ' \\' AND ?3 IS NULL",
            _ => "workspace = ?1 AND ?3 IS NULL",
        };
        // Jobs have no key, and a trial's starts with a tab.
        let query = format!(
            "SELECT summary FROM executions WHERE {scope} AND +key > ' ' AND (?2 IS NULL OR summary ->> 'file' = ?2)
             ORDER BY started_us DESC LIMIT ?4 OFFSET ?5"
        );
        let records: Vec<Record> = self.rows(&query, params![self.workspace, file, run_id, limit, offset])?;
        records
            .into_iter()
            .map(|record| self.flakiness(&self.workspace, &record).map(|flakiness| (record, flakiness)))
            .collect()
    }

    /// As of this run. One that was helped, stopped or cut off says nothing about the test.
    pub(super) fn flakiness(&self, workspace: &str, record: &Record) -> Result<Flakiness> {
        let mut latest = self.database.prepare_cached(
            "SELECT status = 'completed', json_array_length(summary, '$.earlier_failures') FROM executions
             WHERE workspace = ?1 AND key = ?2 AND started_us <= ?3 AND NOT coalesce(summary ->> 'assisted', 0)
             AND (status = 'completed' OR (status = 'failed' AND record ->> '$.failure.cause' IS NOT ?4))
             ORDER BY started_us DESC LIMIT ?5",
        )?;
        let internal = rehearse_base::text::of_json(&serde_json::json!(Cause::Internal));
        let tries = |row: &rusqlite::Row| {
            let passed: bool = row.get(0)?;
            Ok(Tries { failed: row.get::<_, u32>(1)? + u32::from(!passed), passed })
        };
        let since = params![workspace, record.key, record.start_time.timestamp_micros(), internal, WINDOW];
        let mut runs = latest.query_map(since, tries)?.collect::<Result<Vec<_>, _>>()?;
        runs.reverse();
        Ok(estimate(&runs))
    }
}
