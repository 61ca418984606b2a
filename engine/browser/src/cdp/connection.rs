//! Matches replies to commands. Commands are sent when they are made, not when awaited, so they can be pipelined.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::{Stream, StreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::observed::Loss;
use crate::{BrowserError, Result};

/// How Chromium says that a document, frame or tab went away under a command.
const GONE: [&str; 9] = [
    "Cannot find context",
    "uniqueContextId not found",
    "Execution context was destroyed",
    "Inspected target navigated or closed",
    "Promise was collected",
    "Session with given id not found",
    "Not attached to an active page",
    "Could not find object with given id",
    "Target crashed",
];

type Answer = Result<Box<RawValue>, String>;

/// The sending side, for the browser itself or for one of its targets.
#[derive(Clone)]
pub struct Session {
    id: Option<Arc<str>>,
    calls: Arc<Mutex<Calls>>,
    outgoing: mpsc::UnboundedSender<String>,
}

#[derive(Default)]
struct Calls {
    last_id: u64,
    waiting: HashMap<u64, (Option<Arc<str>>, oneshot::Sender<Answer>)>,
    closed: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    id: Option<u64>,
    session_id: Option<&'a str>,
    result: Option<Box<RawValue>>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

impl Session {
    /// The browser's session, and the messages that a transport must write.
    pub fn root() -> (Self, mpsc::UnboundedReceiver<String>) {
        let (outgoing, to_write) = mpsc::unbounded_channel();
        (Self { id: None, calls: Arc::default(), outgoing }, to_write)
    }

    pub fn attached(&self, id: &str) -> Self {
        Self { id: Some(id.into()), ..self.clone() }
    }

    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub fn is_closed(&self) -> bool {
        self.calls().closed
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        params: Value,
    ) -> impl Future<Output = Result<T>> + use<T> {
        let (answer, answered) = oneshot::channel();
        let mut calls = self.calls();
        calls.last_id += 1;
        let id = calls.last_id;
        let mut message = json!({ "id": id, "method": method, "params": params });
        if let Some(session) = self.id() {
            message["sessionId"] = session.into();
        }
        if !calls.closed && self.outgoing.send(message.to_string()).is_ok() {
            calls.waiting.insert(id, (self.id.clone(), answer));
        }
        async move {
            let refused = |message| BrowserError::Protocol { method, message };
            match answered.await.map_err(|_| Loss::Browser)? {
                Ok(result) => serde_json::from_str(result.get()).map_err(|error| refused(error.to_string())),
                Err(message) if GONE.iter().any(|gone| message.contains(gone)) => Err(BrowserError::Gone),
                Err(message) => Err(refused(message)),
            }
        }
    }

    /// A command whose reply holds nothing of use.
    pub fn run(&self, method: &'static str, params: Value) -> impl Future<Output = Result<()>> + use<> {
        let reply = self.call::<serde::de::IgnoredAny>(method, params);
        async { reply.await.map(drop) }
    }

    /// A command whose reply nobody waits for.
    pub fn post(&self, method: &'static str, params: Value) {
        drop(self.run(method, params));
    }

    /// Fails the calls of a target that has gone. The browser would never answer them.
    pub fn abandon(&self, session: &str) {
        for (_, (_, answer)) in self.calls().waiting.extract_if(|_, (owner, _)| owner.as_deref() == Some(session)) {
            let _ = answer.send(Err(GONE[3].into()));
        }
    }

    /// Reads until the browser ends. `on_event` gets each event's session and text, before any later reply is delivered.
    pub async fn receive(&self, incoming: impl Stream<Item = Vec<u8>>, mut on_event: impl FnMut(Option<&str>, &str)) {
        let mut incoming = std::pin::pin!(incoming);
        while let Some(bytes) = incoming.next().await {
            let text = String::from_utf8_lossy(&bytes);
            match serde_json::from_str::<Envelope>(&text) {
                Ok(Envelope { id: Some(id), result, error, .. }) => {
                    let waiting = self.calls().waiting.remove(&id);
                    if let Some((_, answer)) = waiting {
                        let _ = answer.send(result.ok_or_else(|| error.map(|error| error.message).unwrap_or_default()));
                    }
                }
                Ok(event) => on_event(event.session_id, &text),
                Err(error) => log::warn!("the browser sent a message that cannot be read: {error}"),
            }
        }
    }

    /// Fails every call, now and later.
    pub fn close(&self) {
        let mut calls = self.calls();
        calls.closed = true;
        calls.waiting.clear();
    }
}
