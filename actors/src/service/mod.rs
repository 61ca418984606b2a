//! The handle on the running actors. Tools, routes and commands only translate to and from its methods.

pub(crate) mod app;
mod cases;
mod held;
mod jobs;
mod repairs;
mod runs;
mod saving;
mod screens;
mod sessions;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use actix::Addr;
use rehearse_base::env::Env;
use rehearse_base::logbook;
use rehearse_base::secrets::Secrets;
use rehearse_base::settings::{Settings, edit};
use rehearse_lang::load::Loader;
use rehearse_runner::app::App;
use rehearse_runner::{Hooks, RunOptions};
use rehearse_store::{Storage, StoreError};
use tokio::sync::{Mutex, watch};
use tokio_util::task::TaskTracker;

pub use self::cases::CaseSummary;
pub use self::jobs::Job;
pub use self::repairs::RepairRequest;
pub use self::runs::{Run, RunRequest};
pub use self::saving::{PendingSave, SaveRequest, SavedTest, TestSource};
pub use self::sessions::Starting;
use crate::api_client::ApiClient;
use crate::browser_host::{BrowserHost, CloseBrowsers, Launched};
use crate::events::{EventBus, Feed, Level, Notice, Notification, Publish, Subject, Subscribe, Subscribed, Topic};
use crate::lifecycle::Lifecycle;
use crate::link::Peers;
use crate::mcp::{Connect, Connection};
use crate::offer::Offer;
use crate::registry::SessionRegistry;
use crate::relay::{Relay, Wake};
use crate::scheduler::Scheduler;
use crate::store::{self, Access, Store};
use crate::supervisor::restarting;
use crate::switchboard::Switchboard;
use crate::tasks::TaskBoard;
use crate::watch::{Project, Watcher};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Service {
    settings: watch::Sender<Arc<Settings>>,
    pub(crate) peers: Peers,
    pub(crate) scheduler: Addr<Scheduler>,
    switchboard: Addr<Switchboard>,
    pub(crate) tasks: Addr<TaskBoard>,
    pub(crate) api_client: Addr<ApiClient>,
    pub(crate) watcher: Addr<Watcher>,
    pub(crate) offer: Addr<Offer>,
    relay: Addr<Relay>,
    /// As the process began with them.
    pub first_settings: Arc<Settings>,
    app: Arc<Mutex<Weak<App>>>,
    /// Held by the cycle of suites that is running.
    pub(crate) turn: Arc<Mutex<()>>,
    /// Each connected editor holds a receiver.
    pub editors: watch::Sender<()>,
}

impl Service {
    /// Starts the actors in the current actix system.
    pub fn start(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        let events = restarting(EventBus::new());
        let peers = Peers {
            registry: restarting(SessionRegistry::new(settings.sessions.clone(), events.clone())),
            browsers: restarting(BrowserHost::new(settings.browser.clone())),
            store: Store::start(settings.clone()),
            events,
            lifecycle: restarting(Lifecycle::default()),
            unfinished: TaskTracker::new(),
        };
        let capacity = settings.run.workers().max(settings.sessions.max.get().into());
        let scheduler = restarting(Scheduler::new(capacity, peers.clone()));
        let api_client = restarting(ApiClient::new(settings.clone(), peers.unfinished.clone()));
        let (switchboard, tasks) = (restarting(Switchboard), restarting(TaskBoard::default()));
        let (watcher, turn, editors) = (restarting(Watcher::default()), Arc::default(), watch::Sender::default());
        Self {
            offer: restarting(Offer::default()),
            relay: restarting(Relay::new(settings.clone(), peers.events.clone())),
            first_settings: settings.clone(),
            app: Arc::default(),
            settings: watch::Sender::new(settings),
            peers,
            scheduler,
            switchboard,
            tasks,
            api_client,
            watcher,
            turn,
            editors,
        }
    }

    /// The same actors, at work for another project.
    pub fn with_settings(&self, settings: Settings) -> Self {
        let app = if settings.project == self.settings().project { self.app.clone() } else { Arc::default() };
        Self { settings: watch::Sender::new(Arc::new(settings)), app, ..self.clone() }
    }

    pub(crate) fn announce(&self, notice: Notice) {
        self.peers.events.do_send(Publish(Subject::Watch {}, notice));
    }

    /// Tells every channel whose level it reaches.
    pub fn notify(&self, level: Level, title: &'static str, message: impl ToString) {
        let message = self.secrets().mask(&message.to_string());
        self.announce(Notice::Notification(Notification { level, title, message }));
    }

