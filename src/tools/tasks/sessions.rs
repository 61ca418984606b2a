//! Starting, following and answering task sessions.

use std::time::Duration;

use rehearse_actors::tasks::{Backend, Started};
use rehearse_actors::{Error, Result};
use rehearse_outside::hosted::{Interaction, Session, State, TaskRequest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{progress, promptly, to_its_end};
use crate::operation::{Call, Output};

#[derive(Deserialize, JsonSchema)]
pub struct Dev {
    task: String,
    /// The first page. Default: the base URL.
    url: Option<String>,
    #[serde(rename = "startUrl")]
    start_url: Option<String>,
    headless: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Automated {
    #[serde(flatten)]
    session: Dev,
    /// A test whose steps run first.
    #[serde(rename = "dependencyId")]
    dependency_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Monitor {
    #[serde(rename = "sessionId")]
    session_id: String,
    /// true waits, up to 24 s, until it ends or asks something.
    wait: Option<bool>,
    /// Seconds to wait.
    timeout: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Interact {
    #[serde(rename = "sessionId")]
    session_id: String,
    action: Action,
    /// For respond: plain-English steps, or I.* code.
    message: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Respond,
    Pause,
    Close,
}

pub async fn start_automated(call: Call, Automated { session, dependency_id }: Automated) -> Result<Value> {
    start(call, session, dependency_id, true).await
}

pub async fn start_dev(call: Call, session: Dev) -> Result<Value> {
    start(call, session, None, false).await
}

async fn start(
    call: Call,
    Dev { task, url, start_url, headless }: Dev,
    dependency: Option<String>,
    is_automated: bool,
) -> Result<Value> {
    let forced = call.service.settings().hosted.force_headless;
    if forced && headless == Some(false) {
        return Err(Error::invalid("QA_USE_FORCE_HEADLESS is set, so there can be no window"));
    }
    let request =
        TaskRequest { task, url: start_url.or(url), dependency, headless: headless.unwrap_or(forced), is_automated };
    let backend = call.service.backend().await?;
    let is_hosted = backend.url().is_some();
    let tell = |action, message| {
        is_hosted.then(|| call.remark("global_browser", json!({ "action": action, "message": message })))
    };
    tell("tunnel_start", "Readying the browser and its tunnel");
    let started = to_its_end(&call, "search_sessions will list it.", async move { backend.start(request).await });
    let Started { id, app_config_id } = started.await?;
    tell("tunnel_established", "The hosted service has the browser");
    let (kind, next) =
        if is_automated { ("automated", "monitor_session") } else { ("development", "interact_with_session") };
    Ok(json!({
        "success": true, "message": "The session has started", "sessionId": id, "sessionType": kind,
        "note": format!("It uses the app config {app_config_id}. Go on with {next}."),
    }))
}

/// The session once it has stopped working, or as it is at `deadline`. Each change is told to the client.
async fn settled(call: &Call, backend: &dyn Backend, id: &str, deadline: Instant) -> Result<Session> {
    let (started, mut session) = (Instant::now(), promptly(call, backend.session(id)).await?);
    for iteration in 1.. {
        let share = started.elapsed().as_secs_f64() / deadline.saturating_duration_since(started).as_secs_f64();
        call.remark("session_monitor", json!({
            "sessionId": id, "status": session.status(), "elapsed": started.elapsed().as_secs(), "iteration": iteration,
            "progress": (share * 100.0).min(100.0).round(), "message": progress::headline(&session),
        }));
        if !session.is_working() {
            break;
        }
        match call.cancel.run_until_cancelled(timeout_at(deadline, backend.changed(id, &session))).await {
            Some(Ok(changed)) => session = changed?,
            _ => break,
        }
    }
    Ok(session)
}

pub async fn monitor(call: Call, Monitor { session_id: id, wait, timeout }: Monitor) -> Result<Output> {
    let backend = call.service.backend().await?;
    let limit = timeout.map(|seconds| {
        Duration::try_from_secs_f64(seconds).map_err(|_| Error::invalid("`timeout` is not a number of seconds"))
    });
    let mut patience = limit.transpose()?.unwrap_or(Duration::MAX).min(call.time_left());
    if let Some((key, answer)) = &call.answer {
        // It may have been answered in another way while the user was thinking.
        if progress::question_key(&promptly(&call, backend.session(&id)).await?).as_ref() == Some(key) {
            promptly(&call, backend.interact(&id, Interaction::Respond(answer.clone()))).await?;
        }
    } else if wait != Some(true) {
        patience = Duration::ZERO;
    }
    let session = settled(&call, &*backend, &id, Instant::now() + patience).await?;
    let text = progress::report(&id, &session);
    Ok(match progress::question_key(&session).zip(session.data.pending_user_input) {
        Some((key, asked)) => Output::Asking { text, key, question: asked.question },
        None => text.into(),
    })
}

pub async fn interact(call: Call, Interact { session_id: id, action, message }: Interact) -> Result<String> {
    let (interaction, done) = match (action, message.filter(|message| !message.trim().is_empty())) {
        (Action::Respond, Some(message)) => (Interaction::Respond(message), "The response was sent."),
        (Action::Respond, None) => return Err(Error::invalid("`respond` needs a `message`")),
        (Action::Pause, _) => (Interaction::Pause, "The session was asked to pause."),
        (Action::Close, _) => (Interaction::Close, "The session was closed."),
    };
    let (backend, own_id) = (call.service.backend().await?, id.clone());
    let sent = async move { backend.interact(&own_id, interaction).await.map(|()| backend) };
    let backend = to_its_end(&call, "monitor_session will show the result.", sent).await?;
    // The hosted service takes a moment to show an event's effect, so its state now would mislead.
    if backend.url().is_some() {
        return Ok(format!("{done} monitor_session shows what follows."));
    }
    let session = settled(&call, &*backend, &id, call.deadline).await?;
    let page = match session.state() {
        State::Idle => promptly(&call, call.service.snapshot(id.trim().parse().ok(), Default::default()))
            .await
            .map(|it| it.text)
            .unwrap_or_default(),
        _ => String::new(),
    };
    Ok(format!("{done}\n{}\n{}", progress::report(&id, &session), rehearse_base::text::clip(&page, 6000))
        .trim_end()
        .into())
}
