//! Test files, as the library and the language see them together.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use rehearse_base::paths;
use rehearse_base::secrets::is_secret_name;
use rehearse_base::text::of_json;
use rehearse_lang::load::{Loaded, Loader};
use rehearse_store::{Case, CaseChange, DEFAULT_PROJECT};
use serde::Serialize;
use serde_json::{Map, Value};

use super::Service;
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize)]
pub struct CaseSummary {
    pub id: String,
    pub project_id: String,
    pub name: String,
    pub description: String,
    pub execution_mode: String,
    pub step_count: usize,
    pub tags: Vec<String>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub path: PathBuf,
    pub relative_path: String,
    /// The first mistake in the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip)]
    pub base_url: Option<String>,
    #[serde(skip)]
    pub depends_on: Vec<PathBuf>,
    #[serde(skip)]
    pub is_library: bool,
    /// Whether it checks anything.
    #[serde(skip)]
    pub asserts: bool,
}

fn summarize(case: Case, loader: &mut Loader) -> CaseSummary {
    let (loaded, updated_at) = (loader.file(&case.path), case.updated_at());
    let document = loaded.as_ref().ok().map(|file| &file.document);
    let stem = || case.path.file_stem().unwrap_or_default().to_string_lossy().into();
    CaseSummary {
        name: case.entry.name.or_else(|| document?.name()).unwrap_or_else(stem),
        description: case.entry.description.or_else(|| document?.description()).unwrap_or_default(),
        execution_mode: case.entry.execution_mode.unwrap_or_else(|| "headless".into()),
        base_url: document.and_then(|document| document.base_url.as_ref()).map(ToString::to_string),
        depends_on: loaded
            .iter()
            .flat_map(|file| file.document.depends_on.0.iter().filter_map(|it| file.dependency(&it.0)))
            .collect(),
        step_count: document.map_or(0, |document| document.steps.len()),
        tags: document.map(|document| document.tags()).unwrap_or_default(),
        asserts: document.is_some_and(|document| document.asserts()),
        is_library: document.is_some_and(|document| document.is_library()),
        relative_path: loaded.as_ref().map_or_else(|findings| findings.label.clone(), |file| file.label.clone()),
        error: loaded
            .as_ref()
            .err()
            .and_then(|findings| findings.problems.iter().find(|it| it.is_error()))
            .map(ToString::to_string),
        created_at: case.entry.created_at.unwrap_or(updated_at),
        updated_at,
        id: case.entry.id,
        project_id: case.project_id,
        path: case.path,
    }
}

impl Service {
    /// Reads what the files say about themselves, off the actors' thread.
    pub async fn summarize(&self, cases: Vec<Case>) -> Result<Vec<CaseSummary>> {
        let mut loader = self.loader(Vec::new());
        let summaries =
            tokio::task::spawn_blocking(move || cases.into_iter().map(|case| summarize(case, &mut loader)).collect());
        summaries.await.map_err(|_| Error::Crashed)
    }

    pub async fn summary(&self, case: Case) -> Result<CaseSummary> {
        self.summarize(vec![case]).await?.pop().ok_or(Error::Crashed)
    }

    /// The cases of one project, or of all.
    pub async fn cases(&self, project_id: Option<String>) -> Result<Vec<Case>> {
        self.store(move |storage| match project_id {
            Some(id) => storage.library.cases(&storage.library.project(&id)?),
            None => storage.library.all_cases(),
        })
        .await
    }

    pub async fn case(&self, project_id: Option<String>, id: String) -> Result<Case> {
        self.store(move |storage| storage.library.case(project_id.as_deref(), &id)).await
    }

    /// Checks a test's text as if it were saved in `folder`, or in the tests folder.
    pub async fn validate(&self, source: String, folder: Option<PathBuf>) -> Result<Loaded> {
        let (mut loader, path) =
            (self.loader(Vec::new()), folder.unwrap_or_else(|| self.settings().tests.clone()).join("(text)"));
        tokio::task::spawn_blocking(move || loader.text(&path, &source)).await.map_err(|_| Error::Crashed)
    }

