//! Starts the app under test and waits until it answers.

use std::process::Stdio;
use std::time::Duration;

use rehearse_base::env::Env;
use rehearse_base::http;
use rehearse_base::process::{self, ProcessTree, Tail};
use rehearse_base::settings::{BaseUrl, Settings};
use rehearse_base::time::Seconds;
use tokio::time::{sleep, timeout};
use url::Url;

/// A port gives no event when it opens.
const POLL: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
pub enum AppError {
    #[error("there is a command to start the app, but no URL to wait for; pass --wait-for, or set app.url or base_url")]
    NoUrl,
    #[error("cannot start the app: {0}")]
    Spawn(#[from] std::io::Error),
    #[error("the app's command ended with exit code {code} before {url} answered\n{output}")]
    Exited { url: String, code: i32, output: String },
    #[error("{url} did not answer within {waited}\n{output}")]
    Silent { url: String, waited: Seconds, output: String },
}

/// The app, if it was started here. It ends when this is dropped.
#[derive(Debug, Default)]
pub struct App(Option<ProcessTree>);

impl App {
    /// Makes sure that the configured app answers. One that already does is left as it is.
    /// `of_tests` is the URL to wait for if the settings have none.
    pub async fn start(settings: &Settings, env: &Env, of_tests: Option<BaseUrl>) -> Result<Self, AppError> {
        let app = &settings.app;
        let url = match (&app.url, &app.command) {
            (None, None) => return Ok(Self(None)),
            (url, _) => url
                .as_ref()
                .or(settings.base_url.as_ref())
                .or(of_tests.as_ref())
                .map(BaseUrl::url)
                .ok_or(AppError::NoUrl)?,
        };
        if answers(url).await {
            return Ok(Self(None));
        }

        let output = Tail::default();
        let mut tree = None;
        if let Some(script) = &app.command {
            let mut command = process::shell(script);
            command
                .current_dir(&settings.project)
                .envs(env)
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            let tree = tree.insert(ProcessTree::spawn(command)?);
            output.follow(tree.stdout());
            output.follow(tree.stderr());
        }
        let ready = async {
            while !answers(url).await {
                let status = tree.as_mut().and_then(ProcessTree::exit_status);
                sleep(POLL).await;
                // A command such as `docker compose up -d` succeeds and leaves the app running.
                if let Some(failed) = status.filter(|status| !status.success()) {
                    return Err(AppError::Exited {
                        url: url.to_string(),
                        code: process::exit_code(failed),
                        output: output.last_lines(15),
                    });
                }
            }
            Ok(())
        };
        let silent = |_| AppError::Silent { url: url.to_string(), waited: app.timeout, output: output.last_lines(15) };
        timeout(app.timeout.0, ready).await.map_err(silent)??;
        Ok(Self(tree))
    }

    /// Whether it was started here.
    pub fn is_own(&self) -> bool {
        self.0.is_some()
    }

    pub async fn stop(self) {
        if let Some(tree) = self.0 {
            tree.stop(Duration::from_secs(3)).await;
        }
    }
}

/// Anything but a server error means that the app is up: its home page may well be a 404 or need a login.
async fn answers(url: &Url) -> bool {
    let Ok(client) = http::client_for(url, true) else { return false };
    let reply = client.get(url.clone()).timeout(Duration::from_secs(10)).send().await;
    reply.is_ok_and(|reply| !reply.status().is_server_error())
}
