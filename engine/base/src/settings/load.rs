//! Merges the layers of settings.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use config::{Config, ConfigError, File, FileFormat};
use etcetera::BaseStrategy;
use serde_json::Value;

use super::test_agent::{self, TestAgent};
use super::{Settings, Source, edit, services, stored};
use crate::env::{self, Env, EnvError};
use crate::text;

pub const PROJECT_FILE: &str = "rehearse.toml";
pub(super) const DEFAULTS: &str = include_str!("../../../../config/default.toml");

const VARIABLES: &[(&str, &str)] = &[
    ("REHEARSE_WEBDRIVER", "browser.webdriver"),
    ("REHEARSE_ATTACH", "browser.attach"),
    ("REHEARSE_BASE_URL", "base_url"),
    ("REHEARSE_DATA_DIR", "data_dir"),
    ("REHEARSE_BROWSER", "browser.executable"),
    ("REHEARSE_SANDBOX", "browser.sandbox"),
    ("REHEARSE_MAX_SESSIONS", "sessions.max"),
    ("REHEARSE_SESSION_TTL", "sessions.ttl"),
    ("REHEARSE_TOKEN", "server.token"),
    ("REHEARSE_ALLOWED_HOSTS", "server.allowed_hosts"),
    ("REHEARSE_ALLOWED_ORIGINS", "server.allowed_origins"),
    ("REHEARSE_MODEL", "model.name"),
    ("REHEARSE_MODEL_API", "model.api"),
    ("REHEARSE_MODEL_URL", "model.url"),
    ("REHEARSE_MODEL_KEY", "model.key"),
    ("QA_USE_API_KEY", "hosted.api_key"),
    ("QA_USE_API_URL", "hosted.api_url"),
    ("QA_USE_APP_URL", "hosted.app_url"),
    ("QA_USE_REGION", "hosted.region"),
    ("QA_USE_HEADERS", "hosted.headers"),
    ("QA_USE_FORCE_HEADLESS", "hosted.force_headless"),
    ("TUNNEL_HOST", "hosted.tunnel_host"),
    ("GH_TOKEN", "github.token"),
    ("GITHUB_TOKEN", "github.token"),
    ("GITHUB_API_URL", "github.url"),
    ("JIRA_BASE_URL", "jira.url"),
    ("JIRA_EMAIL", "jira.email"),
    ("JIRA_API_TOKEN", "jira.token"),
    ("REHEARSE_ENVIRONMENTS_URL", "environments.url"),
    ("JENKINS_USER", "environments.user"),
    ("JENKINS_TOKEN", "environments.token"),
    (SLACK_VARIABLE, "notifications.slack_webhook"),
    ("REHEARSE_SENTRY_DSN", "sentry.dsn"),
    ("REHEARSE_POSTHOG_KEY", "posthog.key"),
];
/// In a project's `.env` it is probably the app's own, and may lead to a channel that its users read.
const SLACK_VARIABLE: &str = "SLACK_WEBHOOK_URL";

/// The settings whose source is kept: those that name a service, and those that are sent to one.
pub(super) const HOSTS: &[&str] =
    &["model.url", "hosted.api_url", "hosted.tunnel_host", "github.url", "jira.url", "environments.url", "posthog.url"];
const CREDENTIALS: &[&str] = &[
    "model.key",
    "hosted.api_key",
    "hosted.headers",
    "github.token",
    "jira.token",
    "environments.token",
    "posthog.key",
];

