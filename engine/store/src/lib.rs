//! What Rehearse keeps: history in SQLite, and projects, cases and templates as files. Everything here blocks.

pub mod artifacts;
mod history;
mod import;
mod library;
mod templates;

use std::io;
use std::path::{Path, PathBuf};

use rehearse_base::paths::{self, Writing};
use rehearse_base::settings::Settings;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::history::{BoardFilter, Flakiness, History, HistoryPage, Located, RunFilter};
pub use self::import::{Imported, import_opentester};
pub use self::library::{Case, CaseChange, CaseEntry, DEFAULT_PROJECT, Library, Project, TargetType};
pub use self::templates::{CATEGORIES, Template, TemplateMetadata, TemplateVariable, Templates};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("there is no {0} with the id `{1}`")]
    NotFound(&'static str, String),
    #[error("{0}")]
    Invalid(String),
    #[error("the file has changed since it was read, so nothing was saved")]
    Changed,
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("the history database failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the history database cannot be opened by this version of Rehearse: {0}")]
    Migration(#[from] rusqlite_migration::Error),
    #[error("a stored record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
}

pub struct Storage {
    pub history: History,
    pub library: Library,
    pub templates: Templates,
}

impl Storage {
    pub fn open(settings: &Settings) -> Result<Self> {
        settings.create_data_dir().map_err(at(&settings.data_dir))?;
        Ok(Self {
            history: History::open(&settings.data_dir, &settings.project)?,
            library: Library::new(settings),
            templates: Templates::new(&settings.data_dir),
        })
    }

    /// Has it work for another project on the same data folder.
    pub fn turn_to(&mut self, settings: &Settings) -> &mut Self {
        (self.history.workspace, self.library) = (settings.project.to_string_lossy().into(), Library::new(settings));
        self
    }
}

/// Names the file that an I/O error is about.
fn at(path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |source| StoreError::File { path: path.into(), source }
}

/// Keeps other processes out until the file is dropped.
fn lock(path: &Path) -> Result<std::fs::File> {
    let file = std::fs::File::create(path).map_err(at(path))?;
    file.lock().map_err(at(path)).map(|()| file)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let json = rehearse_base::text::read(path).map_err(at(path))?;
    serde_json::from_str(&json).map_err(|error| at(path)(error.into()))
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    paths::write(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes(), Writing::Replace).map_err(at(path))
}

/// Refuses an id that could not be one part of a path or URL.
fn check_id(id: &str) -> Result<()> {
    match (1..=100).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
        true => Ok(()),
        false => Err(StoreError::Invalid("an id is 1 to 100 letters, digits, - and _".into())),
    }
}
