//! The log that all processes on a data folder write to: lines of JSON, in this file and the one before it.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;
use uuid::Uuid;

use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::text::clip;

const MAX_FILE_BYTES: u64 = 2 << 20;
const MAX_MESSAGE_CHARS: usize = 4000;

static BOOK: OnceLock<Book> = OnceLock::new();
static FRESH: LazyLock<broadcast::Sender<Entry>> = LazyLock::new(|| broadcast::Sender::new(512));

struct Book {
    /// The older, and the one that is written to.
    files: [PathBuf; 2],
    secrets: Secrets,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub id: Uuid,
    pub timestamp: DateTime<Utc>,
    pub level: Level,
    pub component: String,
    pub message: String,
    pub metadata: Metadata,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Metadata {
    pub pid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Success,
    Warn,
    Error,
}

fn files(settings: &Settings) -> [PathBuf; 2] {
    ["log.old.jsonl", "log.jsonl"].map(|name| settings.data_dir.join(name))
}

/// Until this is called, nothing is kept. Returns the secrets that are masked, which a later call adds to.
pub fn open(settings: &Settings) -> Secrets {
    let book = BOOK.get_or_init(|| Book { files: files(settings), secrets: Secrets::default() });
    settings.known_secrets().values().iter().for_each(|secret| book.secrets.add(secret));
    book.secrets.clone()
}

/// A failure to write has nowhere to be reported, and nothing is kept before the data folder exists.
pub fn note(level: Level, component: &str, message: &str) {
    let Some(Book { files: [old, current], secrets }) = BOOK.get() else { return };
    let (message, metadata) =
        (clip(&secrets.mask(message), MAX_MESSAGE_CHARS).into(), Metadata { pid: std::process::id() });
    let entry =
        Entry { id: Uuid::new_v4(), timestamp: Utc::now(), level, component: component.into(), message, metadata };
    let append = || {
        let mut options = fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.append(true).create(true).open(current)?;
        // In one write, so that the lines of two processes do not mix.
        file.write_all((serde_json::to_string(&entry)? + "\n").as_bytes())?;
        if file.metadata()?.len() > MAX_FILE_BYTES && current.metadata()?.len() > MAX_FILE_BYTES {
            fs::rename(current, old)?;
        }
        io::Result::Ok(())
    };
    let _ = (append(), FRESH.send(entry));
}

/// This process's entries from now on.
pub fn follow() -> broadcast::Receiver<Entry> {
    FRESH.subscribe()
}

/// Oldest first.
pub fn read(settings: &Settings) -> Vec<Entry> {
    let bytes = files(settings).map(|path| fs::read(path).unwrap_or_default()).concat();
    bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

pub fn clear(settings: &Settings) -> io::Result<()> {
    files(settings).iter().filter(|path| path.exists()).try_for_each(fs::remove_file)
}
