//! The one executor of steps.

mod account_lock;
mod agent;
mod ahead;
mod blocks;
mod browse;
mod capture;
mod claims;
mod clock;
mod control;
mod fixture;
mod http;
mod login;
mod pause;
mod pictures;
mod quoting;
mod shell;
mod step;
mod test;
mod urls;
mod verification;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use rehearse_base::env::Env;
use rehearse_base::paths;
use rehearse_base::secrets::Secrets;
use rehearse_base::settings::{BaseUrl, BrowserName, Settings};
use rehearse_browser::{ContextOptions, Driver, Page, PageOptions};
use rehearse_lang::load::TestFile;
use rehearse_lang::selector::Selector;
use rehearse_lang::vars::{Binding, Vars};
use rehearse_lang::{Expr, Place};
use uuid::Uuid;

pub use self::agent::Answer;
pub(crate) use self::ahead::Ahead;
pub use self::fixture::Fixture;
pub use self::pause::{PauseAt, Pausing};
pub use self::test::{RunOptions, run_case};
pub use self::verification::{ALTERNATIVE_KEY, Verification};
use crate::diagnosis::{Memory, Notebook};
use crate::explore::Explorer;
use crate::failure::Outcome;
use crate::plugins::{Cue, Plugin, Stage};
use crate::record::{ArtifactKind, Pause, Progress};
use crate::screen::Screen;
use crate::{Failure, Origin, artifacts};

/// What an executor needs from whoever runs it.
#[async_trait(?Send)]
pub trait Host: Send {
    async fn open_browser(&mut self, request: BrowserRequest) -> Outcome<Box<dyn Driver>>;

    fn report(&mut self, progress: Progress);

    /// Offers the page of this execution or session to those who would watch it.
    fn show(&mut self, id: Uuid, screen: Screen);

    /// Whether an agent is there to answer an `ai_locator`.
    fn has_agent(&self) -> bool;

    /// The agent's next answer.
    async fn answer(&mut self) -> Option<Answer>;

    /// The host for steps that are run on this test's page while it is paused.
    fn companion(&self) -> Box<dyn Host>;

    /// Offers `guest` as a session until the test is continued. Fails if it is ended instead.
    async fn pause(&mut self, guest: &mut Explorer, pause: Pause) -> Outcome;

    /// What this test saw when it last passed.
    async fn recall(&mut self) -> Option<Memory>;

    fn remember(&mut self, memory: Memory);
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrowserRequest {
    pub name: BrowserName,
    pub headless: bool,
    pub context: ContextOptions,
    /// The folder for downloaded files.
    pub downloads: Option<std::path::PathBuf>,
}

impl From<&Settings> for BrowserRequest {
    fn from(settings: &Settings) -> Self {
        Self {
            name: settings.browser.name,
            headless: settings.browser.headless,
            context: (&settings.browser).into(),
            downloads: None,
        }
    }
}

pub(crate) struct Executor {
    id: Uuid,
    host: Box<dyn Host>,
    settings: Arc<Settings>,
    pub vars: Vars,
    pub base_url: Option<BaseUrl>,
    pub page: Option<Page>,
    pub screen: Option<Screen>,
    browser: BrowserName,
    /// The file whose steps are running. It is `None` for an agent's steps.
    file: Option<Arc<TestFile>>,
    /// The file of the test, also while a flow from another file is running.
    test_file: Option<Arc<TestFile>>,
    /// How many top-level steps have begun.
    pub begun: usize,
    /// The steps in progress, outermost first.
    pub running: Vec<Origin>,
    nested_steps: usize,
    scopes: Vec<blocks::Scope>,
    shell: shell::Shell,
    http: http::Exchanges,
    /// The file and place of each step whose output is about to be captured into a secret.
    confidential: BTreeSet<(String, Place)>,
    pub journal_cursor: u64,
    diagnostics: usize,
    /// The page's latest errors, to go with a failure.
    complaints: Vec<String>,
    pub plugins: Vec<Box<dyn Plugin>>,
    notebook: Option<Notebook>,
    is_in_hook: bool,
    clock: clock::Clock,
    breakpoints: Option<pause::Breakpoints>,
    /// Has the page while the test is paused.
    guest: Option<Box<Explorer>>,
    /// Whether the test has signed in, so that a further `login` must first remove that state.
    has_signed_in: bool,
    /// The lock on the account of the latest `login`.
    account_lock: Option<std::fs::File>,
    verification: Option<Arc<Verification>>,
    alternative_selector: Option<Expr<Selector>>,
}

impl Executor {
    pub fn new(id: Uuid, host: Box<dyn Host>, options: &RunOptions, file: Option<Arc<TestFile>>) -> Self {
        let RunOptions { settings, env, secrets, inherited, .. } = options;
        let root = file.as_ref().map_or(&settings.project, |file| &file.root);
        let mut vars = Vars::new(env.clone(), declared_secrets(settings, file.as_deref()), root.clone());
        settings.credentials().chain(secrets.iter().map(String::as_str)).for_each(|secret| vars.secrets().add(secret));
        inherited.iter().for_each(|earlier| vars.inherit(earlier));
        let mut executor = Self::bare(id, host, settings.clone(), vars);
        executor.verification.clone_from(&options.verification);
        executor.bind_given(options);
        file.iter().for_each(|file| executor.guard_outputs_of(file));
        executor.test_file.clone_from(&file);
        executor.use_file(file);
        executor
    }

