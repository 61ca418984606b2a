//! Every run's record. Several processes share the database, and each marks the runs that it owns.

mod board;
mod changes;
mod flakiness;
mod runs;
mod suites;
mod tasks;
mod trends;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Utc};
use rehearse_base::owner::{self, Claim};
use rehearse_base::paths;
use rehearse_runner::diagnosis::Memory;
use rehearse_runner::record::{Progress, Record, Status, Verdict};
use rehearse_runner::{Cause, Failure};
use rusqlite::{Connection, Params, TransactionBehavior, params};
use rusqlite_migration::{M, Migrations};
use serde::de::DeserializeOwned;
use uuid::Uuid;

pub use self::board::{BoardFilter, Located};
pub use self::flakiness::Flakiness;
pub use self::runs::RunFilter;
use crate::{Result, at};

const MIGRATIONS: [&str; 5] = [
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
    include_str!("migrations/4.sql"),
    include_str!("migrations/5.sql"),
];

/// A trial is of text that no file holds, so it is kept apart from its test's runs.
fn stored_key(key: &str, is_trial: bool) -> String {
    format!("{}{key}", if is_trial { "\t" } else { "" })
}

pub struct History {
    database: Connection,
    pub(crate) workspace: String,
    owners: PathBuf,
    owner: String,
    _claim: Claim,
}

/// Which records to list, newest first.
#[derive(Clone, Debug)]
pub struct HistoryPage {
    pub project_id: Option<String>,
    /// Only those that started before this.
    pub before: Option<DateTime<Utc>>,
    pub limit: u16,
}