    /// Creates a case, or changes the one with this id. Text with a mistake in it is refused.
    pub async fn save_case(
        &self,
        project_id: Option<String>,
        id: Option<String>,
        change: CaseChange,
    ) -> Result<CaseSummary> {
        if change.name.as_ref().is_some_and(|name| name.trim().is_empty()) {
            return Err(Error::invalid("the name is empty"));
        }
        if let Some(source) = change.source.clone() {
            let (project_id, id) = (project_id.clone(), id.clone());
            let folder = self.store(move |storage| match id.and_then(|id| storage.library.case(None, &id).ok()) {
                Some(case) => Ok(case.path.with_file_name("")),
                None => Ok(storage.library.project(project_id.as_deref().unwrap_or(DEFAULT_PROJECT))?.folder),
            });
            self.validate(source, Some(folder.await?))
                .await?
                .map_err(|findings| Error::Invalid(format!("nothing was saved:\n{findings}")))?;
        }
        self.summary(
            self.store(move |storage| storage.library.save_case(project_id.as_deref(), id.as_deref(), change)).await?,
        )
        .await
    }

    /// Saves a case made from a template, and returns it with its text.
    pub async fn instantiate(
        &self,
        template_id: String,
        project_id: String,
        mut values: Map<String, Value>,
        mut change: CaseChange,
    ) -> Result<(CaseSummary, String)> {
        for (name, value) in values.iter_mut().filter(|(name, value)| is_secret_name(name) && *value != "") {
            let secret = of_json(value);
            if !(secret.starts_with("${env.") && secret.ends_with('}')) {
                *value = self.variable_for(&secret, &format!("APP_{}", name.to_uppercase()))?.into();
            }
        }
        let id = template_id.clone();
        let source = self.store(move |storage| storage.templates.get(&id)?.fill(&values)).await?;
        (change.source, change.template_id) = (Some(source.clone()), Some(template_id.clone()));
        let case = self.save_case(Some(project_id), None, change).await?;
        self.store(move |storage| storage.templates.note_use(&template_id)).await?;
        Ok((case, source))
    }

    /// The files that `wanted` names: a path in the project, a case's id or name, or a part of exactly one path.
    pub async fn find_tests(&self, wanted: &str) -> Result<Vec<PathBuf>> {
        let settings = self.settings();
        if wanted.trim().is_empty() {
            return Err(Error::invalid("name a test file or folder; list_tests shows them"));
        }
        for root in [&settings.project, &settings.tests] {
            if let Some(path) = paths::confine(root, wanted.as_ref()).ok().filter(|path| path.exists()) {
                return rehearse_lang::load::discover(&path).map_err(Error::invalid);
            }
        }
        let all = self.summarize(self.cases(None).await?).await?;
        let lower = wanted.to_lowercase();
        let is_named = |case: &&CaseSummary| {
            case.id == wanted || case.path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(wanted))
        };
        let stages: [&dyn Fn(&&CaseSummary) -> bool; 3] =
            [&is_named, &|case| case.name.to_lowercase() == lower, &|case| {
                case.relative_path.to_lowercase().contains(&lower)
            }];
        match stages
            .map(|stage| all.iter().filter(stage).collect::<Vec<_>>())
            .into_iter()
            .find(|found| !found.is_empty())
            .as_deref()
        {
            Some([case]) => Ok(vec![case.path.clone()]),
            Some(several) => {
                let names: Vec<_> = several.iter().take(20).map(|case| case.relative_path.as_str()).collect();
                Err(Error::Invalid(format!(
                    "`{wanted}` matches {} tests; choose one: {}",
                    several.len(),
                    names.join(", ")
                )))
            }
            None => Err(Error::NotFound(format!("no test in the project matches `{wanted}`; list_tests shows them"))),
        }
    }
}
