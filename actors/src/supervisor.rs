//! Runs an actor so that a panic fails only the message in hand. actix's own `Supervisor` does not catch one.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Context, Supervised};
use futures::FutureExt;
use tokio::time::{Instant, sleep};

use crate::census::Counted;

/// How often an actor may be restarted, and after what pause.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub restarts: usize,
    pub within: Duration,
    /// Doubles with each restart in the window.
    pub backoff: Duration,
}

impl Budget {
    pub const USUAL: Self = Self { restarts: 10, within: Duration::from_secs(60), backoff: Duration::from_millis(5) };
    /// For an actor whose state, such as a page, cannot be rebuilt.
    pub const NONE: Self = Self { restarts: 0, ..Self::USUAL };
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Stopped,
    /// With the panic's message.
    Crashed(String),
}

/// Starts an actor that is restarted after a panic, behind the same address and with its queued mail.
pub fn restarting<A: Actor<Context = Context<A>> + Supervised>(actor: A) -> Addr<A> {
    supervise(actor, Budget::USUAL, drop)
}

pub fn supervise<A: Actor<Context = Context<A>> + Supervised>(
    actor: A,
    budget: Budget,
    on_exit: impl FnOnce(Exit) + 'static,
) -> Addr<A> {
    let context = Context::new();
    let address = context.address();
    actix::spawn(async move { on_exit(run(actor, context, budget).await) });
    address
}

/// The actor's whole life.
pub async fn run<A: Actor<Context = Context<A>> + Supervised>(actor: A, context: Context<A>, budget: Budget) -> Exit {
    let (mut life, counted) = (context.into_future(actor), Counted::new::<A>());
    let mut restarts: VecDeque<Instant> = VecDeque::new();
    while let Err(panic) = AssertUnwindSafe(&mut life).catch_unwind().await {
        restarts.retain(|at| at.elapsed() < budget.within);
        let (name, cause) = (counted.name(), describe(&*panic));
        if restarts.len() >= budget.restarts || !life.restart() {
            log::error!("{name} crashed and has ended: {cause}");
            counted.change(|kind| kind.crashed += 1);
            return Exit::Crashed(cause);
        }
        log::error!("{name} crashed and is restarting: {cause}");
        counted.change(|kind| kind.restarts += 1);
        sleep(budget.backoff.saturating_mul(1 << restarts.len().min(16))).await;
        restarts.push_back(Instant::now());
    }
    Exit::Stopped
}

fn describe(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("no message").into()
}
