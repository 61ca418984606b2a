//! The settings of notifications and telemetry.

use serde::{Deserialize, Serialize};

use super::{BaseUrl, unless_empty};
use crate::time::Seconds;

/// How much a notification matters. As a channel's setting, the least that it gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Info,
    Success,
    Warning,
    Error,
    /// Above every notification.
    Off,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotificationSettings {
    pub console: Level,
    pub websocket: Level,
    pub desktop: Level,
    pub slack: Level,
    #[serde(deserialize_with = "unless_empty")]
    pub slack_webhook: Option<BaseUrl>,
    #[serde(deserialize_with = "unless_empty")]
    pub slack_channel: Option<String>,
    pub interval: Seconds,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SentrySettings {
    #[serde(deserialize_with = "unless_empty")]
    pub dsn: Option<Dsn>,
    pub environment: String,
    #[serde(deserialize_with = "unless_empty")]
    pub release: Option<String>,
}

/// Sentry's `scheme://key@host[/path]/project`.
#[derive(Clone)]
pub struct Dsn {
    pub key: String,
    pub envelopes: url::Url,
}

impl std::str::FromStr for Dsn {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let url = text.parse::<BaseUrl>().ok()?.0;
            let (path, project) = url.path().trim_end_matches('/').rsplit_once('/')?;
            let envelopes = format!("{}{path}/api/{project}/envelope/", url.origin().ascii_serialization());
            Some(Self { key: url.username().into(), envelopes: envelopes.parse().ok()? })
        };
        parse().filter(|dsn| !dsn.key.is_empty()).ok_or("this is not a DSN such as https://KEY@HOST/PROJECT")
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PostHogSettings {
    #[serde(deserialize_with = "unless_empty")]
    pub key: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub url: Option<BaseUrl>,
    pub events: Vec<Tracked>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tracked {
    Usage,
    Tests,
    Errors,
}
