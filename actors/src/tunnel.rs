//! Keeps a browser on offer to the hosted service: a Playwright server, and a lease that leads to it.

use std::convert::Infallible;
use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Supervised, WrapFuture};
use rehearse_base::secrets::Secrets;
use rehearse_base::settings::Settings;
use rehearse_browser::chromium;
use rehearse_outside::playwright::{self, Launch, Server};
use rehearse_outside::tunnel::{self, Lease, Local};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::supervisor::restarting;
use crate::{Error, Result};

/// Longer than a relay keeps an idle lease, so that its name is free again.
const RETRY: Duration = Duration::from_millis(1200);

pub struct TunnelRequest {
    pub headless: bool,
    pub subdomain: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum TunnelState {
    Starting,
    Up {
        /// Whoever has this has the browser.
        ws_url: String,
        origin: String,
    },
    /// It is tried again.
    Down(String),
}

/// The tunnel and its browser end when this is dropped.
pub struct Gateway {
    pub state: watch::Receiver<TunnelState>,
    _stop: DropGuard,
}

#[derive(Clone)]
struct Tunnel {
    settings: Arc<Settings>,
    headless: bool,
    name: String,
    path: String,
    secrets: Secrets,
    state: watch::Sender<TunnelState>,
    stop: CancellationToken,
    unfinished: TaskTracker,
}

impl Gateway {
    pub(crate) fn open(
        settings: Arc<Settings>,
        request: TunnelRequest,
        secrets: Secrets,
        unfinished: &TaskTracker,
    ) -> Self {
        let ((sender, state), stop, path) =
            (watch::channel(TunnelState::Starting), CancellationToken::new(), Uuid::new_v4().simple());
        secrets.add(&path.to_string());
        restarting(Tunnel {
            settings,
            headless: request.headless || !chromium::has_display(),
            name: request.subdomain.unwrap_or_else(tunnel::fresh_name),
            path: format!("/{path}"),
            secrets,
            state: sender,
            stop: stop.clone(),
            unfinished: unfinished.clone(),
        });
        Self { state, _stop: stop.drop_guard() }
    }

    /// The URL for the service, or why the tunnel is down.
    pub async fn ws_url(&self) -> Result<String> {
        match self.state.clone().wait_for(|state| *state != TunnelState::Starting).await.as_deref() {
            Ok(TunnelState::Up { ws_url, .. }) => Ok(ws_url.clone()),
            Ok(TunnelState::Down(why)) => Err(Error::Unavailable(why.clone())),
            _ => Err(Error::Crashed),
        }
    }
}

impl Tunnel {
    async fn run(self) {
        let mut server = None;
        let keep_up = async {
            loop {
                let Err(why) = self.serve(&mut server).await;
                let down = TunnelState::Down(self.secrets.mask(&why.to_string()));
                self.state.send_if_modified(|state| std::mem::replace(state, down.clone()) != down);
                tokio::time::sleep(RETRY).await;
            }
        };
        self.stop.run_until_cancelled(keep_up).await;
        futures::future::OptionFuture::from(server.map(Server::stop)).await;
    }

    /// A browser that is still running is kept for the next lease.
    async fn serve(&self, kept: &mut Option<Server>) -> Result<Infallible, Box<dyn StdError>> {
        let Self { settings, headless, path, .. } = self;
        kept.take_if(Server::has_ended);
        let server = match kept {
            Some(server) => server,
            None => {
                let (executable, sandbox) =
                    (chromium::find(&settings.browser, *headless)?, settings.browser.sandbox && !chromium::is_root());
                let launch = Launch { executable, headless: *headless, sandbox, path: path.clone() };
                kept.insert(Server::start(&playwright::install(settings).await?, &launch).await?)
            }
        };
        let lease = Lease::take(&tunnel::relay(&settings.hosted)?, &self.name, &self.secrets).await?;
        self.state.send_replace(TunnelState::Up { ws_url: lease.ws_url(path), origin: lease.origin() });
        let local = Local { port: server.port, path };
        tokio::select! {
            lost = tunnel::serve(lease, &local) => Err(format!("the tunnel was lost: {lost}").into()),
            () = server.ended() => Err("the browser ended".into()),
        }
    }
}

impl Actor for Tunnel {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let run = self.unfinished.track_future(self.clone().run());
        ctx.spawn(run.into_actor(self).map(|(), _, ctx| ctx.stop()));
    }
}

impl Supervised for Tunnel {
    fn restarting(&mut self, _: &mut Context<Self>) {
        self.state.send_replace(TunnelState::Starting);
    }
}
