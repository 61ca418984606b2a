//! Where each MCP client keeps the user's servers.

use std::path::PathBuf;

use etcetera::{BaseStrategy, HomeDirError};

use super::edit::Format;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    #[value(alias = "vs-code")]
    Vscode,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
}

impl Client {
    /// Its settings file, and whether the client seems to be installed.
    pub fn file(self) -> Result<(PathBuf, bool), HomeDirError> {
        let system = etcetera::base_strategy::choose_native_strategy()?;
        // Where Electron apps keep theirs.
        let apps = if cfg!(target_os = "macos") { system.data_dir() } else { system.config_dir() };
        let (home, moved) =
            (system.home_dir(), |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from));
        let (folder, name) = match self {
            Self::ClaudeCode => (moved("CLAUDE_CONFIG_DIR").unwrap_or(home.into()), ".claude.json"),
            Self::ClaudeDesktop => (apps.join("Claude"), "claude_desktop_config.json"),
            Self::Cursor => (home.join(".cursor"), "mcp.json"),
            Self::Vscode => (apps.join("Code/User"), "mcp.json"),
            Self::Codex => (moved("CODEX_HOME").unwrap_or(home.join(".codex")), "config.toml"),
            Self::Gemini => (home.join(".gemini"), "settings.json"),
        };
        let file = folder.join(name);
        let is_present = if self == Self::ClaudeCode { file.exists() } else { folder.exists() };
        Ok((file, is_present))
    }

    pub fn format(self) -> Format {
        match self {
            Self::Codex => Format::Toml,
            Self::Vscode => Format::Json { section: "servers", is_typed: true },
            _ => Format::Json { section: "mcpServers", is_typed: self == Self::ClaudeCode },
        }
    }

    /// For the editors, which do not start a user's server in the open project.
    pub fn workspace_variable(self) -> Option<&'static str> {
        matches!(self, Self::Cursor | Self::Vscode).then_some("${workspaceFolder}")
    }
}
