//! What is kept for choosing tests after a change. `project` is its folder.

use chrono::{DateTime, Utc};
use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::History;
use crate::Result;

const KEPT_COVERAGE: u16 = 500;

impl History {
    /// Each with its test.
    pub fn footprints<T: DeserializeOwned>(&self, project: &str) -> Result<Vec<(String, T)>> {
        self.rows(
            "SELECT '[' || json_quote(test) || ',' || footprint || ']' FROM footprints WHERE project = ?1",
            [project],
        )
    }

    /// `None` forgets the test's.
    pub fn save_footprints(&mut self, project: &str, footprints: &[(String, Option<impl Serialize>)]) -> Result<()> {
        let transaction = self.database.transaction()?;
        for (test, footprint) in footprints {
            match footprint.as_ref().map(serde_json::to_string).transpose()? {
                Some(json) => {
                    transaction.execute("INSERT OR REPLACE INTO footprints VALUES (?1, ?2, ?3)", [project, test, &json])
                }
                None => transaction.execute("DELETE FROM footprints WHERE project = ?1 AND test = ?2", [project, test]),
            }?;
        }
        Ok(transaction.commit()?)
    }

    pub fn save_coverage(
        &mut self,
        project: &str,
        time: DateTime<Utc>,
        totals: &impl Serialize,
        report: &impl Serialize,
    ) -> Result<()> {
        let transaction = self.database.transaction()?;
        let row =
            params![project, time.timestamp_micros(), serde_json::to_string(totals)?, serde_json::to_string(report)?];
        transaction.execute("INSERT OR REPLACE INTO coverage VALUES (?1, ?2, ?3, ?4)", row)?;
        let older = "project = ?1 AND time_us < (SELECT time_us FROM coverage WHERE project = ?1 ORDER BY time_us DESC LIMIT 1 OFFSET ?2)";
        transaction.execute(&format!("UPDATE coverage SET report = NULL WHERE {older}"), params![project, 0])?;
        transaction.execute(&format!("DELETE FROM coverage WHERE {older}"), params![project, KEPT_COVERAGE])?;
        Ok(transaction.commit()?)
    }

    /// The totals with their times in microseconds, newest first.
    pub fn coverage_history<T: DeserializeOwned>(&self, project: &str) -> Result<Vec<(i64, T)>> {
        self.rows(
            "SELECT '[' || time_us || ',' || totals || ']' FROM coverage WHERE project = ?1 ORDER BY time_us DESC",
            [project],
        )
    }

    pub fn latest_coverage<T: DeserializeOwned>(&self, project: &str) -> Result<Option<T>> {
        Ok(self.rows("SELECT report FROM coverage WHERE project = ?1 AND report NOT NULL", [project])?.pop())
    }
}
