//! The project's files, each with its hash and what it imports. A refresh reads only those that were touched.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, mpsc};
use std::time::SystemTime;

use globset::GlobSet;
use ignore::{WalkBuilder, WalkState};
use rayon::prelude::*;
use rehearse_base::paths;
use rehearse_base::settings::Settings;
use xxhash_rust::xxh3::xxh3_64;

use crate::imports::{self, Facts};
use crate::{Error, Result, kind};

/// A larger file is told apart by its size and time, and is not parsed.
const MAX_READ_BYTES: u64 = 4 << 20;
/// What tools and editors write. The first few are common names for folders of source too, so they count only at the top
/// of a package; `.gitignore` has the rest.
const OUTPUT: [&str; 4] = ["dist", "build", "coverage", "target"];
const MANIFESTS: [&str; 4] = ["package.json", "Cargo.toml", "pyproject.toml", "setup.py"];
const LITTER: [&str; 2] = [
    "**/{node_modules,.git,.next,.cache,.venv,venv,.tox,__pycache__,.pytest_cache,.nyc_output,.DS_Store}",
    "**/{*~,.*.sw?,.#*,#*#,4913,*.tmp,*.tmp.[0-9]*,*___jb_*,*.pyc,.coverage,*.timestamp-*.mjs}",
];

/// Parsers recurse as deep as their input nests.
static PARSERS: LazyLock<Option<rayon::ThreadPool>> =
    LazyLock::new(|| rayon::ThreadPoolBuilder::new().stack_size(512 << 20).build().ok());

pub fn hash(bytes: &[u8]) -> u64 {
    xxh3_64(bytes)
}

#[derive(Debug)]
pub struct File {
    pub modified: SystemTime,
    size: u64,
    pub hash: u64,
    pub(crate) facts: Facts,
}

pub struct Index {
    pub root: PathBuf,
    pub files: BTreeMap<String, File>,
    pub folders: Vec<PathBuf>,
    excluded: GlobSet,
    data_dir: PathBuf,
}

/// The files that changed, each with its hash before, if it was there.
pub type Changes = BTreeMap<String, Option<u64>>;

impl Index {
    /// It is empty until it is refreshed.
    pub fn new(settings: &Settings) -> Result<Self> {
        let excluded: Vec<_> = settings.watch.exclude.iter().map(String::as_str).chain(LITTER).collect();
        Ok(Self {
            root: settings.project.clone(),
            files: BTreeMap::new(),
            folders: Vec::new(),
            excluded: kind::globs(&excluded)?,
            data_dir: settings.data_dir.clone(),
        })
    }

    pub fn hash_of(&self, path: &str) -> Option<u64> {
        self.files.get(path).map(|file| file.hash)
    }

    pub fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.files.keys().map(String::as_str).filter(move |path| kind::name(path) == name)
    }

    pub fn text(&self, path: &str) -> Option<String> {
        rehearse_base::text::read(&self.root.join(path)).ok()
    }

    /// Whether the settings or the defaults leave out this file.
    pub fn excludes(&self, path: &str) -> bool {
        kind::ancestors(path).chain([path]).any(|part| !part.is_empty() && self.skips(&self.root.join(part)))
    }

    fn skips(&self, path: &Path) -> bool {
        let is_at_top = |folder: &Path| folder == self.root || MANIFESTS.iter().any(|name| folder.join(name).is_file());
        path == self.data_dir
            || path.strip_prefix(&self.root).is_ok_and(|relative| self.excluded.is_match(relative))
            || (path.extension().is_some_and(|it| it == "log")
                && !kind::is_in(&paths::display(&self.root, path), &kind::TEST_FOLDERS))
            || (OUTPUT.iter().any(|name| path.ends_with(name)) && path.parent().is_some_and(is_at_top))
    }

    pub fn refresh(&mut self) -> Result<Changes> {
        std::fs::read_dir(&self.root).map_err(|error| Error::at(&self.root, error))?;
        let (mut found, mut touched) = (BTreeMap::new(), Vec::new());
        self.folders.clear();
        for (path, stamp) in self.walk() {
            let Some((modified, size)) = stamp else {
                self.folders.push(path);
                continue;
            };
            let path = paths::display(&self.root, &path);
            match self.files.get(&path).is_some_and(|file| (file.modified, file.size) == (modified, size)) {
                true => found.extend(self.files.remove_entry(&path)),
                false => touched.push((path, modified, size)),
            }
        }
        let parsers = PARSERS.as_ref().ok_or_else(|| Error::Invalid("no thread could be started".into()))?;
        let read = |(path, modified, size): (String, _, _)| {
            let bytes = (size <= MAX_READ_BYTES).then(|| std::fs::read(self.root.join(&path)).ok()).flatten();
            let hash = bytes.as_deref().map_or_else(|| hash(format!("{modified:?} {size}").as_bytes()), hash);
            let facts = imports::facts(&path, bytes.as_deref());
            (path, File { modified, size, hash, facts })
        };
        let mut changes = Changes::new();
        for (path, file) in parsers.install(|| touched.into_par_iter().map(read).collect::<Vec<_>>()) {
            let before = self.files.remove(&path).map(|file| file.hash);
            changes.extend((before != Some(file.hash)).then(|| (path.clone(), before)));
            found.insert(path, file);
        }
        let deleted = std::mem::replace(&mut self.files, found);
        changes.extend(deleted.into_iter().map(|(path, file)| (path, Some(file.hash))));
        Ok(changes)
    }

    /// Each folder, and each file with its time and size.
    fn walk(&self) -> Vec<(PathBuf, Option<(SystemTime, u64)>)> {
        let (sender, entries) = mpsc::channel();
        WalkBuilder::new(&self.root).hidden(false).require_git(false).build_parallel().run(|| {
            Box::new(|entry| {
                let Some(path) =
                    entry.ok().map(ignore::DirEntry::into_path).filter(|it| *it == self.root || !self.skips(it))
                else {
                    return WalkState::Skip;
                };
                let _ = match path.metadata() {
                    Ok(it) if it.is_file() => sender.send((path, it.modified().ok().zip(Some(it.len())))),
                    Ok(it) if it.is_dir() => sender.send((path, None)),
                    _ => Ok(()),
                };
                WalkState::Continue
            })
        });
        entries.try_iter().collect()
    }
}
