//! How an executor reaches the actors.

use std::sync::Arc;

use actix::Addr;
use async_trait::async_trait;
use rehearse_base::settings::Settings;
use rehearse_browser::Driver;
use rehearse_runner::diagnosis::Memory;
use rehearse_runner::explore::Explorer;
use rehearse_runner::record::{Pause, Progress};
use rehearse_runner::screen::Screen;
use rehearse_runner::{Answer, BrowserRequest, Cause, Failure, Host, Outcome};
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::browser_host::{BrowserHost, OpenContext, open_context};
use crate::browser_session::{Parting, serve};
use crate::events::EventBus;
use crate::lifecycle::{Lifecycle, crashed};
use crate::registry::{Admit, Kind, Reserve, SessionRegistry, Show, Slot};
use crate::scheduler::{AwaitAnswer, Report, Scheduler};
use crate::store::{Access, Remember, Store};

#[derive(Clone)]
pub struct Peers {
    pub registry: Addr<SessionRegistry>,
    pub browsers: Addr<BrowserHost>,
    pub events: Addr<EventBus>,
    pub store: Addr<Store>,
    pub lifecycle: Addr<Lifecycle>,
    /// The sessions and suites that have hooks or files to finish before the process ends.
    pub unfinished: TaskTracker,
}

#[derive(Clone)]
pub struct Link {
    pub id: Uuid,
    pub scheduler: Addr<Scheduler>,
    pub peers: Peers,
    /// `None` for a session, which already has a slot, and for shared hooks, which must not wait for one.
    pub test: Option<TestLink>,
}

#[derive(Clone)]
pub struct TestLink {
    pub settings: Arc<Settings>,
    pub key: String,
    pub is_trial: bool,
    pub has_agent: bool,
    /// Whether other tests of its run are waiting.
    pub is_followed: bool,
    pub slot: Option<Arc<Slot>>,
}

impl Link {
    /// The link for steps that are not a test's.
    pub fn new(id: Uuid, scheduler: Addr<Scheduler>, peers: Peers) -> Self {
        Self { id, scheduler, peers, test: None }
    }

    async fn reserve(&mut self) -> Outcome {
        if let Some(TestLink { slot: slot @ None, .. }) = &mut self.test {
            *slot = Some(Arc::new(self.peers.registry.send(Reserve).await.ok().flatten().ok_or_else(crashed)?));
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Host for Link {
    async fn open_browser(&mut self, request: BrowserRequest) -> Outcome<Box<dyn Driver>> {
        self.reserve().await?;
        let is_followed = self.test.as_ref().is_some_and(|test| test.is_followed);
        open_context(&self.peers.browsers, OpenContext { request, is_followed }).await
    }

    fn report(&mut self, progress: Progress) {
        self.scheduler.do_send(Report(self.id, progress));
    }

    fn show(&mut self, id: Uuid, screen: Screen) {
        self.peers.registry.do_send(Show(id, screen));
    }

    fn has_agent(&self) -> bool {
        self.test.as_ref().is_some_and(|test| test.has_agent)
    }

    async fn answer(&mut self) -> Option<Answer> {
        self.scheduler.send(AwaitAnswer(self.id)).await.ok()?.await.ok()
    }

    fn companion(&self) -> Box<dyn Host> {
        Box::new(Self { id: Uuid::nil(), test: None, ..self.clone() })
    }

    async fn pause(&mut self, guest: &mut Explorer, pause: Pause) -> Outcome {
        self.reserve().await?;
        let admitted = self.peers.registry.send(Admit(self.id, Kind::PausedTest)).await;
        let (mut seat, _) = admitted.map_err(|_| crashed())?.map_err(Failure::error)?;
        self.report(Progress::Paused(Box::new(pause)));
        let parting = serve(guest, &mut seat).await;
        self.report(Progress::Resumed(None));
        match parting {
            Parting::Resumed => Ok(()),
            Parting::Lost(loss) => Err(Failure::new(Cause::BrowserLost, loss)),
            Parting::Ended(reason) => {
                Err(Failure::new(Cause::Cancelled, format!("the test ended while paused: {reason}")))
            }
        }
    }

    async fn recall(&mut self) -> Option<Memory> {
        let TestLink { settings, key, .. } = self.test.clone()?;
        self.peers
            .store
            .send(Access(settings, Box::new(move |storage| storage.history.recall(&key))))
            .await
            .ok()?
            .ok()?
    }

    fn remember(&mut self, memory: Memory) {
        if let Some(TestLink { settings, key, is_trial, .. }) = self.test.clone() {
            self.peers.store.do_send(Remember { settings, key, is_trial, memory });
        }
    }
}
