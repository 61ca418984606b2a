//! What only a test inside this crate can do: make an actor panic.

use std::time::Duration;

use actix::{Actor, Context, Handler, Message, Supervised};
use futures::FutureExt;
use rehearse_base::settings::Settings;
use rehearse_base::time::Seconds;
use rehearse_runner::explore::Program;
use rehearse_runner::record::Status;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::browser_host::BrowserHost;
use crate::browser_session::Command;
use crate::events::{self, EventBus, Topic};
use crate::execution::Execution;
use crate::mcp::{Call, McpConnection};
use crate::registry::SessionRegistry;
use crate::scheduler::Scheduler;
use crate::store::Store;
use crate::supervisor::{Budget, Exit, supervise};
use crate::{Error, Run, Service};

#[derive(Message)]
#[rtype(result = "()")]
struct Crash;

#[derive(Message)]
#[rtype(result = "u32")]
struct Restarts;

struct Counter(u32);

macro_rules! crashes {
    ($($actor:ty),*) => {$(
        impl Handler<Crash> for $actor {
            type Result = ();

            fn handle(&mut self, _: Crash, _: &mut Context<Self>) {
                panic!("on purpose");
            }
        }
    )*};
}

crashes!(Counter, SessionRegistry, BrowserHost, Scheduler, Store, EventBus, McpConnection);

impl Actor for Counter {
    type Context = Context<Self>;
}

impl Supervised for Counter {
    fn restarting(&mut self, _: &mut Context<Self>) {
        self.0 += 1;
    }
}

impl Handler<Restarts> for Counter {
    type Result = u32;

    fn handle(&mut self, _: Restarts, _: &mut Context<Self>) -> u32 {
        self.0
    }
}

impl Execution {
    /// Has the test with this name crash its execution.
    pub(crate) fn crash_if_asked(&self) {
        assert_ne!(self.case.name(None), "crash", "on purpose");
    }
}

struct World {
    service: Service,
    project: TempDir,
}

impl World {
    fn new(max_sessions: u16) -> Self {
        let project = TempDir::new().unwrap();
        let flags = vec![("data_dir", "data".into()), ("sessions.max", max_sessions.to_string())];
        Self { service: Service::start(Settings::load(project.path(), flags).unwrap()), project }
    }

    async fn open(&self) -> crate::Result<Uuid> {
        self.service.start_session(self.service.settings()).await?.ready().await
    }

    async fn works(&self, session: Uuid) -> bool {
        let code = Program::Code("I.amOnPage('data:,hello'); I.see('hello')".into());
        match self.service.run_code(Some(session), code, Seconds(Duration::from_secs(60)), None).await {
            Ok(run) => run.reply.await.unwrap().failure.is_none(),
            Err(_) => false,
        }
    }

    async fn start(&self, names: &[&str]) -> Run {
        let paths: Vec<_> = names.iter().map(|name| self.project.path().join(format!("{name}.yaml"))).collect();
        paths.iter().for_each(|path| std::fs::write(path, "steps: [{action: wait, duration: 0.3}]").unwrap());
        self.service.run_files(paths, self.service.run_request()).await.unwrap()
    }
}

async fn statuses(mut run: Run) -> Vec<Status> {
    run.finished().await.iter().map(|record| record.status).collect()
}

#[actix::test]
async fn a_panic_fails_its_own_message_until_the_budget_is_spent() {
    let (exited, exit) = tokio::sync::oneshot::channel();
    let budget = Budget { restarts: 2, within: Duration::from_secs(60), backoff: Duration::from_millis(20) };
    let counter = supervise(Counter(0), budget, |exit| exited.send(exit).unwrap());
    let started = std::time::Instant::now();
    for expected in 1..=2 {
        let (crash, queued) = (counter.send(Crash), counter.send(Restarts));
        assert!(crash.await.is_err());
        assert_eq!(queued.await.unwrap(), expected);
    }
    assert!(started.elapsed() >= Duration::from_millis(20 + 40));
    counter.do_send(Crash);
    assert_eq!(exit.await.unwrap(), Exit::Crashed("on purpose".into()));
    assert!(counter.send(Restarts).await.is_err());
}

#[actix::test]
async fn sessions_runs_and_history_outlive_a_panic_in_each_shared_actor() {
    let world = World::new(1);
    let (service, peers) = (&world.service, &world.service.peers);
    let session = world.open().await.unwrap();
    let (feed, mut subscriber) = events::feed();
    service.subscribe(vec![Topic::Sessions], None, feed).await.unwrap();
    let run = world.start(&["a", "b", "c", "d"]).await;

    assert!(peers.registry.send(Crash).await.is_err());
    assert!(peers.browsers.send(Crash).await.is_err());
    assert!(peers.events.send(Crash).await.is_err());
    assert!(peers.store.send(Crash).await.is_err());
    assert!(service.scheduler.send(Crash).await.is_err());

    assert!(subscriber.recv().await.is_none());
    assert!(world.works(session).await);
    assert!(matches!(world.open().await, Err(Error::Unavailable(_))), "the limit still counts the session");
    let id = run.id;
    assert_eq!(statuses(run).await, [Status::Completed; 4]);
    assert_eq!(statuses(service.find_run(id).await.unwrap()).await, [Status::Completed; 4]);
    service.shut_down(Duration::ZERO).await.unwrap();
}

#[actix::test]
async fn a_panicking_session_ends_alone_and_frees_its_slot() {
    let world = World::new(2);
    let service = &world.service;
    let (doomed, other) = (world.open().await.unwrap(), world.open().await.unwrap());
    service.borrow(Some(doomed)).await.unwrap().send(Command::Crash);

    assert!(world.works(other).await);
    assert!(service.stop_session(Some(doomed)).await.err().unwrap().to_string().contains("it crashed"));
    assert!(world.works(world.open().await.unwrap()).await);
    service.shut_down(Duration::ZERO).await.unwrap();
}

#[actix::test]
async fn a_panicking_execution_fails_only_its_own_test() {
    let world = World::new(1);
    assert_eq!(
        statuses(world.start(&["a", "crash", "b"]).await).await,
        [Status::Completed, Status::Failed, Status::Completed]
    );
}

#[actix::test]
async fn a_connection_answers_again_after_a_panic_in_a_call_or_in_itself() {
    let connection = World::new(1).service.connect().await.unwrap();
    let call = |panics: bool| Call {
        work: Box::new(move |_| {
            async move {
                if panics { panic!("on purpose") } else { rmcp::model::CallToolResult::success(Vec::new()).into() }
            }
            .boxed()
        }),
        cancelled: CancellationToken::new(),
        progress: None,
    };
    assert!(matches!(connection.call(call(true)).await, Err(Error::Crashed)));
    assert!(connection.0.send(Crash).await.is_err());
    assert!(connection.call(call(false)).await.is_ok());
}
