//! The command line.

mod changed;
mod doctor;
mod import;
mod install;
mod logging;
mod notifications;
mod project;
mod prompt;
mod repair;
mod review;
mod run;
mod select;
mod serve;
mod shell;
mod suite;
mod tunnel;
mod ui;
mod validate;
mod watch;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use rehearse_actors::review::Concern;
use rehearse_base::settings::plugins::{PluginError, PluginRequest};
use rehearse_base::settings::{Flags, PROJECT_FILE, Settings};
use tokio_util::sync::CancellationToken;

/// A test failed.
const FAILED: u8 = 1;
/// Bad usage, a bad file, or nothing to run.
const UNUSABLE: u8 = 2;

/// An exit code, or why the command could not be carried out.
type Outcome = Result<u8, Box<dyn std::error::Error>>;

/// Try an app in a browser through MCP, save it as a YAML test, and replay it without a model.
///
/// Without a command, serves MCP over standard input and output.
#[derive(Parser)]
#[command(name = "rehearse", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Runs test files or folders.
    Run(Box<run::Options>),
    /// Opens the dashboard.
    Ui(ui::Options),
    /// Runs the tests that each save affects.
    #[command(alias = "start")]
    Watch(watch::Options),
    /// Says which tests a change affects, and why.
    Affected(project::Affected),
    /// Reports on coverage, and fails below its thresholds.
    Coverage(project::Coverage),
    /// Reports each function's cyclomatic complexity.
    Complexity(project::Complexity),
    /// Checks git, the pull request, the ticket or the environments.
    #[command(subcommand)]
    Check(review::Subject),
    /// Runs the checks and tests that say whether a branch is ready.
    #[command(subcommand)]
    Workflow(review::Workflow),
    /// Drafts a commit message from the diff, the ticket and the pull request.
    CommitMessage(project::ProjectFlags),
    /// Sends a notification of each level to every channel that is on.
    TestNotifications(project::ProjectFlags),
    /// Adds Rehearse to MCP clients' settings, or removes it.
    InstallMcp(install::Options),
    /// Finds the project's test runners, and writes rehearse.toml.
    Init(project::Init),
    /// Runs tests, and repairs the locators that have stopped matching. A file changes only if its replay passes.
    Repair(Box<repair::Options>),
    /// Opens a browser session with a prompt for I.* commands.
    Shell(shell::Options),
    /// Offers a browser on this machine to the hosted QA-Use service.
    Tunnel(tunnel::Options),
    /// Checks test files without running them.
    Validate(validate::Options),
    /// Says what is missing on this machine, and how to get it.
    Doctor(BrowserFlags),
    /// Brings over another tool's tests and history.
    #[command(subcommand)]
    Import(import::Source),
    /// Prints the JSON Schema of a test file.
    Schema,
    /// Prints the reference of the MCP tools.
    Tools,
    /// Prints a shell's completion script.
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct BrowserFlags {
    /// What relative URLs are appended to.
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The browser to use. Default: chromium.
    #[arg(long = "browser", value_name = "NAME", value_parser = ["chromium", "firefox", "safari"])]
    name: Option<String>,
    /// Runs on this WebDriver endpoint, such as a Selenium Grid.
    #[arg(long, value_name = "URL")]
    webdriver: Option<String>,
    /// Uses a running Chrome at this debugging address.
    #[arg(long, value_name = "URL", conflicts_with = "webdriver")]
    attach: Option<String>,
    /// Shows the browser's window.
    #[arg(long)]
    headed: bool,
    /// Turns off the browser's sandbox, for containers where it cannot work.
    #[arg(long)]
    no_sandbox: bool,
}

impl BrowserFlags {
    fn flags(&self) -> Flags {
        let switches = [("browser.headless", self.headed), ("browser.sandbox", self.no_sandbox)];
        let off = switches.into_iter().filter(|(_, is_given)| *is_given).map(|(key, _)| (key, "false".into()));
        let values = [
            ("base_url", &self.base_url),
            ("browser.name", &self.name),
            ("browser.webdriver", &self.webdriver),
            ("browser.attach", &self.attach),
        ];
        off.chain(values.into_iter().filter_map(|(key, value)| Some((key, value.clone()?)))).collect()
    }
}

#[derive(clap::Args)]
struct PluginFlags {
    /// Turns on aiTrace, screenshot, screencast, pause or browser. Example: -p screenshot:on=step
    #[arg(long = "plugin", short = 'p', value_name = "NAME[:key=value]...", value_parser = plugin)]
    plugins: Vec<(String, PluginRequest)>,
}

impl PluginFlags {
    fn apply(&self, settings: &Settings) -> Result<Settings, PluginError> {
        let one = |(name, options): &(String, PluginRequest)| {
            PluginRequest::from_iter([(name.clone(), options.clone().into())])
        };
        self.plugins.iter().try_fold(settings.clone(), |settings, plugin| settings.with_plugins(one(plugin)))
    }

    fn names(&self, name: &str) -> bool {
        self.plugins.iter().any(|(given, _)| given == name)
    }
}

