//! Finds test files and reads them, with the files whose flows they call.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rehearse_base::secrets::Secrets;
use rehearse_base::{paths, text};

use crate::{Action, Document, Place, Problem, lint};

const MAX_IMPORT_DEPTH: usize = 16;
/// More problems than this in one file are counted, not shown.
const MAX_SHOWN: usize = 100;

/// A valid file.
#[derive(Debug)]
pub struct TestFile {
    pub path: PathBuf,
    /// The path as reports show it.
    pub label: String,
    /// The folder that the file's own paths may not leave: the project, or its own folder if it lies outside.
    pub root: PathBuf,
    pub source: String,
    pub document: Document,
    /// The files that its `call` steps name.
    pub imports: HashMap<String, Arc<TestFile>>,
    pub warnings: Findings,
}

impl TestFile {
    pub fn name(&self) -> String {
        self.document.name().unwrap_or_else(|| self.path.file_stem().unwrap_or_default().to_string_lossy().into())
    }

    /// Whether the file is one that `is_wanted` picks, or calls into one.
    pub fn uses(&self, is_wanted: &impl Fn(&Path) -> bool) -> bool {
        is_wanted(&self.path) || self.imports.values().any(|other| other.uses(is_wanted))
    }

    /// The file that a `depends_on` names, which may leave out its ending.
    pub fn dependency(&self, name: &str) -> Option<PathBuf> {
        ["", ".yaml", ".yml"]
            .into_iter()
            .filter_map(|ending| self.sibling(&format!("{name}{ending}")).ok())
            .find(|path| path.is_file())
    }

    /// Resolves a path that the file gives relative to itself.
    pub fn sibling(&self, relative: &str) -> Result<PathBuf, paths::Outside> {
        paths::confine(&self.root, &self.path.with_file_name(relative))
    }
}

/// The problems of one file.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub label: String,
    pub problems: Vec<Problem>,
    /// The problems as a compiler would print them, with secrets masked.
    rendered: Vec<String>,
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered.join("\n"))?;
        match self.problems.len() - self.rendered.len() {
            0 => Ok(()),
            more => write!(f, "\n{}: and {more} more", self.label),
        }
    }
}

impl std::error::Error for Findings {}

pub type Loaded = Result<Arc<TestFile>, Findings>;

/// Reads each file once.
pub struct Loader {
    project: PathBuf,
    given: Vec<String>,
    secrets: Secrets,
    loaded: HashMap<PathBuf, Loaded>,
    loading: Vec<PathBuf>,
    /// Text to read in place of what these files hold.
    pub drafts: HashMap<PathBuf, String>,
}

impl Loader {
    /// `given` names the variables that the run will supply.
    pub fn new(project: &Path, given: Vec<String>, secrets: Secrets) -> Self {
        Self {
            project: project.into(),
            given,
            secrets,
            loaded: HashMap::new(),
            loading: Vec::new(),
            drafts: HashMap::new(),
        }
    }

    pub fn file(&mut self, path: &Path) -> Loaded {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        if let Some(known) = self.loaded.get(&path) {
            return known.clone();
        }
        let loaded = match self.drafts.get(&path).cloned().map_or_else(|| text::read(&path), Ok) {
            Ok(source) => self.text(&path, &source),
            Err(error) => Err(self.findings(&path, "", vec![Problem::error(Place::default(), error.to_string())])),
        };
        self.loaded.insert(path, loaded.clone());
        loaded
    }

    /// Reads `source` as if it were saved at `path`.
    pub fn text(&mut self, path: &Path, source: &str) -> Loaded {
        let crate::Parsed { document, mut problems } = crate::parse(source, &self.given);
        let Some(document) = document else { return Err(self.findings(path, source, problems)) };
        let root = if path.starts_with(&self.project) { &self.project } else { path.parent().unwrap_or(path) };
        let mut file = TestFile {
            path: path.into(),
            label: paths::display(&self.project, path),
            root: root.into(),
            source: source.into(),
            document,
            imports: HashMap::new(),
            warnings: Findings::default(),
        };

        self.loading.push(path.into());
        let mut imports = HashMap::new();
        for step in file.document.all_steps() {
            let Action::Call { file: Some(relative), .. } = &step.action else { continue };
            match self.import(&file, relative) {
                Ok(other) => {
                    problems.extend(lint::call(step, &other.document));
                    imports.insert(relative.clone(), other);
                }
                Err(why) => problems.push(Problem::error(step.at, format!("cannot call into {relative}: {why}"))),
            }
        }
        self.loading.pop();

        file.imports = imports;
        file.warnings = self.findings(path, source, problems);
        if file.warnings.problems.iter().any(Problem::is_error) { Err(file.warnings) } else { Ok(Arc::new(file)) }
    }

    fn import(&mut self, from: &TestFile, relative: &str) -> Result<Arc<TestFile>, String> {
        let path = from.sibling(relative).map_err(|outside| outside.to_string())?;
        if self.loading.contains(&path) || self.loading.len() > MAX_IMPORT_DEPTH {
            return Err(format!(
                "the files call each other in a circle, or deeper than the limit of {MAX_IMPORT_DEPTH}"
            ));
        }
        self.file(&path).map_err(|findings| {
            findings.problems.iter().find(|problem| problem.is_error()).map(Problem::to_string).unwrap_or_default()
        })
    }

    pub fn findings(&self, path: &Path, source: &str, mut problems: Vec<Problem>) -> Findings {
        let label = paths::display(&self.project, path);
        let lines: Vec<_> = if problems.is_empty() { Vec::new() } else { source.lines().collect() };
        problems.iter_mut().for_each(|problem| problem.message = self.secrets.mask(&problem.message));
        let render = |problem: &Problem| {
            let line = problem.at.line.checked_sub(1).and_then(|index| lines.get(index));
            problem.render(&label, line.copied(), &self.secrets)
        };
        Findings { rendered: problems.iter().take(MAX_SHOWN).map(render).collect(), label, problems }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct Unreadable {
    path: PathBuf,
    cause: String,
}

/// `path` itself if it is a file, or the YAML files below it, in order. Hidden folders and `node_modules` are passed over.
pub fn discover(path: &Path) -> Result<Vec<PathBuf>, Unreadable> {
    let is_passed_over = |entry: &walkdir::DirEntry| {
        entry.depth() > 0
            && entry.file_name().to_str().is_some_and(|name| name.starts_with('.') || name == "node_modules")
    };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|it| !is_passed_over(it))
    {
        let entry = entry.map_err(|error| Unreadable {
            path: error.path().unwrap_or(path).into(),
            cause: error.io_error().map_or_else(|| error.to_string(), ToString::to_string),
        })?;
        if entry.file_type().is_file() && (entry.depth() == 0 || is_yaml(entry.path())) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

pub fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"))
}
