//! The driver for everything that speaks WebDriver: Firefox, Safari and Selenium Grid. A context is a whole session.

mod actions;
mod driver;
mod server;
mod session;

use std::sync::LazyLock;
use std::time::Duration;

use rehearse_base::settings::{BrowserName, BrowserSettings};
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;

use self::driver::WebDriver;
use self::server::Server;
pub use self::server::find as find_driver;
use self::session::Remote;
use crate::{Browser, BrowserError, ContextOptions, Driver, Result};

/// The tasks that open and end sessions. A session that is not ended keeps its place on a Grid for minutes.
static SESSIONS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Waits a little for the sessions that have been dropped to be ended.
pub async fn sessions_ended() {
    SESSIONS.close();
    let _ = tokio::time::timeout(Duration::from_secs(5), SESSIONS.wait()).await;
}

/// A new session, on the configured endpoint or else on a driver started for it. A full Grid keeps this waiting.
pub async fn open(
    settings: &BrowserSettings,
    name: BrowserName,
    headless: bool,
    options: ContextOptions,
) -> Result<Box<dyn Driver>> {
    let (server, endpoint) = match &settings.webdriver {
        Some(endpoint) => (None, endpoint.join("").map_err(|error| BrowserError::Refused(error.to_string()))?),
        None => Server::start(name).await.map(|(server, endpoint)| (Some(server), endpoint))?,
    };
    let headless = headless || (server.is_some() && !crate::chromium::has_display());
    let wanted = capabilities(settings, name, headless, options.ignore_https_errors);
    // In a task, so that a session which arrives after its caller has given up is still ended.
    let remote = SESSIONS
        .spawn(Remote::open(endpoint, wanted, server))
        .await
        .map_err(|error| BrowserError::Refused(error.to_string()))??;
    match remote.devtools_socket() {
        Some(socket) => {
            let browser = Browser::over_socket(&socket, async move { remote.keep_alive().await }).await?;
            Ok(browser.new_context(options).await?.hand_over(None))
        }
        None if !options.allowed_origins.is_empty() => {
            Err(BrowserError::Unsupported("keep to browser.allowed_origins"))
        }
        None => Ok(Box::new(WebDriver::start(remote, options.viewport).await?)),
    }
}

fn capabilities(settings: &BrowserSettings, name: BrowserName, headless: bool, insecure: bool) -> Value {
    let mut wanted = json!({
        "acceptInsecureCerts": insecure, "pageLoadStrategy": "eager", "unhandledPromptBehavior": "ignore",
        "timeouts": { "script": 600_000, "pageLoad": 600_000 },
    });
    let args = |own: &[(&'static str, bool)]| -> Vec<&str> {
        own.iter()
            .filter(|(_, applies)| *applies)
            .map(|(arg, _)| *arg)
            .chain(settings.args.iter().map(String::as_str))
            .collect()
    };
    match name {
        BrowserName::Chromium => {
            let own = [("--headless", headless), ("--no-sandbox", !settings.sandbox)].into_iter();
            let own: Vec<_> = own.chain(crate::chromium::SWITCHES.map(|switch| (switch, true))).collect();
            (wanted["browserName"], wanted["goog:chromeOptions"]) = ("chrome".into(), json!({ "args": args(&own) }));
        }
        BrowserName::Firefox => {
            // Pages see a mouse that can hover, going back is a real navigation, and an emoji is typed in one piece.
            let preferences = json!({ "ui.primaryPointerCapabilities": 6, "ui.allPointerCapabilities": 6, "browser.sessionhistory.max_total_viewers": 0, "dom.event.keypress.dispatch_once_per_surrogate_pair": true });
            wanted["browserName"] = "firefox".into();
            wanted["moz:firefoxOptions"] = json!({ "args": args(&[("-headless", headless)]), "prefs": preferences });
        }
        BrowserName::Safari => wanted["browserName"] = "safari".into(),
    }
    wanted
}
