//! A browser behind Playwright's own server, whose private protocol is what the hosted service speaks.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rehearse_base::paths;
use rehearse_base::process::{ProcessTree, Tail};
use rehearse_base::settings::Settings;
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::time::timeout;
use url::Url;

const CLI: &str = "node_modules/playwright-core/cli.js";
const INSTALL_PATIENCE: Duration = Duration::from_secs(300);
const START_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum PlaywrightError {
    #[error("hosted.playwright must be a version such as 1.58.0")]
    BadVersion,
    #[error("hosted mode needs `{0}` on the path; install Node.js 26 or later")]
    Missing(&'static str),
    #[error("npm could not install playwright-core: {0}")]
    Install(String),
    #[error("the Playwright server did not start: {0}")]
    Start(String),
    #[error("cannot set up the Playwright server: {0}")]
    Io(#[from] std::io::Error),
}

/// How to launch the browser.
pub struct Launch {
    pub executable: PathBuf,
    pub headless: bool,
    pub sandbox: bool,
    /// The only path that the server upgrades, which is therefore its password.
    pub path: String,
}

pub struct Server {
    pub port: u16,
    tree: ProcessTree,
    /// Holds the browser's profile, which Playwright removes only if it gets the chance.
    _scratch: TempDir,
}

fn piped(program: &'static str) -> Result<Command, PlaywrightError> {
    let mut command = Command::new(which::which(program).map_err(|_| PlaywrightError::Missing(program))?);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

/// The configured version's `cli.js`, which is installed into the data folder if it is not there.
pub async fn install(settings: &Settings) -> Result<PathBuf, PlaywrightError> {
    let version = &settings.hosted.playwright;
    if !version.starts_with(|c: char| c.is_ascii_digit())
        || !version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
    {
        return Err(PlaywrightError::BadVersion);
    }
    piped("node")?;
    let (parent, cli) = (settings.data_dir.join("playwright"), |folder: &Path| folder.join(CLI));
    let folder = parent.join(version);
    if cli(&folder).is_file() {
        return Ok(cli(&folder));
    }
    paths::create_private_dir(&parent)?;
    let (unfinished, output, mut npm) = (tempfile::tempdir_in(&parent)?, Tail::default(), piped("npm")?);
    npm.args([
        "install",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--prefix",
        ".",
        &format!("playwright-core@{version}"),
    ]);
    npm.current_dir(&unfinished);
    let mut npm = ProcessTree::spawn(npm)?;
    let heard = futures::future::join(output.follow(npm.stdout()), output.follow(npm.stderr()));
    let ended = timeout(INSTALL_PATIENCE, futures::future::join(npm.exited(), heard)).await;
    if !matches!(ended, Ok((Ok(status), _)) if status.success()) {
        return Err(PlaywrightError::Install(settings.known_secrets().mask(&output.last_lines(6))));
    }
    // It fails only if another process has just done the same.
    let moved = std::fs::rename(&unfinished, &folder);
    if cli(&folder).is_file() {
        Ok(cli(&folder))
    } else {
        Err(moved.err().unwrap_or(std::io::ErrorKind::NotFound.into()).into())
    }
}

impl Server {
    pub async fn start(
        cli: &Path,
        Launch { executable, headless, sandbox, path }: &Launch,
    ) -> Result<Self, PlaywrightError> {
        let scratch = tempfile::Builder::new().prefix("rehearse-playwright-").tempdir()?;
        let options = json!({ "host": "127.0.0.1", "port": 0, "wsPath": path, "executablePath": executable, "headless": headless, "chromiumSandbox": sandbox });
        let config = scratch.path().join("server.json");
        paths::write(&config, options.to_string().as_bytes(), paths::Writing::NewPrivate)?;
        let mut node = piped("node")?;
        node.arg(cli)
            .args(["launch-server", "--browser", "chromium", "--config"])
            .arg(config)
            .env("TMPDIR", scratch.path());
        let (mut tree, complaints) = (ProcessTree::spawn(node)?, Tail::default());
        let heard = complaints.follow(tree.stderr());
        let mut lines =
            BufReader::new(tree.stdout().ok_or_else(|| PlaywrightError::Start("it has no output".into()))?).lines();
        let first = timeout(START_PATIENCE, lines.next_line()).await.ok().and_then(Result::ok).flatten();
        let Some(port) = first.and_then(|line| Url::parse(&line).ok()?.port()) else {
            tree.kill().await;
            let _ = timeout(Duration::from_secs(1), heard).await;
            return Err(PlaywrightError::Start(complaints.text().lines().take(8).collect::<Vec<_>>().join("\n")));
        };
        Tail::default().follow(Some(lines.into_inner()));
        Ok(Self { port, tree, _scratch: scratch })
    }

    /// The server ends with its browser.
    pub async fn ended(&mut self) {
        let _ = self.tree.exited().await;
    }

    pub fn has_ended(&mut self) -> bool {
        self.tree.exit_status().is_some()
    }

    pub async fn stop(self) {
        self.tree.stop(Duration::from_secs(3)).await;
    }
}
