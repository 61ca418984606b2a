//! The processes on the data folder, and the state of this one's parts.

use std::time::Duration;

use rehearse_actors::watch::Project;
use rehearse_actors::{Error, Result, Service, TunnelRequest, TunnelState, census};
use rehearse_base::presence;
use rehearse_runner::record::Status;
use rehearse_store::{BoardFilter, Located};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::machine;
use super::metrics::share;
use crate::operation::{Call, NoArguments};

#[derive(Deserialize, JsonSchema)]
pub struct Order {
    /// start, stop or restart.
    action: String,
}

impl Order {
    /// Whether to stop, and whether to start afterwards.
    fn parts(&self) -> Result<(bool, bool)> {
        match self.action.as_str() {
            "start" => Ok((false, true)),
            "stop" => Ok((true, false)),
            "restart" => Ok((true, true)),
            _ => Err(Error::invalid("the action is start, stop or restart")),
        }
    }
}

pub async fn processes(call: Call, _: NoArguments) -> Result<Value> {
    let settings = call.service.settings();
    Ok(json!({ "own": presence::own_id(), "workspace": settings.project, "processes": presence::list(&settings) }))
}

pub async fn usage(service: &Service) -> Result<Value> {
    let data_dir = service.settings().data_dir.clone();
    tokio::task::spawn_blocking(|| machine::usage(data_dir).into()).await.map_err(|_| Error::Crashed)
}

pub async fn status(call: Call, _: NoArguments) -> Result<Value> {
    status_of(call.service).await
}

pub async fn status_of(service: Service) -> Result<Value> {
    let settings = service.settings();
    let recent =
        BoardFilter { workspace: Some(settings.project.display().to_string()), limit: 20, ..BoardFilter::default() };
    let recent = service.store(move |storage| storage.history.board(&recent));
    let (watch, tunnel, pulse, usage, recent) = tokio::try_join!(
        service.watch_state(Duration::ZERO),
        service.tunnel(),
        service.pulse(),
        usage(&service),
        recent
    )?;
    let tunnel = match tunnel.map(|state| state.borrow().clone()) {
        None => json!({ "state": "off" }),
        Some(TunnelState::Starting) => json!({ "state": "starting" }),
        Some(TunnelState::Up { origin, .. }) => json!({ "state": "up", "detail": origin }),
        Some(TunnelState::Down(why)) => json!({ "state": "down", "detail": why }),
    };
    let decided = Vec::from_iter(
        recent.iter().map(|Located(_, it)| it).filter(|it| matches!(it.status, Status::Completed | Status::Failed)),
    );
    let passed = decided.iter().filter(|it| it.status == Status::Completed).count();
    let total_ms: u64 = decided.iter().map(|it| it.duration_ms).sum();
    Ok(json!({
        "running": watch.project.is_some(), "testing": watch.is_testing, "watched": watch.project.as_ref().map(|it| &it.root),
        "cursorConnected": service.editors.receiver_count() > 0,
        "lastActivity": recent.first().map(|Located(_, it)| it.end_time.unwrap_or(it.start_time)), "systemInfo": usage,
        "performance": {
            "avgTestDuration": total_ms.checked_div(decided.len() as u64),
            "successRate": share(passed, decided.len()), "errorRate": share(decided.len() - passed, decided.len()),
        },
        "tunnel": tunnel, "heartbeat": pulse, "isHosted": settings.hosted.api_key.is_some(), "actors": census::all(),
    }))
}

pub async fn steer_watcher(call: Call, order: Order) -> Result<Value> {
    let ((stops, starts), service) = (order.parts()?, &call.service);
    let is_running = service.watch_state(Duration::ZERO).await?.project.is_some();
    if !starts {
        service.stop_watching().await?;
    } else if stops || !is_running {
        service.start_watching(Project::open(service.current().await?).await?).await?;
    }
    Ok(json!({ "success": true }))
}

pub async fn steer_tunnel(call: Call, order: Order) -> Result<Value> {
    let (stops, starts) = order.parts()?;
    if stops {
        call.service.withdraw_browser().await?;
    }
    if starts {
        call.service.offer_browser(TunnelRequest { headless: true, subdomain: None }).await?;
    }
    Ok(json!({ "success": true }))
}

pub async fn steer_heartbeat(call: Call, order: Order) -> Result<Value> {
    call.service.set_heartbeat(order.parts()?.1).await.map(|()| json!({ "success": true }))
}
