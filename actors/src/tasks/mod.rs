//! Task sessions: a goal in, a verdict and a test out. They run here, or on the hosted service with a browser from here.

mod board;
mod course;
mod hosted;
mod local;
mod pilot;
mod prelude;
mod saving;
mod task;

use std::sync::Arc;

use async_trait::async_trait;
use rehearse_base::settings::app::AppConfig;
use rehearse_outside::hosted::{Api, Interaction, RunSearch, Search, Session, TaskRequest};
use serde_json::Value;

pub(crate) use self::board::{Find, TaskBoard};
use crate::api_client::{Adopt, Current, OpenTunnel};
use crate::{Gateway, Result, Service, TunnelRequest};

pub struct Started {
    pub id: String,
    pub app_config_id: String,
}

pub struct RunTests {
    pub test_ids: Vec<String>,
    pub app_config_id: Option<String>,
    /// A Playwright server of the caller's own, instead of a tunnel.
    pub ws_url: Option<String>,
}

/// Accounts, tests and runs are JSON in the hosted service's shapes, with secrets masked.
#[async_trait]
pub trait Backend: Send + Sync {
    /// The hosted service's address. `None` for the local backend.
    fn url(&self) -> Option<String>;

    /// `{message, data: {api_key, app_config}}`.
    async fn account(&self) -> Result<Value>;

    /// Makes sure that a session could start, and says with what.
    async fn prepare(&self) -> Result<String>;

    /// Sets the fields that `change` has.
    async fn configure(&self, change: AppConfig) -> Result<()>;

    async fn start(&self, request: TaskRequest) -> Result<Started>;

    /// Renews its TTL.
    async fn session(&self, id: &str) -> Result<Session>;

    /// The session once it differs from `known`. It cannot expire meanwhile.
    async fn changed(&self, id: &str, known: &Session) -> Result<Session>;

    async fn interact(&self, id: &str, interaction: Interaction) -> Result<()>;

    async fn sessions(&self, search: Search) -> Result<Vec<Session>>;

    async fn test(&self, id: &str, self_only: bool) -> Result<Value>;

    async fn tests(&self, search: Search, self_only: bool) -> Result<Vec<Value>>;

    /// Starts the tests. The reply has `test_run_id` and `sessions`.
    async fn run(&self, request: RunTests) -> Result<Value>;

    async fn runs(&self, search: RunSearch) -> Result<Vec<Value>>;
}

impl Service {
    /// Hosted if there is a key, and otherwise local.
    pub async fn backend(&self) -> Result<Box<dyn Backend>> {
        Ok(match self.api_client.send(Current).await?? {
            Some(api) => Box::new(hosted::Hosted { service: self.clone(), api }),
            None => Box::new(local::Local(self.clone())),
        })
    }

    /// Switches to the hosted service, if it accepts `key`.
    pub async fn adopt_key(&self, key: String, may_replace: bool) -> Result<()> {
        self.api_client.send(Adopt { key, may_replace }).await?
    }

    async fn open_tunnel(&self, request: TunnelRequest, api: &Api) -> Result<Arc<Gateway>> {
        Ok(self.api_client.send(OpenTunnel(request, api.clone())).await?)
    }
}
