//! Where files may be read and written. Every path that comes from a client or a test goes through [`confine`].

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[error("{} is outside the project folder {}", path.display(), root.display())]
pub struct Outside {
    path: PathBuf,
    root: PathBuf,
}

/// Resolves `path` against `root`, following links, and refuses it if it leads out of `root`. It need not exist yet.
pub fn confine(root: &Path, path: &Path) -> Result<PathBuf, Outside> {
    let outside = || Outside { path: path.into(), root: root.into() };
    let root = root.canonicalize().map_err(|_| outside())?;
    let wanted = root.join(path);
    // A dangling link counts as existing, and then cannot be made canonical.
    let existing = wanted.ancestors().find(|part| part.symlink_metadata().is_ok()).ok_or_else(outside)?;
    let mut resolved = existing.canonicalize().map_err(|_| outside())?;
    for part in wanted.strip_prefix(existing).map_err(|_| outside())?.components() {
        match part {
            Component::Normal(name) => resolved.push(name),
            _ => return Err(outside()),
        }
    }
    if resolved.starts_with(&root) { Ok(resolved) } else { Err(outside()) }
}

/// `path` as users know it: relative to `root` where it can be, with forward slashes.
pub fn display(root: &Path, path: &Path) -> String {
    path.strip_prefix(root).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Creates a folder and its parents, for the user's eyes only.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// How [`write`] treats an existing file, and who may read the new one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writing {
    New,
    NewPrivate,
    Replace,
    ReplacePrivate,
}

/// Writes a whole file or none of it, creating its folder.
pub fn write(path: &Path, contents: &[u8], how: Writing) -> io::Result<()> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut builder = tempfile::Builder::new();
    if matches!(how, Writing::NewPrivate | Writing::ReplacePrivate) {
        create_private_dir(folder)?;
    } else {
        std::fs::create_dir_all(folder)?;
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    }
    let mut file = builder.tempfile_in(folder)?;
    file.write_all(contents)?;
    let placed = if matches!(how, Writing::Replace | Writing::ReplacePrivate) {
        file.persist(path)
    } else {
        file.persist_noclobber(path)
    };
    placed.map(drop).map_err(|failed| failed.error)
}

/// A file name for `title`: its letters and digits in lower case, joined by hyphens.
pub fn slug(title: &str) -> String {
    let words: Vec<_> = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase().chars().take(60).collect()
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_inside_the_root() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap().join("project");
        std::fs::create_dir_all(root.join("qa")).unwrap();
        std::os::unix::fs::symlink(dir.path(), root.join("up")).unwrap();
        std::os::unix::fs::symlink(dir.path().join("missing"), root.join("dangling")).unwrap();

        assert_eq!(confine(&root, Path::new("qa/../qa/new/a.yaml")).unwrap(), root.join("qa/new/a.yaml"));
        for path in ["../a", "qa/../../a", "new/../../a", "up/a", "dangling", "dangling/a", "/a"] {
            assert!(confine(&root, Path::new(path)).is_err(), "{path}");
        }
    }
}
