//! Brings the events of the other processes on the data folder into this one's stream, once somebody wants them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use actix::{Actor, ActorFutureExt, Addr, AsyncContext, Context, Handler, Message, Supervised, WrapFuture};
use futures::StreamExt;
use rehearse_base::presence;
use rehearse_base::settings::Settings;
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::events::{EventBus, Notice, Publish, Subject};

const PERIOD: Duration = Duration::from_millis(100);

pub struct Relay {
    settings: Arc<Settings>,
    events: Addr<EventBus>,
    is_awake: bool,
    followed: HashSet<Uuid>,
    /// When the folder of announcements last changed. It tells of a process that came and went between two looks.
    changed: Option<SystemTime>,
}

#[derive(Message)]
#[rtype(result = "()")]
pub struct Wake;

impl Relay {
    pub fn new(settings: Arc<Settings>, events: Addr<EventBus>) -> Self {
        Self { settings, events, is_awake: false, followed: HashSet::new(), changed: None }
    }

    /// A process that is new is followed from its first event.
    fn look(&mut self, since: Option<u64>, ctx: &mut Context<Self>) {
        let changed = presence::folder(&self.settings).metadata().and_then(|it| it.modified()).ok();
        if std::mem::replace(&mut self.changed, changed) == changed {
            return;
        }
        for id in presence::list(&self.settings).into_iter().map(|it| it.id).filter(|id| *id != presence::own_id()) {
            if self.followed.insert(id) {
                let follow = follow(self.settings.clone(), self.events.clone(), id, since);
                ctx.spawn(follow.into_actor(self).map(move |(), relay, _| relay.followed.retain(|it| *it != id)));
            }
        }
        self.events.do_send(Publish(Subject::Process { process: presence::own_id() }, Notice::ProcessesChanged));
    }
}

/// Until the process ends.
async fn follow(settings: Arc<Settings>, events: Addr<EventBus>, process: Uuid, mut since: Option<u64>) {
    let publish = |notice| events.do_send(Publish(Subject::Process { process }, notice));
    while presence::list(&settings).iter().any(|it| it.id == process) {
        let url = format!("ws://localhost/ws{}", since.map(|since| format!("?since={since}")).unwrap_or_default());
        let connect = async {
            tokio_tungstenite::client_async(url, presence::connect(&settings, process).await.ok()?).await.ok()
        };
        if let Some((mut socket, _)) = connect.await {
            while let Some(Ok(frame)) = socket.next().await {
                let Ok(mut event) = serde_json::from_slice::<Map<String, Value>>(&frame.into_data()) else { continue };
                event.shift_remove("time");
                match event.shift_remove("seq") {
                    Some(seq) => {
                        since = seq.as_u64();
                        publish(Notice::Relayed(event));
                    }
                    // The greeting, or word of a gap: whatever came before has to be read afresh.
                    None => publish(Notice::ProcessesChanged),
                }
            }
        }
        tokio::time::sleep(PERIOD).await;
    }
    publish(Notice::ProcessesChanged);
}

impl Actor for Relay {
    type Context = Context<Self>;
}

impl Supervised for Relay {
    fn restarting(&mut self, ctx: &mut Context<Self>) {
        *self = Self::new(self.settings.clone(), self.events.clone());
        ctx.notify(Wake);
    }
}

impl Handler<Wake> for Relay {
    type Result = ();

    fn handle(&mut self, _: Wake, ctx: &mut Context<Self>) {
        if !std::mem::replace(&mut self.is_awake, true) {
            self.look(None, ctx);
            ctx.run_interval(PERIOD, |relay, ctx| relay.look(Some(0), ctx));
        }
    }
}
