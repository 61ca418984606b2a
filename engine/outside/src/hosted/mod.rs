//! The hosted QA-Use service's REST API.

mod session;

use std::time::Duration;

use rehearse_base::http;
use rehearse_base::retry::{self, Repeat};
use rehearse_base::secrets::{MASK, Secrets, is_secret_name};
use rehearse_base::settings::{BaseUrl, DEFAULT_API_URL, Distrust, Settings};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value, json};
use url::Url;

pub use self::session::*;

/// Under the 25 seconds that a tool call has.
const PATIENCE: Duration = Duration::from_secs(20);
/// Under the time between heartbeats.
const HEARTBEAT_PATIENCE: Duration = Duration::from_secs(4);

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error(transparent)]
    Distrust(#[from] Distrust),
    #[error("{0}")]
    Invalid(String),
    #[error("the hosted service refused the API key: {0}")]
    BadKey(String),
    #[error("the hosted service found nothing: {0}")]
    NotFound(String),
    #[error("the hosted service refused: {0}")]
    Refused(String),
    #[error("the hosted service is unavailable, which says nothing about the key: {0}")]
    Outage(String),
}

/// Which part of a list to get.
#[derive(Clone, Debug)]
pub struct Search {
    pub limit: u32,
    pub offset: u32,
    pub query: Option<String>,
}

#[derive(Clone)]
pub struct Api {
    base: BaseUrl,
    headers: HeaderMap,
    region: String,
    /// The key, and whatever would let someone into the tunnel.
    pub secrets: Secrets,
}

impl Api {
    pub fn new(settings: &Settings) -> Result<Self> {
        settings.check_trust(&["hosted.api_url", "hosted.tunnel_host"], &["hosted.api_key", "hosted.headers"])?;
        let hosted = &settings.hosted;
        let bearer = hosted.api_key.as_ref().map(|key| format!("Bearer {key}"));
        let extra = hosted.headers.iter().flat_map(|headers| &headers.0).map(|(name, value)| (name.as_str(), value));
        let extra = extra.filter(|(name, _)| ![AUTHORIZATION, CONTENT_TYPE].iter().any(|own| own == name));
        let header = |(name, value): (&str, &String)| {
            let read = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            read.ok_or_else(|| {
                ApiError::Invalid(format!("the header `{name}` has a character that HTTP does not allow"))
            })
        };
        let base = hosted.api_url.clone().map_or_else(|| DEFAULT_API_URL.parse(), Ok);
        Ok(Self {
            base: base.map_err(|error| ApiError::Invalid(error.to_string()))?,
            headers: extra
                .chain(bearer.as_ref().map(|bearer| ("authorization", bearer)))
                .map(header)
                .collect::<Result<_>>()?,
            region: hosted.region.clone(),
            secrets: settings.known_secrets(),
        })
    }

    pub fn url(&self) -> String {
        self.secrets.mask(self.base.prefix())
    }

    /// Each segment stays one, whatever it holds.
    fn at(&self, segments: &[&str]) -> Result<Url> {
        let mut url = self.base.url().clone();
        match (url.path_segments_mut(), segments.iter().find(|segment| ["", ".", ".."].contains(segment))) {
            (Ok(mut path), None) => drop(path.pop_if_empty().extend(segments)),
            _ => return Err(ApiError::Invalid("an id cannot be empty, `.` or `..`".into())),
        }
        Ok(url)
    }

    /// A GET takes `fields` as its query. Those that are null are left out.
    async fn call(&self, method: Method, segments: &[&str], fields: Value, limit: Duration) -> Result<Value> {
        let url = self.at(segments)?;
        let mut fields: Map<_, _> = fields.as_object().cloned().unwrap_or_default();
        fields.retain(|_, value| !value.is_null());
        let outage = |error: retry::Unreachable| ApiError::Outage(self.secrets.mask(&error.to_string()));
        let request = http::client_for(&url, false).map_err(|error| outage(error.into()))?.request(method.clone(), url);
        let (request, repeat) = if method == Method::GET {
            (request.query(&fields), Repeat::Safe)
        } else {
            (request.json(&fields), Repeat::Unsafe)
        };
        let reply = retry::send(request.headers(self.headers.clone()), repeat, limit).await.map_err(outage)?;
        let error = match reply.status {
            StatusCode::UNAUTHORIZED => ApiError::BadKey,
            StatusCode::FORBIDDEN if segments.ends_with(&["check"]) && !reply.json.is_null() => ApiError::BadKey,
            StatusCode::NOT_FOUND => ApiError::NotFound,
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => ApiError::Outage,
            status if status.is_success() && reply.json["success"] != false => match reply.json {
                Value::Null if method == Method::GET => return Err(ApiError::Outage("its reply is not JSON".into())),
                json => return Ok(json),
            },
            status if status.is_success() && segments.ends_with(&["check"]) => ApiError::BadKey,
            _ => ApiError::Refused,
        };
        Err(error(crate::complaint(&reply, &self.secrets)))
    }

    async fn get(&self, segments: &[&str], query: Value) -> Result<Value> {
        self.call(Method::GET, segments, query, PATIENCE).await.map(|json| self.redacted(json))
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.call(Method::POST, &["vibe-qa", path], body, PATIENCE).await.map(|json| self.redacted(json))
    }

