//! One run of one test, with its retries.

use std::sync::Arc;

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Supervised, WrapFuture};
use rehearse_lang::vars::Vars;
use rehearse_runner::plan::Case;
use rehearse_runner::record::Progress;
use rehearse_runner::{Failure, Host, Outcome, RunOptions, run_case};
use tokio_util::sync::CancellationToken;

use crate::lifecycle::Awaited;
use crate::link::Link;

#[derive(Clone)]
pub struct Execution {
    pub case: Case,
    pub options: Arc<RunOptions>,
    pub retries: u32,
    pub cancel: CancellationToken,
    /// The hooks before its suite, if there are any.
    pub suite: Option<Awaited<Vars>>,
    /// Each try has a copy, and frees its slot with it.
    pub link: Link,
}

impl Execution {
    async fn run(self) -> Outcome {
        let Self { case, mut options, mut retries, cancel, suite, mut link } = self;
        if let Some(ready) = suite {
            let inherited = cancel.run_until_cancelled(ready).await.ok_or_else(Failure::cancelled)??;
            Arc::make_mut(&mut options).inherited = Some(inherited);
        }
        link.report(Progress::Started);
        loop {
            match run_case(link.id, &case, &options, Box::new(link.clone()), &cancel).await {
                Err(failure)
                    if retries > 0 && failure.cause != rehearse_runner::Cause::Cancelled && !cancel.is_cancelled() =>
                {
                    link.report(Progress::Retrying(failure))
                }
                outcome => return outcome,
            }
            retries -= 1;
        }
    }
}

impl Actor for Execution {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        #[cfg(test)]
        self.crash_if_asked();
        ctx.spawn(self.clone().run().into_actor(self).map(|outcome, execution, ctx| {
            execution.link.report(Progress::Finished(outcome.into()));
            ctx.stop();
        }));
    }
}

impl Supervised for Execution {}