/// Settings given on the command line, as key and value.
pub type Flags = Vec<(&'static str, String)>;

/// What to load in place of the files, to see whether it is valid before it is written.
#[derive(Default)]
pub(super) struct Drafts {
    pub stored: Option<Value>,
    pub files: BTreeMap<PathBuf, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("{}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{place}: {problem}")]
    Invalid { place: String, problem: String },
    #[error(transparent)]
    Env(#[from] EnvError),
    #[error("there is no home folder to keep data in; set REHEARSE_DATA_DIR")]
    NoHome,
}

impl Settings {
    /// The settings for the project that `folder` is in.
    pub fn load(folder: &Path, flags: Flags) -> Result<Self, SettingsError> {
        let folder = canonical(folder)?;
        let own = folder.ancestors().find(|dir| dir.join(PROJECT_FILE).is_file());
        let beside = folder.ancestors().take(4).find(|dir| dir.join(test_agent::FILE).is_file());
        Self::load_exactly(own.or(beside).unwrap_or(&folder), flags)
    }

    /// The settings for the project whose folder this is.
    pub fn load_exactly(project: &Path, flags: Flags) -> Result<Self, SettingsError> {
        Self::load_with(project, flags, &Drafts::default())
    }

    /// As the files have them now.
    pub fn reload(&self) -> Result<Self, SettingsError> {
        self.reload_with(&Drafts::default())
    }

    pub(super) fn reload_with(&self, drafts: &Drafts) -> Result<Self, SettingsError> {
        let fresh = Self::load_with(&self.project, self.flags.clone(), drafts)?;
        Ok(Self { held: self.held.clone(), server: self.server.clone(), ..fresh })
    }

    fn load_with(project: &Path, flags: Flags, drafts: &Drafts) -> Result<Self, SettingsError> {
        let project = &canonical(project)?;
        let named = flags.iter().find(|(key, _)| *key == test_agent::FLAG).map(|(_, path)| Path::new(path));
        let test_agent = TestAgent::find(project, named)?;
        let home = etcetera::choose_base_strategy().ok();
        let user_file = home.as_ref().map(|home| home.config_dir().join("rehearse/config.toml"));

        let qa_use_file = home.as_ref().map(|home| home.home_dir().join(".qa-use.json"));
        let qa_use = qa_use_file.as_deref().map(services::qa_use_variables).transpose()?.unwrap_or_default();
        let (mut dot_env, own_env) = (env::dot_env(project)?, env::of_process());
        dot_env.remove(SLACK_VARIABLE);
        let borrowed = env::take_borrowed(&mut dot_env, project, &own_env);
        if let Some((name, _)) =
            VARIABLES.iter().find(|(name, key)| HOSTS.contains(key) && borrowed.contains_key(*name))
        {
            let problem = "an address cannot hold a secret of your environment".into();
            return Err(SettingsError::Invalid { place: format!("{name} in the project's .env"), problem });
        }
        let merge = |stored: Option<(&Path, &Value)>, private: Option<&Path>| {
            let mut layers = Layers::new()?;
            user_file.iter().try_for_each(|path| layers.add_file(path, drafts))?;
            layers.trace("the user's config.toml", false);
            layers.add_variables(&qa_use, "~/.qa-use.json", false)?;
            for (path, stored) in stored.iter().map(|(path, stored)| (path.display().to_string(), stored)) {
                stored::overrides(stored).try_for_each(|(key, value)| layers.set(&path, key, value.into()))?;
            }
            for (file, (key, value)) in test_agent.iter().flat_map(|file| std::iter::repeat(file).zip(file.overrides()))
            {
                layers.add_json(&file.path.display().to_string(), &key, value)?;
            }
            layers.trace(test_agent::FILE, true);
            layers.add_file(&project.join(PROJECT_FILE), drafts)?;
            layers.trace(PROJECT_FILE, true);
            private.iter().try_for_each(|path| layers.add_file(path, drafts))?;
            layers.trace("the dashboard", false);
            layers.add_variables(&dot_env, "the project's .env", true)?;
            layers.add_variables(&borrowed, "the environment", false)?;
            layers.add_variables(&own_env, "the environment", false)?;
            flags
                .iter()
                .filter(|(key, _)| *key != test_agent::FLAG)
                .try_for_each(|(key, value)| layers.set("the command line", key, value.as_str().into()))?;
            Ok::<_, SettingsError>(Settings {
                sources: layers.sources.into_iter().map(|(key, (_, source))| (key, source)).collect(),
                merged: layers.merged.into(),
                ..layers.settings
            })
        };

        // The data folder is itself a setting, so the settings stored in it take a second pass.
        let mut settings = merge(None, None)?;
        let data_dir = match settings.data_dir.as_os_str().is_empty() {
            true => home.ok_or(SettingsError::NoHome)?.data_dir().join("rehearse"),
            false => project.join(&settings.data_dir),
        };
        let path = data_dir.join(stored::FILE);
        let stored = drafts.stored.clone().map_or_else(|| stored::read(&path), |it| Ok(Some(it)))?;
        let private = edit::private_file(&data_dir, project);
        if stored.is_some() || private.exists() || drafts.files.contains_key(&private) {
            settings = merge(stored.as_ref().map(|stored| (path.as_path(), stored)), Some(&private))?;
        }
        settings.data_dir = data_dir;
        settings.notices = test_agent.iter().flat_map(TestAgent::notices).collect();
        settings.flags = flags;
        settings.tests = project.join(&settings.tests);
        settings.project = project.into();
        Ok(settings)
    }
}

fn canonical(folder: &Path) -> Result<PathBuf, SettingsError> {
    folder.canonicalize().map_err(|source| SettingsError::Read { path: folder.into(), source })
}

/// The layers so far. Each is checked as it is added, so that a mistake is blamed on the layer that made it.
struct Layers {
    merged: Config,
    settings: Settings,
    /// The value of each traced setting that has one, and the first layer to give it that value.
    sources: BTreeMap<&'static str, (String, Source)>,
}

impl Layers {
    fn new() -> Result<Self, SettingsError> {
        let defaults = Config::builder().add_source(File::from_str(DEFAULTS, FileFormat::Toml));
        let (settings, merged) = Self::checked("default.toml", defaults.build())?;
        Ok(Self { merged, settings, sources: BTreeMap::new() })
    }

    fn trace(&mut self, place: &str, is_project: bool) {
        for &key in HOSTS.iter().chain(CREDENTIALS) {
            let value = self.merged.get_string(key).unwrap_or_default();
            if value.trim().is_empty() {
                self.sources.remove(key);
            } else if self.sources.get(key).is_none_or(|(earlier, _)| *earlier != value) {
                self.sources.insert(key, (value, Source { place: place.into(), is_project }));
            }
        }
    }

    fn checked(place: &str, merged: Result<Config, ConfigError>) -> Result<(Settings, Config), SettingsError> {
        let layers = merged.and_then(|merged| Ok((merged.clone().try_deserialize()?, merged)));
        layers.map_err(|error| {
            // A TOML error quotes the line between bars, and the line may hold the token.
            let message = error.to_string();
            let lines: Vec<_> = message.lines().filter(|line| !line.contains(" |") && !line.is_empty()).collect();
            SettingsError::Invalid { place: place.into(), problem: lines.join(": ") }
        })
    }

    fn add_file(&mut self, path: &Path, drafts: &Drafts) -> Result<(), SettingsError> {
        let source = match drafts.files.get(path) {
            Some(draft) => draft.clone(),
            None if !path.is_file() => return Ok(()),
            None => text::read(path).map_err(|source| SettingsError::Read { path: path.into(), source })?,
        };
        let (place, source) = (path.display().to_string(), source.replace("\r\n", "\n"));
        let builder = Config::builder().add_source(self.merged.clone());
        (self.settings, self.merged) =
            Self::checked(&place, builder.add_source(File::from_str(&source, FileFormat::Toml)).build())?;
        Ok(())
    }

    fn add_json(&mut self, place: &str, key: &str, value: Value) -> Result<(), SettingsError> {
        let invalid =
            |error: serde_json::Error| SettingsError::Invalid { place: place.into(), problem: error.to_string() };
        self.set(place, key, serde_json::from_value(value).map_err(invalid)?)
    }

    fn add_variables(&mut self, env: &Env, place: &str, is_project: bool) -> Result<(), SettingsError> {
        for &(name, key) in VARIABLES {
            let Some(value) = env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty()) else {
                continue;
            };
            // A host that the user names as well is the user's.
            if !is_project && HOSTS.contains(&key) {
                self.sources.remove(key);
            }
            let is_list = self.merged.get_array(key).is_ok();
            let list = || value.split(',').map(str::trim).collect::<Vec<_>>();
            self.set(&format!("{name} in {place}"), key, if is_list { list().into() } else { value.into() })?;
        }
        self.trace(place, is_project);
        Ok(())
    }

    fn set(&mut self, place: &str, key: &str, value: config::Value) -> Result<(), SettingsError> {
        let builder = Config::builder().add_source(self.merged.clone()).set_override(key, value);
        (self.settings, self.merged) = Self::checked(place, builder.and_then(|builder| builder.build()))?;
        Ok(())
    }
}
