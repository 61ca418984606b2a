//! `rehearse install-mcp`.

mod client;
mod edit;

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use rehearse_base::paths::{self, Writing};
use rehearse_base::text;

use self::client::Client;
use self::edit::Entry;
use super::{Outcome, UNUSABLE, say};
use crate::tools::Toolset;

/// Claude Code keeps its history in the same file.
const MAX_FILE_BYTES: usize = 256 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// Default: each one that has a settings folder on this machine.
    clients: Vec<Client>,
    /// Removes Rehearse from their settings instead.
    #[arg(long)]
    uninstall: bool,
    /// Says what would change, and writes nothing.
    #[arg(long)]
    dry_run: bool,
    /// The toolsets to offer.
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    tools: Vec<Toolset>,
    /// Ties the server to one project. Default: the client's own, and for Claude Desktop the working directory.
    #[arg(long, value_name = "FOLDER")]
    project: Option<PathBuf>,
}

fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|it| it.get_name().into()).unwrap_or_default()
}

impl Options {
    fn entry(&self, client: Client) -> Result<Entry, Box<dyn Error>> {
        let text = |path: PathBuf| path.into_os_string().into_string().map_err(|_| "a path is not UTF-8");
        let whole = |folder: &Path| -> Result<String, Box<dyn Error>> {
            Ok(text(folder.canonicalize().map_err(|error| format!("{}: {error}", folder.display()))?)?)
        };
        let usual = if client == Client::ClaudeDesktop {
            Some(whole(".".as_ref())?)
        } else {
            client.workspace_variable().map(String::from)
        };
        let tools = Some(Vec::from_iter(self.tools.iter().map(name_of)).join(",")).filter(|list| !list.is_empty());
        let given = [("--project", self.project.as_deref().map(whole).transpose()?), ("--tools", tools)];
        Ok(Entry {
            command: text(std::env::current_exe()?)?,
            usual: usual.into_iter().flat_map(|project| ["--project".into(), project]).collect(),
            given: given.into_iter().filter_map(|(flag, value)| Some((flag, value?))).collect(),
        })
    }

    /// Says what it did.
    fn apply(&self, client: Client, path: &Path) -> Result<String, Box<dyn Error>> {
        // A link, as into a repository of dotfiles, stays one.
        let exists = path.symlink_metadata().is_ok();
        let path = &if exists { path.canonicalize()? } else { path.into() };
        let old = if exists { text::read_up_to(path, MAX_FILE_BYTES)? } else { String::new() };
        let entry = if self.uninstall { None } else { Some(self.entry(client)?) };
        let new = edit::apply(client.format(), &old, entry.as_ref())?;
        let change =
            entry.map_or("remove Rehearse".into(), |it| format!("run {} {}", it.command, it.arguments(None).join(" ")));
        if new == old {
            return Ok(if self.uninstall { "Rehearse is not there" } else { "already up to date" }.into());
        } else if self.dry_run {
            return Ok(format!("would {}", change.trim_end()));
        } else if !exists {
            paths::write(path, new.as_bytes(), Writing::NewPrivate)?;
            return Ok("created".into());
        }
        let mut backup = path.clone().into_os_string();
        backup.push(format!(".backup-{}", chrono::Utc::now().timestamp_millis()));
        paths::write(backup.as_ref(), &std::fs::read(path)?, Writing::NewPrivate)?;
        if text::read_up_to(path, MAX_FILE_BYTES)? != old {
            return Err("its client changed it meanwhile; try again".into());
        }
        text::rewrite(path, &new)?;
        Ok(format!("{}; the old file is {}", if self.uninstall { "removed" } else { "installed" }, backup.display()))
    }
}

pub fn install(options: Options) -> Outcome {
    let mut chosen = Vec::new();
    for client in if options.clients.is_empty() { Client::value_variants() } else { &options.clients } {
        let (path, is_present) = client.file()?;
        chosen.extend((is_present || !options.clients.is_empty()).then_some((*client, path)));
    }
    if chosen.is_empty() {
        let known = Vec::from_iter(Client::value_variants().iter().map(name_of)).join(", ");
        return Err(format!("no MCP client was found on this machine; name one of: {known}").into());
    }
    let mut code = 0;
    for (client, path) in chosen {
        let place = format!("{} ({})", name_of(&client), path.display());
        match options.apply(client, &path) {
            Ok(done) => drop(say(format!("{place}: {done}"))),
            Err(error) => {
                crate::report::print(&text::printable(&format!("error: {place} was left as it is: {error}")), true);
                code = UNUSABLE;
            }
        }
    }
    Ok(code)
}
