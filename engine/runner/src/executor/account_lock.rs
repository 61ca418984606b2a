//! File locks that coordinate the logins of one account among workers and processes.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::Duration;

use rehearse_base::paths;

/// Another process may hold a lock, and gives no sign when it releases it.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
pub enum LockMode {
    Shared,
    Exclusive,
}

/// Waits for a lock on the file at `path`. Closing the returned file releases it.
pub async fn lock_file(path: &Path, mode: LockMode) -> io::Result<File> {
    paths::create_private_dir(&path.with_file_name(""))?;
    let file = File::create(path)?;
    loop {
        let attempt = if mode == LockMode::Shared { file.try_lock_shared() } else { file.try_lock() };
        match attempt {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL_INTERVAL).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// Like [`lock_file`], but a waiting exclusive lock keeps new shared ones from being granted before it.
pub async fn lock_account(path: &Path, mode: LockMode) -> io::Result<File> {
    let _queue = lock_file(&path.with_extension("queue"), LockMode::Exclusive).await?;
    lock_file(&path.with_extension("account"), mode).await
}
