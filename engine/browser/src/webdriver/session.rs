//! One WebDriver session through fantoccini: its commands, their errors, and its end.

use std::time::Duration;

use fantoccini::error::{CmdError, ErrorStatus};
use fantoccini::wd::WebDriverCompatibleCommand;
use fantoccini::{Client, ClientBuilder};
use http::Method;
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::SESSIONS;
use super::server::Server;
use crate::observed::Loss;
use crate::{BrowserError, Result};

/// How drivers say that the browser has died, and how a Grid says that its node has.
const LOST: [&str; 9] = [
    "without establishing a connection",
    "Failed to decode response from marionette",
    "not reachable",
    "disconnected:",
    "Unable to find session",
    "Unable to execute request",
    "ConnectException",
    "java.io.IOException",
    "tab crashed",
];
/// How they say that the document went away under a script.
const GONE: [&str; 6] = [
    "Document was unloaded",
    "document unloaded",
    "context",
    "target frame detached",
    "Browsing context has been discarded",
    "aborted by navigation",
];

/// The session ends when this is dropped.
pub struct Remote {
    client: Client,
    _end: DropGuard,
}

#[derive(Debug)]
struct Command(Method, String, Option<Value>);

impl WebDriverCompatibleCommand for Command {
    fn endpoint(&self, base: &Url, session: Option<&str>) -> Result<Url, url::ParseError> {
        base.join(&format!("session/{}/{}", session.unwrap_or_default(), self.1))
    }

    fn method_and_body(&self, _: &Url) -> (Method, Option<String>) {
        (self.0.clone(), self.2.as_ref().map(Value::to_string))
    }
}

/// Why a command failed.
pub enum Fault {
    DialogOpen,
    NoDialog,
    WindowClosed,
    Other(BrowserError),
}

impl Remote {
    pub async fn open(endpoint: Url, capabilities: Value, server: Option<Server>) -> Result<Self> {
        let place = if server.is_some() { "the driver".into() } else { endpoint.origin().ascii_serialization() };
        let refused = |cause: String| {
            BrowserError::Refused(format!(
                "{place} gave no session: {}",
                cause.lines().next().unwrap_or_default().trim()
            ))
        };
        let tls = hyper_rustls::HttpsConnectorBuilder::new()
            .with_provider_and_platform_verifier(rustls::crypto::aws_lc_rs::default_provider())
            .map_err(|error| refused(error.to_string()))?;
        let mut builder = ClientBuilder::new(tls.https_or_http().enable_http1().build());
        builder.capabilities(capabilities.as_object().cloned().unwrap_or_default());
        let client = builder.connect(endpoint.as_str()).await.map_err(|error| refused(error.to_string()))?;

        let (ended, closing) = (CancellationToken::new(), client.clone());
        let _end = ended.clone().drop_guard();
        SESSIONS.spawn(async move {
            ended.cancelled().await;
            match server {
                Some(server) => server.end().await,
                None => drop(tokio::time::timeout(Duration::from_secs(20), closing.close()).await),
            }
        });
        Ok(Self { client, _end })
    }

    /// Where a Grid forwards the DevTools protocol of a Chromium node.
    pub fn devtools_socket(&self) -> Option<String> {
        let address = self.client.capabilities()?.get("se:cdp")?.as_str()?;
        (self.capability("browserName") != "firefox").then(|| address.into())
    }

    pub fn capability(&self, name: &str) -> &str {
        self.client.capabilities().and_then(|all| all.get(name)?.as_str()).unwrap_or_default()
    }

    /// Keeps the session from timing out while its work goes over the DevTools socket. Resolves if it is lost, since
    /// a Grid leaves that socket open when the node behind it dies.
    pub async fn keep_alive(&self) {
        while !matches!(self.get("timeouts").await, Err(Fault::Other(BrowserError::Lost(_)))) {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }

    pub async fn get(&self, path: &str) -> Result<Value, Fault> {
        self.issue(Command(Method::GET, path.into(), None)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value, Fault> {
        self.issue(Command(Method::POST, path.into(), Some(body))).await
    }

    pub async fn delete(&self, path: &str) -> Result<Value, Fault> {
        self.issue(Command(Method::DELETE, path.into(), None)).await
    }

    async fn issue(&self, command: Command) -> Result<Value, Fault> {
        let error = match self.client.issue_cmd(command).await {
            Ok(value) => return Ok(value),
            Err(CmdError::Standard(error)) => error,
            Err(_) => return Err(Fault::Other(Loss::Browser.into())),
        };
        let message = error.message.lines().next().unwrap_or_default().to_string();
        Err(Fault::Other(match error.error {
            ErrorStatus::UnexpectedAlertOpen => return Err(Fault::DialogOpen),
            ErrorStatus::NoSuchAlert => return Err(Fault::NoDialog),
            ErrorStatus::NoSuchWindow => return Err(Fault::WindowClosed),
            ErrorStatus::InvalidSessionId => Loss::Browser.into(),
            _ if LOST.iter().any(|lost| error.message.contains(lost)) => Loss::Browser.into(),
            ErrorStatus::NoSuchFrame
            | ErrorStatus::StaleElementReference
            | ErrorStatus::NoSuchElement
            | ErrorStatus::ScriptTimeout => BrowserError::Gone,
            _ if GONE.iter().any(|gone| message.contains(gone)) => BrowserError::Gone,
            ErrorStatus::JavascriptError => {
                BrowserError::Script(message.trim_start_matches("javascript error: ").into())
            }
            _ => BrowserError::Protocol { method: "a WebDriver command", message },
        }))
    }
}
