//! Connects to a Chrome that the user runs.

use std::time::Duration;

use rehearse_base::http::{cause, client_for};
use serde::Deserialize;
use url::Url;

use super::LaunchError;
use crate::Browser;

/// `address` is its debugging port as an http URL, or its WebSocket URL.
pub async fn attach(address: &Url) -> Result<Browser, LaunchError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Version {
        web_socket_debugger_url: String,
    }

    let connect = async {
        let mut socket = address.to_string();
        if address.scheme().starts_with("http") {
            let asked = async {
                client_for(address, false)?
                    .get(format!("{}/json/version", socket.trim_end_matches('/')))
                    .send()
                    .await?
                    .json()
                    .await
            };
            let version: Version = asked.await.map_err(|error| cause(&error))?;
            socket = version.web_socket_debugger_url;
        }
        Browser::over_socket(&socket, std::future::pending()).await.map_err(|error| error.to_string())
    };
    // Long enough for the user to agree, where Chrome asks.
    let connected = tokio::time::timeout(Duration::from_secs(60), connect).await;
    connected.unwrap_or_else(|_| Err("it did not answer".into())).map_err(LaunchError::Attach)
}
