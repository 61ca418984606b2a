//! The HTTP client.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use reqwest::Client;
use url::Url;

/// A shared client that suits `url`. It follows no redirects, and reaches this machine without a proxy.
pub fn client_for(url: &Url, ignore_https_errors: bool) -> reqwest::Result<Client> {
    type Kind = (bool, bool, bool);
    static CLIENTS: LazyLock<Mutex<HashMap<Kind, Client>>> = LazyLock::new(Mutex::default);

    let kind @ (is_local, is_secure, _) =
        (url.host_str().is_some_and(is_loopback), url.scheme() == "https", ignore_https_errors);
    let mut clients = CLIENTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(client) = clients.get(&kind) {
        return Ok(client.clone());
    }
    let mut builder = Client::builder()
        .user_agent(concat!("rehearse/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .tls_danger_accept_invalid_certs(ignore_https_errors);
    if is_local {
        builder = builder.no_proxy();
    }
    if !is_secure {
        // Loading the system's certificates takes longer than a local request.
        builder = builder.tls_certs_only([]);
    }
    Ok(clients.entry(kind).or_insert(builder.build()?).clone())
}

/// Whether a host name or address, without a port, can only mean this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// The innermost cause of an error, which is the one that says what happened.
pub fn cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
