//! Starts the browser with the DevTools protocol on a pipe. No port is opened, and the browser ends with the pipe.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rehearse_base::process::{ProcessTree, Tail};
use rehearse_base::settings::BrowserSettings;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::process::Command;
use tokio::time::timeout;

use super::profile::Profile;
use super::{INSTALL_ADVICE, find, has_display};
use crate::Browser;

const START_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) const SWITCHES: [&str; 24] = [
    "--no-first-run",
    "--no-default-browser-check",
    "--enable-automation",
    // Nothing leaves the machine but the page's own requests.
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-client-side-phishing-detection",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-quic",
    "--disable-sync",
    "--password-store=basic",
    "--use-mock-keychain",
    // A tab in the background works like the one in front.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-ipc-flooding-protection",
    "--disable-hang-monitor",
    // Input is not dropped while a new page waits for its first paint, and going back is a real navigation.
    "--allow-pre-commit-input",
    "--disable-back-forward-cache",
    "--disable-features=PaintHolding,RenderDocument,DeferRendererTasksAfterInput,HttpsUpgrades,Translate,MediaRouter,OptimizationHints,AutofillServerCommunication",
    "--disable-dev-shm-usage",
    "--force-color-profile=srgb",
];

const HEADLESS_SWITCHES: [&str; 5] = [
    "--headless",
    "--disable-gpu",
    "--hide-scrollbars",
    "--mute-audio",
    // Pages see a mouse that can hover, as on a desktop.
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
];

#[derive(Clone, Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("no Chrome, Chromium or Edge was found; {INSTALL_ADVICE}")]
    NotFound,
    #[error("the configured browser {} is not an executable file; check REHEARSE_BROWSER and browser.executable", .0.display())]
    NotExecutable(PathBuf),
    #[error(
        "cannot attach to Chrome: {0}. Start it with --remote-debugging-port=9222 and a --user-data-dir of its own."
    )]
    Attach(String),
    #[error("{} did not start: {cause}{}", path.display(), if *sandboxed { SANDBOX_ADVICE } else { "" })]
    Failed { path: PathBuf, cause: String, sandboxed: bool },
}

const SANDBOX_ADVICE: &str =
    "\nIf its sandbox cannot work here, as in many containers, pass --no-sandbox or set REHEARSE_SANDBOX=false.";

/// The running browser. The fields drop in order: the processes end before their profile is removed.
#[derive(Debug)]
pub(crate) struct Process {
    tree: ProcessTree,
    _profile: Profile,
}

impl Process {
    /// The profile is thrown away, so there is nothing for the browser to save on its way out.
    pub async fn end(mut self) {
        self.tree.kill().await;
    }
}

pub fn is_root() -> bool {
    #[cfg(unix)]
    return nix::unistd::geteuid().is_root();
    #[cfg(not(unix))]
    false
}

/// Starts a browser, hidden if `headless` or if there is no display.
pub async fn launch(settings: &BrowserSettings, headless: bool) -> Result<Browser, LaunchError> {
    let headless = headless || !has_display();
    let path = find(settings, headless)?;
    let sandboxed = settings.sandbox && !is_root();
    let failed = |cause: String| LaunchError::Failed { path: path.clone(), cause, sandboxed };

    let profile = Profile::new().map_err(|error| failed(format!("cannot make a profile folder: {error}")))?;
    let mut args: Vec<String> =
        SWITCHES.iter().chain(HEADLESS_SWITCHES.iter().filter(|_| headless)).map(|it| it.to_string()).collect();
    args.extend(["--remote-debugging-pipe".into(), "--no-startup-window".into()]);
    args.push(format!("--user-data-dir={}", profile.user_data().display()));
    args.extend((!sandboxed).then(|| "--no-sandbox".into()));
    args.extend(settings.args.iter().cloned());

    let (mut tree, from_browser, to_browser) = spawn(&path, &args).map_err(|error| failed(error.to_string()))?;
    let stderr = Tail::default();
    let stderr_ended = stderr.follow(tree.stderr());
    match timeout(START_TIMEOUT, Browser::over_pipe(from_browser, to_browser, Process { tree, _profile: profile }))
        .await
    {
        Ok(Ok(browser)) => Ok(browser),
        Ok(Err(_)) => {
            let _ = timeout(Duration::from_secs(1), stderr_ended).await;
            Err(failed(format!("it exited\n{}", stderr.last_lines(8)).trim_end().into()))
        }
        Err(_) => {
            Err(failed(format!("it did not answer within {} s\n{}", START_TIMEOUT.as_secs(), stderr.last_lines(8))))
        }
    }
}

/// The browser reads descriptor 3 and writes descriptor 4. A shell moves its standard streams there.
#[cfg(unix)]
fn spawn(path: &Path, args: &[String]) -> io::Result<(ProcessTree, impl AsyncRead + use<>, impl AsyncWrite + use<>)> {
    let mut command: Command = rehearse_base::process::shell(r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >&2"#);
    command.arg(path).args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut tree = ProcessTree::spawn(command)?;
    let (from_browser, to_browser) = tree.stdout().zip(tree.stdin()).ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((tree, from_browser, to_browser))
}

/// On Windows the browser is told the numbers of two inherited handles.
#[cfg(windows)]
fn spawn(path: &Path, args: &[String]) -> io::Result<(ProcessTree, impl AsyncRead + use<>, impl AsyncWrite + use<>)> {
    use std::os::windows::io::{AsRawHandle, OwnedHandle};

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

    let ((browser_reads, to_browser), (from_browser, browser_writes)) = (io::pipe()?, io::pipe()?);
    let handles = [browser_reads.as_raw_handle(), browser_writes.as_raw_handle()];
    for handle in handles {
        // SAFETY: the handle stays open until this function returns.
        if unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) } == 0 {
            return Err(io::Error::last_os_error());
        }
    }
    let mut command = Command::new(path);
    command.args(args).arg(format!("--remote-debugging-io-pipes={},{}", handles[0] as usize, handles[1] as usize));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let file = |handle: OwnedHandle| tokio::fs::File::from_std(handle.into());
    Ok((ProcessTree::spawn(command)?, file(from_browser.into()), file(to_browser.into())))
}