    /// These actors, at work for the project that is being watched or else the server's, with its settings as they are now.
    pub async fn current(&self) -> Result<Self> {
        let watched = self.watch_state(Duration::ZERO).await?.project;
        let settings = watched.map_or(self.clone(), |project| project.service).settings().reload();
        Ok(self.with_settings(settings.map_err(Error::invalid)?))
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    /// Stores changes to the settings, in OpenTester's shape.
    pub async fn change_settings(&self, changes: serde_json::Value) -> Result<()> {
        let current = self.settings();
        let changed = self.store(move |_| Ok(current.store(&changes))).await?.map_err(Error::invalid)?;
        self.adopt(changed).await
    }

    /// Writes settings by their keys.
    pub async fn configure(&self, changes: BTreeMap<String, serde_json::Value>) -> Result<()> {
        let current = self.settings();
        self.adopt(self.store(move |_| Ok(current.change(&changes))).await?.map_err(Error::invalid)?).await
    }

    /// New settings apply to what starts afterwards, and the watcher starts again with them.
    async fn adopt(&self, new: Settings) -> Result<()> {
        let old = self.settings();
        let changed = edit::fields().iter().filter(|field| new.differs_from(&old, field));
        let keys = Vec::from_iter(changed.map(|field| field.key.clone()));
        logbook::open(&new);
        self.settings.send_replace(Arc::new(new));
        if self.watch_state(Duration::ZERO).await?.project.is_some_and(|it| it.root == old.project && !keys.is_empty())
        {
            self.start_watching(Project::open(self.clone()).await?).await?;
        }
        self.peers.events.do_send(Publish(Subject::System {}, Notice::ConfigUpdated { keys }));
        Ok(())
    }

    pub fn clear_log(&self) -> Result<()> {
        logbook::clear(&self.settings())
            .map_err(|error| Error::Unavailable(format!("the log cannot be cleared: {error}")))?;
        self.peers.events.do_send(Publish(Subject::Log {}, Notice::LogsCleared));
        Ok(())
    }

    /// The environment, with the project's `.env` as it is now.
    pub fn env(&self) -> Result<Env> {
        self.settings().env().map_err(Error::invalid)
    }

    /// The secrets that are known before any test runs.
    pub fn secrets(&self) -> Secrets {
        self.settings().known_secrets()
    }

    /// A reader of test files, for a run that will be given these variables.
    pub fn loader(&self, given: Vec<String>) -> Loader {
        rehearse_runner::plan::loader(&self.settings(), given)
    }

    /// What a session or a run starts from.
    fn run_options(&self, settings: Arc<Settings>) -> Result<RunOptions> {
        let (env, hooks) = (Arc::new(self.env()?), Arc::new(Hooks::load(&settings).map_err(Error::invalid)?));
        Ok(RunOptions {
            settings,
            env,
            vars: Vec::new(),
            secrets: Vec::new(),
            hooks,
            inherited: None,
            pausing: None,
            usage: None,
            verification: None,
        })
    }

    /// Runs `work` on the store's thread.
    pub async fn store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Storage) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T> {
        Ok(self.peers.store.send(Access(self.settings(), Box::new(work))).await??)
    }

    pub async fn subscribe(&self, topics: Vec<Topic>, since: Option<u64>, feed: Feed) -> Result<Subscribed> {
        if topics.contains(&Topic::Processes) {
            self.relay.do_send(Wake);
        }
        Ok(self.peers.events.send(Subscribe { topics, since, feed }).await?)
    }

    pub async fn connect(&self) -> Result<Connection> {
        Ok(self.switchboard.send(Connect).await?)
    }

    /// Starts the browser that tests use, if it is not running, and returns its version.
    pub fn launch_browser(&self) -> impl Future<Output = Result<String>> + use<> {
        let launched = self.peers.browsers.send(Launched { headless: self.settings().browser.headless });
        async { launched.await?.map_err(Error::Unavailable) }
    }

    /// Cancels what is running, gives teardowns and hooks `grace` to finish, and ends the browsers. Fails if history was lost.
    pub async fn shut_down(&self, grace: Duration) -> Result<()> {
        let _ = self.withdraw_browser().await;
        let (_, cancelled, _) = (self.stop_watching().await, self.cancel(None).await, self.reset_sessions().await);
        self.peers.unfinished.close();
        let finished = async {
            if let Ok(mut cancelled) = cancelled {
                cancelled.finished().await;
            }
            self.peers.unfinished.wait().await;
        };
        let _ = tokio::time::timeout(grace, finished).await;
        let (_, stored) = tokio::join!(self.peers.browsers.send(CloseBrowsers), self.peers.store.send(store::Close));
        Ok(stored??)
    }
}
