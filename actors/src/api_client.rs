//! Holds the hosted service's key, and the tunnels that its sessions share.

use std::sync::{Arc, Weak};

use actix::{
    Actor, ActorFutureExt, Context, Handler, Message, MessageResult, ResponseActFuture, Supervised, WrapFuture, fut,
};
use rehearse_base::settings::Settings;
use rehearse_outside::hosted::Api;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::tunnel::{Gateway, TunnelRequest, TunnelState};
use crate::{Error, Result};

pub struct ApiClient {
    settings: Arc<Settings>,
    /// Made on first use. It learns secrets as it goes.
    api: Option<Api>,
    /// With a window, and without. Each closes with its last session.
    gateways: [Weak<Gateway>; 2],
    unfinished: TaskTracker,
}

/// `None` without a key.
#[derive(Message)]
#[rtype(result = "Result<Option<Api>>")]
pub struct Current;

/// Uses this key from now on, if the service accepts it.
#[derive(Message)]
#[rtype(result = "Result<()>")]
pub struct Adopt {
    pub key: String,
    /// Other clients may be working under the key in use.
    pub may_replace: bool,
}

#[derive(Message)]
#[rtype(result = "Arc<Gateway>")]
pub struct OpenTunnel(pub TunnelRequest, pub Api);

/// The state of a tunnel that is open.
#[derive(Message)]
#[rtype(result = "Option<watch::Receiver<TunnelState>>")]
pub struct Shared;

impl ApiClient {
    pub fn new(settings: Arc<Settings>, unfinished: TaskTracker) -> Self {
        Self { settings, api: None, gateways: Default::default(), unfinished }
    }

    fn check_replacing(&self, Adopt { key, may_replace }: &Adopt) -> Result<()> {
        match self.settings.hosted.api_key.as_ref().is_some_and(|own| own != key) && !may_replace {
            true => Err(Error::invalid(
                "This server already uses another key, and other clients may rely on it. Start a server of your own.",
            )),
            false => Ok(()),
        }
    }
}

impl Actor for ApiClient {
    type Context = Context<Self>;
}

impl Supervised for ApiClient {}

impl Handler<Current> for ApiClient {
    type Result = Result<Option<Api>>;

    fn handle(&mut self, _: Current, _: &mut Context<Self>) -> Self::Result {
        if self.api.is_none() && self.settings.hosted.api_key.is_some() {
            self.api = Some(Api::new(&self.settings)?);
        }
        Ok(self.api.clone())
    }
}

impl Handler<Adopt> for ApiClient {
    type Result = ResponseActFuture<Self, Result<()>>;

    fn handle(&mut self, adopt: Adopt, _: &mut Context<Self>) -> Self::Result {
        if let Err(error) = self.check_replacing(&adopt) {
            return Box::pin(fut::ready(Err(error)));
        }
        let settings = self.settings.with_api_key(adopt.key.clone());
        let checked = async {
            let api = Api::new(&settings)?;
            api.check().await?;
            Ok((Arc::new(settings), Some(api)))
        };
        Box::pin(checked.into_actor(self).map(move |checked: Result<_>, client, _| {
            client.check_replacing(&adopt)?;
            (client.settings, client.api) = checked?;
            // One account's sessions must not learn the way into another's browser.
            client.gateways = Default::default();
            Ok(())
        }))
    }
}

impl Handler<OpenTunnel> for ApiClient {
    type Result = MessageResult<OpenTunnel>;

    fn handle(&mut self, OpenTunnel(request, api): OpenTunnel, _: &mut Context<Self>) -> Self::Result {
        let shared = &mut self.gateways[usize::from(request.headless)];
        let gateway = shared
            .upgrade()
            .unwrap_or_else(|| Arc::new(Gateway::open(self.settings.clone(), request, api.secrets, &self.unfinished)));
        *shared = Arc::downgrade(&gateway);
        MessageResult(gateway)
    }
}

impl Handler<Shared> for ApiClient {
    type Result = Option<watch::Receiver<TunnelState>>;

    fn handle(&mut self, _: Shared, _: &mut Context<Self>) -> Self::Result {
        self.gateways.iter().find_map(Weak::upgrade).map(|gateway| gateway.state.clone())
    }
}
