//! One connected browser: makes contexts, and routes each event to the context that it concerns.

use std::collections::HashMap;
use std::future::ready;
use std::path::PathBuf;
use std::sync::Arc;

use futures::{SinkExt, Stream, StreamExt};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connection::Session;
use super::context::Context;
use super::driver::CdpDriver;
use super::events::{Event, Target};
use crate::chromium::Process;
use crate::observed::Loss;
use crate::{BrowserError, ContextOptions, Driver, Result};

/// A handle on a browser, which is killed when the last clone is dropped.
#[derive(Clone)]
pub struct Browser {
    root: Session,
    version: Arc<str>,
    new_contexts: mpsc::UnboundedSender<Arc<Context>>,
    stop: CancellationToken,
    ended: CancellationToken,
    _stop_on_drop: Arc<DropGuard>,
}

impl Browser {
    pub(crate) async fn over_pipe(
        from_browser: impl AsyncRead + Send + Unpin + 'static,
        mut to_browser: impl AsyncWrite + Send + Unpin + 'static,
        process: Process,
    ) -> Result<Self> {
        let (root, mut outgoing) = Session::root();
        let write = async move {
            let mut batch = Vec::new();
            while outgoing.recv_many(&mut batch, 64).await > 0 {
                let bytes = batch.drain(..).fold(String::new(), |all, message| all + &message + "\0");
                if to_browser.write_all(bytes.as_bytes()).await.is_err() {
                    break;
                }
            }
        };
        let messages = BufReader::with_capacity(64 << 10, from_browser).split(0);
        let incoming = futures::stream::unfold(messages, async |mut messages| {
            Some((messages.next_segment().await.ok()??, messages))
        });
        Self::start(root, incoming.boxed(), write, process.end()).await
    }

    /// Connects to a browser that is already running, until `lost` resolves. The browser goes on afterwards.
    pub async fn over_socket(url: &str, lost: impl Future<Output = ()> + Send + 'static) -> Result<Self> {
        let limits = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
        let connected = tokio_tungstenite::connect_async_with_config(url, Some(limits), true).await;
        let (socket, _) =
            connected.map_err(|error| BrowserError::Refused(format!("cannot connect to the browser: {error}")))?;
        let ((mut sink, frames), (root, mut outgoing)) = (socket.split(), Session::root());
        let write = async move {
            while let Some(text) = outgoing.recv().await
                && sink.send(Message::text(text)).await.is_ok()
            {}
        };
        let texts = frames.scan((), |(), frame| ready(frame.ok())).filter(|frame| ready(frame.is_text()));
        Self::start(root, texts.map(|frame| frame.into_data().into()).take_until(lost), write, async {}).await
    }

    async fn start(
        root: Session,
        incoming: impl Stream<Item = Vec<u8>> + Send + 'static,
        write: impl Future<Output = ()> + Send + 'static,
        clean_up: impl Future<Output = ()> + Send + 'static,
    ) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            product: String,
        }

        let (stop, ended) = (CancellationToken::new(), CancellationToken::new());
        let stop_on_drop = Arc::new(stop.clone().drop_guard());
        let (new_contexts, announced) = mpsc::unbounded_channel();
        let mut router = Router { root: root.clone(), announced, contexts: Vec::new(), sessions: HashMap::new() };
        let (session, stopped, _ended) = (root.clone(), stop.clone(), ended.clone().drop_guard());
        tokio::spawn(async move {
            let _ended = _ended;
            tokio::select! {
                () = session.receive(incoming, |session, text| router.route(session, text)) => {}
                () = write => {}
                () = stopped.cancelled() => {}
            }
            drop(router);
            clean_up.await;
        });

        // Every new tab waits until it has been set up, so that not even a popup's first script is missed.
        let attach = json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": [{ "type": "page" }] });
        root.post("Target.setAutoAttach", attach);
        let Version { product } = root.call("Browser.getVersion", json!({})).await?;
        Ok(Self { root, version: product.into(), new_contexts, stop, ended, _stop_on_drop: stop_on_drop })
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn is_alive(&self) -> bool {
        !self.root.is_closed()
    }

    /// Ends the connection and a browser that was launched for it, and waits until its processes and profile are gone.
    pub async fn close(&self) {
        // Commands that have only been posted, such as closing a tab of an attached browser, get through first.
        let _ =
            tokio::time::timeout(std::time::Duration::from_millis(100), self.root.run("Browser.getVersion", json!({})))
                .await;
        self.stop.cancel();
        self.ended.cancelled().await;
    }

    /// A context with its own cookies, storage and cache, and one blank tab.
    pub async fn new_context(&self, options: ContextOptions) -> Result<Unused> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            browser_context_id: String,
        }

        let mut id = None;
        if !options.is_shared {
            let created: Created =
                self.root.call("Target.createBrowserContext", json!({ "disposeOnDetach": true })).await?;
            id = Some(created.browser_context_id);
        }
        let context = Arc::new(Context::new(id, self.root.clone(), options));
        let driver = CdpDriver::new(context.clone(), self.clone());
        self.new_contexts.send(context).map_err(|_| Loss::Browser)?;
        driver.open_tab().await?;
        Ok(Unused(driver))
    }
}

