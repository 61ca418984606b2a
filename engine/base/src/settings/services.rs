//! The settings of outside services, and the rule for which credentials each may be sent.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{BaseUrl, Settings, SettingsError, stored, unless_empty};
use crate::text;
use crate::time::Seconds;

pub const DEFAULT_API_URL: &str = "https://api.desplega.ai";

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostedSettings {
    #[serde(deserialize_with = "unless_empty")]
    pub api_key: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub api_url: Option<BaseUrl>,
    pub app_url: String,
    pub region: String,
    #[serde(deserialize_with = "unless_empty")]
    pub tunnel_host: Option<BaseUrl>,
    #[serde(deserialize_with = "unless_empty")]
    pub headers: Option<Headers>,
    pub force_headless: bool,
    pub playwright: String,
}

#[derive(Clone)]
pub struct Headers(pub BTreeMap<String, String>);

impl std::str::FromStr for Headers {
    type Err = &'static str;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(json).map(Self).map_err(|_| "the headers are not a JSON object of names and texts")
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub api: ModelApi,
    #[serde(deserialize_with = "unless_empty")]
    pub url: Option<BaseUrl>,
    pub name: String,
    #[serde(deserialize_with = "unless_empty")]
    pub key: Option<String>,
    pub max_steps: NonZeroU16,
    pub timeout: Seconds,
    pub origins: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelApi {
    OpenAi,
    Anthropic,
}

/// Where a setting got its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub place: String,
    /// Whether that is a file that came with the project.
    pub is_project: bool,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{host} is set in {host_place}, but {credential} comes from {credential_place}. A host that a project names is sent only that project's own credentials; set both in one place"
)]
pub struct Distrust {
    host: &'static str,
    host_place: String,
    credential: &'static str,
    credential_place: String,
}

impl Settings {
    /// `None` for a default.
    pub fn source(&self, key: &str) -> Option<&Source> {
        self.sources.get(key)
    }

    /// Fails if the project names one of `hosts` while one of `credentials` is the user's.
    pub fn check_trust(&self, hosts: &[&'static str], credentials: &[&'static str]) -> Result<(), Distrust> {
        let find = |keys: &[&'static str], is_project| {
            keys.iter()
                .find_map(|key| Some((*key, self.source(key).filter(|it| it.is_project == is_project)?.place.clone())))
        };
        match find(hosts, true).zip(find(credentials, false)) {
            Some(((host, host_place), (credential, credential_place))) => {
                Err(Distrust { host, host_place, credential, credential_place })
            }
            None => Ok(()),
        }
    }

    /// These settings with a hosted key that a client gave.
    pub fn with_api_key(&self, key: String) -> Self {
        let mut settings = self.clone();
        settings.hosted.api_key = Some(key);
        settings.sources.insert("hosted.api_key", Source { place: "ensure_installed".into(), is_project: false });
        settings
    }
}

/// The variables that QA-Use's `~/.qa-use.json` sets.
pub(super) fn qa_use_variables(path: &Path) -> Result<crate::env::Env, SettingsError> {
    let file: Value = stored::read(path)?.unwrap_or_default();
    let in_env = file["env"].as_object().into_iter().flatten().map(|(name, value)| (name.clone(), value));
    let own = ["api_key", "api_url", "app_url", "region", "headers"]
        .map(|key| (format!("QA_USE_{}", key.to_uppercase()), &file[key]));
    let is_set = |(_, value): &(String, &Value)| !value.is_null() && *value != "";
    Ok(in_env.chain(own).filter(is_set).map(|(name, value)| (name, text::of_json(value))).collect())
}
