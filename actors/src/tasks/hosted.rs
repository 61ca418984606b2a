//! Sessions that the hosted service drives through a tunnel. Each holds a slot here until it is over.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rehearse_base::settings::app::AppConfig;
use rehearse_base::text::of_json;
use rehearse_browser::chromium;
use rehearse_outside::hosted::{Api, ApiError, Interaction, RunSearch, Search, Session, State, TaskRequest};
use rehearse_outside::playwright;
use serde_json::{Value, json};
use tokio::time::sleep;
use uuid::Uuid;

use super::task::masked;
use super::{Backend, RunTests, Started};
use crate::registry::{Admit, Kind, Seat};
use crate::{Error, Gateway, Result, Service, TunnelRequest};

/// The service has no way to tell of a change. This is how often it is asked while someone waits, and otherwise.
const WATCHED: Duration = Duration::from_millis(500);
const UNWATCHED: Duration = Duration::from_secs(3);
const OVER: &str = "it is over";

#[derive(Clone)]
pub struct Hosted {
    pub service: Service,
    pub api: Api,
}

/// What a seat is held for.
enum Remote {
    Session(String),
    /// A run that the service gave no id for is held until it expires.
    Run(Option<String>, usize),
}

/// The registry's name for something that the service has named.
fn seat_id(remote_id: &str) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, remote_id.as_bytes())
}

impl Hosted {
    /// Takes a slot and a tunnel, and keeps both for what `create` starts. If that fails, both are given back.
    async fn launch<T>(
        &self,
        kind: Kind,
        headless: bool,
        create: impl AsyncFnOnce(String) -> Result<(Remote, T)>,
    ) -> Result<T> {
        let (mut seat, lease) = self.service.peers.registry.send(Admit(Uuid::new_v4(), kind)).await??;
        seat.commands.close();
        let created = async {
            let gateway = self.service.open_tunnel(TunnelRequest { headless, subdomain: None }, &self.api).await?;
            Ok((create(gateway.ws_url().await?).await?, gateway))
        };
        let ((remote, reply), gateway) =
            created.await.inspect_err(|_: &Error| seat.vacate("it did not start".into()))?;
        drop(lease);
        if let Remote::Session(id) | Remote::Run(Some(id), _) = &remote {
            seat.rename(seat_id(id));
        }
        self.service.peers.unfinished.spawn(self.clone().follow(seat, remote, gateway));
        Ok(reply)
    }

    async fn follow(self, mut seat: Seat, remote: Remote, _gateway: Arc<Gateway>) {
        let over = async {
            sleep(UNWATCHED).await;
            while !self.is_over(&remote).await {
                sleep(UNWATCHED).await;
            }
        };
        if seat.ended.run_until_cancelled(over).await.is_some() {
            seat.vacate(OVER.into());
        }
        if let (Remote::Session(id), true) = (&remote, seat.reason() != OVER)
            && let Err(error) = self.api.send(id, &Interaction::Close).await
        {
            log::warn!("hosted session {id} could not be closed: {error}");
        }
    }

    async fn is_over(&self, remote: &Remote) -> bool {
        match remote {
            Remote::Session(id) => match self.api.session(id).await {
                Ok(session) => session.state() == State::Closed,
                Err(error) => matches!(error, ApiError::NotFound(_)),
            },
            Remote::Run(None, _) => false,
            Remote::Run(Some(id), tests) => {
                let search = RunSearch {
                    test_id: None,
                    run_id: Some(id.clone()),
                    page: Search { limit: 100, offset: 0, query: None },
                };
                let mut runs = self.api.runs(&search).await.unwrap_or_default();
                // The service may ignore `run_id`, and another run's end says nothing of this one.
                runs.retain(|run| run.as_object().is_some_and(|fields| fields.values().any(|value| value == id)));
                let has_ended =
                    |run: &Value| run["run_status"].as_str().is_some_and(|it| !["pending", "running"].contains(&it));
                runs.len() >= (*tests).min(100) && runs.iter().all(has_ended)
            }
        }
    }

    async fn release(&self, id: &str) -> Result<()> {
        self.service.end_session(seat_id(id), OVER).await.map(drop)
    }
}

#[async_trait]
impl Backend for Hosted {
    fn url(&self) -> Option<String> {
        Some(self.api.url())
    }

