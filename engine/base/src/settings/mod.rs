//! Typed settings. `config/default.toml` documents each one.

pub mod app;
pub mod edit;
mod load;
pub mod notify;
pub mod plugins;
pub mod review;
mod services;
mod stored;
pub mod test_agent;
pub mod watch;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

pub use self::load::{Flags, PROJECT_FILE, SettingsError};
pub use self::services::{DEFAULT_API_URL, Distrust, Headers, HostedSettings, ModelApi, ModelSettings, Source};
use crate::env::{self, Env};
use crate::paths::{self, Writing};
use crate::secrets::Secrets;
use crate::time::Seconds;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The nearest folder, going up, that has a `rehearse.toml`; or else the working directory.
    #[serde(skip)]
    pub project: PathBuf,
    #[serde(skip)]
    flags: Flags,
    /// Every layer, by key.
    #[serde(skip)]
    merged: std::sync::Arc<config::Config>,
    /// Of the settings that name a service or a credential.
    #[serde(skip)]
    sources: BTreeMap<&'static str, Source>,
    /// Secret variables that clients gave. They are written nowhere, and last as long as the process.
    #[serde(skip)]
    pub held: Env,
    #[serde(deserialize_with = "unless_empty")]
    pub base_url: Option<BaseUrl>,
    pub tests: PathBuf,
    pub data_dir: PathBuf,
    pub secrets: Vec<String>,
    pub browser: BrowserSettings,
    pub run: RunSettings,
    pub diagnostics: DiagnosticSettings,
    pub artifacts: ArtifactSettings,
    pub app: AppSettings,
    pub hooks: BTreeMap<Hook, Vec<serde_json::Value>>,
    pub plugins: plugins::Plugins,
    pub sessions: SessionSettings,
    pub server: ServerSettings,
    pub model: ModelSettings,
    pub hosted: HostedSettings,
    pub detect_suites: bool,
    pub suites: Vec<watch::Suite>,
    pub watch: watch::WatchSettings,
    pub coverage: watch::CoverageSettings,
    pub complexity: watch::ComplexitySettings,
    pub checks: review::CheckSettings,
    pub git: review::GitSettings,
    pub github: review::GitHubSettings,
    pub jira: review::JiraSettings,
    pub environments: review::EnvironmentSettings,
    pub notifications: notify::NotificationSettings,
    pub sentry: notify::SentrySettings,
    pub posthog: notify::PostHogSettings,
    /// Of settings that load but do nothing.
    #[serde(skip)]
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BrowserSettings {
    pub name: BrowserName,
    #[serde(deserialize_with = "unless_empty")]
    pub webdriver: Option<BaseUrl>,
    #[serde(deserialize_with = "unless_empty")]
    pub attach: Option<Url>,
    #[serde(deserialize_with = "unless_empty")]
    pub executable: Option<PathBuf>,
    pub headless: bool,
    pub sandbox: bool,
    pub width: NonZeroU16,
    pub height: NonZeroU16,
    pub ignore_https_errors: bool,
    pub allow_file_urls: bool,
    pub allowed_origins: Vec<String>,
    pub args: Vec<String>,
    pub test_id_attribute: String,
    /// Whether pages count which of their functions run.
    #[serde(skip)]
    pub records_usage: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BrowserName {
    Chromium,
    Firefox,
    Safari,
}

impl Display for BrowserName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunSettings {
    pub workers: usize,
    pub step_timeout: Seconds,
    pub navigation_timeout: Seconds,
    pub test_timeout: Seconds,
    pub update_screenshots: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiagnosticSettings {
    pub enabled: bool,
    pub max_events_per_step: usize,
    pub max_events_per_execution: usize,
    pub max_message_length: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArtifactSettings {
    pub keep_days: u32,
    pub max_megabytes: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AppSettings {
    #[serde(deserialize_with = "unless_empty")]
    pub command: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub url: Option<BaseUrl>,
    pub timeout: Seconds,
}

/// A moment at which the project's own steps run. A suite is one run, or one session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hook {
    Bootstrap,
    BeforeSuite,
    BeforeTest,
    AfterTest,
    AfterSuite,
    Teardown,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionSettings {
    pub max: NonZeroU16,
    pub ttl: Seconds,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServerSettings {
    #[serde(deserialize_with = "unless_empty")]
    pub token: Option<String>,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
}

/// Names a project's own files in the data folder.
fn project_id(project: &std::path::Path) -> uuid::Uuid {
    uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_URL, project.as_os_str().as_encoded_bytes())
}

impl Settings {
    /// The variables that tests see, with the project's `.env` and app configuration as they are now.
    pub fn env(&self) -> Result<Env, SettingsError> {
        let app::AppConfig { login_username, login_password, .. } = self.app_config()?;
        let login = [(app::USERNAME, login_username), (app::PASSWORD, login_password)];
        let login = login.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
        Ok(login.chain(self.held.clone()).chain(env::load(&self.project)?).collect())
    }

    /// The secrets in the settings themselves.
    pub fn credentials(&self) -> impl Iterator<Item = &str> {
        let headers = self.hosted.headers.iter().flat_map(|headers| &headers.0);
        let headers = headers.filter(|(name, _)| crate::secrets::is_login_name(name)).map(|(_, value)| value);
        let Self { server, hosted, model, github, jira, environments, posthog, .. } = self;
        [&server.token, &hosted.api_key, &model.key, &github.token, &jira.token, &environments.token, &posthog.key]
            .into_iter()
            .flatten()
            .chain(self.sentry.dsn.iter().map(|dsn| &dsn.key))
            .chain(self.held.values())
            .chain(headers)
            .map(String::as_str)
            .chain(self.notifications.slack_webhook.iter().map(|webhook| webhook.url().as_str()))
            .chain(environments.url.iter().filter_map(|page| page.url().password()))
    }

    /// The secrets that are known before any test runs.
    pub fn known_secrets(&self) -> Secrets {
        let declared: Vec<_> = self.secrets.iter().cloned().chain([app::PASSWORD.into()]).collect();
        let secrets = Secrets::from_env(&self.env().unwrap_or_default(), &declared);
        self.credentials().for_each(|credential| secrets.add(credential));
        secrets
    }

    pub fn create_data_dir(&self) -> std::io::Result<()> {
        paths::create_private_dir(&self.data_dir)?;
        // It holds logins and screenshots, and may have been put inside a repository.
        if self.data_dir.starts_with(&self.project) && !self.tests.starts_with(&self.data_dir) {
            let _ = paths::write(&self.data_dir.join(".gitignore"), b"*\n", Writing::New);
        }
        Ok(())
    }

    /// The folder that holds a folder of screenshots for each run and session.
    pub fn artifacts_dir(&self) -> PathBuf {
        self.data_dir.join("artifacts")
    }

    /// The folder for the files of one execution or session.
    pub fn artifacts_of(&self, id: impl Display) -> PathBuf {
        self.artifacts_dir().join(id.to_string())
    }
}

impl BrowserSettings {
    /// Whether this browser is driven directly, rather than through WebDriver.
    pub fn is_local_chromium(&self, name: BrowserName) -> bool {
        name == BrowserName::Chromium && self.webdriver.is_none()
    }
}

impl RunSettings {
    pub fn workers(&self) -> usize {
        NonZeroUsize::new(self.workers).or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }
}

/// An http or https URL that relative ones are appended to.
#[derive(Clone, Debug, PartialEq)]
pub struct BaseUrl(Url);

#[derive(Debug, thiserror::Error)]
#[error("this is not a URL such as http://localhost:3000")]
pub struct BadBaseUrl;

impl FromStr for BaseUrl {
    type Err = BadBaseUrl;

    fn from_str(text: &str) -> Result<Self, BadBaseUrl> {
        Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(Self).ok_or(BadBaseUrl)
    }
}

impl BaseUrl {
    pub fn origin_of(url: &Url) -> Option<Self> {
        url.origin().ascii_serialization().parse().ok()
    }

    pub fn url(&self) -> &Url {
        &self.0
    }

    /// The URL up to the end of its path, without a final slash.
    pub fn prefix(&self) -> &str {
        self.0[..url::Position::AfterPath].trim_end_matches('/')
    }

    /// Appends `relative` to the base's path, so that an app can be mounted below one.
    pub fn join(&self, relative: &str) -> Result<Url, url::ParseError> {
        Url::parse(&format!("{}/{}", self.prefix(), relative.trim_prefix('/')))
    }

    /// The opposite of [`join`](Self::join).
    pub fn relative<'a>(&self, url: &'a str) -> Option<&'a str> {
        url.strip_prefix(self.prefix()).filter(|rest| rest.starts_with('/') && !rest.starts_with("//"))
    }
}

fn unless_empty<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(input: D) -> Result<Option<T>, D::Error> {
    let text = String::deserialize(input)?;
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose().map_err(serde::de::Error::custom)
}
