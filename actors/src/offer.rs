//! The browser that this process keeps on offer to the hosted service: its tunnel, and the heartbeat that announces it.

use std::sync::Arc;

use actix::{Actor, AsyncContext, Context, Handler, Message, MessageResult, SpawnHandle, Supervised, WrapFuture};
use chrono::{DateTime, Utc};
use rehearse_outside::hosted::Api;
use tokio::sync::watch;

use crate::api_client::{Current, OpenTunnel, Shared};
use crate::heartbeat::Heartbeat;
use crate::{Error, Gateway, Result, Service, TunnelRequest, TunnelState};

#[derive(Default)]
pub struct Offer {
    open: Option<(Api, Arc<Gateway>)>,
    listening: Option<SpawnHandle>,
    pulse: watch::Sender<Pulse>,
}

#[derive(Clone, Default, serde::Serialize)]
pub struct Pulse {
    pub running: bool,
    /// How many have been registered.
    pub beats: u64,
    pub last: Option<DateTime<Utc>>,
    /// Why the latest was not.
    pub failure: Option<String>,
}

#[derive(Message)]
#[rtype(result = "Result<watch::Receiver<Pulse>>")]
enum Steer {
    Open(Api, Arc<Gateway>),
    Close,
    Beat(bool),
}

#[derive(Message)]
#[rtype(result = "Pulse")]
struct Feel;

impl Offer {
    fn beat(&mut self, is_wanted: bool, ctx: &mut Context<Self>) {
        self.listening.take().map(|listening| ctx.cancel_future(listening));
        self.listening = self.open.clone().filter(|_| is_wanted).map(|(api, gateway)| {
            let (mut beats, pulse) = (Heartbeat::begin(api, gateway.state.clone()), self.pulse.clone());
            let listen = async move {
                while let Some(beat) = beats.recv().await {
                    pulse.send_modify(|pulse| {
                        pulse.beats += u64::from(beat.is_ok());
                        (pulse.last, pulse.failure) = (Some(Utc::now()), beat.err().map(|error| error.to_string()));
                    });
                }
            };
            ctx.spawn(listen.into_actor(self))
        });
        let running = self.listening.is_some();
        self.pulse.send_modify(|pulse| (pulse.running, pulse.failure) = (running, None));
    }
}

impl Actor for Offer {
    type Context = Context<Self>;
}

impl Supervised for Offer {
    fn restarting(&mut self, ctx: &mut Context<Self>) {
        self.beat(self.listening.is_some(), ctx);
    }
}

impl Handler<Steer> for Offer {
    type Result = Result<watch::Receiver<Pulse>>;

    fn handle(&mut self, steer: Steer, ctx: &mut Context<Self>) -> Self::Result {
        let beats = !matches!(steer, Steer::Beat(false));
        match steer {
            Steer::Open(api, gateway) => self.open = Some((api, gateway)),
            Steer::Close => self.open = None,
            Steer::Beat(true) if self.open.is_none() => {
                return Err(Error::invalid("the heartbeat needs the tunnel; start that"));
            }
            Steer::Beat(_) => {}
        }
        self.beat(beats, ctx);
        Ok(self.pulse.subscribe())
    }
}

impl Handler<Feel> for Offer {
    type Result = MessageResult<Feel>;

    fn handle(&mut self, _: Feel, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.pulse.borrow().clone())
    }
}

impl Service {
    /// Checks the key, and then keeps a browser on offer until it is withdrawn.
    pub async fn offer_browser(&self, request: TunnelRequest) -> Result<watch::Receiver<Pulse>> {
        let api =
            self.api_client.send(Current).await??.ok_or_else(|| Error::invalid("a tunnel needs QA_USE_API_KEY"))?;
        api.check().await?;
        let gateway = self.api_client.send(OpenTunnel(request, api.clone())).await?;
        gateway.ws_url().await?;
        self.offer.send(Steer::Open(api, gateway)).await?
    }

    /// A tunnel that hosted sessions use stays until they end.
    pub async fn withdraw_browser(&self) -> Result<()> {
        self.offer.send(Steer::Close).await?.map(drop)
    }

    pub async fn set_heartbeat(&self, is_wanted: bool) -> Result<()> {
        self.offer.send(Steer::Beat(is_wanted)).await?.map(drop)
    }

    pub async fn pulse(&self) -> Result<Pulse> {
        Ok(self.offer.send(Feel).await?)
    }

    /// That of the offer or of hosted sessions, if there is one.
    pub async fn tunnel(&self) -> Result<Option<watch::Receiver<TunnelState>>> {
        Ok(self.api_client.send(Shared).await?)
    }
}