    async fn account(&self) -> Result<Value> {
        match self.api.check().await {
            Err(refused @ ApiError::BadKey(_)) => Ok(json!({ "success": false, "message": refused.to_string() })),
            account => Ok(account?),
        }
    }

    async fn prepare(&self) -> Result<String> {
        let settings = self.service.settings();
        let unavailable = |error: &dyn ToString| Error::Unavailable(error.to_string());
        let browser = chromium::find(&settings.browser, true).map_err(|error| unavailable(&error))?;
        playwright::install(&settings).await.map_err(|error| unavailable(&error))?;
        Ok(format!("{} behind playwright-core {}", browser.display(), settings.hosted.playwright))
    }

    async fn configure(&self, change: AppConfig) -> Result<()> {
        let mut fields = json!(change);
        // The service would take a missing viewport for the default one.
        if change.vp_type.is_none() {
            fields["vp_type"] =
                self.api.check().await?["data"]["app_config"]["vp_type"].as_str().unwrap_or("desktop").into();
        }
        Ok(self.api.change_app_config(fields).await.map(drop)?)
    }

    async fn start(&self, request: TaskRequest) -> Result<Started> {
        // The service needs the task as it is, but its passwords are masked in what comes back.
        self.service.without_passwords(&request.task)?;
        self.api.check().await?;
        let create = async |ws_url: String| {
            let created = self.api.create_session(&request, &ws_url).await?;
            let id = created["agent_id"]
                .as_str()
                .ok_or_else(|| Error::Unavailable("the hosted service named no session".into()))?;
            Ok((
                Remote::Session(id.into()),
                Started { id: id.into(), app_config_id: of_json(&created["app_config_id"]) },
            ))
        };
        self.launch(
            if request.is_automated { Kind::HostedAutomated } else { Kind::HostedDev },
            request.headless,
            create,
        )
        .await
    }

    async fn session(&self, id: &str) -> Result<Session> {
        let (_lease, session) = (self.service.borrow(Some(seat_id(id))).await, self.api.session(id).await?);
        if session.state() == State::Closed {
            self.release(id).await?;
        }
        Ok(masked(&session, &self.service.secrets()))
    }

    async fn changed(&self, id: &str, known: &Session) -> Result<Session> {
        let _lease = self.service.borrow(Some(seat_id(id))).await;
        loop {
            sleep(WATCHED).await;
            match self.session(id).await {
                Ok(session) if session == *known => {}
                Err(Error::Unavailable(_)) => sleep(UNWATCHED).await,
                other => return other,
            }
        }
    }

    async fn interact(&self, id: &str, interaction: Interaction) -> Result<()> {
        let _lease = self.service.borrow(Some(seat_id(id))).await;
        if let Interaction::Respond(message) = &interaction {
            self.service.without_passwords(message)?;
        }
        self.api.send(id, &interaction).await?;
        if let Interaction::Close = interaction { self.release(id).await } else { Ok(()) }
    }

    async fn sessions(&self, search: Search) -> Result<Vec<Session>> {
        let (sessions, secrets) = (self.api.sessions(&search).await?, self.service.secrets());
        Ok(sessions.iter().map(|session| masked(session, &secrets)).collect())
    }

    async fn test(&self, id: &str, self_only: bool) -> Result<Value> {
        Ok(self.api.test(id, self_only).await?)
    }

    async fn tests(&self, search: Search, self_only: bool) -> Result<Vec<Value>> {
        Ok(self.api.tests(&search, self_only).await?)
    }

    async fn run(&self, RunTests { test_ids, app_config_id, ws_url }: RunTests) -> Result<Value> {
        let distinct = test_ids.iter().collect::<std::collections::HashSet<_>>().len();
        let create = async |ws_url: String| {
            let started = self.api.run_tests(&test_ids, app_config_id.as_deref(), &ws_url).await?;
            Ok((Remote::Run(started["test_run_id"].as_str().map(String::from), distinct), started))
        };
        match ws_url {
            Some(own) => Ok(create(own).await?.1),
            None => self.launch(Kind::HostedTestRun, true, create).await,
        }
    }

    async fn runs(&self, search: RunSearch) -> Result<Vec<Value>> {
        let _lease = self.service.borrow(Some(seat_id(search.run_id.as_deref().unwrap_or_default()))).await;
        Ok(self.api.runs(&search).await?)
    }
}
