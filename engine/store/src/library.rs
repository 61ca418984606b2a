//! Projects and cases. A case is a test file. A project is a folder in the tests folder that has a `.project.json`;
//! every other test belongs to the default project.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use rehearse_base::paths::{self, Writing};
use rehearse_base::settings::Settings;
use rehearse_lang::load;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Result, StoreError, at, check_id, read_json, write_json};

pub const DEFAULT_PROJECT: &str = "default";
const MANIFEST: &str = ".project.json";

pub struct Library {
    workspace: PathBuf,
    tests: PathBuf,
    lock: PathBuf,
}

/// A label only: any test may mix shell, HTTP and browser steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TargetType {
    #[default]
    Cli,
    Web,
    Gui,
    Tui,
}

/// The contents of a `.project.json`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    pub id: String,
    pub name: String,
    pub target_type: TargetType,
    pub prd_content: Option<String>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    /// What is known of the cases besides their text, by file name.
    cases: BTreeMap<String, CaseEntry>,
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseEntry {
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub execution_mode: Option<String>,
    pub template_id: Option<String>,
    /// When Rehearse created the file.
    pub created_at: Option<DateTime<Utc>>,
    /// Of what Rehearse last wrote to a file that it created. Any other content is someone's work, and outlives its project.
    digest: Option<Uuid>,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub entry: CaseEntry,
    pub project_id: String,
    pub path: PathBuf,
}

/// The fields to set on a case. The others stay as they are.
#[derive(Clone, Debug, Default)]
pub struct CaseChange {
    /// The version of the text that the change was made to. It is refused if the file has another.
    pub version: Option<Uuid>,
    pub name: Option<String>,
    pub description: Option<String>,
    pub execution_mode: Option<String>,
    pub template_id: Option<String>,
    pub source: Option<String>,
}

impl Case {
    pub fn source(&self) -> Result<String> {
        rehearse_base::text::read(&self.path).map_err(at(&self.path))
    }

    fn digest(&self) -> Option<Uuid> {
        Some(Self::version_of(&self.source().ok()?))
    }

    pub fn version_of(source: &str) -> Uuid {
        Uuid::new_v5(&Uuid::NAMESPACE_OID, source.as_bytes())
    }

    pub fn updated_at(&self) -> DateTime<Utc> {
        self.path.metadata().and_then(|metadata| metadata.modified()).map(Into::into).unwrap_or_default()
    }
}

impl Project {
    pub fn new(name: String, target_type: TargetType) -> Self {
        let now = Utc::now();
        Self { id: Uuid::new_v4().to_string(), name, target_type, created_at: now, updated_at: now, ..Self::default() }
    }

    fn save(&mut self) -> Result<()> {
        self.updated_at = Utc::now();
        write_json(&self.folder.join(MANIFEST), self)
    }
}

impl Library {
    pub fn new(settings: &Settings) -> Self {
        let tests = settings.tests.canonicalize().unwrap_or_else(|_| settings.tests.clone());
        Self { workspace: settings.project.clone(), tests, lock: settings.data_dir.join("library.lock") }
    }

    /// The projects, newest first, and then the default one.
    pub fn projects(&self) -> Result<Vec<Project>> {
        let read = |folder: PathBuf| Ok(Project { folder: folder.clone(), ..read_json(&folder.join(MANIFEST))? });
        let folders = fs::read_dir(&self.tests).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut projects: Vec<Project> =
            folders.filter(|folder| folder.join(MANIFEST).is_file()).map(read).collect::<Result<_>>()?;
        projects.sort_by_key(|project| std::cmp::Reverse(project.created_at));

        let name = paths::display(&self.workspace, &self.tests);
        let mut default =
            Project { name, target_type: TargetType::Web, folder: self.tests.clone(), ..Project::default() };
        if self.tests.join(MANIFEST).is_file() {
            default = read(self.tests.clone())?;
        }
        projects.push(Project { id: DEFAULT_PROJECT.into(), ..default });
        Ok(projects)
    }

