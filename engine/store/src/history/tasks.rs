//! Task sessions that have ended.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::History;
use crate::Result;

impl History {
    /// `words` is what a search looks in.
    pub fn save_task(&mut self, id: &str, created_at: &str, words: &str, session: &impl Serialize) -> Result<()> {
        let row = [id, &self.workspace, created_at, &words.to_lowercase(), &serde_json::to_string(session)?];
        Ok(self.database.execute("INSERT OR REPLACE INTO tasks VALUES (?1, ?2, ?3, ?4, ?5)", row).map(drop)?)
    }

    pub fn task<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        Ok(self.rows("SELECT session FROM tasks WHERE workspace = ?1 AND id = ?2", [&self.workspace, id])?.pop())
    }

    /// The newest of those whose words hold `query`.
    pub fn tasks<T: DeserializeOwned>(&self, query: &str, limit: u32) -> Result<Vec<T>> {
        let select =
            "SELECT session FROM tasks WHERE workspace = ?1 AND instr(words, ?2) ORDER BY created_at DESC LIMIT ?3";
        self.rows(select, params![self.workspace, query.to_lowercase(), limit])
    }
}
