//! How the processes that share a data folder find each other. Each announces itself there, beside a socket that only
//! its owner can reach.

#[cfg(unix)]
mod socket;
#[cfg(not(unix))]
#[path = "no_socket.rs"]
mod socket;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::socket::*;
use crate::owner::{self, Claim};
use crate::paths;
use crate::settings::Settings;

static OWN_ID: LazyLock<Uuid> = LazyLock::new(Uuid::new_v4);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Presence {
    pub id: Uuid,
    pub pid: u32,
    /// Such as `stdio` or `watch`.
    pub command: String,
    pub project: PathBuf,
    pub started: DateTime<Utc>,
}

/// It is withdrawn when this is dropped, or else by the next process that looks.
pub struct Announcement {
    path: PathBuf,
    _claim: Claim,
}

pub fn own_id() -> Uuid {
    *OWN_ID
}

pub fn folder(settings: &Settings) -> PathBuf {
    settings.data_dir.join("processes")
}

pub fn announce(settings: &Settings, command: &str) -> io::Result<Announcement> {
    settings.create_data_dir()?;
    paths::create_private_dir(&folder(settings))?;
    list(settings);
    let (id, pid, project) = (own_id(), std::process::id(), settings.project.clone());
    let own = Presence { id, pid, command: command.into(), project, started: Utc::now() };
    let path = folder(settings).join(format!("{id}.json"));
    Ok(Announcement { _claim: Claim::saying(&path, &serde_json::to_vec(&own)?)?, path })
}

fn withdraw(path: &Path) {
    let _ = (fs::remove_file(path.with_extension("sock")), fs::remove_file(path));
}

impl Drop for Announcement {
    fn drop(&mut self) {
        withdraw(&self.path);
    }
}

/// The live processes, oldest first.
pub fn list(settings: &Settings) -> Vec<Presence> {
    let paths = fs::read_dir(folder(settings)).into_iter().flatten().flatten().map(|entry| entry.path());
    let (dead, live): (Vec<_>, _) = paths
        .filter(|path| path.extension().is_some_and(|it| it == "json"))
        .partition(|path| owner::is_abandoned(path));
    dead.iter().for_each(|path| withdraw(path));
    let mut all: Vec<Presence> =
        live.iter().filter_map(|path| serde_json::from_slice(&fs::read(path).ok()?).ok()).collect();
    all.sort_by_key(|it| it.started);
    all
}
