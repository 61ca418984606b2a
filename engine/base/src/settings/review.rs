//! The settings of the checks before a commit.

use serde::Deserialize;

use super::{BaseUrl, unless_empty};
use crate::time::Seconds;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckSettings {
    pub timeout: Seconds,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitSettings {
    #[serde(deserialize_with = "unless_empty")]
    pub main: Option<String>,
    pub fetch: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitHubSettings {
    #[serde(deserialize_with = "unless_empty")]
    pub token: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub url: Option<BaseUrl>,
    #[serde(deserialize_with = "unless_empty")]
    pub repository: Option<Repository>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    pub owner: String,
    pub name: String,
}

impl std::str::FromStr for Repository {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let parts = text.split_once('/').filter(|(owner, name)| is_name(owner) && is_name(name));
        parts.map(|(owner, name)| Self { owner: owner.into(), name: name.into() }).ok_or("write it as OWNER/NAME")
    }
}

impl std::fmt::Display for Repository {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JiraSettings {
    #[serde(deserialize_with = "unless_empty")]
    pub url: Option<BaseUrl>,
    #[serde(deserialize_with = "unless_empty")]
    pub email: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub token: Option<String>,
    pub pattern: String,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EnvironmentSettings {
    #[serde(deserialize_with = "unless_empty")]
    pub url: Option<BaseUrl>,
    #[serde(deserialize_with = "unless_empty")]
    pub user: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub token: Option<String>,
    pub notify: bool,
}
