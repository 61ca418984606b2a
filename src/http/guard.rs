//! Who may call the server: the `Host`, the `Origin` and the token.

use std::io;
use std::path::PathBuf;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::Next;
use actix_web::{HttpResponse, web};
use rehearse_base::http::is_loopback;
use rehearse_base::paths::{self, Writing};
use rehearse_base::settings::Settings;
use subtle::ConstantTimeEq;
use url::Url;
use uuid::Uuid;

/// The default asks for nothing, and is for a socket that only its owner can reach.
#[derive(Default)]
pub struct Guard {
    token: Option<String>,
    /// QA-Use's clients send the hosted key instead.
    api_key: Option<String>,
    /// A token that lasts only as long as this process.
    pass: Option<String>,
    hosts: Vec<String>,
    origins: Vec<url::Origin>,
}

#[derive(Debug, thiserror::Error)]
pub enum GuardError {
    #[error("--no-auth is refused on {0}, which other machines can reach: anyone could run commands as you")]
    OpenToAll(String),
    #[error("`{0}` in allowed_origins is not an origin such as http://localhost:5173")]
    BadOrigin(String),
    #[error("cannot keep a token in {}: {source}", path.display())]
    Token { path: PathBuf, source: io::Error },
}

pub fn token_path(settings: &Settings) -> PathBuf {
    settings.data_dir.join("token")
}

fn fresh_token() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

/// The token in the data folder, which the first server to need it generates.
fn stored_token(path: &std::path::Path) -> io::Result<String> {
    match paths::write(path, fresh_token().as_bytes(), Writing::NewPrivate) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    Some(rehearse_base::text::read(path)?.trim().to_string())
        .filter(|token| !token.is_empty())
        .ok_or_else(|| io::Error::other("the file is empty"))
}

impl Guard {
    pub fn new(settings: &Settings, bound_host: &str, needs_token: bool) -> Result<Self, GuardError> {
        let path = token_path(settings);
        let token = match &settings.server.token {
            _ if !needs_token && !is_loopback(bound_host) => return Err(GuardError::OpenToAll(bound_host.into())),
            _ if !needs_token => None,
            Some(token) => Some(token.clone()),
            None => Some(stored_token(&path).map_err(|source| GuardError::Token { path, source })?),
        };
        let origin = |text: &String| {
            Url::parse(text)
                .ok()
                .map(|url| url.origin())
                .filter(url::Origin::is_tuple)
                .ok_or(GuardError::BadOrigin(text.clone()))
        };
        let origins = settings.server.allowed_origins.iter().map(origin).collect::<Result<_, _>>()?;
        let bound = Some(bound_host.to_string())
            .filter(|host| !host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_unspecified()));
        Ok(Self {
            token,
            pass: None,
            api_key: settings.hosted.api_key.clone(),
            hosts: settings.server.allowed_hosts.iter().cloned().chain(bound).collect(),
            origins,
        })
    }

    pub fn token(&self) -> Option<String> {
        self.token.clone()
    }

    pub fn add_pass(&mut self) -> &str {
        self.pass.insert(fresh_token())
    }

    pub fn lists_origin(&self, origin: &str) -> bool {
        Url::parse(origin).is_ok_and(|url| self.origins.contains(&url.origin()))
    }

    fn allows_host(&self, authority: &str) -> bool {
        let name = authority
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(authority, |(name, _)| name);
        let is_listed = |listed: &String| {
            [authority, name, name.trim_matches(['[', ']'])].iter().any(|it| listed.eq_ignore_ascii_case(it))
        };
        is_loopback(name) || self.hosts.iter().any(is_listed)
    }

    fn accepts(&self, request: &ServiceRequest) -> bool {
        let Some(token) = &self.token else { return true };
        let bearer = text(request, header::AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        // A page cannot put a header on a WebSocket.
        let in_query = url::form_urlencoded::parse(request.query_string().as_bytes())
            .find(|(name, _)| name == "token" && request.head().upgrade());
        let given = bearer.map(|(_, given)| given.trim().into()).or(in_query.map(|(_, given)| given));
        given.is_some_and(|given| {
            self.api_key
                .iter()
                .chain(&self.pass)
                .chain([token])
                .any(|known| given.as_bytes().ct_eq(known.as_bytes()).into())
        })
    }
}

fn text(request: &ServiceRequest, name: header::HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

fn refuse(request: ServiceRequest, status: StatusCode, detail: &str) -> ServiceResponse {
    let mut response = HttpResponse::build(status);
    if status == StatusCode::UNAUTHORIZED {
        response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
    }
    request.into_response(
        response.json(serde_json::json!({ "detail": detail, "error": status.canonical_reason(), "message": detail })),
    )
}

/// Keeps out web pages, which can reach a loopback port directly or by pointing their own name at it.
pub async fn check_host_and_origin(
    guard: web::Data<Guard>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let host = text(&request, header::HOST).unwrap_or_default();
    if !guard.allows_host(host) {
        return Ok(refuse(request, StatusCode::FORBIDDEN, "this Host is not allowed; list it in server.allowed_hosts"));
    }
    let is_own =
        |origin: &str| origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host));
    if text(&request, header::ORIGIN).is_some_and(|origin| !is_own(origin) && !guard.lists_origin(origin)) {
        return Ok(refuse(
            request,
            StatusCode::FORBIDDEN,
            "this Origin is not allowed; list it in server.allowed_origins",
        ));
    }
    Ok(next.call(request).await?.map_into_boxed_body())
}

pub async fn check_token(
    guard: web::Data<Guard>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    // Editors' sockets are at `/` too.
    let is_public = request.path() == "/health" || (super::assets::has(request.path()) && !request.head().upgrade());
    if !is_public && !guard.accepts(&request) {
        return Ok(refuse(
            request,
            StatusCode::UNAUTHORIZED,
            "send `Authorization: Bearer TOKEN`, with REHEARSE_TOKEN or the `token` file in the data folder",
        ));
    }
    Ok(next.call(request).await?.map_into_boxed_body())
}