    fn bare(id: Uuid, host: Box<dyn Host>, settings: Arc<Settings>, vars: Vars) -> Self {
        Self {
            id,
            host,
            vars,
            base_url: settings.base_url.clone(),
            browser: settings.browser.name,
            settings,
            page: None,
            screen: None,
            confidential: BTreeSet::new(),
            file: None,
            test_file: None,
            begun: 0,
            running: Vec::new(),
            nested_steps: 0,
            scopes: Vec::new(),
            shell: shell::Shell::default(),
            http: http::Exchanges::default(),
            journal_cursor: 0,
            diagnostics: 0,
            complaints: Vec::new(),
            plugins: Vec::new(),
            notebook: None,
            is_in_hook: false,
            clock: clock::Clock::default(),
            breakpoints: None,
            guest: None,
            has_signed_in: false,
            account_lock: None,
            verification: None,
            alternative_selector: None,
        }
    }

    fn bind_given(&mut self, options: &RunOptions) {
        options.vars.iter().for_each(|(name, value)| self.vars.set(name, Binding::outside(value.as_str())));
    }

    fn guard_outputs_of(&mut self, file: &TestFile) {
        self.confidential.extend(ahead::confidential(file, &declared_secrets(&self.settings, Some(file))));
    }

    /// Lets the plugins hear of something. Returns the picture that they took of a failure.
    pub async fn cue(&mut self, cue: Cue<'_>) -> Option<PathBuf> {
        let _stopped = self.clock.stop();
        let (secrets, folder) = (self.vars.secrets(), self.settings.artifacts_of(self.id));
        let (page, project) = (self.page.as_mut(), &self.settings.project);
        let mut stage = Stage { page, secrets, project, folder, made: Vec::new(), pictures: Default::default() };
        for plugin in &mut self.plugins {
            if let Err(error) = plugin.hear(cue, &mut stage).await {
                log::warn!("a plugin could not write to {}: {error}", stage.folder.display());
            }
        }
        let (failure, others): (Vec<_>, _) =
            stage.made.into_iter().partition(|made| made.kind == ArtifactKind::Failure);
        others.into_iter().for_each(|made| self.host.report(Progress::Made(made)));
        failure.into_iter().next().map(|made| made.path)
    }

    fn url_now(&self) -> String {
        self.page.as_ref().map(Page::url).unwrap_or_default()
    }

    /// Ends every command that was launched.
    pub async fn stop_commands(&mut self) {
        self.shell.stop_all().await;
    }

    /// Begins an agent's next call, whose steps are numbered from 1.
    pub fn restart(&mut self, host: Box<dyn Host>, env: Option<Arc<Env>>) {
        (self.host, self.begun, self.diagnostics) = (host, 0, 0);
        env.into_iter().for_each(|env| self.vars.set_env(env));
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn secrets(&self) -> &Secrets {
        self.vars.secrets()
    }

    fn is_lax(&self) -> bool {
        self.vars.dialect.is_lax()
    }

    /// The page, which is opened when a step first needs it.
    pub async fn page(&mut self) -> Outcome<&mut Page> {
        match self.page.take() {
            Some(page) => Ok(self.page.insert(page)),
            None => self.open_page((&*self.settings).into()).await,
        }
    }

    /// The page, for a check. A blank one would pass every check that something is absent.
    fn opened_page(&mut self) -> Outcome<&mut Page> {
        self.page
            .as_mut()
            .filter(|page| page.has_navigated())
            .ok_or_else(|| Failure::error("no page has been opened to check; navigate first"))
    }

    pub async fn open_page(&mut self, mut request: BrowserRequest) -> Outcome<&mut Page> {
        (self.page, self.browser) = (None, request.name);
        request.downloads = Some(self.settings.artifacts_of(self.id).join("downloads"));
        let driver = self.host.open_browser(request).await?;
        let options =
            PageOptions { lax: self.is_lax(), remembering: self.notebook.is_some(), ..(&*self.settings).into() };
        self.journal_cursor = 0;
        let page = Page::new(driver.into(), self.secrets().clone(), options);
        self.screen = Screen::of(&page);
        self.screen.iter().for_each(|screen| self.host.show(self.id, screen.clone()));
        Ok(self.page.insert(page))
    }

    /// Stores a picture among this run's artifacts, under a name that no earlier one has.
    pub fn save_picture(&self, name: &str, png: &[u8]) -> Outcome<PathBuf> {
        let folder = self.settings.artifacts_of(self.id);
        let stem = paths::slug(&self.secrets().mask(name.trim_end_matches(".png")));
        artifacts::save_picture(&folder, if stem.is_empty() { "screenshot" } else { &stem }, png)
            .map_err(|error| Failure::error(format!("cannot write to {}: {error}", folder.display())))
    }
}

fn declared_secrets(settings: &Settings, file: Option<&TestFile>) -> Vec<String> {
    settings.secrets.iter().chain(file.iter().flat_map(|file| &file.document.secrets.0)).cloned().collect()
}
