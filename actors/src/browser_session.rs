//! One interactive session. Its commands take turns; a stuck one holds up no other session, nor this one's end.

use std::sync::Arc;

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Supervised, WrapFuture};
use futures::future::OptionFuture;
use rehearse_base::env::Env;
use rehearse_base::time::Seconds;
use rehearse_browser::observed::Loss;
use rehearse_runner::explore::{Explorer, Look, Program, Reply};
use rehearse_runner::recorder::{EditError, RecordingEdit, SessionRecord};
use rehearse_runner::{BrowserRequest, Failure, Host, Outcome, RunOptions, also};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::lifecycle::Suite;
use crate::link::Link;
use crate::registry::Seat;

pub struct BrowserSession(pub Option<Opening>);

/// What a session needs to begin.
pub struct Opening {
    pub seat: Seat,
    pub link: Link,
    pub options: RunOptions,
    pub request: BrowserRequest,
    /// Hears when the page is open and the hooks have run.
    pub ready: oneshot::Sender<Outcome>,
}

pub enum Command {
    RunCode {
        program: Program,
        host: Box<dyn Host>,
        env: Arc<Env>,
        limit: Seconds,
        cancel: CancellationToken,
        reply: oneshot::Sender<Reply>,
    },
    Snapshot {
        look: Look,
        reply: oneshot::Sender<Reply>,
    },
    GetSessionRecord {
        reply: oneshot::Sender<SessionRecord>,
    },
    EditRecording {
        edit: RecordingEdit,
        reply: oneshot::Sender<Result<String, EditError>>,
    },
    Confine {
        origins: Vec<String>,
        reply: oneshot::Sender<Outcome>,
    },
    /// Lets a paused test go on, once the commands before this one are done.
    Resume,
    #[cfg(test)]
    Crash,
}

/// Why a seat is no longer served.
pub enum Parting {
    Resumed,
    Lost(Loss),
    Ended(String),
}

/// Carries out the seat's commands on `explorer`.
pub async fn serve(explorer: &mut Explorer, seat: &mut Seat) -> Parting {
    let parting = seat.ended.run_until_cancelled(work(explorer, &mut seat.commands)).await;
    let parting = parting.flatten().unwrap_or_else(|| Parting::Ended(seat.reason()));
    seat.vacate(match &parting {
        Parting::Resumed => "its test is no longer paused".into(),
        Parting::Lost(loss) => loss.to_string(),
        Parting::Ended(reason) => reason.clone(),
    });
    parting
}

async fn work(explorer: &mut Explorer, commands: &mut mpsc::UnboundedReceiver<Command>) -> Option<Parting> {
    loop {
        let command = tokio::select! {
            biased;
            Some(loss) = OptionFuture::from(explorer.on_loss()) => return Some(Parting::Lost(loss)),
            command = commands.recv() => command?,
        };
        let (mut answer, reply) = match command {
            Command::RunCode { program, host, env, limit, cancel, reply } => {
                (explorer.run_code(program, host, env, limit, &cancel).await, reply)
            }
            Command::Snapshot { reply, .. } if reply.is_closed() => continue,
            Command::Snapshot { look, reply } => (explorer.snapshot(look).await, reply),
            Command::GetSessionRecord { reply } => {
                let _ = reply.send(explorer.get_session_record().await);
                continue;
            }
            Command::EditRecording { edit, reply } => {
                let _ = reply.send(explorer.edit_recording(&edit).await);
                continue;
            }
            Command::Confine { origins, reply } => {
                let _ = reply.send(explorer.confine(&origins).await);
                continue;
            }
            Command::Resume => return Some(Parting::Resumed),
            #[cfg(test)]
            Command::Crash => panic!("on purpose"),
        };
        if explorer.lost().is_some() {
            answer.text += "\nThe session has ended. Call start_browser for a new one.";
        }
        let _ = reply.send(answer);
    }
}

impl Opening {
    async fn live(self) {
        let Self { mut seat, link, mut options, request, ready } = self;
        let suite = Suite::begin(&link.peers, link.clone(), &options);
        let mut explorer = None;
        let opened: Outcome = async {
            if let Some(suite) = &suite {
                options.inherited =
                    Some(seat.ended.run_until_cancelled(suite.ready.clone()).await.ok_or_else(Failure::cancelled)??);
            }
            let explorer = explorer.insert(Explorer::new(seat.id, Box::new(link.clone()), &options));
            explorer.open(request, &options.hooks, &seat.ended).await
        }
        .await;
        opened.as_ref().err().into_iter().for_each(|failure| seat.vacate(failure.headline()));
        let is_open = opened.is_ok();
        let _ = ready.send(opened);

        let mut outcome = Ok(());
        if let Some(mut explorer) = explorer {
            if is_open {
                serve(&mut explorer, &mut seat).await;
            }
            outcome = explorer.close(Box::new(link), &options.hooks).await;
        }
        seat.close(also(outcome, OptionFuture::from(suite.map(Suite::end)).await.unwrap_or(Ok(()))));
    }
}

impl Actor for BrowserSession {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let Some(opening) = self.0.take() else { return };
        let life = opening.link.peers.unfinished.clone().track_future(opening.live());
        ctx.spawn(life.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl Supervised for BrowserSession {}
