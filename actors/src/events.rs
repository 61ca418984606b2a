//! The one ordered stream of events. It never waits for a reader: one that falls too far behind is dropped.

use std::collections::VecDeque;
use std::sync::Arc;

use actix::{Actor, AsyncContext, Context, Handler, Message, Supervised, WrapFuture};
use chrono::{DateTime, Utc};
use rehearse_base::logbook;
pub use rehearse_base::settings::notify::Level;
use rehearse_changes::select::Scope;
pub use rehearse_outside::notify::Notification;
use rehearse_runner::Answer;
use rehearse_runner::record::{Artifact, Diagnostic, Pause, Progress, Question, Record, Status, StepRecord};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::watch::Cycle;

/// How many events a subscriber may be behind, and how many are kept for those who reconnect.
pub const BACKLOG: usize = 10_000;
const MAX_KEPT_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub struct Event {
    pub seq: u64,
    pub subject: Subject,
    pub notice: Notice,
    /// The event as it goes over a socket, written once for all subscribers.
    pub json: Box<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Subject {
    Execution {
        execution_id: Uuid,
        run_id: Uuid,
    },
    Session {
        session_id: Uuid,
    },
    Watch {},
    Log {},
    System {},
    /// Another process on the data folder.
    Process {
        process: Uuid,
    },
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Notice {
    StatusUpdate {
        name: String,
        status: Status,
        error_message: Option<String>,
        end_time: Option<DateTime<Utc>>,
    },
    StepStart {
        step: StepStart,
        progress: Steps,
    },
    StepUpdate {
        /// As text, which takes far less memory while the event is kept.
        step: Option<Box<RawValue>>,
        progress: Steps,
    },
    DiagnosticEvent {
        event: Diagnostic,
    },
    PausedForAi {
        ai_pending_state: Box<Question>,
    },
    AiSelectorSubmitted(Answer),
    Paused(Box<Pause>),
    Artifact(Artifact),
    Retry {
        error_message: String,
    },
    SessionOpened,
    SessionEnded {
        reason: String,
    },
    FileChange {
        files: Vec<String>,
    },
    SuiteStart {
        suite: String,
        scope: Scope,
    },
    SuiteOutput {
        suite: String,
        line: String,
    },
    TestResult(Box<Cycle>),
    Notification(Notification),
    Log(logbook::Entry),
    #[serde(rename = "logs-cleared")]
    LogsCleared,
    #[serde(rename = "config-updated")]
    ConfigUpdated {
        keys: Vec<String>,
    },
    #[serde(rename = "agent-status")]
    AgentStatus {
        running: bool,
    },
    /// One has started or ended, or some of its events are lost.
    ProcessesChanged,
    /// Another process's event.
    #[serde(untagged)]
    Relayed(Map<String, Value>),
}

#[derive(Clone, Debug, Serialize)]
pub struct StepStart {
    pub index: usize,
    pub action: &'static str,
    pub description: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Steps {
    pub current: usize,
    pub total: usize,
    pub percentage: f64,
}

/// A step as sockets show it, where its position is called `index`.
pub fn step_view(step: &StepRecord) -> Value {
    let mut view = json!(step);
    view["index"] = step.step_index.into();
    view["data"] = step.data.clone().into();
    view
}

impl Notice {
    /// What to announce of `progress`, which `record` has already taken in.
    pub(crate) fn of(progress: Progress, record: &Record) -> Vec<Self> {
        let Record { name, status, error_message, end_time, .. } = record;
        let status = || Self::StatusUpdate {
            name: name.clone(),
            status: *status,
            error_message: error_message.clone(),
            end_time: *end_time,
        };
        let steps = Steps { current: record.current_step, total: record.total_steps, percentage: record.percentage() };
        match progress {
            Progress::Started | Progress::Finished(_) | Progress::Resumed(None) => vec![status()],
            Progress::StepStarted { step_index: index, action, description } => {
                vec![Self::StepStart { step: StepStart { index, action, description }, progress: steps }]
            }
            Progress::StepFinished(step) => {
                vec![Self::StepUpdate { step: to_raw_value(&step_view(&step)).ok(), progress: steps }]
            }
            Progress::Diagnostic(event) => vec![Self::DiagnosticEvent { event }],
            Progress::Asked(question) => vec![status(), Self::PausedForAi { ai_pending_state: question }],
            Progress::Resumed(Some(answer)) => vec![status(), Self::AiSelectorSubmitted(answer)],
            Progress::Retrying(failure) => vec![Self::Retry { error_message: failure.headline() }],
            Progress::Paused(pause) => vec![status(), Self::Paused(pause)],
            Progress::Made(artifact) => vec![Self::Artifact(artifact)],
            Progress::Output(_) | Progress::Assisted | Progress::Learned(_) => Vec::new(),
        }
    }
}

/// Puts in the log what it should have of an event.
fn note(subject: Subject, notice: &Notice) {
    use logbook::Level::{Debug, Error, Info, Success, Warn};
    match (subject, notice) {
        (Subject::Session { session_id }, Notice::SessionOpened) => {
            logbook::note(Info, "sessions", &format!("{session_id} has opened"))
        }
        (Subject::Session { session_id }, Notice::SessionEnded { reason }) => {
            logbook::note(Info, "sessions", &format!("{session_id} has ended: {reason}"));
        }
        (_, Notice::FileChange { files }) => logbook::note(Info, "watch", &format!("Changed: {}", files.join(", "))),
        (_, Notice::SuiteOutput { suite, line }) => logbook::note(Debug, "runner", &format!("{suite}: {line}")),
        (_, Notice::ConfigUpdated { keys }) => {
            logbook::note(Info, "settings", &format!("Changed: {}", keys.join(", ")))
        }
        (_, Notice::Notification(Notification { level, title, message })) => {
            let level = match level {
                Level::Info => Info,
                Level::Success => Success,
                Level::Warning => Warn,
                Level::Error | Level::Off => Error,
            };
            logbook::note(level, "watch", &format!("{title}: {message}"));
        }
        _ => {}
    }
}

/// Which events a subscriber wants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    /// Everything in this process.
    All,
    Executions,
    Sessions,
    Watch,
    Logs,
    System,
    /// Everything in the other processes.
    Processes,
    /// One execution, run or session.
    Id(Uuid),
}

impl Topic {
    pub fn covers(self, subject: Subject) -> bool {
        match (self, subject) {
            (topic, Subject::Process { .. }) => topic == Self::Processes,
            (Self::All, _)
            | (Self::Logs, Subject::Log {})
            | (Self::System, Subject::System {})
            | (Self::Executions, Subject::Execution { .. })
            | (Self::Watch, Subject::Watch {})
            | (Self::Sessions, Subject::Session { .. }) => true,
            (Self::Id(id), Subject::Execution { execution_id, run_id }) => id == execution_id || id == run_id,
            (Self::Id(id), Subject::Session { session_id }) => id == session_id,
            _ => false,
        }
    }
}

pub type Feed = mpsc::Sender<Arc<Event>>;

/// A feed, and its reading end, which closes if the reader is dropped for being slow.
pub fn feed() -> (Feed, mpsc::Receiver<Arc<Event>>) {
    mpsc::channel(BACKLOG)
}

#[derive(Message)]
#[rtype(result = "()")]
pub(crate) struct Publish(pub Subject, pub Notice);

/// Sends `feed` the events after number `since`, and then each new one.
#[derive(Message)]
#[rtype(result = "Subscribed")]
pub(crate) struct Subscribe {
    pub topics: Vec<Topic>,
    pub since: Option<u64>,
    pub feed: Feed,
}

#[derive(Clone, Copy, Debug, actix::MessageResponse)]
pub struct Subscribed {
    /// The number of the latest event.
    pub seq: u64,
    /// Whether events after `since` are no longer kept.
    pub gap: bool,
}

pub(crate) struct EventBus {
    seq: u64,
    kept: VecDeque<Arc<Event>>,
    kept_bytes: usize,
    subscribers: Vec<(Vec<Topic>, Feed)>,
}

impl EventBus {
    /// Numbers start from the clock, so that one from before a restart is seen to leave a gap.
    pub fn new() -> Self {
        Self {
            seq: Utc::now().timestamp_micros().unsigned_abs(),
            kept: VecDeque::new(),
            kept_bytes: 0,
            subscribers: Vec::new(),
        }
    }
}

impl Actor for EventBus {
    type Context = Context<Self>;

    /// A `send` to a full mailbox waits its turn, and would fall behind events that were published after it.
    fn started(&mut self, ctx: &mut Context<Self>) {
        ctx.set_mailbox_capacity(0);
        let (mut entries, bus) = (logbook::follow(), ctx.address().downgrade());
        let forward = async move {
            // Entries that are missed here are still in the log's file.
            while let (entry @ (Ok(_) | Err(RecvError::Lagged(_))), Some(bus)) = (entries.recv().await, bus.upgrade()) {
                entry.into_iter().for_each(|entry| bus.do_send(Publish(Subject::Log {}, Notice::Log(entry))));
            }
        };
        ctx.spawn(forward.into_actor(self));
    }
}

impl Supervised for EventBus {
    /// An event may have been lost, so subscribers are cut off and find a gap when they come back.
    fn restarting(&mut self, _: &mut Context<Self>) {
        *self = Self::new();
    }
}

impl Handler<Publish> for EventBus {
    type Result = ();

    fn handle(&mut self, Publish(subject, notice): Publish, _: &mut Context<Self>) {
        #[derive(Serialize)]
        struct Wire<'a> {
            #[serde(flatten)]
            notice: &'a Notice,
            #[serde(flatten)]
            subject: Subject,
            seq: u64,
            time: DateTime<Utc>,
        }

        note(subject, &notice);
        self.seq += 1;
        let json = serde_json::to_string(&Wire { notice: &notice, subject, seq: self.seq, time: Utc::now() })
            .unwrap_or_default();
        let event = Arc::new(Event { seq: self.seq, subject, notice, json: json.into() });
        self.subscribers.retain(|(topics, feed)| match topics.iter().any(|topic| topic.covers(subject)) {
            true => feed.try_send(event.clone()).is_ok(),
            false => !feed.is_closed(),
        });
        self.kept_bytes += event.json.len();
        self.kept.push_back(event);
        while (self.kept.len() > BACKLOG || self.kept_bytes > MAX_KEPT_BYTES)
            && let Some(oldest) = self.kept.pop_front()
        {
            self.kept_bytes -= oldest.json.len();
        }
    }
}

impl Handler<Subscribe> for EventBus {
    type Result = Subscribed;

    fn handle(&mut self, Subscribe { topics, since, feed }: Subscribe, _: &mut Context<Self>) -> Subscribed {
        let since = since.unwrap_or(self.seq);
        let missed = self.kept.range(self.kept.partition_point(|event| event.seq <= since)..);
        let mut missed = missed.filter(|event| topics.iter().any(|topic| topic.covers(event.subject)));
        if missed.all(|event| feed.try_send(event.clone()).is_ok()) {
            self.subscribers.push((topics, feed));
        }
        Subscribed { seq: self.seq, gap: !(self.seq - self.kept.len() as u64..=self.seq).contains(&since) }
    }
}
