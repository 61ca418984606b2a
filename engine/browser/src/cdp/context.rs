//! One browser context's protocol state: its tabs' sessions and its frames' script worlds.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use serde_json::{Value, json};
use tokio::sync::watch;

use super::connection::Session;
use super::events::{Event, Target};
use super::tracking::Traffic;
use crate::observed::{Dialog, Level, Loss, Navigation, Observed, Tab, Topic};
use crate::{BrowserError, ContextOptions, Emulation, Film, Frame, LIBRARY, Result, Rule};

/// The isolated world shares the page's DOM but none of its scripts, so neither can disturb the other.
const ISOLATED_WORLD: &str = "rehearse";

pub struct Context {
    /// `None` for tabs in the browser's own profile.
    pub id: Option<String>,
    pub root: Session,
    pub options: ContextOptions,
    /// The folder for downloaded files.
    pub downloads: OnceLock<PathBuf>,
    pub observed: watch::Sender<Observed>,
    pub wiring: watch::Sender<Wiring>,
}

#[derive(Default)]
pub struct Wiring {
    tabs: HashMap<String, Session>,
    worlds: HashMap<(String, World), (Session, String)>,
    traffic: Traffic,
    /// The input whose file chooser is open.
    pub chooser: Option<(Session, u64)>,
    /// What is being dragged.
    pub drag: Option<Value>,
    /// Every change so far, for the tabs and frames to come.
    pub emulations: Vec<Emulation>,
    pub rules: Vec<Rule>,
    /// Narrows `allowed_origins` for now.
    pub confined_to: Vec<String>,
    /// Where pictures go, and the tab that they are of.
    pub film: Option<(Film, Session)>,
    /// The tab of the browser's own profile that this context has just opened.
    pub claimed: Option<String>,
}

impl Wiring {
    pub fn has_frame(&self, frame: &str) -> bool {
        self.tabs.contains_key(frame) || self.worlds.contains_key(&(frame.into(), World::Main))
    }

    pub fn is_tab(&self, session: &Session) -> bool {
        self.tabs.values().any(|tab| tab.id() == session.id())
    }

