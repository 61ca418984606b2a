//! Tells the hosted service where the browser is, one call at a time, for as long as it can be reached there.

use std::time::Duration;

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Supervised, WrapFuture};
use rehearse_outside::hosted::Api;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout_at};

use crate::Result;
use crate::supervisor::restarting;
use crate::tunnel::TunnelState;

const PERIOD: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Heartbeat {
    api: Api,
    tunnel: watch::Receiver<TunnelState>,
    beats: mpsc::Sender<Result<()>>,
}

impl Heartbeat {
    /// It stops with the tunnel, or when nobody hears how each beat went.
    pub(crate) fn begin(api: Api, tunnel: watch::Receiver<TunnelState>) -> mpsc::Receiver<Result<()>> {
        let (beats, heard) = mpsc::channel(1);
        restarting(Self { api, tunnel, beats });
        heard
    }

    async fn run(mut self) -> Option<()> {
        loop {
            let up = self.tunnel.wait_for(|state| matches!(state, TunnelState::Up { .. })).await.ok()?.clone();
            let next = Instant::now() + PERIOD;
            if let TunnelState::Up { ws_url, .. } = up {
                self.beats.send(self.api.announce(&ws_url).await.map_err(Into::into)).await.ok()?;
            }
            // A new URL is announced at once.
            let _ = timeout_at(next, self.tunnel.changed()).await;
        }
    }
}

impl Actor for Heartbeat {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        ctx.spawn(self.clone().run().into_actor(self).map(|_, _, ctx| ctx.stop()));
    }
}

impl Supervised for Heartbeat {}
