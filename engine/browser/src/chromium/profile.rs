//! Throwaway profile folders, and the removal of those that a killed process left behind.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use rehearse_base::owner::{self, Claim};
use tempfile::TempDir;

const PREFIX: &str = "rehearse-profile-";
const CLAIM: &str = "rehearse.lock";

#[derive(Debug)]
pub struct Profile {
    folder: TempDir,
    _claim: Claim,
}

impl Profile {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir()?;
        Ok(Self { _claim: Claim::new(&folder.path().join(CLAIM))?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn user_data(&self) -> PathBuf {
        self.path().join("browser")
    }
}

/// Removes the profiles whose owner is dead. A folder without our claim in it is not ours, and stays.
pub fn sweep_profiles() {
    for entry in fs::read_dir(env::temp_dir()).into_iter().flatten().flatten() {
        let path = entry.path();
        let is_profile = entry.file_name().to_string_lossy().starts_with(PREFIX) && !path.is_symlink();
        if is_profile
            && owner::is_abandoned(&path.join(CLAIM))
            && let Err(error) = fs::remove_dir_all(&path)
        {
            log::debug!("cannot remove {}: {error}", path.display());
        }
    }
}