    /// The session of each tab, and of each frame that runs in another process.
    pub fn sessions(&self) -> Vec<Session> {
        let by_id: HashMap<_, _> = self
            .worlds
            .values()
            .map(|(session, _)| session)
            .chain(self.tabs.values())
            .map(|it| (it.id(), it))
            .collect();
        by_id.into_values().cloned().collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum World {
    Main,
    Isolated,
}

impl Context {
    pub fn new(id: Option<String>, root: Session, options: ContextOptions) -> Self {
        Self {
            id,
            root,
            options,
            downloads: OnceLock::new(),
            observed: watch::Sender::default(),
            wiring: watch::Sender::default(),
        }
    }

    /// The parameters of a browser-wide command, narrowed to this context.
    pub fn scoped(&self, mut params: Value) -> Value {
        self.id.iter().for_each(|id| params["browserContextId"] = id.as_str().into());
        params
    }

    /// The current tab's session.
    pub fn tab(&self) -> Result<Session> {
        let observed = self.observed.borrow();
        let session = self.wiring.borrow().tabs.get(&observed.current).cloned();
        Ok(session.ok_or(observed.lost.unwrap_or(Loss::Closed))?)
    }

    /// The session and id of a frame's world. A tab is about to have one; a frame that has none may never load.
    pub async fn world(&self, frame: &Frame, world: World) -> Result<(Session, String)> {
        let key = (frame.0.last().map_or_else(|| self.observed.borrow().current.clone(), |hop| hop.id.clone()), world);
        let mut wiring = self.wiring.subscribe();
        let ready =
            wiring.wait_for(|wiring| wiring.worlds.contains_key(&key) || !wiring.tabs.contains_key(&key.0)).await;
        ready.ok().and_then(|wiring| wiring.worlds.get(&key).cloned()).ok_or(BrowserError::Gone)
    }

    /// Waits until a new tab has taken in its set-up. A navigation before that would go unreported.
    pub async fn set_up(&self, tab: &str) -> Result<()> {
        let (mut wiring, mut observed, key) =
            (self.wiring.subscribe(), self.observed.subscribe(), (tab.into(), World::Isolated));
        tokio::select! {
            _ = wiring.wait_for(|wiring| wiring.worlds.contains_key(&key)) => Ok(()),
            seen = observed.wait_for(|seen| seen.lost.is_some()) => Err(seen.ok().and_then(|seen| seen.lost).unwrap_or(Loss::Browser).into()),
        }
    }

    pub fn lose(&self, loss: Loss) {
        self.observed.send_modify(|observed| observed.lost = observed.lost.or(Some(loss)));
    }

    /// Sets up a new tab, or a frame of `tab` that runs in another process, and lets it start.
    pub fn attach(&self, session: &Session, tab: &str, target: Target) {
        session.post("Page.enable", json!({}));
        session.post("Runtime.enable", json!({}));
        // Or V8 would collect a detailed trace for every error that a script makes. An error's own `stack` stays.
        session.post("Runtime.setMaxCallStackSizeToCapture", json!({ "size": 0 }));
        session.post(
            "Network.enable",
            json!({ "maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 0 }),
        );
        session.post(
            "Page.addScriptToEvaluateOnNewDocument",
            json!({ "source": LIBRARY, "worldName": ISOLATED_WORLD, "runImmediately": true }),
        );
        let frames_only = json!([{ "type": "iframe" }, { "type": "worker" }]);
        session.post(
            "Target.setAutoAttach",
            json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": frames_only }),
        );
        self.control(session, target.target_id == tab);
        self.start_counting(session);
        if target.target_id == tab {
            session.post("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
            if self.options.ignore_https_errors {
                session.post("Security.setIgnoreCertificateErrors", json!({ "ignore": true }));
            }
            self.wiring.send_modify(|wiring| drop(wiring.tabs.insert(tab.into(), session.clone())));
            // A popup is blank only until its navigation starts.
            let navigation = target.opener_id.as_ref().map(|_| Navigation::Requested(tokio::time::Instant::now()));
            let tab =
                Tab { navigation, id: target.target_id, opener: target.opener_id, url: target.url, ..Tab::default() };
            self.observed.send_modify(|observed| observed.add_tab(tab));
        }
        session.post("Runtime.runIfWaitingForDebugger", json!({}));
    }

    pub fn detach(&self, session: &str, tab: &str) {
        if self.is_tab(session, tab) {
            self.observed.send_modify(|observed| observed.remove_tab(tab));
            self.wiring.send_modify(|wiring| drop(wiring.tabs.remove(tab)));
        }
        self.forget_worlds(|owner, _| owner.id() == Some(session));
    }

    fn is_tab(&self, session: &str, tab: &str) -> bool {
        self.wiring.borrow().tabs.get(tab).and_then(Session::id) == Some(session)
    }

    fn forget_worlds(&self, is_gone: impl Fn(&Session, &str) -> bool) {
        self.wiring.send_modify(|wiring| wiring.worlds.retain(|_, (session, id)| !is_gone(session, id)));
    }

    pub fn handle(&self, session: &Session, tab: &str, event: Event) {
        let is_tab = self.is_tab(session.id().unwrap_or_default(), tab);
        let note = |topic, level, text| self.observed.send_modify(|observed| observed.journal.push(topic, level, text));
        let set_dialog = |dialog| {
            self.observed.send_modify(|observed| {
                observed.tab_mut(tab).into_iter().for_each(|tab| tab.dialog.clone_from(dialog))
            });
        };
        match event {
            Event::Crashed {} if is_tab && self.observed.borrow().current == tab => self.lose(Loss::Crashed),
            Event::Crashed {} => self.detach(session.id().unwrap_or_default(), tab),
            Event::WorldCreated { context } if context.aux_data.is_default || context.name == ISOLATED_WORLD => {
                let key = (
                    context.aux_data.frame_id,
                    if context.aux_data.is_default { World::Main } else { World::Isolated },
                );
                self.wiring.send_modify(|wiring| drop(wiring.worlds.insert(key, (session.clone(), context.unique_id))));
            }
            Event::WorldDestroyed { execution_context_unique_id: gone } => self.forget_worlds(|_, id| id == gone),
            Event::WorldsCleared {} => self.forget_worlds(|owner, _| owner.id() == session.id()),
            Event::Console { r#type, args } => {
                let level = match r#type.as_str() {
                    "error" | "assert" => Level::Error,
                    "warning" => Level::Warn,
                    "info" | "debug" => Level::Info,
                    _ => Level::Log,
                };
                let text = args.into_iter().map(|arg| arg.into_text()).collect::<Vec<_>>().join(" ");
                let details = json!({ "console_type": r#type });
                self.observed.send_modify(|seen| seen.journal.push_detailed(Topic::Console, level, text, details));
            }
            Event::Exception { exception_details } => {
                note(Topic::PageError, Level::Error, exception_details.into_text())
            }
            Event::DialogOpened { r#type: kind, message } => set_dialog(&Some(Dialog { kind, message })),
            Event::DialogClosed {} => set_dialog(&None),
            Event::ChooserOpened { backend_node_id } => {
                self.wiring.send_modify(|wiring| wiring.chooser = Some((session.clone(), backend_node_id)));
            }
            Event::RequestPaused { request_id, resource_type, request } => {
                self.intercept(session, &request_id, resource_type == "Document", &request)
            }
            Event::DragStarted { data } => self.wiring.send_modify(|wiring| wiring.drag = Some(data)),
            Event::Filmed { data, session_id } => self.take_frame(session, &data, session_id),
            Event::Parsed {} if !is_tab => {}
            event => self.observed.send_modify(|observed| {
                self.wiring.send_if_modified(|wiring| {
                    wiring.traffic.track(observed, tab, event);
                    false
                });
            }),
        }
    }
}
