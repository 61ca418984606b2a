//! The hooks that tests share: those around each run or session, and those around all that overlap in time.

use actix::{Actor, ActorFutureExt, AtomicResponse, Context, Handler, Message, Supervised, WrapFuture};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use rehearse_base::settings::Hook;
use rehearse_lang::vars::Vars;
use rehearse_runner::{Cause, Failure, Fixture, Outcome, RunOptions, also};
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Error;
use crate::link::{Link, Peers};

/// Runs `bootstrap` for the first suite to begin and `teardown` after the last to end, and never both at once.
#[derive(Default)]
pub struct Lifecycle {
    suites: usize,
    fixture: Option<(Fixture, Vars)>,
}

#[derive(Message)]
#[rtype(result = "Outcome<Vars>")]
struct Join(Fixture, CancellationToken);

#[derive(Message)]
#[rtype(result = "Outcome")]
struct Leave;

/// A result that any number may wait for.
pub type Awaited<T> = Shared<BoxFuture<'static, Outcome<T>>>;

/// One run's or session's hooks. Those that come after it run even if this is only dropped.
pub struct Suite {
    /// The variables that the hooks before it captured.
    pub ready: Awaited<Vars>,
    done: Awaited<()>,
    over: DropGuard,
}

pub fn crashed() -> Box<Failure> {
    Failure::new(Cause::Internal, Error::Crashed)
}

/// A result that is a failure if its sender is dropped.
pub fn promise<T: Clone + Send + 'static>() -> (oneshot::Sender<Outcome<T>>, Awaited<T>) {
    let (sender, receiver) = oneshot::channel();
    (sender, receiver.map(|sent| sent.unwrap_or_else(|_| Err(crashed()))).boxed().shared())
}

impl Suite {
    /// `None` if the project has no such hooks.
    pub fn begin(peers: &Peers, link: Link, options: &RunOptions) -> Option<Self> {
        let mut options = Some(options).filter(|options| options.hooks.are_shared())?.clone();
        let ((is_ready, ready), (is_done, done), over) = (promise(), promise(), CancellationToken::new());
        let (lifecycle, ended) = (peers.lifecycle.clone(), over.clone());
        let life = async move {
            // One caller's variables must not reach the suites of others.
            let shared = Fixture::new(&RunOptions { vars: Vec::new(), ..options.clone() }, Box::new(link.clone()));
            match lifecycle.send(Join(shared, ended.clone())).await.unwrap_or_else(|_| Err(crashed())) {
                Ok(vars) => options.inherited = Some(vars),
                Err(failure) => {
                    let _ = is_ready.send(Err(failure));
                    return Ok(());
                }
            }
            let mut own = Fixture::new(&options, Box::new(link));
            let _ = is_ready.send(own.set_up(Hook::BeforeSuite, &ended).await);
            ended.cancelled().await;
            let outcome = own.tear_down(Hook::AfterSuite).await;
            also(outcome, lifecycle.send(Leave).await.unwrap_or_else(|_| Err(crashed())))
        };
        actix::spawn(peers.unfinished.track_future(life.map(|outcome| drop(is_done.send(outcome)))));
        Some(Self { ready, done, over: over.drop_guard() })
    }

    /// Runs the hooks that come after it.
    pub fn end(self) -> Awaited<()> {
        drop(self.over);
        self.done
    }
}

impl Actor for Lifecycle {
    type Context = Context<Self>;
}

impl Supervised for Lifecycle {}

impl Handler<Join> for Lifecycle {
    type Result = AtomicResponse<Self, Outcome<Vars>>;

    fn handle(&mut self, Join(mut fixture, cancel): Join, _: &mut Context<Self>) -> Self::Result {
        let running = self.fixture.take();
        let bootstrap = async move {
            if let Some(running) = running {
                return Ok(running);
            }
            match fixture.set_up(Hook::Bootstrap, &cancel).await {
                Ok(vars) => Ok((fixture, vars)),
                Err(failure) => {
                    Err(also(Err(failure), fixture.tear_down(Hook::Teardown).await).err().unwrap_or_default())
                }
            }
        };
        AtomicResponse::new(Box::pin(bootstrap.into_actor(self).map(|running: Outcome<_>, lifecycle, _| {
            let (_, vars) = lifecycle.fixture.insert(running?);
            lifecycle.suites += 1;
            Ok(vars.clone())
        })))
    }
}

impl Handler<Leave> for Lifecycle {
    type Result = AtomicResponse<Self, Outcome>;

    fn handle(&mut self, _: Leave, _: &mut Context<Self>) -> Self::Result {
        self.suites = self.suites.saturating_sub(1);
        let last = self.fixture.take_if(|_| self.suites == 0);
        let teardown = async {
            let Some((fixture, _)) = last else { return Ok(()) };
            fixture.tear_down(Hook::Teardown).await
        };
        AtomicResponse::new(Box::pin(teardown.into_actor(self)))
    }
}
