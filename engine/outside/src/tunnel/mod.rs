//! The localtunnel protocol: a lease over HTTP, and a pool of plain connections on which the relay writes its requests.

mod pool;

use std::time::Duration;

use rehearse_base::http;
use rehearse_base::retry::{self, Repeat};
use rehearse_base::secrets::Secrets;
use rehearse_base::settings::{BaseUrl, HostedSettings};
use serde::Deserialize;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::time::timeout;
use url::Url;

pub use self::pool::{Local, serve};

const PATIENCE: Duration = Duration::from_secs(8);
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
/// A relay allows about ten.
const MAX_CONNECTIONS: usize = 50;

#[derive(Debug, thiserror::Error)]
pub enum LeaseError {
    #[error("the relay cannot be reached: {0}")]
    Unreachable(#[from] retry::Unreachable),
    #[error("the relay refused the tunnel: {0}")]
    Refused(String),
    #[error("the relay's reply is not a lease: {0}")]
    Malformed(String),
    #[error("the relay granted a tunnel, but its port {0} cannot be reached: {1}")]
    Port(u16, std::io::Error),
}

pub struct Lease {
    /// With the credentials that the relay asks of its visitors.
    url: Url,
    host: String,
    port: u16,
    connections: usize,
    /// The one that proved the port. If it were closed, the relay might still write its first request on it.
    first: Option<TcpStream>,
}

#[derive(Deserialize)]
struct Granted {
    url: Url,
    port: std::num::NonZeroU16,
    ip: Option<String>,
    max_conn_count: Option<usize>,
}

/// The configured relay, or the region's.
pub fn relay(hosted: &HostedSettings) -> Result<BaseUrl, LeaseError> {
    let regional = if hosted.region == "us" { "https://lt.us.desplega.ai" } else { "https://lt.desplega.ai" };
    hosted
        .tunnel_host
        .clone()
        .map_or_else(|| regional.parse(), Ok)
        .map_err(|error| LeaseError::Refused(error.to_string()))
}

/// A name that no other process has.
pub fn fresh_name() -> String {
    format!("qa-use-{:.12}", uuid::Uuid::new_v4().simple().to_string())
}

pub fn is_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (4..=63).contains(&name.len()) && name.chars().all(is_allowed) && name.trim_matches('-') == name
}

impl Lease {
    /// It lapses within a second unless it is [served](serve). Its password is added to `secrets`.
    pub async fn take(relay: &BaseUrl, name: &str, secrets: &Secrets) -> Result<Self, LeaseError> {
        let url = relay.join(&format!("{name}?username=hi")).map_err(|error| LeaseError::Refused(error.to_string()))?;
        let request = http::client_for(&url, false).map_err(retry::Unreachable::from)?.get(url.clone());
        let reply = retry::send(request, Repeat::Safe, PATIENCE).await?;
        if !reply.status.is_success() {
            return Err(LeaseError::Refused(crate::complaint(&reply, secrets)));
        }
        let mut lease = Self::read(&reply.json, &url, secrets)?;
        // A firewall may let the lease through and not its port.
        lease.first = Some(lease.connect().await.map_err(|error| LeaseError::Port(lease.port, error))?);
        Ok(lease)
    }

    fn read(reply: &Value, relay: &Url, secrets: &Secrets) -> Result<Self, LeaseError> {
        let granted =
            Granted::deserialize(reply).map_err(|error| LeaseError::Malformed(secrets.mask(&error.to_string())))?;
        if !matches!(granted.url.scheme(), "http" | "https") {
            return Err(LeaseError::Malformed("its `url` is not a web address".into()));
        }
        granted.url.password().into_iter().for_each(|password| secrets.add(password));
        let own_host = || relay.host_str().unwrap_or_default().trim_matches(['[', ']']).into();
        Ok(Self {
            host: granted.ip.filter(|ip| !ip.is_empty()).unwrap_or_else(own_host),
            port: granted.port.get(),
            connections: granted.max_conn_count.unwrap_or(1).clamp(1, MAX_CONNECTIONS),
            url: granted.url,
            first: None,
        })
    }

    async fn connect(&self) -> std::io::Result<TcpStream> {
        timeout(CONNECT_PATIENCE, TcpStream::connect((self.host.as_str(), self.port))).await?
    }

    /// Where the hosted service reaches the local server's `path`.
    pub fn ws_url(&self, path: &str) -> String {
        format!("ws{}{path}", self.url[..url::Position::AfterPath].trim_start_matches("http").trim_end_matches('/'))
    }

    /// The public address, without what lets anyone in.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_lease_is_refused_or_usable() {
        let (reply, relay) = (
            r#"{"id": "a", "url": "https://hi:pw123456@a.relay.test:8/b", "port": 4000, "ip": "::1", "max_conn_count": 10}"#,
            "https://relay.test".parse().unwrap(),
        );
        rehearse_fuzz::fuzz(&[reply], |text| {
            let secrets = Secrets::default();
            let Ok(lease) = Lease::read(&serde_json::from_str(text).unwrap_or_default(), &relay, &secrets) else {
                return;
            };
            let url: Url = lease.ws_url("/secret").parse().unwrap();
            assert!(matches!(url.scheme(), "ws" | "wss") && url.path().ends_with("/secret"));
            assert!((1..=MAX_CONNECTIONS).contains(&lease.connections) && !lease.origin().contains('@'));
        });
    }
}
