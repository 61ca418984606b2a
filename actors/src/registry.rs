//! The session limit and the sliding TTL. Nothing else opens or ends a session.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message, MessageResult, ResponseFuture, Supervised};
use rehearse_base::settings::SessionSettings;
use rehearse_base::time::Seconds;
use rehearse_runner::Outcome;
use rehearse_runner::screen::Screen;
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::browser_session::Command;
use crate::events::{EventBus, Notice, Publish, Subject};
use crate::lifecycle::{Awaited, promise};
use crate::{Error, Result};

/// How many ended sessions are remembered, to tell a late caller what became of its own.
const MAX_ENDED: usize = 200;

/// One of the limited places for a browser context. It is free again once dropped, whatever became of its holder.
pub type Slot = OwnedSemaphorePermit;

pub struct SessionRegistry {
    limits: SessionSettings,
    slots: Arc<Semaphore>,
    open: HashMap<Uuid, Entry>,
    ended: VecDeque<(Uuid, String)>,
    screens: HashMap<Uuid, Screen>,
    events: Addr<EventBus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Browser,
    /// It uses its test's slot.
    PausedTest,
    Automated,
    Dev,
    HostedAutomated,
    HostedDev,
    HostedTestRun,
}

impl Kind {
    /// Whether its page is here, for commands to act on.
    fn has_page(self) -> bool {
        !matches!(self, Self::HostedAutomated | Self::HostedDev | Self::HostedTestRun)
    }
}

struct Entry {
    kind: Kind,
    commands: mpsc::UnboundedSender<Command>,
    ended: CancellationToken,
    reason: Arc<OnceLock<String>>,
    closed: Awaited<()>,
    last_used: Instant,
    /// Cloned by each call in progress.
    calls: Arc<()>,
    _slot: Option<Slot>,
}

/// A session's place in the registry, for whoever carries out its commands. Dropping it ends the session.
pub struct Seat {
    pub id: Uuid,
    pub commands: mpsc::UnboundedReceiver<Command>,
    /// Fires when the session is stopped or expires.
    pub ended: CancellationToken,
    pub reason: Arc<OnceLock<String>>,
    closed: Option<oneshot::Sender<Outcome>>,
    kind: Kind,
    registry: Addr<SessionRegistry>,
}

/// A session in use. It cannot expire until this is dropped, which renews it.
pub struct Lease {
    pub id: Uuid,
    commands: mpsc::UnboundedSender<Command>,
    registry: Addr<SessionRegistry>,
    call: Option<Arc<()>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SessionInfo {
    pub id: Uuid,
    pub kind: Kind,
    pub idle_seconds: u64,
    /// Until it expires.
    pub seconds_left: u64,
    pub busy: bool,
}

/// Opens a session, or refuses at the limit.
#[derive(Message)]
#[rtype(result = "Result<(Seat, Lease)>")]
pub struct Admit(pub Uuid, pub Kind);

/// Waits for a slot for a test run.
#[derive(Message)]
#[rtype(result = "Option<Slot>")]
pub struct Reserve;

/// The named session, or the only one.
#[derive(Message)]
#[rtype(result = "Result<Lease>")]
pub struct Borrow(pub Option<Uuid>);

#[derive(Message)]
#[rtype(result = "()")]
struct Renew(Uuid, Option<Arc<()>>);

#[derive(Message)]
#[rtype(result = "()")]
struct Rename(Uuid, Uuid);

/// Answered with the outcome, still to come, of the session's clean-up.
#[derive(Message)]
#[rtype(result = "Option<Awaited<()>>")]
pub struct End {
    pub id: Uuid,
    pub reason: String,
}

#[derive(Message)]
#[rtype(result = "Vec<SessionInfo>")]
pub struct List;

/// Offers the page of a session or an execution.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Show(pub Uuid, pub Screen);

#[derive(Message)]
#[rtype(result = "HashMap<Uuid, Screen>")]
pub struct Screens;

/// How many slots are taken, by sessions and by running tests, and how many there are.
#[derive(Message)]
#[rtype(result = "(usize, usize)")]
pub struct Slots;

impl Entry {
    fn is_busy(&self) -> bool {
        Arc::strong_count(&self.calls) > 1
    }

    fn lend(&self, id: Uuid, registry: Addr<SessionRegistry>) -> Lease {
        Lease { id, commands: self.commands.clone(), registry, call: Some(self.calls.clone()) }
    }
}

impl Seat {
    /// Why the session ended.
    pub fn reason(&self) -> String {
        self.reason.get().cloned().unwrap_or_default()
    }

