//! The socket that editors hear watch mode on. Its frames are `{type, data}`.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, StreamHandler, WrapFuture};
use actix_web::{HttpRequest, HttpResponse, web};
use actix_web_actors::ws;
use rehearse_actors::events::{self, Event, Notice, Notification, Topic};
use rehearse_actors::watch::Order;
use rehearse_actors::{Result, Service};
use serde::Deserialize;
use serde_json::{Value, json};

use super::socket::{close, text_of};

type Context = ws::WebsocketContext<Editor>;

struct Editor {
    service: Service,
    _presence: tokio::sync::watch::Receiver<()>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Command {
    RunTests,
    StopTests,
    GetStatus,
}

pub async fn connect(
    service: web::Data<Service>,
    request: HttpRequest,
    frames: web::Payload,
) -> actix_web::Result<HttpResponse> {
    ws::start(Editor { _presence: service.editors.subscribe(), service: Service::clone(&service) }, &request, frames)
}

fn send(kind: &str, data: Value, ctx: &mut Context) {
    ctx.text(json!({ "type": kind, "data": data }).to_string());
}

async fn obey(service: Service, command: Command) -> Result<Value> {
    match command {
        Command::RunTests => service.order_watcher(Order::RunAll).await?,
        Command::StopTests => service.order_watcher(Order::Cancel).await?,
        Command::GetStatus => {}
    }
    let state = service.watch_state(Duration::ZERO).await?;
    Ok(json!({ "connected": true, "agentReady": state.project.is_some(), "testing": state.is_testing }))
}

impl Editor {
    /// Every command is answered with the status, or an error.
    fn answer(&self, command: Command, ctx: &mut Context) {
        ctx.wait(obey(self.service.clone(), command).into_actor(self).map(|status, _, ctx| match status {
            Ok(status) => send("status", status, ctx),
            Err(error) => send("error", json!({ "message": error.to_string() }), ctx),
        }));
    }
}

impl Actor for Editor {
    type Context = Context;

    fn started(&mut self, ctx: &mut Context) {
        let (service, (feed, mut events)) = (self.service.clone(), events::feed());
        let subscribed = async move { drop(service.subscribe(vec![Topic::Watch], None, feed).await) };
        ctx.wait(subscribed.into_actor(self).map(|(), editor, ctx| editor.answer(Command::GetStatus, ctx)));
        ctx.add_stream(futures::stream::poll_fn(move |cx| events.poll_recv(cx)));
    }
}

impl StreamHandler<Arc<Event>> for Editor {
    fn handle(&mut self, event: Arc<Event>, ctx: &mut Context) {
        let timestamp = chrono::Utc::now();
        match &event.notice {
            Notice::FileChange { files } => send("file-change", json!({ "files": files, "timestamp": timestamp }), ctx),
            Notice::Notification(Notification { level, title, message })
                if *level >= self.service.settings().notifications.websocket =>
            {
                let data = json!({ "title": title, "message": message, "type": level, "timestamp": timestamp });
                send("notification", data, ctx);
            }
            Notice::TestResult(cycle) => send("test-result", cycle.views().into(), ctx),
            _ => {}
        }
    }

    /// The bus has let go of this reader.
    fn finished(&mut self, ctx: &mut Context) {
        close(ws::CloseCode::Again, ctx);
    }
}

impl StreamHandler<Result<ws::Message, ws::ProtocolError>> for Editor {
    fn handle(&mut self, frame: Result<ws::Message, ws::ProtocolError>, ctx: &mut Context) {
        match text_of(frame, ctx).map(|text| serde_json::from_str(&text)) {
            Some(Ok(command)) => self.answer(command, ctx),
            Some(Err(error)) => send("error", json!({ "message": format!("this is not a command: {error}") }), ctx),
            None => {}
        }
    }
}