    /// The service sends keys and passwords back. They are masked by name, and then wherever else they turn up.
    fn redacted(&self, mut json: Value) -> Value {
        fn blank(json: &mut Value, secrets: &Secrets) {
            json.as_array_mut().into_iter().flatten().for_each(|item| blank(item, secrets));
            for (name, value) in json.as_object_mut().into_iter().flatten() {
                match value.as_str().filter(|_| (is_secret_name(name) && name != "group_key") || name == "ws_url") {
                    Some(secret) => {
                        secrets.add(if secret.len() >= 6 { secret } else { "" });
                        *value = MASK.into();
                    }
                    None => blank(value, secrets),
                }
            }
        }
        blank(&mut json, &self.secrets);
        self.secrets.mask_json(&mut json);
        json
    }

    /// The key's own record and its app configuration, under `data`.
    pub async fn check(&self) -> Result<Value> {
        let account = self.get(&["vibe-qa", "check"], Value::Null).await?;
        if account["data"].is_object() { Ok(account) } else { Err(ApiError::Outage("its reply has no `data`".into())) }
    }

    /// Creates an account. The reply holds its key.
    pub async fn register(&self, email: &str) -> Result<Value> {
        let body = json!({ "email": email, "cfg_type": "local", "source": "mcp" });
        let mut anonymous = self.clone();
        anonymous.headers.remove(AUTHORIZATION);
        anonymous.call(Method::POST, &["vibe-qa", "register"], body, PATIENCE).await
    }

    /// The reply has `agent_id` and `app_config_id`.
    pub async fn create_session(&self, task: &TaskRequest, ws_url: &str) -> Result<Value> {
        let TaskRequest { task, url, dependency, is_automated, .. } = task;
        let body = json!({
            "task": task, "url": url, "start_url": url, "ws_url": ws_url, "dep_id": dependency, "source": "mcp", "region": self.region,
            "autopilot": is_automated, "use_storage_path": !is_automated, "persist": is_automated,
        });
        Ok(self.post("sessions", body).await?["data"].clone())
    }

    pub async fn sessions(&self, Search { limit, offset, query }: &Search) -> Result<Vec<Session>> {
        let found = self
            .get(
                &["vibe-qa", "sessions"],
                json!({ "limit": limit, "offset": offset, "query": query, "self_only": true }),
            )
            .await?;
        items(found)?.into_iter().map(Session::read).collect()
    }

    pub async fn session(&self, id: &str) -> Result<Session> {
        Session::read(self.get(&["vibe-qa", "sessions", id], json!({ "self_only": true })).await?)
    }

    pub async fn send(&self, id: &str, event: &Interaction) -> Result<()> {
        let (kind, message) = match event {
            Interaction::Respond(message) => ("response", message.as_str()),
            Interaction::Pause => ("pause", ""),
            Interaction::Close => ("close", ""),
        };
        let body = json!({ "group_key": id, "event_type": "test_agent_2.event.incoming", "event_data": { "type": kind, "message": message } });
        self.post("new-event", body).await.map(drop)
    }

    pub async fn tests(&self, Search { limit, offset, query }: &Search, self_only: bool) -> Result<Vec<Value>> {
        items(
            self.get(
                &["vibe-qa", "tests"],
                json!({ "limit": limit, "offset": offset, "query": query, "self_only": self_only }),
            )
            .await?,
        )
    }

    pub async fn test(&self, id: &str, self_only: bool) -> Result<Value> {
        self.get(&["vibe-qa", "tests", id], json!({ "self_only": self_only })).await
    }

    pub async fn run_tests(&self, test_ids: &[String], app_config_id: Option<&str>, ws_url: &str) -> Result<Value> {
        self.post("run-tests", json!({ "test_ids": test_ids, "ws_url": ws_url, "app_config_id": app_config_id })).await
    }

    /// From the route that QA-Use 2 uses or, on a service that lacks it, that of QA-Use 1.
    pub async fn runs(&self, RunSearch { test_id, run_id, page }: &RunSearch) -> Result<Vec<Value>> {
        let query = json!({ "test_id": test_id, "run_id": run_id, "limit": page.limit, "offset": page.offset });
        items(match self.get(&["api", "v1", "test-runs"], query.clone()).await {
            Err(ApiError::NotFound(_)) => self.get(&["vibe-qa", "tests-runs"], query).await?,
            found => found?,
        })
    }

    pub async fn change_app_config(&self, mut fields: Value) -> Result<Value> {
        self.secrets.add_fields(&fields, 1);
        fields["cfg_type"] = "local".into();
        self.post("app-configs", fields).await
    }

    pub async fn announce(&self, ws_url: &str) -> Result<()> {
        self.call(Method::POST, &["vibe-qa", "ws-url"], json!({ "ws_url": ws_url }), HEARTBEAT_PATIENCE).await.map(drop)
    }
}

/// A list, bare or under `items`.
fn items(mut json: Value) -> Result<Vec<Value>> {
    match json.get_mut("items").map(Value::take).unwrap_or(json) {
        Value::Array(items) => Ok(items),
        _ => Err(ApiError::Outage("its reply is not a list".into())),
    }
}