    /// Gives the session the id that its callers will know it by.
    pub fn rename(&mut self, id: Uuid) {
        self.registry.do_send(Rename(std::mem::replace(&mut self.id, id), id));
    }

    /// Ends the session, unless it has ended, and turns away the commands that are waiting.
    pub fn vacate(&mut self, reason: String) {
        if self.reason.set(reason.clone()).is_ok() {
            self.registry.do_send(End { id: self.id, reason });
        }
        self.commands.close();
        while self.commands.try_recv().is_ok() {}
    }

    /// Tells whoever stopped the session how its clean-up went.
    pub fn close(mut self, outcome: Outcome) {
        if let Err(failure) = &outcome {
            log::warn!("after session {}: {failure}", self.id);
        }
        self.closed.take().map(|closed| closed.send(outcome));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let reason = match self.kind {
            Kind::PausedTest => "its test was cancelled",
            _ => "it crashed, and its page and recording are lost",
        };
        self.vacate(reason.into());
        self.closed.take().map(|closed| closed.send(Ok(())));
    }
}

impl Lease {
    /// If the session has ended, dropping the command tells its sender so.
    pub fn send(&self, command: Command) {
        let _ = self.commands.send(command);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.registry.do_send(Renew(self.id, self.call.take()));
    }
}

impl SessionRegistry {
    pub fn new(limits: SessionSettings, events: Addr<EventBus>) -> Self {
        let slots = Arc::new(Semaphore::new(limits.max.get().into()));
        Self { limits, slots, open: HashMap::new(), ended: VecDeque::new(), screens: HashMap::new(), events }
    }

    fn end(&mut self, id: Uuid, reason: String) -> Option<Awaited<()>> {
        let entry = self.open.remove(&id)?;
        let _ = entry.reason.set(reason.clone());
        entry.ended.cancel();
        self.events
            .do_send(Publish(Subject::Session { session_id: id }, Notice::SessionEnded { reason: reason.clone() }));
        self.ended.retain(|(earlier, _)| *earlier != id);
        self.ended.push_front((id, reason));
        self.ended.truncate(MAX_ENDED);
        Some(entry.closed)
    }

    fn sweep(&mut self) {
        self.screens.retain(|_, screen| screen.is_open());
        let ttl = self.limits.ttl;
        let expired = self.open.iter().filter(|(_, entry)| !entry.is_busy() && entry.last_used.elapsed() >= ttl.0);
        for id in expired.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.end(id, format!("it expired after {ttl} without a call"));
        }
    }

    fn list(&self) -> Vec<SessionInfo> {
        let info = |(id, entry): (&Uuid, &Entry)| SessionInfo {
            id: *id,
            kind: entry.kind,
            idle_seconds: entry.last_used.elapsed().as_secs(),
            seconds_left: self.limits.ttl.0.saturating_sub(entry.last_used.elapsed()).as_secs(),
            busy: entry.is_busy(),
        };
        let mut all: Vec<_> = self.open.iter().map(info).collect();
        all.sort_by_key(|session| (std::cmp::Reverse(session.idle_seconds), session.id));
        all
    }

    fn full(&self) -> Error {
        let idlest = self.list().into_iter().find(|session| !session.busy);
        let hint = idlest.map(|it| {
            format!(" The one idle for longest is {} ({}).", it.id, Seconds(Duration::from_secs(it.idle_seconds)))
        });
        Error::Unavailable(format!(
            "The limit of {} sessions is reached. Free one with stop_browser, or all with reset_browser_sessions; REHEARSE_MAX_SESSIONS raises the limit.{}",
            self.limits.max,
            hint.unwrap_or_default(),
        ))
    }

    fn missing(&self, id: Option<Uuid>) -> Error {
        const ADVICE: &str = "Call start_browser, or run_test with pauseAt.";
        let ended = self.ended.iter().find(|(ended, _)| id.is_none_or(|id| id == *ended));
        Error::NotFound(match (id, ended) {
            (Some(id), Some((_, reason))) => {
                format!("Session {id} has ended: {reason}. Call start_browser for a new one.")
            }
            (Some(id), None) => format!("There is no session {id}. Call start_browser for a new one."),
            (None, Some((_, reason))) => {
                format!("No session is open and no test is paused; the last one ended: {reason}. {ADVICE}")
            }
            (None, None) => format!("No session is open and no test is paused. {ADVICE}"),
        })
    }
}

