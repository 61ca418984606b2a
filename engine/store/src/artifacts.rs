//! Keeps the artifacts folder within its limits.

use std::fs;
use std::time::{Duration, SystemTime};

use rehearse_base::settings::Settings;
use uuid::Uuid;

/// Removes the oldest runs' artifacts past the limits of age and size. The newest run's always stay.
pub fn prune(settings: &Settings) {
    let runs = fs::read_dir(settings.artifacts_dir()).into_iter().flatten().flatten();
    let runs = runs.filter(|entry| entry.file_name().to_str().is_some_and(|name| Uuid::parse_str(name).is_ok()));
    let mut runs: Vec<_> =
        runs.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
    runs.sort_by(|a, b| b.cmp(a));

    let max_age = Duration::from_secs(u64::from(settings.artifacts.keep_days) * 24 * 3600);
    let mut bytes = 0;
    for (index, (modified, folder)) in runs.into_iter().enumerate() {
        let files = walkdir::WalkDir::new(&folder).into_iter().flatten();
        bytes += files.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum::<u64>();
        let is_old = SystemTime::now().duration_since(modified).is_ok_and(|age| age > max_age);
        if (is_old || (index > 0 && bytes > u64::from(settings.artifacts.max_megabytes) << 20))
            && let Err(error) = fs::remove_dir_all(&folder)
        {
            log::warn!("cannot remove {}: {error}", folder.display());
        }
    }
}
