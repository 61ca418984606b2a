//! A project's files and suites, and the choice among their tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rehearse_base::paths;
use rehearse_base::settings::watch::{Runner, Suite};
use rehearse_base::text::advise;
use rehearse_changes::git::Revision;
use rehearse_changes::index::Index;
use rehearse_changes::select::{Scope, Selector};
use rehearse_changes::{footprint, kind, suites};
use rehearse_store::{Storage, StoreError};
use serde::Serialize;
use tokio::sync::Mutex;

use crate::{Error, Result, RunRequest, Service};

#[derive(Clone)]
pub struct Project {
    /// With this project's settings.
    pub service: Service,
    /// How its browser tests run.
    pub request: RunRequest,
    pub root: PathBuf,
    index: Arc<Mutex<Index>>,
}

#[derive(Clone, Default)]
pub struct Wanted {
    /// `None` for every test.
    pub changed: Option<BTreeSet<String>>,
    /// Empty for every suite.
    pub suites: Vec<String>,
    /// What else to run of each suite.
    pub also: BTreeMap<String, Scope>,
}

#[derive(Clone, Serialize)]
pub struct Choice {
    #[serde(skip)]
    pub settings: Suite,
    pub suite: String,
    #[serde(flatten)]
    pub scope: Scope,
}

#[derive(Clone, Default, Serialize)]
pub struct Selection {
    pub changed: BTreeSet<String>,
    /// Those with something to run, in the order that they do.
    pub suites: Vec<Choice>,
}

impl Project {
    pub async fn open(service: Service) -> Result<Self> {
        let settings = service.settings();
        let mut request = service.run_request();
        request.policy.has_agent = false;
        let project = Self {
            root: settings.project.clone(),
            index: Arc::new(Mutex::new(Index::new(&settings)?)),
            service,
            request,
        };
        project.with_index(Index::refresh).await??;
        Ok(project)
    }