impl History {
    pub fn open(data_dir: &Path, workspace: &Path) -> Result<Self> {
        let owners = data_dir.join("owners");
        paths::create_private_dir(&owners).map_err(at(&owners))?;
        let owner = Uuid::new_v4().to_string();
        let _claim = Claim::new(&owners.join(&owner)).map_err(at(&owners))?;

        // SQLite does not wait its turn to switch to WAL, and two processes must not both migrate.
        let _alone = crate::lock(&data_dir.join("history.lock"))?;
        let mut database = Connection::open(data_dir.join("history.db"))?;
        database.busy_timeout(Duration::from_secs(20))?;
        database.pragma_update(None, "journal_mode", "WAL")?;
        database.pragma_update(None, "synchronous", "NORMAL")?;
        Migrations::new(MIGRATIONS.map(M::up).into()).to_latest(&mut database)?;

        let mut history = Self { database, workspace: workspace.to_string_lossy().into(), owners, owner, _claim };
        history.close_abandoned()?;
        for claim in fs::read_dir(&history.owners).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if claim.file_name().is_some_and(|name| name.len() == history.owner.len()) && owner::is_abandoned(&claim) {
                let _ = fs::remove_file(claim);
            }
        }
        Ok(history)
    }

    /// Adds or updates records, all or none.
    pub fn save(&mut self, records: &[Record]) -> Result<()> {
        let transaction = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for record in records {
            let mut statement = transaction.prepare_cached(
                "INSERT INTO executions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT (id)
                 DO UPDATE SET status = ?6, started_us = ?7, owner = ?8, summary = ?9, record = ?10 WHERE owner IS NOT NULL",
            )?;
            statement.execute(params![
                record.execution_id.to_string(),
                record.run_id.to_string(),
                self.workspace,
                record.project_id,
                stored_key(&record.key, record.trial),
                record.status.name(),
                record.start_time.timestamp_micros(),
                (!record.status.is_final()).then_some(&self.owner),
                serde_json::to_string(&record.summary())?,
                serde_json::to_string(record)?,
            ])?;
        }
        Ok(transaction.commit()?)
    }

    /// The execution with this id or, if it is a run's id, all of that run's in order.
    pub fn find(&mut self, id: Uuid) -> Result<Vec<Record>> {
        self.close_abandoned()?;
        self.rows("SELECT record FROM executions WHERE id = ?1 OR run_id = ?1 ORDER BY rowid", [id.to_string()])
    }

    /// Records without their steps and diagnostics.
    pub fn page(&mut self, page: &HistoryPage) -> Result<Vec<Record>> {
        self.close_abandoned()?;
        let before = page.before.map_or(i64::MAX, |time| time.timestamp_micros());
        let project = if page.project_id.is_some() { "project_id = ?4" } else { "?4 IS NULL" };
        let query = format!(
            "SELECT summary FROM executions WHERE workspace = ?1 AND started_us < ?2 AND {project} ORDER BY started_us DESC LIMIT ?3"
        );
        self.rows(&query, params![self.workspace, before, page.limit, page.project_id])
    }

    /// Those of `keys` whose latest run did not pass on its own.
    pub fn last_failed(&mut self, keys: Vec<String>) -> Result<HashSet<String>> {
        self.close_abandoned()?;
        let mut latest = self.database.prepare_cached(
            "SELECT status != 'completed' OR coalesce(summary ->> 'assisted', 0) FROM executions
             WHERE workspace = ?1 AND key = ?2 AND owner IS NULL ORDER BY started_us DESC LIMIT 1",
        )?;
        let mut failed = HashSet::new();
        for key in keys {
            if latest.query_map([&self.workspace, &key], |row| row.get(0))?.next().transpose()? == Some(true) {
                failed.insert(key);
            }
        }
        Ok(failed)
    }

    /// A test of this file whose latest run failed.
    pub fn last_failure(&mut self, file: &str) -> Result<Option<Record>> {
        self.close_abandoned()?;
        // A data row's key is the file's with ` [N]` after it.
        let query = "SELECT record, max(started_us) FROM executions WHERE workspace = ?1 AND owner IS NULL
                     AND key >= ?2 AND key <= ?2 || ' \\' AND summary ->> 'file' = ?2 GROUP BY key";
        let latest: Vec<Record> = self.rows(query, [&self.workspace, file])?;
        Ok(latest.into_iter().find(|record| record.status == Status::Failed))
    }

    pub fn remember(&mut self, key: &str, is_trial: bool, memory: &Memory) -> Result<()> {
        let mut statement = self.database.prepare_cached("INSERT OR REPLACE INTO memories VALUES (?1, ?2, ?3)")?;
        statement.execute([&self.workspace, &stored_key(key, is_trial), &serde_json::to_string(memory)?])?;
        Ok(())
    }

    pub fn recall(&self, key: &str) -> Result<Option<Memory>> {
        Ok(self.rows("SELECT memory FROM memories WHERE workspace = ?1 AND key = ?2", [&self.workspace, key])?.pop())
    }

    /// Makes a trial count as a run of its tests, now that their files hold what it tried.
    pub fn adopt_trial(&mut self, run_id: Uuid) -> Result<()> {
        let transaction = self.database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for statement in [
            "UPDATE OR REPLACE memories SET key = substr(key, 2)
             WHERE (workspace, key) IN (SELECT workspace, key FROM executions WHERE run_id = ?1)",
            "UPDATE executions SET key = summary ->> 'key', summary = json_remove(summary, '$.trial'),
             record = json_remove(record, '$.trial') WHERE run_id = ?1",
        ] {
            transaction.execute(statement, [run_id.to_string()])?;
        }
        Ok(transaction.commit()?)
    }

    fn rows<T: DeserializeOwned>(&self, query: &str, parameters: impl Params) -> Result<Vec<T>> {
        let mut statement = self.database.prepare_cached(query)?;
        let rows = statement.query_map(parameters, |row| row.get::<_, String>(0))?;
        let read = |json: String| {
            // Blocks within calls nest deeper than serde_json allows by default, though only as deep as the executor does.
            let mut reader = serde_json::Deserializer::from_str(&json);
            reader.disable_recursion_limit();
            serde::Deserialize::deserialize(&mut reader)
        };
        rows.map(|json| Ok(read(json?)?)).collect()
    }

    /// Fails the runs whose process ended before they did.
    fn close_abandoned(&mut self) -> Result<()> {
        let owners: Vec<String> = {
            let mut open =
                self.database.prepare_cached("SELECT DISTINCT owner FROM executions WHERE owner IS NOT NULL")?;
            open.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?
        };
        for owner in owners {
            let claim = self.owners.join(&owner);
            if owner != self.owner && (owner::is_abandoned(&claim) || !claim.exists()) {
                let mut records: Vec<Record> = self.rows("SELECT record FROM executions WHERE owner = ?1", [owner])?;
                let cut_off =
                    Failure::new(Cause::Internal, "the run was cut off: its Rehearse process ended before it did");
                for record in &mut records {
                    record.apply(Progress::Finished(Verdict::Failed(cut_off.clone())));
                    (record.duration_ms, record.end_time) = (0, Some(record.start_time));
                }
                self.save(&records)?;
            }
        }
        Ok(())
    }
}

impl Drop for History {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.owners.join(&self.owner));
    }
}