/// Reads `-p NAME:key=value:switch`. A colon that no key follows is part of a value, as in a URL.
fn plugin(text: &str) -> Result<(String, PluginRequest), std::convert::Infallible> {
    let mut parts: Vec<String> = Vec::new();
    for piece in text.split(':') {
        let key = piece.split('=').next().unwrap_or_default();
        match parts
            .last_mut()
            .filter(|last| last.contains('=') && (key.is_empty() || !key.chars().all(char::is_alphabetic)))
        {
            Some(last) => *last += &format!(":{piece}"),
            None => parts.push(piece.into()),
        }
    }
    let option = |part: &String| {
        let (key, value) = part.split_once('=').unwrap_or((part, "true"));
        (key.into(), serde_json::from_str(value).unwrap_or_else(|_| value.into()))
    };
    Ok((parts.first().cloned().unwrap_or_default(), parts.iter().skip(1).map(option).collect()))
}

/// The arguments, with QA-Use's spellings put right: `mcp` before them, and `tunnel` after other flags.
fn arguments() -> Vec<std::ffi::OsString> {
    let mut all: Vec<_> = std::env::args_os().collect();
    if all.get(1).is_some_and(|first| first == "mcp") {
        all.remove(1);
    }
    let starts_with_flag = all.get(1).is_some_and(|first| first.as_encoded_bytes().starts_with(b"-"));
    if let Some(at) = all.iter().skip(1).position(|word| word == "tunnel").filter(|_| starts_with_flag) {
        all[1..=at + 1].rotate_right(1);
    }
    all
}

pub fn main() -> ExitCode {
    let cli = Cli::parse_from(arguments());
    let system = actix::System::new();
    let code = system.block_on(async {
        match cli.command {
            None => serve::serve(cli.serve).await,
            Some(Command::Run(options)) => run::run(*options).await,
            Some(Command::Ui(options)) => ui::ui(options).await,
            Some(Command::Watch(options)) => watch::watch(&options, Concern::AT_START).await,
            Some(Command::Affected(options)) => project::affected(options).await,
            Some(Command::Coverage(options)) => project::coverage(options).await,
            Some(Command::Complexity(options)) => project::complexity(options).await,
            Some(Command::Check(subject)) => review::check(subject).await,
            Some(Command::Workflow(workflow)) => review::workflow(workflow).await,
            Some(Command::CommitMessage(flags)) => review::commit_message(flags).await,
            Some(Command::TestNotifications(flags)) => notifications::send_samples(flags).await,
            Some(Command::InstallMcp(options)) => install::install(options),
            Some(Command::Init(options)) => project::init(options).await,
            Some(Command::Repair(options)) => repair::repair(*options).await,
            Some(Command::Shell(options)) => shell::shell(options).await,
            Some(Command::Tunnel(options)) => tunnel::tunnel(options).await,
            Some(Command::Validate(options)) => validate::validate(options),
            Some(Command::Doctor(flags)) => doctor::doctor(flags.flags()).await,
            Some(Command::Import(source)) => import::import(source),
            Some(Command::Schema) => say(format!("{:#}", rehearse_lang::schema().to_value())),
            Some(Command::Tools) => say(crate::tools::reference().trim_end()),
            Some(Command::Completions { shell }) => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "rehearse", &mut script);
                say(String::from_utf8_lossy(&script).trim_end())
            }
        }
    });
    let code = code.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "error: {}", rehearse_base::text::printable(&error.to_string()));
        UNUSABLE
    });
    // Dropping the runtime would wait for a read of standard input. Child processes end with this one.
    std::mem::forget(system);
    code.into()
}

/// Prints a line. Unlike `println!` it does not panic when the reader, such as `head`, has gone.
fn say(line: impl std::fmt::Display) -> Outcome {
    let _ = writeln!(std::io::stdout(), "{line}");
    Ok(0)
}

/// Loads the settings of the project that the first path, or else the working directory, is in; and starts the log.
fn settings(paths: &[PathBuf], flags: Flags) -> Result<Settings, Box<dyn std::error::Error>> {
    let first = paths.first().and_then(|path| path.canonicalize().ok());
    let project =
        first.as_deref().into_iter().flat_map(Path::ancestors).find(|folder| folder.join(PROJECT_FILE).is_file());
    let settings = Settings::load(project.unwrap_or(Path::new(".")), flags)?;
    logging::start(&settings);
    Ok(settings)
}

#[derive(PartialEq)]
enum Signal {
    Interrupt,
    Terminate,
}

/// Starts listening for SIGINT, SIGTERM and SIGHUP. The future resolves at the next one.
fn interrupted() -> std::io::Result<impl Future<Output = Signal>> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut interrupt, mut terminate, mut hang_up) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        Ok(async move {
            tokio::select! {
                _ = interrupt.recv() => Signal::Interrupt,
                _ = terminate.recv() => Signal::Terminate,
                _ = hang_up.recv() => Signal::Terminate,
            }
        })
    }
    #[cfg(windows)]
    {
        let mut interrupt = tokio::signal::windows::ctrl_c()?;
        Ok(async move { interrupt.recv().await.map_or(Signal::Terminate, |()| Signal::Interrupt) })
    }
}

/// A token that the next such signal cancels.
fn until_interrupted() -> std::io::Result<CancellationToken> {
    let (interrupt, cancel) = (interrupted()?, CancellationToken::new());
    let stop = cancel.clone();
    tokio::spawn(async move { (interrupt.await, stop.cancel()) });
    Ok(cancel)
}

/// Reads `--var NAME=VALUE`.
fn variable(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| rehearse_lang::template::is_name(name));
    pair.map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}