/// A context that nobody has had yet.
pub struct Unused(CdpDriver);

impl Unused {
    pub fn is_alive(&self) -> bool {
        self.0.context.observed.borrow().lost.is_none()
    }

    /// Without a folder, it cannot receive downloads.
    pub fn hand_over(self, downloads: Option<PathBuf>) -> Box<dyn Driver> {
        downloads.into_iter().for_each(|folder| self.0.context.receive_downloads(folder));
        Box::new(self.0)
    }
}

struct Router {
    root: Session,
    announced: mpsc::UnboundedReceiver<Arc<Context>>,
    contexts: Vec<Arc<Context>>,
    /// The context and tab of each attached tab or out-of-process frame.
    sessions: HashMap<String, (Arc<Context>, String)>,
}

impl Router {
    fn route(&mut self, from: Option<&str>, text: &str) {
        let Ok(event) = serde_json::from_str::<Event>(text) else { return };
        let owner = from.and_then(|session| self.sessions.get(session));
        match (event, from.zip(owner)) {
            (Event::Attached { session_id, target_info: target }, owner) => {
                let session = self.root.attached(&session_id);
                let owner = match (target.r#type.as_str(), owner) {
                    ("iframe", Some((_, owner))) => Some(owner.clone()),
                    ("page", _) => self.context(&target).zip(Some(target.target_id.clone())),
                    _ => None,
                };
                if let Some((context, tab)) = owner {
                    context.attach(&session, &tab, target);
                    self.sessions.insert(session_id, (context, tab));
                } else {
                    session.post("Runtime.runIfWaitingForDebugger", json!({}));
                    if target.r#type == "page" {
                        self.root.post("Target.detachFromTarget", json!({ "sessionId": session_id }));
                    }
                }
            }
            (Event::Detached { session_id }, _) => {
                if let Some((context, tab)) = self.sessions.remove(&session_id) {
                    context.detach(&session_id, &tab);
                }
                self.root.abandon(&session_id);
            }
            (event, Some((session, (context, tab)))) => context.handle(&self.root.attached(session), tab, event),
            (event, None) => self.contexts.iter().for_each(|context| context.track_download(&event)),
        }
    }

    /// The context that a new tab belongs to. The tabs of an attached browser's user belong to none.
    fn context(&mut self, tab: &Target) -> Option<Arc<Context>> {
        self.refresh();
        let owns = |context: &&Arc<Context>| {
            let wiring = context.wiring.borrow();
            let is_related = wiring.claimed.as_ref() == Some(&tab.target_id)
                || tab.opener_id.as_ref().is_some_and(|it| wiring.has_frame(it));
            context.id.as_ref().map_or(is_related, |id| Some(id) == tab.browser_context_id.as_ref())
                && !wiring.has_frame(&tab.target_id)
        };
        self.contexts.iter().find(owns).cloned()
    }

    fn refresh(&mut self) {
        self.contexts.retain(|context| context.observed.borrow().lost.is_none());
        self.contexts.extend(std::iter::from_fn(|| self.announced.try_recv().ok()));
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        self.refresh();
        self.contexts.iter().for_each(|context| context.lose(Loss::Browser));
        self.root.close();
    }
}