    pub fn project(&self, id: &str) -> Result<Project> {
        self.projects()?
            .into_iter()
            .find(|project| project.id == id)
            .ok_or_else(|| StoreError::NotFound("project", id.into()))
    }

    pub fn create_project(&self, mut project: Project) -> Result<Project> {
        let _alone = crate::lock(&self.lock)?;
        fs::create_dir_all(&self.tests).map_err(at(&self.tests))?;
        project.folder = first_free(&self.tests, &project.name, "", |folder| fs::create_dir(folder))?;
        project.save().map(|()| project)
    }

    pub fn update_project(&self, id: &str, name: Option<String>, prd_content: Option<String>) -> Result<Project> {
        let _alone = crate::lock(&self.lock)?;
        let project = self.project(id)?;
        let mut project =
            Project { name: name.unwrap_or(project.name), prd_content: prd_content.or(project.prd_content), ..project };
        project.save().map(|()| project)
    }

    /// Deletes the project and the files that Rehearse created in it. Returns whether other files remain.
    pub fn delete_project(&self, id: &str) -> Result<bool> {
        let _alone = crate::lock(&self.lock)?;
        let project = self.project(id)?;
        if id == DEFAULT_PROJECT {
            return Err(StoreError::Invalid("the default project cannot be deleted".into()));
        }
        for case in self
            .cases(&project)?
            .iter()
            .filter(|case| case.entry.digest.is_some() && case.entry.digest == case.digest())
        {
            self.remove_file(&case.path)?;
        }
        let manifest = project.folder.join(MANIFEST);
        fs::remove_file(&manifest).map_err(at(&manifest))?;
        Ok(fs::remove_dir(&project.folder).is_err())
    }

    pub fn cases(&self, project: &Project) -> Result<Vec<Case>> {
        if !project.folder.is_dir() {
            return Ok(Vec::new());
        }
        let files = load::discover(&project.folder).map_err(|error| StoreError::Invalid(error.to_string()))?;
        let projects = self.projects()?;
        Ok(files
            .into_iter()
            .map(|path| self.case_at(&projects, path))
            .filter(|case| case.project_id == project.id)
            .collect())
    }

    /// The case that a file is, wherever it lies. Without an entry, its id follows from its path.
    pub fn case_at(&self, projects: &[Project], path: PathBuf) -> Case {
        let project = projects.iter().find(|project| path.starts_with(&project.folder));
        let known = project.and_then(|project| project.cases.get(&paths::display(&project.folder, &path)));
        let derived =
            || Uuid::new_v5(&Uuid::NAMESPACE_URL, paths::display(&self.workspace, &path).as_bytes()).to_string();
        let entry = known.cloned().unwrap_or_else(|| CaseEntry { id: derived(), ..CaseEntry::default() });
        Case { entry, project_id: project.map_or(DEFAULT_PROJECT, |project| &project.id).into(), path }
    }

    pub fn all_cases(&self) -> Result<Vec<Case>> {
        let files = if self.tests.is_dir() { load::discover(&self.tests) } else { Ok(Vec::new()) };
        let (files, projects) = (files.map_err(|error| StoreError::Invalid(error.to_string()))?, self.projects()?);
        Ok(files.into_iter().map(|path| self.case_at(&projects, path)).collect())
    }

    /// The case with this id, which must be in `project_id` if that is given.
    pub fn case(&self, project_id: Option<&str>, id: &str) -> Result<Case> {
        let cases = project_id.map_or_else(|| self.all_cases(), |project| self.cases(&self.project(project)?))?;
        cases.into_iter().find(|case| case.entry.id == id).ok_or_else(|| StoreError::NotFound("case", id.into()))
    }