    /// Off the actors' thread.
    pub(super) async fn with_index<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Index) -> T + Send + 'static,
    ) -> Result<T> {
        let mut index = self.index.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || work(&mut index)).await.map_err(|_| Error::Crashed)
    }

    /// `work` also gets the name that the project has in the store.
    pub(super) async fn store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Storage, &str) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T> {
        let name = self.root.to_string_lossy().into_owned();
        self.service.store(move |storage| work(storage, &name)).await
    }

    /// The suites that the project's manifests point to.
    pub async fn detected(&self) -> Result<Vec<Suite>> {
        self.with_index(|index| suites::detect(index)).await
    }

    /// Those that are on, by priority.
    pub async fn suites(&self) -> Result<Vec<Suite>> {
        let settings = self.service.settings();
        let mut all = settings.suites.clone();
        let mut found = if settings.detect_suites { self.detected().await? } else { Vec::new() };
        let has_files = rehearse_lang::load::discover(&settings.tests).is_ok_and(|files| !files.is_empty());
        found.extend(has_files.then(|| Suite::new(Runner::Rehearse)));
        found.retain(|suite| all.iter().all(|given| given.runner != suite.runner));
        all.extend(found);
        let mut names = BTreeSet::new();
        for suite in &mut all {
            let stem = if suite.name.is_empty() { suite.runner.to_string() } else { suite.name.clone() };
            suite.name =
                rehearse_base::text::numbered(&stem, '-').find(|name| names.insert(name.clone())).unwrap_or_default();
            let problem = |what: &str| Error::Invalid(format!("the suite `{}` {what}", suite.name));
            let folder = kind::join("", &paths::display(&self.root, Path::new(&suite.folder)))
                .filter(|it| self.root.join(it).is_dir());
            suite.folder = folder.ok_or_else(|| problem("has a `folder` that is not one in the project"))?;
            if suite.runner == Runner::Junit && suite.command.is_none() {
                return Err(problem("needs a `command`"));
            }
        }
        all.retain(|suite| suite.enabled);
        all.sort_by_key(|suite| std::cmp::Reverse(suite.priority));
        Ok(all)
    }

    pub async fn suite_names(&self) -> Result<Vec<String>> {
        Ok(self.suites().await?.into_iter().map(|suite| suite.name).collect())
    }

    /// `path` is absolute or from the project, and may not lead out of it.
    pub fn relative(&self, path: &Path) -> Result<String> {
        Ok(paths::display(&self.root, &paths::confine(&self.root, path).map_err(Error::invalid)?))
    }

    /// The files at or in `paths`, and those that differ from where `HEAD` left `since`. `None` if neither is given.
    pub async fn changes(&self, paths: Vec<PathBuf>, since: Option<&str>) -> Result<Option<BTreeSet<String>>> {
        let paths: Vec<_> = paths.iter().map(|path| self.relative(path)).collect::<Result<_>>()?;
        let (mut changed, untracked) = match since {
            Some(revision) => Revision::forked_from(&self.root, revision).await?.changed().await?,
            None if paths.is_empty() => return Ok(None),
            None => Default::default(),
        };
        let excluded = kind::globs(&self.service.settings().watch.exclude)?;
        self.with_index(move |index| {
            let (folders, files): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| index.root.join(path).is_dir());
            // What is tracked is no litter, whatever it is called.
            changed.retain(|path| !kind::ancestors(path).chain([path.as_str()]).any(|part| excluded.is_match(part)));
            changed.extend(untracked.into_iter().filter(|path| !index.excludes(path)));
            changed.extend(
                index
                    .files
                    .keys()
                    .filter(|path| folders.iter().any(|it| kind::below(it, path).is_some()))
                    .cloned()
                    .chain(files),
            );
            Some(changed)
        })
        .await
    }

    pub async fn select(&self, Wanted { changed, suites: names, mut also }: Wanted) -> Result<Selection> {
        let (settings, mut suites) = (self.service.settings(), self.suites().await?);
        let known: Vec<_> = suites.iter().map(|suite| suite.name.as_str()).collect();
        if known.is_empty() {
            return Err(Error::Invalid(format!(
                "no tests were found in {}; list a suite in rehearse.toml",
                self.root.display()
            )));
        } else if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
            return Err(Error::Invalid(format!("there is no suite `{unknown}`; {}", advise(unknown, &known))));
        }

        suites.retain(|suite| names.is_empty() || names.contains(&suite.name));
        let narrows = |runner| changed.is_some() && suites.iter().any(|suite| suite.runner == runner);
        let browser = if narrows(Runner::Rehearse) { Some(self.browser_tests().await?) } else { None };
        let standing = if settings.coverage.enabled { self.standing().await? } else { None };

        self.with_index(move |index| {
            let (is_all, changed) = (changed.is_none(), changed.unwrap_or_default());
            let selector = Selector::new(index, &settings, &changed, standing.as_ref());
            let mut choices = Vec::new();
            for suite in suites {
                let of_browser = |changed: &[&str]| match &browser {
                    Some(Ok((tests, footprints))) => footprint::scope(index, tests, footprints, changed),
                    _ => Scope::Whole("a test file cannot be read".into()),
                };
                let scope = if is_all {
                    Scope::Whole("every test was asked for".into())
                } else {
                    selector.scope(&suite, of_browser)?
                };
                let scope = match (scope, also.remove(&suite.name)) {
                    (Scope::Tests(tests), Some(Scope::Tests(more))) => {
                        let still_there = more
                            .into_iter()
                            .filter(|(test, _)| suite.runner == Runner::Cargo || index.files.contains_key(test));
                        Scope::Tests(still_there.chain(tests).collect())
                    }
                    (Scope::Tests(_), Some(whole)) | (whole, _) => whole,
                };
                choices.extend((!scope.is_empty()).then(|| Choice {
                    suite: suite.name.clone(),
                    settings: suite,
                    scope,
                }));
            }

            drop(selector);
            Ok(Selection { changed, suites: choices })
        })
        .await?
    }
}
