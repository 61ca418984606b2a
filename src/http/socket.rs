//! The WebSockets. Each is a subscriber actor with a bounded feed; only this file and the editors' use actix-web-actors.

use std::sync::Arc;

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, SpawnHandle, StreamHandler, WrapFuture};
use actix_web::{HttpRequest, HttpResponse, web};
use actix_web_actors::ws;
use rehearse_actors::events::{self, Event, Notice, Topic, step_view};
use rehearse_actors::{Error, Result, Service};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::api::{logs, system};
use crate::operation::{pick, uuid, with};

const INITIAL_LOGS: usize = 100;
const INITIAL_DIAGNOSTICS: usize = 200;

type Context = ws::WebsocketContext<Subscriber>;

struct Subscriber {
    service: Service,
    /// What to subscribe to once the socket is open.
    opening: Option<Opening>,
    /// The execution that a `stop` without an id means.
    execution: Option<Uuid>,
    feed: Option<SpawnHandle>,
}

enum Opening {
    Execution { id: String, since: Option<u64> },
    Topics { topics: Vec<String>, since: Option<u64> },
    Console,
}

#[derive(Deserialize)]
pub struct Query {
    /// Comma-separated.
    topics: Option<String>,
    since: Option<u64>,
}

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
enum Command {
    Ping,
    #[serde(rename = "request-status")]
    RequestStatus,
    Stop {
        execution_id: Option<Uuid>,
    },
    /// Replaces the socket's subscription.
    Subscribe {
        topics: Vec<String>,
        since: Option<u64>,
    },
}

pub async fn execution(
    service: web::Data<Service>,
    id: web::Path<String>,
    query: web::Query<Query>,
    request: HttpRequest,
    frames: web::Payload,
) -> actix_web::Result<HttpResponse> {
    let execution = id.parse().ok();
    let opening = Some(Opening::Execution { id: id.into_inner(), since: query.since });
    ws::start(Subscriber { service: Service::clone(&service), opening, execution, feed: None }, &request, frames)
}

pub async fn stream(
    service: web::Data<Service>,
    query: web::Query<Query>,
    request: HttpRequest,
    frames: web::Payload,
) -> actix_web::Result<HttpResponse> {
    let topics = query.topics.as_deref().unwrap_or("all").split(',').map(String::from).collect();
    let opening = Some(Opening::Topics { topics, since: query.since });
    ws::start(Subscriber { service: Service::clone(&service), opening, execution: None, feed: None }, &request, frames)
}

/// The `logs` topic, after the latest entries.
pub async fn console(
    service: web::Data<Service>,
    request: HttpRequest,
    frames: web::Payload,
) -> actix_web::Result<HttpResponse> {
    let opening = Some(Opening::Console);
    ws::start(Subscriber { service: Service::clone(&service), opening, execution: None, feed: None }, &request, frames)
}

fn topic(name: &str) -> Result<Topic> {
    match name.trim() {
        "all" => Ok(Topic::All),
        "executions" => Ok(Topic::Executions),
        "sessions" => Ok(Topic::Sessions),
        "watch" => Ok(Topic::Watch),
        "logs" => Ok(Topic::Logs),
        "system" => Ok(Topic::System),
        "processes" => Ok(Topic::Processes),
        id => id.parse().map(Topic::Id).map_err(|_| {
            Error::invalid(
                "a topic is `all`, `executions`, `sessions`, `watch`, `logs`, `system`, `processes`, or the id of one",
            )
        }),
    }
}

/// Subscribes, and returns the messages that come before the events.
async fn open(service: Service, opening: Opening) -> Result<(Vec<Value>, mpsc::Receiver<Arc<Event>>)> {
    let (feed, events) = events::feed();
    let (names, since) = match opening {
        Opening::Topics { topics, since } => (topics, since),
        Opening::Console => {
            service.subscribe(vec![Topic::Logs], None, feed).await?;
            let entries = logs::latest(&service, INITIAL_LOGS, |_| true).await?;
            return Ok((vec![json!({ "type": "console-history", "entries": entries })], events));
        }
        Opening::Execution { id, since: since @ Some(_) } => {
            (vec![service.find_run(uuid("execution", &id)?).await?.id.to_string()], since)
        }
        Opening::Execution { id, since: None } => {
            let (record, seq) = service.follow(uuid("execution", &id)?, feed).await?;
            let state = json!({
                "type": "initial", "seq": seq, "progress_percentage": record.percentage(),
                "results": record.results.iter().map(step_view).collect::<Vec<_>>(),
                "diagnostic_events": record.diagnostics[record.diagnostics.len().saturating_sub(INITIAL_DIAGNOSTICS)..],
            });
            return Ok((
                vec![with(
                    state,
                    pick(&record, "execution_id status current_step total_steps error_message ai_pending_state"),
                )],
                events,
            ));
        }
    };
    let subscribed =
        service.subscribe(names.iter().map(|name| topic(name)).collect::<Result<_>>()?, since, feed).await?;
    let mut greeting = vec![json!({ "type": "subscribed", "topics": names, "latest": subscribed.seq })];
    greeting.extend(subscribed.gap.then(|| json!({ "type": "gap", "since": since, "message": "some events are no longer kept; read the current state over REST" })));
    Ok((greeting, events))
}

