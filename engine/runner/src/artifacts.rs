//! The files that one execution or session leaves: where they go, and how to find them again.

use std::io;
use std::path::{Path, PathBuf};

use rehearse_base::paths::{self, Writing};
use rehearse_base::text::numbered;

use crate::plugins::TRACE_KINDS;

pub const TRACE: &str = "trace";
pub const SUMMARY: &str = "trace.md";

/// A path in `folder` that nothing has yet.
pub(crate) fn free_path(folder: &Path, stem: &str, ending: &str) -> PathBuf {
    numbered(stem, '-').map(|name| folder.join(name + ending)).find(|path| !path.exists()).unwrap_or_default()
}

pub(crate) fn save_picture(folder: &Path, stem: &str, png: &[u8]) -> io::Result<PathBuf> {
    let path = free_path(folder, stem, ".png");
    paths::write(&path, png, Writing::NewPrivate).map(|()| path)
}

/// A PNG picture's width and height.
pub(crate) fn png_size(png: &[u8]) -> Option<(u32, u32)> {
    image::ImageReader::with_format(io::Cursor::new(png), image::ImageFormat::Png).into_dimensions().ok()
}

/// Each kind of file that can be read back, with its subfolder and how its name ends.
pub fn kinds() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let others =
        [("summary", TRACE, SUMMARY), ("picture", "", ".png"), ("video", "", ".webm"), ("subtitles", "", ".srt")];
    TRACE_KINDS.into_iter().map(|(kind, ending)| (kind, TRACE, ending)).chain(others)
}

/// The files of one kind, in the order that they were made. `None` if there is no such kind.
pub fn list(folder: &Path, kind: &str) -> Option<Vec<PathBuf>> {
    let (_, subfolder, ending) = kinds().find(|(name, ..)| *name == kind)?;
    let entries = std::fs::read_dir(folder.join(subfolder)).into_iter().flatten().flatten();
    let mut found: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| path.to_string_lossy().ends_with(ending)).collect();
    // A trace's files are numbered, and may be rewritten later.
    let made = |path: &Path| path.metadata().and_then(|it| it.modified()).ok().filter(|_| subfolder.is_empty());
    found.sort_by_cached_key(|path| (made(path), path.clone()));
    Some(found)
}
