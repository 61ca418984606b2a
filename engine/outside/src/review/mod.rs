//! Readers of the services that know whether a branch is ready.

mod document;
pub mod environments;
pub mod github;
pub mod jira;

use std::time::Duration;

use rehearse_base::http;
use rehearse_base::retry::{self, Repeat, Reply, Unreachable};
use rehearse_base::secrets::Secrets;
use rehearse_base::settings::{Distrust, Settings};
use rehearse_base::time::Seconds;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

const MAX_REDIRECTS: usize = 3;
/// Of one list. At 100 entries a page this is far past real use, and it ends a server whose pages never do.
const MAX_PAGES: usize = 200;

pub type Result<T, E = Unchecked> = std::result::Result<T, E>;

/// Why a check has no answer.
#[derive(Debug, thiserror::Error)]
pub enum Unchecked {
    #[error("{0}")]
    NotConfigured(String),
    #[error("{0}")]
    Unreachable(String),
    /// Both GitHub and Jira say this of what the credentials may not see, too.
    #[error("{0}")]
    NotFound(String),
}

impl From<Distrust> for Unchecked {
    /// The user wants the check, so it must not be passed over as one that is off.
    fn from(distrust: Distrust) -> Self {
        Self::Unreachable(distrust.to_string())
    }
}

/// One service, whose credentials go to its own origin and no other.
struct Host {
    name: &'static str,
    origin: url::Origin,
    /// With a user the token is a Basic password, and without one a bearer token.
    user: Option<String>,
    token: Option<String>,
    headers: &'static [(&'static str, &'static str)],
    limit: Duration,
    secrets: Secrets,
}

impl Host {
    fn new(name: &'static str, url: &Url, settings: &Settings) -> Self {
        let (origin, limit, secrets) = (url.origin(), settings.checks.timeout.0, settings.known_secrets());
        Self { name, origin, user: None, token: None, headers: &[], limit, secrets }
    }

    fn fault(&self, what: impl std::fmt::Display) -> Unchecked {
        Unchecked::Unreachable(format!("{} {what}", self.name))
    }

    /// A GET, or with `query` a POST that only reads. Anything but success is an error.
    async fn read(&self, mut url: Url, query: Option<&Value>) -> Result<Reply> {
        let unreachable = |error: Unreachable| self.fault(format!("cannot be reached: {error}"));
        for _ in 0..=MAX_REDIRECTS {
            if url.origin() != self.origin {
                let elsewhere = url.origin().ascii_serialization();
                return Err(self.fault(format!("pointed to {elsewhere}, which is not the configured address")));
            }
            let client = http::client_for(&url, false).map_err(|error| unreachable(error.into()))?;
            let request = query.map_or_else(|| client.get(url.clone()), |query| client.post(url.clone()).json(query));
            let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
            let request = match (&self.user, &self.token) {
                (Some(user), Some(token)) => request.basic_auth(user, Some(token)),
                (None, Some(token)) => request.bearer_auth(token),
                (_, None) => request,
            };
            let reply = retry::send(request, Repeat::Polite, self.limit).await.map_err(unreachable)?;
            match reply.header("location").filter(|_| reply.status.is_redirection()).and_then(|it| url.join(it).ok()) {
                Some(next) => url = next,
                None if reply.status.is_success() => return Ok(reply),
                None => return Err(self.refusal(&reply)),
            }
        }
        Err(self.fault("redirects without end"))
    }

    fn refusal(&self, reply: &Reply) -> Unchecked {
        let said = crate::complaint(reply, &self.secrets);
        self.fault(match reply.status.as_u16() {
            _ if reply.is_rate_limited() => {
                let wait = Seconds(reply.asked_wait().unwrap_or(Duration::from_secs(60)));
                format!("is limiting requests; try again in {wait}")
            }
            401 | 403 => format!("refused the credentials: {said}"),
            404 => {
                return Unchecked::NotFound(format!(
                    "{} has no such thing, or does not show it to these credentials: {said}",
                    self.name
                ));
            }
            _ => format!("failed: {said}"),
        })
    }

    fn decode<T: DeserializeOwned>(&self, json: Value) -> Result<T> {
        serde_json::from_value(json)
            .map_err(|error| self.fault(format!("sent something else than its API does ({error}); is the URL right?")))
    }

    fn endless(&self) -> Unchecked {
        self.fault(format!("sent more than the limit of {MAX_PAGES} pages"))
    }
}