impl Actor for SessionRegistry {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let period = (self.limits.ttl.0 / 4).clamp(Duration::from_millis(50), Duration::from_secs(30));
        ctx.run_interval(period, |registry, _| registry.sweep());
    }
}

/// The table outlives a restart.
impl Supervised for SessionRegistry {}

impl Handler<Admit> for SessionRegistry {
    type Result = Result<(Seat, Lease)>;

    fn handle(&mut self, Admit(id, kind): Admit, ctx: &mut Context<Self>) -> Self::Result {
        self.sweep();
        let slot = (kind != Kind::PausedTest).then(|| self.slots.clone().try_acquire_owned().map_err(|_| self.full()));
        let ((commands, queue), (is_closed, closed)) = (mpsc::unbounded_channel(), promise());
        let (ended, reason) = (CancellationToken::new(), Arc::<OnceLock<_>>::default());
        let entry = Entry {
            kind,
            commands,
            ended: ended.clone(),
            reason: reason.clone(),
            closed,
            last_used: Instant::now(),
            calls: Arc::default(),
            _slot: slot.transpose()?,
        };
        let lease = entry.lend(id, ctx.address());
        self.open.insert(id, entry);
        self.events.do_send(Publish(Subject::Session { session_id: id }, Notice::SessionOpened));
        Ok((Seat { id, commands: queue, ended, reason, closed: Some(is_closed), kind, registry: ctx.address() }, lease))
    }
}

impl Handler<Reserve> for SessionRegistry {
    type Result = ResponseFuture<Option<Slot>>;

    fn handle(&mut self, _: Reserve, _: &mut Context<Self>) -> Self::Result {
        let slots = self.slots.clone();
        Box::pin(async { slots.acquire_owned().await.ok() })
    }
}

impl Handler<Borrow> for SessionRegistry {
    type Result = Result<Lease>;

    fn handle(&mut self, Borrow(wanted): Borrow, ctx: &mut Context<Self>) -> Result<Lease> {
        self.sweep();
        let with_page = || self.list().into_iter().filter(|it| it.kind.has_page());
        if wanted.is_none() && with_page().count() > 1 {
            let label = |it: SessionInfo| {
                format!("{}{}", it.id, if it.kind == Kind::PausedTest { " (a paused test)" } else { "" })
            };
            let ids: Vec<_> = with_page().map(label).collect();
            return Err(Error::Invalid(format!(
                "Several sessions are open; name one with `session`: {}",
                ids.join(", ")
            )));
        }
        let found = self.open.iter().find(|(id, entry)| wanted.map_or(entry.kind.has_page(), |wanted| wanted == **id));
        let (id, entry) = found.ok_or_else(|| self.missing(wanted))?;
        Ok(entry.lend(*id, ctx.address()))
    }
}

impl Handler<Renew> for SessionRegistry {
    type Result = ();

    fn handle(&mut self, Renew(id, _call): Renew, _: &mut Context<Self>) {
        self.open.entry(id).and_modify(|entry| entry.last_used = Instant::now());
    }
}

impl Handler<Rename> for SessionRegistry {
    type Result = ();

    fn handle(&mut self, Rename(old, new): Rename, _: &mut Context<Self>) {
        if let Some(entry) = self.open.remove(&old) {
            self.open.insert(new, entry);
        }
    }
}

impl Handler<End> for SessionRegistry {
    type Result = Option<Awaited<()>>;

    fn handle(&mut self, End { id, reason }: End, _: &mut Context<Self>) -> Self::Result {
        self.end(id, reason)
    }
}

impl Handler<List> for SessionRegistry {
    type Result = MessageResult<List>;

    fn handle(&mut self, _: List, _: &mut Context<Self>) -> Self::Result {
        self.sweep();
        MessageResult(self.list())
    }
}

impl Handler<Show> for SessionRegistry {
    type Result = ();

    fn handle(&mut self, Show(id, screen): Show, _: &mut Context<Self>) {
        self.sweep();
        self.screens.insert(id, screen);
    }
}

impl Handler<Screens> for SessionRegistry {
    type Result = MessageResult<Screens>;

    fn handle(&mut self, _: Screens, _: &mut Context<Self>) -> Self::Result {
        self.sweep();
        MessageResult(self.screens.clone())
    }
}

impl Handler<Slots> for SessionRegistry {
    type Result = MessageResult<Slots>;

    fn handle(&mut self, _: Slots, _: &mut Context<Self>) -> Self::Result {
        let all = usize::from(self.limits.max.get());
        MessageResult((all - self.slots.available_permits(), all))
    }
}
