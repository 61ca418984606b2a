//! What a project's history adds up to. `project` is its folder, and times are in microseconds.

use rehearse_runner::record::Record;
use rusqlite::params;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Flakiness, History};
use crate::Result;

const TOP: u16 = 10;
/// The runs since ?2 that have a verdict on their test.
const DECIDED: &str = "FROM runs WHERE workspace = ?1 AND started_us >= ?2 AND status IN ('completed', 'failed')
    AND NOT coalesce(summary ->> 'assisted', 0)";

/// The runs that began in one stretch of time.
#[derive(Deserialize, Serialize)]
pub struct Bucket {
    /// Counted from the first stretch.
    pub index: u32,
    pub passed: u32,
    pub failed: u32,
    pub mean_ms: f64,
}

impl History {
    pub fn buckets(&self, project: &str, since: i64, width: i64) -> Result<Vec<Bucket>> {
        let query = format!(
            "SELECT json_object('index', (started_us - ?2) / ?3, 'passed', sum(status = 'completed'), 'failed', sum(status = 'failed'),
             'mean_ms', round(avg(summary ->> 'duration_ms'))) {DECIDED} GROUP BY (started_us - ?2) / ?3"
        );
        self.rows(&query, params![project, since, width])
    }

    /// Each message with how often it came, and the id of its latest run.
    pub fn commonest_errors(&self, project: &str, since: i64) -> Result<Vec<(String, u32, String)>> {
        let query = format!(
            "SELECT json_array(coalesce(summary ->> 'error_message', ''), count(*), summary ->> 'execution_id'), max(started_us)
             {DECIDED} AND status = 'failed' GROUP BY summary ->> 'error_message' ORDER BY count(*) DESC LIMIT ?3"
        );
        self.rows(&query, params![project, since, TOP])
    }

    /// The latest run of each test that looks flaky, the worst first.
    pub fn flakiest(&self, project: &str, since: i64) -> Result<Vec<(Record, Flakiness)>> {
        let query = format!(
            "SELECT summary, max(started_us), sum((status = 'failed') + json_array_length(summary, '$.earlier_failures')) AS failures
             {DECIDED} AND key != '' GROUP BY key HAVING failures AND sum(status = 'completed')
             ORDER BY min(failures, sum(status = 'completed')) DESC LIMIT ?3"
        );
        let suspects: Vec<Record> = self.rows(&query, params![project, since, TOP * 3])?;
        let judged =
            suspects.into_iter().map(|record| self.flakiness(project, &record).map(|flakiness| (record, flakiness)));
        let mut all: Vec<_> = judged.collect::<Result<_>>()?;
        all.retain(|(_, flakiness)| flakiness.is_flaky);
        all.sort_by(|a, b| b.1.pfs_score.total_cmp(&a.1.pfs_score));
        all.truncate(TOP.into());
        Ok(all)
    }

    pub fn save_complexity(&mut self, project: &str, time: i64, totals: &impl Serialize) -> Result<()> {
        let row = params![project, time, serde_json::to_string(totals)?];
        Ok(self.database.execute("INSERT OR REPLACE INTO complexity VALUES (?1, ?2, ?3)", row).map(drop)?)
    }

    /// Newest first.
    pub fn complexity_history<T: DeserializeOwned>(&self, project: &str) -> Result<Vec<(i64, T)>> {
        let query = "SELECT '[' || time_us || ',' || totals || ']' FROM complexity WHERE project = ?1 ORDER BY time_us DESC LIMIT 500";
        self.rows(query, [project])
    }
}