impl Subscriber {
    fn subscribe(&mut self, opening: Opening, ctx: &mut Context) {
        ctx.wait(open(self.service.clone(), opening).into_actor(self).map(|opened, subscriber, ctx| match opened {
            Ok((greeting, mut events)) => {
                greeting.iter().for_each(|message| ctx.text(message.to_string()));
                let feed = ctx.add_stream(futures::stream::poll_fn(move |cx| events.poll_recv(cx)));
                subscriber.feed.replace(feed).map(|earlier| ctx.cancel_future(earlier));
            }
            Err(error) => {
                complain(&error, ctx);
                if subscriber.feed.is_none() {
                    close(ws::CloseCode::Policy, ctx);
                }
            }
        }));
    }

    fn obey(&mut self, command: Command, ctx: &mut Context) {
        match command {
            Command::Ping => ctx.text(r#"{"type":"pong"}"#),
            Command::RequestStatus => {
                ctx.wait(system::status_of(self.service.clone()).into_actor(self).map(|status, _, ctx| match status {
                    Ok(status) => ctx.text(with(json!({ "type": "agent-status" }), status).to_string()),
                    Err(error) => complain(&error, ctx),
                }));
            }
            Command::Subscribe { topics, since } => self.subscribe(Opening::Topics { topics, since }, ctx),
            Command::Stop { execution_id } => {
                let (service, id) = (self.service.clone(), execution_id.or(self.execution));
                let stop = async move {
                    service.cancel(Some(id.ok_or_else(|| Error::invalid("`execution_id` is missing"))?)).await
                };
                ctx.wait(stop.into_actor(self).map(|stopped, _, ctx| {
                    let message = stopped.as_ref().err().map(ToString::to_string);
                    ctx.text(json!({ "type": "command_result", "command": "stop", "success": stopped.is_ok(), "message": message }).to_string());
                }));
            }
        }
    }
}

fn complain(problem: &impl ToString, ctx: &mut Context) {
    ctx.text(json!({ "type": "error", "message": problem.to_string() }).to_string());
}

pub fn close<A: Actor<Context = ws::WebsocketContext<A>>>(code: ws::CloseCode, ctx: &mut ws::WebsocketContext<A>) {
    ctx.close(Some(code.into()));
    ctx.stop();
}

impl Actor for Subscriber {
    type Context = Context;

    fn started(&mut self, ctx: &mut Context) {
        if let Some(opening) = self.opening.take() {
            self.subscribe(opening, ctx);
        }
    }
}

impl StreamHandler<Arc<Event>> for Subscriber {
    fn handle(&mut self, event: Arc<Event>, ctx: &mut Context) {
        let least = self.service.settings().notifications.websocket;
        if !matches!(&event.notice, Notice::Notification(notification) if notification.level < least) {
            ctx.text(&*event.json);
        }
    }

    /// The bus has let go of this reader.
    fn finished(&mut self, ctx: &mut Context) {
        complain(&"this reader fell too far behind; reconnect with `since` set to the last `seq` seen", ctx);
        close(ws::CloseCode::Again, ctx);
    }
}

impl StreamHandler<Result<ws::Message, ws::ProtocolError>> for Subscriber {
    fn handle(&mut self, frame: Result<ws::Message, ws::ProtocolError>, ctx: &mut Context) {
        let read = |text: String| {
            let mut fields: serde_json::Map<_, _> = serde_json::from_str(&text)?;
            // Test Running Agent's clients name the command `type`.
            fields.shift_remove("type").map(|kind| fields.entry("command").or_insert(kind));
            serde_json::from_value(fields.into())
        };
        match text_of(frame, ctx).map(read) {
            Some(Ok(command)) => self.obey(command, ctx),
            Some(Err(error)) => complain(&format!("this is not a command: {error}"), ctx),
            None => {}
        }
    }
}

/// Deals with any frame but one of text.
pub fn text_of<A: Actor<Context = ws::WebsocketContext<A>>>(
    frame: Result<ws::Message, ws::ProtocolError>,
    ctx: &mut ws::WebsocketContext<A>,
) -> Option<String> {
    match frame {
        Ok(ws::Message::Text(text)) => return Some(text.into()),
        Ok(ws::Message::Ping(bytes)) => ctx.pong(&bytes),
        Ok(ws::Message::Pong(_) | ws::Message::Nop) => {}
        Ok(ws::Message::Close(_)) => close(ws::CloseCode::Normal, ctx),
        Ok(ws::Message::Binary(_) | ws::Message::Continuation(_)) => close(ws::CloseCode::Unsupported, ctx),
        Err(_) => close(ws::CloseCode::Protocol, ctx),
    }
    None
}
