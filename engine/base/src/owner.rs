//! Tells whether the process that made something is still alive, by a file lock that the system frees when it dies.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Held for as long as the thing it stands for is in use.
#[derive(Debug)]
pub struct Claim {
    _locked: File,
}

impl Claim {
    pub fn new(path: &Path) -> io::Result<Self> {
        Self::saying(path, &[])
    }

    pub fn saying(path: &Path, contents: &[u8]) -> io::Result<Self> {
        // Locked before it gets its name, so that no other process can find it unlocked.
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(contents)?;
        file.as_file().lock()?;
        Ok(Self { _locked: file.persist(path)? })
    }
}

/// Whether a claim was made at `path` by a process that has ended.
pub fn is_abandoned(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_ok())
}
