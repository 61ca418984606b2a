//! The one way to call an outside service: with a deadline, a limit on the reply, and repeats only where they are safe.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use crate::time::Seconds;

const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_TRIES: u32 = 3;
const BACKOFF: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    /// Doing it twice does no harm.
    Safe,
    /// The same, but a rate limit is waited out only if the reply says for how long.
    Polite,
    Never,
    /// It is repeated only if it cannot have been carried out: nothing was connected to, or the answer was 429.
    Unsafe,
}

pub struct Reply {
    pub status: StatusCode,
    /// Null if it is not JSON.
    pub json: Value,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long it asks to be left alone for. GitHub gives the end of a limit in epoch seconds, and Jira in ISO 8601.
    pub fn asked_wait(&self) -> Option<Duration> {
        let until_reset = || {
            let reset =
                self.header("x-ratelimit-reset").filter(|_| self.header("x-ratelimit-remaining") == Some("0"))?;
            let epoch = reset.parse().ok().and_then(|seconds| DateTime::from_timestamp(seconds, 0));
            Some((epoch.or_else(|| reset.parse::<DateTime<Utc>>().ok())? - Utc::now()).to_std().unwrap_or(BACKOFF))
        };
        self.header("retry-after").and_then(|value| value.parse().ok()).map(Duration::from_secs).or_else(until_reset)
    }

    pub fn is_rate_limited(&self) -> bool {
        self.status == StatusCode::TOO_MANY_REQUESTS
            || (self.status == StatusCode::FORBIDDEN && self.asked_wait().is_some())
    }
}

/// Why there is no reply.
#[derive(Debug, thiserror::Error)]
pub enum Unreachable {
    #[error("{0}")]
    Connect(String),
    #[error("{0}")]
    Broken(String),
    #[error("no answer came within {0}")]
    Silent(Seconds),
    #[error("its reply is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
}

impl From<reqwest::Error> for Unreachable {
    fn from(error: reqwest::Error) -> Self {
        (if error.is_connect() { Self::Connect } else { Self::Broken })(crate::http::cause(&error))
    }
}

/// The last reply, whatever its status. `limit` is for all tries together.
pub async fn send(request: RequestBuilder, repeat: Repeat, limit: Duration) -> Result<Reply, Unreachable> {
    let (deadline, mut tries) = (Instant::now() + limit, 0);
    loop {
        tries += 1;
        let copy = request.try_clone().ok_or_else(|| Unreachable::Broken("the request is not valid".into()))?;
        let outcome = timeout_at(deadline, once(copy)).await.map_err(|_| Unreachable::Silent(Seconds(limit)))?;
        let asked = outcome.as_ref().ok().and_then(Reply::asked_wait);
        let is_safe = matches!(repeat, Repeat::Safe | Repeat::Polite);
        let may_repeat = match &outcome {
            _ if repeat == Repeat::Never => false,
            Ok(reply) if reply.is_rate_limited() => asked.is_some() || repeat != Repeat::Polite,
            Ok(reply) => reply.status.is_server_error() && is_safe,
            Err(Unreachable::Connect(_)) => true,
            Err(error) => matches!(error, Unreachable::Broken(_)) && is_safe,
        };
        let pause = asked.unwrap_or(BACKOFF * tries * tries);
        if !may_repeat || tries == MAX_TRIES || pause >= deadline.saturating_duration_since(Instant::now()) {
            return outcome;
        }
        sleep(pause).await;
    }
}

async fn once(request: RequestBuilder) -> Result<Reply, Unreachable> {
    let (mut response, mut body) = (request.send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > MAX_BODY_BYTES {
            return Err(Unreachable::TooLarge);
        }
    }
    let (json, headers) = (serde_json::from_slice(&body).unwrap_or_default(), std::mem::take(response.headers_mut()));
    Ok(Reply { status: response.status(), json, headers, body })
}