    /// Changes the case with this id, or creates one. A new file never replaces another.
    pub fn save_case(&self, project_id: Option<&str>, id: Option<&str>, change: CaseChange) -> Result<Case> {
        let _alone = crate::lock(&self.lock)?;
        id.map(check_id).transpose()?;
        let existing = self.all_cases()?.into_iter().find(|case| Some(&*case.entry.id) == id);
        if change.version.is_some() && change.version != existing.as_ref().and_then(Case::digest) {
            return Err(StoreError::Changed);
        }
        let owner = existing.as_ref().map(|case| case.project_id.as_str());
        if project_id.zip(owner).is_some_and(|(wanted, owner)| wanted != owner) {
            return Err(StoreError::Invalid("that case belongs to another project".into()));
        }
        let mut project = self.project(owner.or(project_id).unwrap_or(DEFAULT_PROJECT))?;
        let source = change.source.as_deref();
        // Only an editor, which a person has, gives a version.
        let is_unedited = |case: &Case| case.entry.digest.is_some() && case.entry.digest == case.digest();
        let is_own = change.version.is_none() && existing.as_ref().is_none_or(is_unedited);
        let mut case = match existing {
            Some(case) => {
                let path = self.confined(&case.path)?;
                source.map(|source| rehearse_base::text::rewrite(&path, source)).transpose().map_err(at(&path))?;
                case
            }
            None => {
                let write = |path: &Path| {
                    paths::write(path, source.unwrap_or("meta: {draft: true}\nsteps: []\n").as_bytes(), Writing::New)
                };
                let path = first_free(&project.folder, change.name.as_deref().unwrap_or_default(), ".yaml", write)?;
                let derived = self.case_at(&[], path);
                let id = id.map_or(derived.entry.id, String::from);
                Case {
                    entry: CaseEntry { id, created_at: Some(Utc::now()), ..CaseEntry::default() },
                    project_id: project.id.clone(),
                    path: derived.path,
                }
            }
        };

        case.entry.digest = case.digest().filter(|_| is_own);
        let entry = &mut case.entry;
        entry.name = change.name.or(entry.name.take());
        entry.description = change.description.or(entry.description.take());
        entry.execution_mode = change.execution_mode.or(entry.execution_mode.take());
        entry.template_id = change.template_id.or(entry.template_id.take());
        // A test that says everything about itself needs no manifest beside it.
        let own_name = source.and_then(|source| rehearse_lang::parse(source, &[]).document?.name());
        let is_plain = entry.name == own_name
            && entry.description.is_none()
            && entry.execution_mode.is_none()
            && entry.template_id.is_none();
        let file = paths::display(&project.folder, &case.path);
        if project.id != DEFAULT_PROJECT
            || !is_plain
            || project.cases.contains_key(&file)
            || entry.id != self.case_at(&[], case.path.clone()).entry.id
        {
            project.cases.insert(file, entry.clone());
            project.save()?;
        }
        Ok(case)
    }

    pub fn delete_case(&self, project_id: Option<&str>, id: &str) -> Result<Case> {
        let _alone = crate::lock(&self.lock)?;
        let case = self.case(project_id, id)?;
        self.remove_file(&case.path)?;
        let mut project = self.project(&case.project_id)?;
        if project.cases.remove(&paths::display(&project.folder, &case.path)).is_some() {
            project.save()?;
        }
        Ok(case)
    }

    /// Removes a test and its remembered locators.
    fn remove_file(&self, path: &Path) -> Result<()> {
        self.confined(path)?;
        let _ = fs::remove_file(path.with_extension("locators.json"));
        fs::remove_file(path).map_err(at(path))
    }

    fn confined(&self, path: &Path) -> Result<PathBuf> {
        paths::confine(&self.tests, path).map_err(|outside| StoreError::Invalid(outside.to_string()))
    }
}

/// Creates `name`, or else `name-2` and so on, and returns the path that was free.
fn first_free(
    folder: &Path,
    name: &str,
    ending: &str,
    create: impl Fn(&Path) -> std::io::Result<()>,
) -> Result<PathBuf> {
    let stem = Some(paths::slug(name)).filter(|stem| !stem.is_empty()).unwrap_or_else(|| "untitled".into());
    for path in rehearse_base::text::numbered(&stem, '-').map(|name| folder.join(name + ending)) {
        match path.symlink_metadata().map_or_else(|_| create(&path), |_| Err(ErrorKind::AlreadyExists.into())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return created.map_err(at(&path)).map(|()| path),
        }
    }
    Err(at(folder)(ErrorKind::AlreadyExists.into()))
}
