//! The local task sessions that are open.

use std::collections::HashMap;

use actix::{
    Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, Message, MessageResult, Supervised, WrapFuture,
};
use rehearse_outside::hosted::{Interaction, Session};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::task::Task;
use crate::supervisor::{Budget, supervise};

#[derive(Default)]
pub struct TaskBoard(HashMap<Uuid, Handle>);

/// How others reach a task.
#[derive(Clone)]
pub struct Handle {
    pub state: watch::Receiver<Session>,
    pub inbox: mpsc::UnboundedSender<(Interaction, tokio::sync::oneshot::Sender<()>)>,
    pub close: CancellationToken,
    pub is_automated: bool,
}

#[derive(Message)]
#[rtype(result = "()")]
pub struct Begin(pub Task, pub Handle);

/// The one with this id, or all.
#[derive(Message)]
#[rtype(result = "Vec<Handle>")]
pub struct Find(pub Option<Uuid>);

#[derive(Message)]
#[rtype(result = "()")]
struct Ended(Uuid);

struct TaskSession(Option<Task>);

impl Actor for TaskBoard {
    type Context = Context<Self>;
}

impl Supervised for TaskBoard {}

impl Handler<Begin> for TaskBoard {
    type Result = ();

    fn handle(&mut self, Begin(task, handle): Begin, ctx: &mut Context<Self>) {
        let (id, board) = (task.id, ctx.address());
        self.0.insert(id, handle);
        supervise(TaskSession(Some(task)), Budget::NONE, move |_| board.do_send(Ended(id)));
    }
}

impl Handler<Find> for TaskBoard {
    type Result = MessageResult<Find>;

    fn handle(&mut self, Find(wanted): Find, _: &mut Context<Self>) -> Self::Result {
        MessageResult(
            self.0
                .iter()
                .filter(|(id, _)| wanted.is_none_or(|wanted| wanted == **id))
                .map(|(_, it)| it.clone())
                .collect(),
        )
    }
}

impl Handler<Ended> for TaskBoard {
    type Result = ();

    fn handle(&mut self, Ended(id): Ended, _: &mut Context<Self>) {
        self.0.remove(&id);
    }
}

impl Actor for TaskSession {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let Some(task) = self.0.take() else { return };
        let life = task.service.peers.unfinished.clone().track_future(task.live());
        ctx.spawn(life.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl Supervised for TaskSession {}
