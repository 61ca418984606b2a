//! The actor that keeps one project's vigil, and the ways to reach it.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Message, Supervised, WrapFuture};
use tokio::sync::{mpsc, oneshot, watch};

use super::vigil::{Order, Vigil, WatchState};
use super::{Project, Wanted};
use crate::events::{Notice, Publish, Subject};
use crate::notifier::Notifying;
use crate::{Error, Result, Service};

#[derive(Default)]
pub struct Watcher {
    state: watch::Sender<WatchState>,
    /// The vigil ends when this is dropped.
    orders: Option<mpsc::UnboundedSender<Order>>,
    notifier: Option<Notifying>,
}

/// Watches another project, or none.
#[derive(Message)]
#[rtype(result = "Result<()>")]
struct Turn(Option<Project>);

#[derive(Message)]
#[rtype(result = "Arc<watch::Receiver<WatchState>>")]
struct Pass(Option<Order>);

impl Actor for Watcher {
    type Context = Context<Self>;
}

impl Supervised for Watcher {
    /// Changes may have been lost with the vigil, so every test runs.
    fn restarting(&mut self, ctx: &mut Context<Self>) {
        ctx.notify(Turn(self.state.borrow().project.clone()));
        ctx.notify(Pass(Some(Order::RunAll)));
    }
}

impl Handler<Turn> for Watcher {
    type Result = Result<()>;

    fn handle(&mut self, Turn(project): Turn, ctx: &mut Context<Self>) -> Result<()> {
        let state = watch::Sender::new(WatchState { project: project.clone(), ..WatchState::default() });
        let vigil = project.map(|project| Vigil::new(project, state.clone())).transpose()?;
        self.state = state;
        self.notifier = vigil.as_ref().map(|vigil| Notifying::start(vigil.project.service.clone()));
        self.orders = vigil.map(|vigil| {
            let (orders, inbox) = mpsc::unbounded_channel();
            let unfinished = vigil.project.service.peers.unfinished.clone();
            ctx.spawn(unfinished.track_future(vigil.keep(inbox)).into_actor(self));
            orders
        });
        Ok(())
    }
}

impl Handler<Pass> for Watcher {
    type Result = Arc<watch::Receiver<WatchState>>;

    fn handle(&mut self, Pass(order): Pass, _: &mut Context<Self>) -> Self::Result {
        self.orders.iter().zip(order).for_each(|(orders, order)| drop(orders.send(order)));
        Arc::new(self.state.subscribe())
    }
}

impl Service {
    /// Resolves once a save would be seen.
    pub async fn start_watching(&self, project: Project) -> Result<()> {
        project.select(Wanted::default()).await?;
        self.turn_to(Some(project)).await?;
        self.watch_state(Duration::from_secs(5)).await.map(drop)
    }

    pub async fn stop_watching(&self) -> Result<()> {
        self.turn_to(None).await
    }

    async fn turn_to(&self, project: Option<Project>) -> Result<()> {
        let running = project.is_some();
        self.watcher.send(Turn(project)).await??;
        self.peers.events.do_send(Publish(Subject::System {}, Notice::AgentStatus { running }));
        Ok(())
    }

    /// After waiting up to `patience` for what has been saved to be tested.
    pub async fn watch_state(&self, patience: Duration) -> Result<WatchState> {
        let (settled, wait) = oneshot::channel();
        let state = self.watcher.send(Pass((!patience.is_zero()).then_some(Order::Settle(settled)))).await?;
        let _ = tokio::time::timeout(patience, wait).await;
        Ok(state.borrow().clone())
    }

    pub async fn order_watcher(&self, order: Order) -> Result<()> {
        let state = self.watcher.send(Pass(Some(order))).await?;
        state.borrow().project.as_ref().map(drop).ok_or_else(|| Error::invalid("no project is being watched"))
    }
}
